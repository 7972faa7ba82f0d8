"""Between NumPy's dtypes and orders, which CuPy shares, and the core's."""

from typing import Any

import numpy as np

from .._core import DType, Order

_ORDERS = {"K": Order.keep, "C": Order.row_major, "F": Order.column_major}


def _is_extension(code: DType) -> bool:
    return code.name.startswith(("bfloat", "float8"))


def dtype_object(code: DType) -> np.dtype[Any]:
    if not _is_extension(code):
        return np.dtype(code.name)
    import ml_dtypes

    return np.dtype(getattr(ml_dtypes, code.name))


def dtype_code(dtype: Any) -> DType:
    dtype = np.dtype(dtype)
    if dtype.names is not None:
        raise TypeError(f"cannot compute on the record dtype {dtype}; pass one of its fields")
    if dtype.name not in DType.__members__:
        raise TypeError(f"the dtype {dtype} is not supported")
    if not dtype.isnative:
        raise TypeError(
            f"the dtype {dtype.str} has swapped byte order; convert it with "
            "array.astype(array.dtype.newbyteorder('='))"
        )
    return DType[dtype.name]


def optional_code(dtype: Any) -> DType | None:
    return None if dtype is None else dtype_code(dtype)


def largest(code: DType) -> float:
    if not _is_extension(code):
        return float(np.finfo(code.name).max)
    import ml_dtypes

    return float(ml_dtypes.finfo(dtype_object(code)).max)


def order_of(order: str) -> Order:
    if order not in _ORDERS:
        raise ValueError(f"the order must be 'C', 'F' or 'K', not {order!r}")
    return _ORDERS[order]


def autocast(operands: tuple[Any, ...]) -> tuple[Any, ...]:
    """Only PyTorch has autocast."""
    return operands
