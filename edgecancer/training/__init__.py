"""Training a registry row into a run folder."""

# Sets TensorFlow's environment before any module here imports it.
import edgecancer.architectures  # noqa: F401
