"""Lung and colon cancer image classifiers for edge devices. A research tool, not a medical device."""

from typing import TYPE_CHECKING, Any

from edgecancer.errors import EdgeCancerError

if TYPE_CHECKING:
    from edgecancer.classifier import Classifier, Prediction

__version__ = "0.1.0"
__all__ = ["Classifier", "EdgeCancerError", "Prediction", "__version__"]


def __getattr__(name: str) -> Any:
    # Deferred, so that `edgecancer --help` loads neither NumPy nor a runtime.
    if name in ("Classifier", "Prediction"):
        from edgecancer import classifier

        return getattr(classifier, name)
    raise AttributeError(f"module 'edgecancer' has no attribute {name!r}")
