"""What the bindings need from NumPy."""

import importlib
from types import SimpleNamespace
from typing import Any

import numpy as np

from .codes import autocast, dtype_code, dtype_object, largest, order_of
from .proxy import NumpyProxy

__all__ = ["autocast", "dtype_code", "dtype_object", "largest", "order_of"]

ARRAY_TYPE = np.ndarray
PROXY_TYPE = NumpyProxy
C_API = importlib.import_module("numpy._core._multiarray_umath")._ARRAY_API


def check_subclass(array: np.ndarray) -> None:
    if not isinstance(array, np.memmap | np.recarray):
        raise TypeError(
            f"cannot read the array subclass {type(array).__name__}, which may give ops its own "
            "meaning; numpy.asarray(array) is its plain data"
        )


def alias(
    array: np.ndarray, dtype: Any, shape: Any, byte_strides: Any, byte_offset: int
) -> np.ndarray:
    repeats = any(stride == 0 and extent > 1 for extent, stride in zip(shape, byte_strides))
    read_only = repeats or not array.flags.writeable
    data = (array.ctypes.data + byte_offset, read_only)
    return raw_view(array, data, dtype.itemsize, shape, byte_strides).view(dtype)


def raw_view(owner: Any, data: tuple[int, bool], size: int, shape: Any, strides: Any) -> np.ndarray:
    """Elements of `size` bytes with no dtype, since the interface cannot name ml_dtypes' types."""
    interface = {"version": 3, "typestr": f"|V{size}", "shape": shape, "strides": strides}
    return np.asarray(SimpleNamespace(__array_interface__=interface | {"data": data}, base=owner))
