"""A full disk, a closed pipe, Ctrl-C and a kill."""

import os
import resource
import shutil
import signal
import subprocess
import sys
from functools import partial

import pytest

pytestmark = pytest.mark.process
# As in a user's shell.
BUFFERED = {key: value for key, value in os.environ.items() if key != "PYTHONUNBUFFERED"}
COMMAND = [sys.executable, "-m", "edgecancer_cli"]


def test_a_full_disk_keeps_the_old_result(cli, examples, tmp_path, monkeypatch):
    # Python would leave its own caches cut short.
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")

    def small_files():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))

    (tmp_path / "data/lung_n").mkdir(parents=True)
    shutil.copy(examples["lung_n"], tmp_path / "data/lung_n")
    (tmp_path / "r.html").write_text("old")
    result = cli(
        "evaluate", "data", "--report", "r.html", cwd=tmp_path, preexec_fn=small_files, status=1
    )
    assert "too large: 'r.html'" in result.stderr
    assert {path.name for path in tmp_path.iterdir()} == {"data", "r.html"}
    assert (tmp_path / "r.html").read_text() == "old"
    with open("/dev/full", "w") as full:
        result = subprocess.run(
            [*COMMAND, "classify", "data"],
            stdout=full,
            env=BUFFERED,
            stderr=subprocess.PIPE,
            cwd=tmp_path,
        )
    assert (result.returncode, result.stderr.count(b"\n")) == (
        1,
        1,
    ) and b"No space" in result.stderr


@pytest.mark.parametrize("options", [[], ["--format", "jsonl", "--threads", "2"]])
@pytest.mark.parametrize("stop", ["pipe", signal.SIGINT, signal.SIGKILL])
def test_stopping_classify_is_quiet_and_tears_no_record(examples, stop, options):
    paths = [examples["lung_n"].name] * 5000
    command = [*COMMAND, "classify", *paths, *options]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "cwd": examples["lung_n"].parent}
    # A test run in the background would hand down an ignored SIGINT.
    restore = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(command, preexec_fn=restore, env=BUFFERED, **pipes) as process:
        process.stdout.readline()
        if stop == "pipe":
            process.stdout.close()
        else:
            process.send_signal(stop)
            rest = process.stdout.read()
            assert not rest or rest.endswith((b"}\n", b".png\n"))
        assert not process.stderr.read().strip()
    assert process.returncode != 0
