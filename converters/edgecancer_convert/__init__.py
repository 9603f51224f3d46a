"""From a run folder to model files that a device can run."""

# Sets TensorFlow's environment before any module here imports it.
import edgecancer.architectures  # noqa: F401
