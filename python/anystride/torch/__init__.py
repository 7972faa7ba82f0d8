"""Makes unmodified PyTorch models use anystride's kernels. docs/pytorch.md has the details."""

from ._accelerate import Acceleration, Coverage, accelerate

__all__ = ["Acceleration", "Coverage", "accelerate"]
