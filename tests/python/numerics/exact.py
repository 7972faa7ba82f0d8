"""Dtypes, exact conversion and comparison, all in NumPy and independent of the library."""

import functools
from collections.abc import Sequence

import ml_dtypes
import numpy as np
import torch

INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
FLOAT8 = ["float8_e4m3fn", "float8_e5m2", "float8_e4m3fnuz", "float8_e5m2fnuz"]
NARROW = [*FLOAT8, "float16", "bfloat16"]
FLOATS = [*NARROW, "float32", "float64"]
COMPLEX = ["complex64", "complex128"]
DTYPES = ["bool", *INTEGERS, *FLOATS, *COMPLEX]

LARGE = 100_003
"""Enough elements for a GPU's vector kernels, with a ragged end."""
SMALL = 20_011
"""Few enough for its gather kernel."""


def numpy_dtype(name: str) -> np.dtype:
    return np.dtype(getattr(ml_dtypes, name, name))


def to_torch(x: np.ndarray, device: str) -> torch.Tensor:
    raw = torch.from_numpy(np.array(x, order="C").reshape(-1).view(np.uint8))
    return raw.to(device).view(getattr(torch, x.dtype.name)).reshape(x.shape)


def to_numpy(x: torch.Tensor) -> np.ndarray:
    """Of a dense, row-major tensor."""
    raw = x.reshape(-1).view(torch.uint8).cpu().numpy()
    return raw.view(numpy_dtype(str(x.dtype).removeprefix("torch."))).reshape(x.shape)


def every_value(name: str) -> np.ndarray:
    """Of an 8- or 16-bit dtype."""
    size = numpy_dtype(name).itemsize
    count = 2 if name == "bool" else 256**size
    return np.arange(count, dtype=f"u{size}").view(numpy_dtype(name))


def widened(x: np.ndarray) -> np.ndarray:
    """To long double, which holds every value of every real dtype."""
    with np.errstate(invalid="ignore"):
        return (x.astype(np.float64) if x.dtype.name in NARROW else x).astype(np.longdouble)


@functools.cache
def magnitudes(name: str) -> np.ndarray:
    """A narrow float's values by code, and one more step, which stands for overflow."""
    values = widened(every_value(name))
    finite = values[: len(values) // 2][np.isfinite(values[: len(values) // 2])]
    return np.append(finite, 2 * finite[-1] - finite[-2])


def _round_to_narrow(x: np.ndarray, name: str) -> np.ndarray:
    steps = magnitudes(name)
    size = np.abs(x)
    above = np.clip(np.searchsorted(steps, size), 1, len(steps) - 1)
    middle = (steps[above - 1] + steps[above]) / 2
    code = above - ((size < middle) | ((size == middle) & (above % 2 == 1)))
    overflow = 448.0 if name == "float8_e4m3fn" else np.nan if name.endswith("uz") else np.inf
    rounded = np.where(np.isnan(x), np.nan, np.where(code == len(steps) - 1, overflow, steps[code]))
    return np.copysign(rounded, x).astype(np.float32).astype(numpy_dtype(name))


def cast(x: np.ndarray, name: str) -> np.ndarray:
    """Rounds once. Floats saturate to integers, and integers wrap."""
    target = numpy_dtype(name)
    with np.errstate(all="ignore"):
        if x.dtype == target:
            return x
        if x.dtype.name in COMPLEX:
            return x.astype(target) if name in ("bool", *COMPLEX) else cast(x.real, name)
        if name in INTEGERS and x.dtype.kind in "biu":
            return x.astype(target)
        value = widened(x)
        if name in INTEGERS:
            limits = np.iinfo(target)
            low, high = widened(np.array([limits.min, limits.max], target))
            return np.clip(np.where(np.isnan(value), 0, value), low, high).astype(target)
        return _round_to_narrow(value, name) if name in NARROW else value.astype(target)


def differs(actual: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """Compares bits, except that any NaN equals any other."""
    if actual.dtype.name in COMPLEX:
        return differs(actual.real, expected.real) | differs(actual.imag, expected.imag)
    bits = f"u{actual.itemsize}"
    different = actual.view(bits) != expected.view(bits)
    if actual.dtype.name in FLOATS and different.any():
        with np.errstate(invalid="ignore"):
            different &= ~(np.isnan(actual) & np.isnan(expected))
    return different


def mismatch(
    what: str, actual: np.ndarray, expected: np.ndarray, inputs: Sequence[np.ndarray] = ()
) -> str:
    """Empty if the arrays are the same, and otherwise the first few differences."""
    if (actual.dtype, actual.shape) != (expected.dtype, expected.shape):
        return f"{what}: {actual.dtype}{actual.shape}, not {expected.dtype}{expected.shape}\n"
    wrong = np.argwhere(differs(actual, expected))
    lines = [f"{what}: {len(wrong)} of {actual.size} differ\n"] if len(wrong) else []
    for index in map(tuple, wrong[:3].tolist()):
        given = [np.broadcast_to(x, actual.shape)[index].item() for x in inputs]
        got, wanted = actual[index].item(), expected[index].item()
        lines.append(f"  at {index}, from {given}: {got!r}, not {wanted!r}\n")
    return "".join(lines)


def awkward_values(name: str) -> np.ndarray:
    """Zeros, ones, limits, ties and whatever is not finite."""
    if name == "bool":
        return np.array([False, True])
    if name in INTEGERS:
        limits = np.iinfo(name)
        near = [0, 1, 2, 3, 7, 8, limits.bits - 1, limits.bits, 100, limits.max - 1, limits.max]
        candidates = {*near, *(-value for value in near), limits.min}
        return np.array(sorted(value for value in candidates if value >= limits.min), name)
    if name in COMPLEX:
        parts = np.array([0.0, -0.0, 1, -2.5, np.inf, np.nan], np.finfo(name).dtype)
        return np.stack(np.meshgrid(parts, parts), -1).reshape(-1).view(name)
    limits = ml_dtypes.finfo(numpy_dtype(name))
    extremes = [limits.smallest_subnormal, limits.smallest_normal, limits.max]
    sizes = np.array([0, 0.1, 0.5, 1, 1.5, 2.5, 3, 4.4, np.inf, *map(float, extremes)])
    return cast(np.concatenate([sizes, -sizes, [np.nan]]), name)


def random_values(name: str, count: int, rng: np.random.Generator) -> np.ndarray:
    """A mixture of arbitrary bits, everyday values and awkward ones."""
    if name == "bool":
        return rng.random(count) < 0.5
    dtype = numpy_dtype(name)
    everyday = rng.standard_normal(2 * count).view(np.complex128) * (4 if name in FLOATS else 30)
    kinds = [
        rng.integers(0, 256, count * dtype.itemsize, np.uint8).view(dtype),
        cast(everyday, name),
        rng.choice(awkward_values(name), count),
    ]
    return np.stack(kinds)[rng.choice(3, count, p=[0.3, 0.55, 0.15]), np.arange(count)]
