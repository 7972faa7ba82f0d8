"""NumPy's spelling of what the cases do. `torch_dialect` has the same names."""

from collections.abc import Sequence

import numpy as np
from numpy import ndarray

NAME = f"NumPy {np.__version__}"
PEERS = ("eager",)
DTYPES: dict[str, np.dtype] = {
    "bool": np.dtype(np.bool),
    "u8": np.dtype(np.uint8),
    "i8": np.dtype(np.int8),
    "i16": np.dtype(np.int16),
    "i32": np.dtype(np.int32),
    "f16": np.dtype(np.float16),
    "f32": np.dtype(np.float32),
    "f64": np.dtype(np.float64),
}

cat = np.concatenate
copy = np.copy
finfo = np.finfo
gelu = None  # NumPy has no erf.
where = np.where

_generator = np.random.default_rng()


def silu(x: ndarray) -> ndarray:
    return x / (1 + np.exp(-x))


def cast(x: ndarray, dtype: np.dtype) -> ndarray:
    return x.astype(dtype)


def dense(x: ndarray) -> ndarray:
    return x.copy(order="C")


def channels_last(x: ndarray) -> ndarray:
    return dense(x.transpose(0, 2, 3, 1)).transpose(0, 3, 1, 2)


def halves(x: ndarray) -> Sequence[ndarray]:
    half = x.shape[-1] // 2
    return x[..., :half], x[..., half:]


def masked_fill(x: ndarray, mask: ndarray, value: float) -> ndarray:
    return np.where(mask, value, x)


def permute(x: ndarray, *axes: int) -> ndarray:
    return x.transpose(axes)


def empty(dtype: np.dtype, *shape: int) -> ndarray:
    return np.empty(shape, dtype)


def random(dtype: np.dtype, *shape: int, device: str) -> ndarray:
    if dtype.kind == "f":
        return _generator.standard_normal(shape, np.float32).astype(dtype, copy=False)
    low, high = (0, 2) if dtype.kind == "b" else (1, 100)
    return _generator.integers(low, high, shape, dtype)


def is_array(x: object) -> bool:
    return isinstance(x, ndarray)


def is_float(x: ndarray) -> bool:
    return x.dtype.kind == "f"


def widened(x: ndarray) -> ndarray:
    return x.astype(np.float64)


def strides(x: ndarray) -> tuple[int, ...]:
    return tuple(stride // x.itemsize for stride in x.strides)
