import json
import os
import shutil
import signal
import subprocess
import sys
import time
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
import pytest

from edgecancer import crossval, runs
from edgecancer.data import Dataset, Sample
from edgecancer.planning import Request

pytestmark = pytest.mark.xdist_group("crossval")
OPTIONS = ("--folds", 2, "--epochs", 3, "--init", "bundled", "--json")
RAY_HEAD = """
import ray, sys
head = ray.init(num_cpus=2, include_dashboard=False, object_store_memory=10**8, _node_ip_address="127.0.0.1")
print(head["gcs_address"], flush=True)
sys.stdin.read()
ray.shutdown()
"""


@pytest.mark.parametrize("seed", range(5))
def test_folds_keep_groups_whole_and_classes_even(seed):
    rng = np.random.default_rng(seed)
    samples = [
        Sample(f"{k}{g}-{n}", k, f"{k}{g}")
        for k in "abc"
        for g in range(40)
        for n in range(rng.integers(1, 6))
    ]
    dealt = crossval.deal(Dataset(Path(), tuple(samples)), 5, seed)
    counts = Counter((one.label, one.split) for one in dealt.samples)
    assert len(counts) == 15 and max(counts.values()) < 1.5 * min(counts.values())
    tested = Counter()
    for request in crossval.fold_requests(Request(None, architecture="x"), Path(), dealt):
        sides = defaultdict(set)
        for one in request.split.samples:
            sides[one.group].add(one.split)
        assert all(len(found) == 1 for found in sides.values())
        tested.update(one.path for one in request.split.only("test").samples)
    assert tested == Counter(one.path for one in samples)


@pytest.fixture(scope="module")
def local(cli, tiles, tmp_path_factory):
    """Data with one wrong label, and its cross-validation on this machine."""
    home = tmp_path_factory.mktemp("crossval")
    data = shutil.copytree(tiles, home / "data")
    (data / "synthetic_crowded/synthetic_crowded_0.jpg").rename(data / "synthetic_benign/stray.jpg")
    return home, json.loads(cli("crossval", data, "--out", home / "local", *OPTIONS).stdout)


def test_it_finds_the_wrong_label_and_keeps_finished_folds(cli, local):
    home, result = local
    assert [one["path"] for one in result["suspects"]] == ["synthetic_benign/stray.jpg"]
    assert result["architectures"]["rse-edge"]["accuracy"] > 0.9
    assert result["architectures"]["rse-edge"]["images"] == 90
    again = cli("crossval", home / "data", "--out", home / "local", *OPTIONS)
    assert json.loads(again.stdout) == result and "Epoch" not in again.stderr
    changed = cli(
        "crossval", home / "data", "--out", home / "local", *OPTIONS, "--seed", 1, status=1
    )
    assert "other data or settings" in changed.stderr


def workers_using(folder):
    """The processes that hold a file open under the folder, as a training fold does."""
    found = set()
    for process in Path("/proc").glob("[0-9]*"):
        try:
            if any(os.readlink(fd).startswith(str(folder)) for fd in (process / "fd").iterdir()):
                found.add(int(process.name))
        except OSError:
            continue
    return found


def test_ray_gives_the_same_results_though_a_worker_is_killed(local):
    home, expected = local
    # The second keeps Ray on loopback: it then does not look for the machine's own address.
    environment = os.environ | {
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    }
    pipes = {"stdout": subprocess.PIPE, "text": True, "env": environment}
    with subprocess.Popen([sys.executable, "-c", RAY_HEAD], stdin=subprocess.PIPE, **pipes) as head:
        address = head.stdout.readline().strip()
        assert address.startswith("127.0.0.1:")
        arguments = (
            "crossval",
            home / "data",
            "--out",
            home / "ray",
            *OPTIONS,
            "--cluster",
            address,
        )
        with subprocess.Popen(
            [sys.executable, "-m", "edgecancer_cli", *map(str, arguments)], **pipes
        ) as client:
            while not (saved := list(home.glob(f"ray/*/*/{runs.CHECKPOINT}"))):
                assert client.poll() is None
                time.sleep(0.02)
            (worker,) = workers_using(saved[0].parent)
            os.kill(worker, signal.SIGKILL)
            assert not (saved[0].parent / runs.METRICS).exists()
            output = client.communicate(timeout=400)[0]
        assert client.returncode == 0
    assert (home / "ray/folds.csv").read_bytes() == (home / "local/folds.csv").read_bytes()
    assert json.loads(output) == expected
