"""The nodes that every array library's vocabulary is composed of."""

from collections.abc import Callable, Sequence
from functools import partial
from types import SimpleNamespace
from typing import Any

from . import _core
from ._core import DType, Kind, NodeKind, Order, add_node
from ._errors import refuse
from ._kinds import COMPUTED_AT_ONCE

Array = Any
"""A proxy, or a real array that the function captured. As an operand it may be a number."""

_AUTOCAST_TO_FLOAT32 = {
    *("acos", "asin", "cosh", "exp", "expm1", "log", "log10", "log1p", "log2", "pow"),
    *("reciprocal", "rsqrt", "sinh", "softplus", "square", "tan"),
}
_PARTS = {DType.complex64: DType.float32, DType.complex128: DType.float64}


def with_autocast(record: Callable[..., Array]) -> Callable[..., Array]:
    """For the ops that PyTorch's autocast runs in float32."""
    return lambda *operands: record(*_core.adapter_for(*operands).autocast(operands))


def _recorder(code: int, name: str) -> Callable[..., Array]:
    record = partial(_core.add_op, code)
    return with_autocast(record) if name in _AUTOCAST_TO_FLOAT32 else record


op = SimpleNamespace(**{name: _recorder(i, name) for i, (name, _) in enumerate(_core.OP_TABLE)})
"""`op.add(a, b)` adds the node for that row of the op table."""


def convert(
    x: Array, dtype: DType | None = None, order: Order = Order.keep, copy: bool = False
) -> Array:
    return add_node(NodeKind.convert, (x,), (copy,), dtype, order)


def bitcast(x: Array, dtype: DType) -> Array:
    return add_node(NodeKind.bitcast, (x,), (), dtype)


def full_like(
    x: Array, value: Array, dtype: DType | None = None, order: Order = Order.keep
) -> Array:
    return add_node(NodeKind.full_like, (x, value), (), dtype, order)


def arange(count: int) -> Array:
    return add_node(NodeKind.arange, (), (count,))


def assign(target: Array, value: Array, any_category: bool = False, is_out: bool = False) -> Array:
    """Writes in place. Gives `target` itself, so `self.total += x` stores no proxy."""
    if _core.kind_of(target) in COMPUTED_AT_ONCE:
        refuse(
            "cannot write to a NumPy or CuPy array that is not an argument, since later reads of "
            "it would run first; pass it as an argument, or make it with numpy.empty_like(argument)"
        )
    add_node(NodeKind.assign, (target, value), (any_category, is_out))
    return target


def write_out(out: Any, result: Any) -> Any:
    """`out=`, for one array or several. All results are read before any is written."""
    if type(out) not in (tuple, list):
        return assign(out, result, is_out=True)
    results = result if isinstance(result, tuple | list) else (result,)
    if len(out) != len(results):
        raise ValueError(f"out: got {len(out)} arrays for {len(results)} results")
    for target, value in zip(out, [convert(value, copy=True) for value in results]):
        assign(target, value, is_out=True)
    return tuple(out) if results is result else out[0]


def integers(values: Any) -> Sequence[int]:
    """One integer or a sequence of them, or else a `*args` that holds either."""
    if _core.kind_of(values) == Kind.numpy:
        values = values.tolist()
    if not isinstance(values, tuple | list | range):
        return (values,)
    return integers(values[0]) if len(values) == 1 else values


def is_floating(x: Array) -> bool:
    return "float" in _core.dtype_of(x).name


def is_complex(x: Array) -> bool:
    return _core.dtype_of(x) in _PARTS


def is_dense(x: Array, order: Order) -> bool:
    return _core.byte_strides_of(convert(x, order=order)) == _core.byte_strides_of(x)


def as_parts(x: Array) -> Array:
    """A view of a complex array with a last axis of its real and imaginary parts."""
    column = add_node(NodeKind.unsqueeze, (x,), (-1,))
    # The core can split only elements that are in memory.
    if _core.may_copy_for_view(x):
        return add_node(NodeKind.cat, (op.real(column), op.imag(column)), (-1,))
    return bitcast(column, _PARTS[_core.dtype_of(x)])


def part(x: Array, index: int) -> Array:
    return add_node(NodeKind.select, (as_parts(x),), (-1, index))


def conjugate(x: Array) -> Array:
    return op.conj(x) if is_complex(x) else x


def real_part(x: Array) -> Array:
    return part(x, 0) if is_complex(x) else x
