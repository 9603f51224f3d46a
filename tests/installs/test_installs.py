"""The package as users get it: built, and installed outside the checkout."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
UV = Path(sys.executable).with_name("uv")
PINNED = ("--constraint", ROOT / "constraints.txt")
# The real home, not the tests' temporary one: it has the installers' settings and caches.
ENVIRONMENT = dict(os.environ)


def run(*command, status=0, **options):
    options.setdefault("env", ENVIRONMENT)
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert result.returncode == status, result.stdout + result.stderr
    return result


def find_python(version):
    """An installed Python of this version, from the PATH or pyenv."""
    pyenv = Path(ENVIRONMENT.get("PYENV_ROOT") or Path(ENVIRONMENT["HOME"], ".pyenv"))
    for candidate in (
        *pyenv.glob(f"versions/{version}.*/bin/python"),
        shutil.which(f"python{version}"),
    ):
        if candidate and subprocess.run([candidate, "-V"], capture_output=True).returncode == 0:
            return candidate
    pytest.skip(f"Python {version} is not installed")


def install(folder, *requirements, python=sys.executable):
    run(UV, "venv", "--python", python, folder / "venv")
    run(UV, "pip", "install", "--python", folder / "venv/bin/python", *requirements)
    return folder / "venv/bin"


def device_tests(tools, folder):
    shutil.copytree(ROOT / "tests", folder / "tests")
    shutil.copy(ROOT / "pyproject.toml", folder)
    run(tools / "python", "-m", "pytest", "-q", "--tb=line", "tests/device", cwd=folder)


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """The working tree as a repository of its own, with no build leftovers."""
    folder = tmp_path_factory.mktemp("source")
    for name in run("git", "ls-files", "-co", "--exclude-standard", cwd=ROOT).stdout.splitlines():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, folder / name)
    git = ("git", "-C", folder, "-c", "user.name=test", "-c", "user.email=test@example.org")
    for command in (("init",), ("add", "."), ("commit", "-m", "all")):
        run(*git, *command)
    return folder


@pytest.fixture(scope="module")
def wheel(source, tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    run(UV, "build", "--wheel", "--out-dir", folder, source)
    return next(folder.glob("*.whl"))


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_train_runs_the_demo_and_the_base_install_runs_its_model(origin, source, wheel, tmp_path):
    url = wheel.as_uri() if origin == "wheel" else f"git+{source.as_uri()}"
    workstation = install(tmp_path / "workstation", *PINNED, f"edgecancer[train] @ {url}")
    demo = run(workstation / "edgecancer", "demo", cwd=tmp_path).stdout
    assert "synthetic" in demo and "file to answer" in demo
    device = install(tmp_path / "device", *PINNED, f"edgecancer @ {url}")
    for absent in ("tensorflow", "apps", "converters", "benchmarks"):
        run(device / "python", "-c", f"import {absent}", status=1, cwd=tmp_path)
    model, tiles = tmp_path / "runs/rse-edge-1/model.int8.tflite", tmp_path / "runs/synthetic-tiles"
    command = device / "edgecancer"
    lines = run(
        command, "classify", tiles, "--model", model, "--format", "jsonl"
    ).stdout.splitlines()
    assert sum(
        record["label"] == Path(record["path"]).parent.name for record in map(json.loads, lines)
    ) > 0.7 * len(lines)
    (entry,) = json.loads(
        run(command, "bench", "--model", model, "--images", tiles, "--json").stdout
    )
    assert entry["accuracy"] > 0.95
    assert "edgecancer[train]" in run(command, "train", tiles, status=1, cwd=tmp_path).stderr
    assert (
        "edgecancer[onnx]"
        in run(command, "classify", tiles, "--model", model.with_suffix(".onnx"), status=1).stderr
    )


@pytest.mark.parametrize("version", ["3.10", "3.13"])
def test_the_device_side_on_each_boards_python(version, wheel, tmp_path):
    device_tests(
        install(tmp_path, f"{wheel}[onnx]", "pytest", python=find_python(version)), tmp_path
    )


def test_the_device_side_as_a_32_bit_pi_installs_it(wheel, tmp_path):
    oldest = (
        "tflite-runtime==2.14.0",
        "numpy==1.24.*",
        "pillow==10.3.*",
        "simplejpeg",
        "typer<0.29",
        "pytest",
    )
    tools = install(tmp_path, *oldest, python=find_python("3.11"))
    run(UV, "pip", "install", "--python", tools / "python", "--no-deps", wheel)
    device_tests(tools, tmp_path)


def test_an_offline_install(source, tmp_path):
    environment = ENVIRONMENT | {"PYTHON": sys.executable}
    version = "{}.{}".format(*sys.version_info)
    run(
        "bash",
        source / "apps/deploy/wheels.sh",
        tmp_path / "usb",
        version,
        os.uname().machine,
        env=environment,
    )
    report = run("bash", tmp_path / "usb/install.sh", tmp_path / "venv", env=environment).stdout
    assert "self-test passed" in report


def test_no_extra_replaces_nvidias_runtime_on_a_jetson(wheel):
    from importlib.metadata import distributions

    from packaging.requirements import Requirement

    (package,) = distributions(path=[str(wheel)])
    runtimes = [
        one for one in map(Requirement, package.requires) if one.name.startswith("onnxruntime")
    ]

    def installs(release):
        extras = package.metadata.get_all("Provides-Extra")
        settings = [{"platform_release": release, "extra": extra} for extra in extras]
        return any(one.marker.evaluate(setting) for one in runtimes for setting in settings)

    assert installs("6.12.25+rpt-rpi-2712")
    assert not installs("5.15.148-tegra")
