"""Arrays of random layouts, inside buffers whose other bytes must never change."""

import math
from dataclasses import dataclass

import numpy as np
import torch

from . import exact

GUARD_ELEMENTS = 64


def random_shape(rng: np.random.Generator, count: int) -> tuple[int, ...]:
    """Of about `count` elements, with the short, odd and round extents that planners single out."""
    shape: list[int] = []
    for _ in range(rng.integers(0, 5)):
        extent = int(rng.choice([1, 2, 3, 4, 5, 7, 8, 16, 24, 31, 49, 64, 128, 130, 257, 1024]))
        if math.prod(shape) * extent <= count:
            shape.append(extent)
    rest = -(-count // math.prod(shape))
    shape.append(rest if rng.random() < 0.5 or rest < 16 else -(-rest // 16) * 16)
    return tuple(rng.permutation(shape).tolist())


@dataclass
class Strided:
    """PyTorch has no negative strides, so a reversed axis is a `flip` inside the fused function."""

    buffer: np.ndarray
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    offset: int

    @classmethod
    def random(
        cls, rng: np.random.Generator, name: str, shape: tuple[int, ...], is_input: bool
    ) -> "Strided":
        # Most operands are plain in most ways, or every case would take the same slow path.
        order = rng.permutation(len(shape)) if rng.random() < 0.25 else range(len(shape))
        strides = [0] * len(shape)
        stride = int(rng.choice([2, 2, 3])) if rng.random() < 0.15 else 1
        for axis in reversed(order):
            if not (is_input and rng.random() < 0.15):
                strides[axis] = stride
                stride *= shape[axis] + (int(rng.choice([1, 3, 16])) if rng.random() < 0.2 else 0)
        offset = GUARD_ELEMENTS + (int(rng.integers(16)) if rng.random() < 0.3 else 0)
        length = offset + sum((n - 1) * s for n, s in zip(shape, strides)) + 1 + GUARD_ELEMENTS
        pool = exact.random_values(name, 4001, rng)
        return cls(
            pool[rng.integers(len(pool), size=length, dtype=np.int16)],
            shape,
            tuple(strides),
            offset,
        )

    def view(self, buffer: np.ndarray | None = None) -> np.ndarray:
        buffer = self.buffer if buffer is None else buffer
        size = buffer.itemsize
        strides = [stride * size for stride in self.strides]
        return np.ndarray(
            self.shape, buffer.dtype, buffer.view(np.uint8), self.offset * size, strides
        )

    def on(self, device: str) -> tuple[torch.Tensor, torch.Tensor]:
        """A copy of the buffer, and the view of it."""
        buffer = exact.to_torch(self.buffer, device)
        return buffer, buffer.as_strided(self.shape, self.strides, self.offset)

    def mismatch(self, what: str, buffer: torch.Tensor, expected: np.ndarray) -> str:
        after = exact.to_numpy(buffer).copy()
        report = exact.mismatch(what, self.view(after), expected)
        self.view(after)[...] = self.view()
        changed = np.flatnonzero(after.view(np.uint8) != self.buffer.view(np.uint8))
        if len(changed):
            first = changed[0] - self.offset * after.itemsize
            report += f"{what}: wrote {len(changed)} bytes outside it, the first at {first}\n"
        return report

    def __str__(self) -> str:
        return f"{self.buffer.dtype}{list(self.shape)} strides {self.strides} offset {self.offset}"
