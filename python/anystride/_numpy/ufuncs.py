"""NumPy's, CuPy's and SciPy's ufuncs. Most are a pointwise function under another name."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .. import _core, _pointwise
from .._core import DType
from .._errors import refuse_op
from .._graph import Array, assign, convert, is_complex, is_floating, op
from .._indexing import is_array
from .codes import dtype_code, dtype_object

_RENAMED = {
    "degrees": "rad2deg",
    "equal": "eq",
    "invert": "bitwise_not",
    "left_shift": "bitwise_left_shift",
    "log_expit": "logsigmoid",
    "power": "pow",
    "radians": "deg2rad",
    "right_shift": "bitwise_right_shift",
}


def as_operand(value: Any) -> Array:
    """NumPy takes a list wherever it takes an array."""
    return np.asarray(value) if type(value) in (list, tuple, range) else value


def dtype_of(a: Array) -> Any:
    return dtype_object(_core.dtype_of(a))


def as_dtype(x: Array, dtype: Any) -> Array:
    return convert(x, dtype_code(dtype)) if is_array(x) else np.dtype(dtype).type(x)


def _as_float(x: Array) -> Array:
    """An integer as the float that NumPy's math functions would compute it in."""
    return op.copysign(x, x)


def _keeping_nan(x: Array, result: Array) -> Array:
    return op.where(op.isnan(x), x, result)


def _as_number(x: Array) -> Array:
    """A bool as int8, which NumPy computes in where it has no loop for bools."""
    return convert(x, DType.int8) if _core.dtype_of(x) == DType.bool else x


def _reciprocal(x: Array) -> Array:
    if is_floating(x) or is_complex(x):
        return op.reciprocal(x)
    return op.trunc_divide(1, _as_number(x))


def remainder(x: Array, y: Array) -> Array:
    """A zero has the divisor's sign too, where PyTorch's has the dividend's."""
    rest = op.remainder(x, y)
    return op.copysign(rest, y) if is_floating(rest) else rest


def as_scalar(x: Array) -> Array:
    """NumPy's scalar in place of a 0-d array. Later writes to the array do not change it."""
    return x if _core.is_op_result(x) or _core.rank_of(x) > 0 else op.where(True, x, x)


def is_scalar(x: Array) -> bool:
    """NumPy's ufuncs give a scalar, which is immutable, in place of a 0-d array."""
    is_numpy = getattr(type(x), "array_type", None) is np.ndarray
    return is_numpy and _core.is_op_result(x) and _core.rank_of(x) == 0


def keeping_scalars(function: Callable[..., Array]) -> Callable[..., Array]:
    """A scalar's copy, cast or view is a scalar, where a 0-d array's is an array."""

    def call(a: Array, *args: Any, **kwargs: Any) -> Array:
        result = function(a, *args, **kwargs)
        return as_scalar(result) if is_scalar(a) else result

    return call


def _heaviside(x: Array, at_zero: Array) -> Array:
    dtype = _core.dtype_of(op.copysign(x, at_zero))
    return convert(_keeping_nan(x, op.heaviside(x, at_zero)), dtype)


def where(condition: Array, x: Array = None, y: Array = None) -> Array:
    if x is None or y is None:
        refuse_op("where", "without x and y the size of its result depends on the values")
    condition = as_operand(condition)
    if not is_array(condition):
        condition = bool(condition)
    elif _core.dtype_of(condition) != DType.bool:
        condition = convert(condition, DType.bool)
    # Unlike a ufunc's, a 0-d result is an array.
    return convert(op.where(condition, as_operand(x), as_operand(y)))


UFUNCS: dict[str, Callable[..., Array]] = {
    **_pointwise.FUNCTIONS,
    **{name: _pointwise.FUNCTIONS[ours] for name, ours in _RENAMED.items()},
    "conjugate": lambda x: op.conj(_as_number(x)),
    "fabs": lambda x: op.abs(_as_float(x)),
    "heaviside": _heaviside,
    "positive": lambda x: convert(x, copy=True),
    "reciprocal": _reciprocal,
    "remainder": remainder,
    "rint": lambda x: op.round(_as_float(x)),
    "sign": lambda x: _keeping_nan(x, op.sign(x)),
    "where": where,
}


def check_casting(x: Array, dtype: Any, casting: Any) -> None:
    if casting != "unsafe" and not np.can_cast(dtype_of(x), dtype, casting):
        raise TypeError(f"casting={casting!r} forbids {dtype_of(x)} to {np.dtype(dtype)}")


def deliver(result: Array, out: Any, casting: str = "same_kind", mask: Array = True) -> Array:
    if type(out) is tuple:
        (out,) = out
    if out is None:
        # What the mask leaves out may be anything, but the mask has its say in the shape.
        return result if mask is True else as_scalar(where(mask, result, result))
    if is_array(result):
        check_casting(result, dtype_of(out), casting)
    if mask is not True:
        # In the output's dtype, so that promotion cannot change what the mask keeps.
        result = where(mask, deliver(result, convert(out, copy=True), casting), out)
    return assign(out, result, any_category=casting == "unsafe")


def apply_ufunc(
    name: str,
    inputs: Sequence[Any],
    out: Any = None,
    dtype: Any = None,
    casting: str = "same_kind",
    **others: Any,
) -> Array:
    mask = others.pop("where", True)
    if name not in UFUNCS:
        refuse_op(name, "anystride has no such op")
    if others:
        refuse_op(name, f"its keyword {next(iter(others))} is not supported")
    operands = [as_operand(x) for x in inputs]
    if dtype is None:
        return deliver(as_scalar(UFUNCS[name](*operands)), out, casting, mask)
    code = dtype_code(dtype)
    if code == DType.bool:
        refuse_op(name, "dtype=bool is not supported; use astype")
    if name == "absolute" and is_complex(operands[0]):
        dtype = np.result_type(dtype, np.complex64)
    operands = [as_dtype(x, dtype) for x in operands]
    return deliver(as_scalar(convert(UFUNCS[name](*operands), code)), out, casting, mask)
