"""Names the root cause of a CUDA error."""

__version__ = "0.1.0"
