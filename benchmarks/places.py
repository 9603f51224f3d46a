"""Where the benchmarks keep things, and how they call the command."""

import json
import subprocess
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Any

from edgecancer.boards import identify
from edgecancer.files import write_json

ROOT = Path(__file__).parents[1]
RESULTS = ROOT / "benchmarks/results"
PEERS = ROOT / "build/peers"
RUNS = ROOT / "runs"
COMMAND = Path(sys.executable).with_name("edgecancer")


def edgecancer(*arguments: object) -> str:
    """Run the command as a user would, and return what it printed."""
    command = [str(part) for part in (COMMAND, *arguments)]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def save(name: str, result: dict[str, Any]) -> None:
    device = asdict(identify())
    machine = {key: device[key] for key in ("board", "cpu", "machine", "cores", "python")}
    write_json(RESULTS / f"{name}.json", {"device": machine, **result})


def load(name: str) -> Any:
    return json.loads((RESULTS / f"{name}.json").read_bytes())
