"""Checking that this machine gives right answers at full speed."""

import json
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Literal

from edgecancer import runs
from edgecancer.boards import Device
from edgecancer.classifier import Classifier
from edgecancer.errors import EdgeCancerError
from edgecancer.manifest import BUNDLED, BUNDLED_MODEL
from edgecancer.telemetry import Reading

# int8 arithmetic rounds differently in each runtime.
TOLERANCE = 0.05
HOT_C = 80
NVIDIA_RUNTIME = (
    "pip uninstall -y onnxruntime onnxruntime-gpu && pip install WHEEL, "
    "with NVIDIA's onnxruntime-gpu wheel for this JetPack (docs/jetson.md)"
)


@dataclass(frozen=True)
class Check:
    name: str
    status: Literal["ok", "note", "problem"]
    detail: str
    fix: str | None = None


def self_test(classifier: Classifier) -> list[str]:
    """The bundled examples for which a bundled model does not give the known answer."""
    folder, wrong = BUNDLED / runs.EXAMPLES, []
    for example in json.loads((folder / runs.EXPECTED).read_bytes())["examples"]:
        got = classifier.classify(folder / example["image"])
        answer, known = got.label or got.status, max(example["scores"])
        if answer != example["answer"] or (
            got.label and abs((got.confidence or 0) - known) > TOLERANCE
        ):
            wrong.append(
                f"{example['image']} gave {answer} ({got.confidence}), not {example['answer']}"
            )
    return wrong


def _runtime(name: str, file: str, provider: str | None, fix: str) -> Check:
    try:
        classifier = Classifier(BUNDLED / file, provider=provider)
        wrong = self_test(classifier)
    except (EdgeCancerError, ImportError) as error:
        return Check(name, "problem", str(error).strip(), fix)
    runtime = classifier.runtime
    result = "; ".join(wrong) or "self-test passed"
    detail = f"{runtime.backend} {runtime.version} on {runtime.provider}: {result}"
    return Check(name, "problem", detail, fix) if wrong else Check(name, "ok", detail)


def _runtimes(device: Device) -> Iterator[Check]:
    package = "tflite-runtime 'numpy<2'" if device.machine == "armv7l" else "ai-edge-litert"
    yield _runtime("tflite", BUNDLED_MODEL.name, None, f"pip install --force-reinstall {package}")
    jetson = device.jetson_linux is not None
    if not find_spec("onnxruntime"):
        fix = NVIDIA_RUNTIME if jetson else "pip install 'edgecancer[onnx]'"
        yield Check(
            "onnx", "problem" if jetson else "note", "not installed: .onnx files will not run", fix
        )
        return
    fix = NVIDIA_RUNTIME if jetson else "pip install --force-reinstall onnxruntime"
    yield _runtime("onnx", "model.int8.onnx", "cpu", fix)
    import onnxruntime

    if jetson or "CUDAExecutionProvider" in onnxruntime.get_available_providers():
        fix = NVIDIA_RUNTIME if jetson else "pip install 'onnxruntime-gpu[cuda,cudnn]' tensorrt"
        for provider in ("cuda", "tensorrt"):
            yield _runtime(provider, "model.jetson.onnx", provider, fix)


def _board(device: Device, reading: Reading) -> Iterator[Check]:
    name = device.board or "no Pi or Jetson"
    yield Check("board", "ok", f"{name}; {device.cpu}, {device.cores} cores, {device.machine}")
    yield Check("system", "ok", f"{device.system}, Python {device.python}")
    if device.jetson_linux:
        detail = f"Jetson Linux {device.jetson_linux}, power mode {device.power_mode}"
        yield Check("jetson", "note", detail, "for steady timings: sudo jetson_clocks")
    if device.governor not in (None, "performance"):
        fix = "echo performance | sudo tee /sys/devices/system/cpu/cpu*/cpufreq/scaling_governor"
        yield Check("governor", "note", f"{device.governor}, so timings will vary", fix)
    if "Raspberry" in name and reading.throttling is None:
        fix = (
            "sudo usermod -aG video $USER"
            if shutil.which("vcgencmd")
            else "sudo apt install raspi-utils"
        )
        yield Check(
            "sensors", "problem", "vcgencmd does not answer, so throttling goes unseen", fix
        )
    if reading.throttling:
        low = "under-voltage" in reading.throttling
        fix = "use the board's official power supply" if low else "fit a fan or a heat sink"
        yield Check("throttling", "problem", ", ".join(reading.throttling), fix)
    if reading.temperature_c is not None:
        hot = reading.temperature_c >= HOT_C
        detail = f"{reading.temperature_c:.1f} C"
        yield Check(
            "temperature", "note" if hot else "ok", detail, "improve the cooling" if hot else None
        )


def examine(device: Device, reading: Reading) -> list[Check]:
    return [*_board(device, reading), *_runtimes(device)]
