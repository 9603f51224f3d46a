import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from edgecancer import synthetic
from edgecancer.manifest import BUNDLED


@pytest.fixture(scope="session", autouse=True)
def temporary_home(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        home = tmp_path_factory.mktemp("home")
        # Pretrained weights stay in the real cache, so that they are downloaded once.
        patch.setenv("HF_HOME", os.environ.get("HF_HOME", str(Path.home() / ".cache/huggingface")))
        patch.setenv("HOME", str(home))
        patch.setenv("XDG_CACHE_HOME", str(home / ".cache"))
        yield


@pytest.fixture(scope="session")
def cli():
    """Runs the real command in a process of its own, and checks its exit status."""

    def run(*arguments, status=0, **options):
        command = [sys.executable, "-m", "edgecancer_cli", *map(str, arguments)]
        result = subprocess.run(command, capture_output=True, text=True, **options)
        assert result.returncode == status, result.stderr
        assert "Traceback" not in result.stderr
        return result

    return run


@pytest.fixture(scope="session")
def real_data():
    folder = os.environ.get("EDGECANCER_DATA")
    if not folder:
        pytest.skip("EDGECANCER_DATA does not name the folder of real images")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def tiles(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tiles")
    synthetic.write_tiles(folder, each=30)
    return folder


@pytest.fixture(scope="session")
def examples():
    """For each answer of the bundled model, an image that gets it."""
    folder = BUNDLED / "examples"
    listed = json.loads((folder / "expected.json").read_text())["examples"]
    return {example["answer"]: folder / example["image"] for example in listed}
