"""The faults that a user can fix."""

from collections.abc import Iterable
from importlib.util import find_spec

EXTRAS = {
    "cluster": ("ray",),
    "dicom": ("pydicom",),
    "features": ("cv2", "pywt", "skimage"),
    "onnx": ("onnxruntime", "onnx"),
    "plot": ("matplotlib",),
    "scope": ("starlette", "uvicorn", "cv2"),
    "slide": ("openslide",),
    "split": ("cv2", "scipy"),
    "train": ("tensorflow", "keras", "tf2onnx", "onnxruntime", "cv2", "sklearn", "safetensors"),
}


class EdgeCancerError(Exception):
    """A fault in the input or the set-up. The message gives the cause and the next step."""


class UsageError(EdgeCancerError):
    """An option or argument that cannot be right, whatever the files hold."""


class ImageError(EdgeCancerError):
    """One image cannot be read."""


def require_extra(extra: str, purpose: str) -> None:
    """Stop with the install line unless the extra's packages are present."""
    missing = [module for module in EXTRAS[extra] if find_spec(module) is None]
    if missing:
        raise EdgeCancerError(
            f"{purpose} needs the '{extra}' extra ({missing[0]} is missing). "
            f"Install it: pip install 'edgecancer[{extra}]', or in a clone: pip install '.[{extra}]'"
        )


def unknown(kind: str, value: str, choices: Iterable[str], hint: str = "") -> UsageError:
    """The error for a name that is not among the choices, with the nearest one."""
    from difflib import get_close_matches

    choices = list(choices)
    near = get_close_matches(value, choices, n=1)
    guess = f" Did you mean '{near[0]}'?" if near else ""
    return UsageError(
        f"Unknown {kind} '{value}'.{guess} {hint or 'Choose from: ' + some(choices, 12)}"
    )


def some(names: Iterable[object], most: int = 5) -> str:
    """The first few names, and how many more there are."""
    texts = [str(name) for name in names]
    rest = f" and {len(texts) - most} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + rest
