"""NumPy's array functions that can be fused, with NumPy's signatures and meanings."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from .. import _core, _graph, _pointwise, _views
from .._core import DType, NodeKind, Order, rank_of, shape_of
from .._errors import refuse_op
from .._graph import Array, assign, convert, integers, op
from .._numbers import forced, is_number
from .._proxy import ArrayProxy
from .codes import dtype_code, optional_code, order_of
from .ufuncs import (
    as_dtype,
    as_operand,
    as_scalar,
    check_casting,
    deliver,
    dtype_of,
    keeping_scalars,
    where,
)


def _row_major_only(name: str, order: str) -> None:
    if order != "C":
        refuse_op(name, f"its order is {order!r}, and only 'C' is supported")


def holds_proxy(value: Any) -> bool:
    if type(value) in (list, tuple):
        return any(map(holds_proxy, value))
    return issubclass(type(value), ArrayProxy)


def astype(
    a: Array, dtype: Any, order: str = "K", casting: str = "unsafe", *, copy: bool = True
) -> Array:
    check_casting(a, dtype, casting)
    return convert(a, dtype_code(dtype), order_of(order), copy)


def array(object: Any, dtype: Any = None, *, copy: bool | None = True, order: Any = None) -> Array:
    if copy is False:
        refuse_op("array", "copy=False is not supported")
    if type(object) in (list, tuple):
        parts = [array(x, dtype) if holds_proxy(x) else np.array(forced(x), dtype) for x in object]
        return convert(_views.stack(parts), order=order_of("F" if order == "F" else "C"))
    return convert(object, optional_code(dtype), order_of(order or "K"), bool(copy))


def asarray(a: Any, dtype: Any = None, order: Any = None, *, copy: bool | None = None) -> Array:
    return array(a, dtype, copy=copy, order=order)


def copy(a: Array, order: str = "K") -> Array:
    return convert(a, order=order_of(order), copy=True)


def reshape(a: Array, shape: Any, order: str = "C") -> Array:
    _row_major_only("reshape", order)
    return _views.reshape(a, shape=shape)


def ravel(a: Array, order: str = "C") -> Array:
    _row_major_only("ravel", order)
    return _views.flatten(convert(a, order=Order.row_major))


def transpose(a: Array, axes: Any = None) -> Array:
    return _views.reverse_axes(a) if axes is None else _views.permute(a, dims=axes)


def expand_dims(a: Array, axis: Any) -> Array:
    axes = integers(axis)
    if len(axes) > 1:
        axes = sorted(range(rank_of(a) + len(axes))[position] for position in axes)
    for position in axes:
        a = _views.unsqueeze(a, position)
    return a


def squeeze(a: Array, axis: Any = None) -> Array:
    if axis is not None and any(_views.extent(a, position) != 1 for position in integers(axis)):
        raise ValueError(f"squeeze: axis {axis} of shape {list(shape_of(a))} is not of extent 1")
    return _views.squeeze(a, dim=axis)


def flip(m: Array, axis: Any = None) -> Array:
    """A view, where PyTorch's is a copy."""
    for position in range(rank_of(m)) if axis is None else integers(axis):
        m = _views.sliced(m, position, None, None, -1)
    return m


def roll(a: Array, shift: Any, axis: Any = None) -> Array:
    shifts, axes = np.broadcast_arrays(forced(integers(shift)), forced(integers(axis or 0)))
    if axis is None:
        return _views.roll(a, int(shifts.sum()))
    return _views.roll(a, shifts.tolist(), axes.tolist())


def pad(
    array: Array, pad_width: Any, mode: str = "constant", constant_values: Any = False
) -> Array:
    widths = np.broadcast_to(forced(pad_width), (rank_of(array), 2))
    if widths.min(initial=0) < 0:
        raise ValueError(f"pad: the widths {widths.tolist()} cannot be negative")
    if not is_number(constant_values):
        refuse_op("pad", "it has more than one constant")
    return _views.pad(array, widths[::-1].ravel().tolist(), mode, constant_values)


def concatenate(
    arrays: Sequence[Array], axis: int | None = 0, out: Array = None, *, dtype: Any = None
) -> Array:
    parts = [as_operand(a) if dtype is None else as_dtype(as_operand(a), dtype) for a in arrays]
    joined = _views.cat([ravel(a) for a in parts]) if axis is None else _views.cat(parts, axis)
    return deliver(joined, out)


def split(ary: Array, indices_or_sections: Any, axis: int = 0) -> list[Array]:
    size = _views.extent(ary, axis)
    if is_number(indices_or_sections) and size % indices_or_sections:
        raise ValueError(f"split: an axis of {size} has no {indices_or_sections} equal parts")
    return list(_views.tensor_split(ary, indices_or_sections, axis))


def clip(
    a: Array,
    a_min: Array = None,
    a_max: Array = None,
    out: Array = None,
    *,
    min: Array = None,
    max: Array = None,
) -> Array:
    low, high = min if a_min is None else a_min, max if a_max is None else a_max
    a = np.asarray(forced(a)) if is_number(a) else a
    if (isinstance(low, int) or isinstance(high, int)) and dtype_of(a).kind in "iu":
        # A bound that the dtype cannot hold is no bound.
        limits = np.iinfo(dtype_of(a))
        low = None if isinstance(low, int) and low <= limits.min else low
        high = None if isinstance(high, int) and high >= limits.max else high
    if low is None and high is None:
        return deliver(as_scalar(copy(a)), out)
    return deliver(_pointwise.clamp(a, as_operand(low), as_operand(high)), out)


def around(a: Array, decimals: int = 0, out: Array = None) -> Array:
    if _core.dtype_of(a) == DType.bool:
        a = convert(a, DType.float16)
    return deliver(_pointwise.FUNCTIONS["round"](a, decimals=decimals), out)


def rot90(m: Array, k: int = 1, axes: Any = (0, 1)) -> Array:
    turned = flip(m, ((), axes[1:], axes, axes[:1])[k % 4])
    return _views.transpose(turned, *axes) if k % 2 else turned


def nan_to_num(x: Array, copy: bool = True, *values: Any, **named: Any) -> Array:
    return deliver(_pointwise.nan_to_num(x, *values, **named), None if copy else x)


def full_like(
    a: Array, fill_value: Array, dtype: Any = None, order: str = "K", *, shape: Any = None
) -> Array:
    if shape is None:
        return _graph.full_like(a, fill_value, optional_code(dtype), order_of(order))
    _row_major_only("full_like with a shape", order.replace("K", "C"))
    code = _core.dtype_of(a) if dtype is None else dtype_code(dtype)
    return _core.add_node(NodeKind.full, (fill_value,), integers(shape), code)


def copyto(dst: Array, src: Array, casting: str = "same_kind", where: Array = True) -> None:
    deliver(as_operand(src), dst, casting, where)


def imag(val: Array) -> Array:
    return _graph.part(val, 1) if _graph.is_complex(val) else full_like(val, False)


def _result_type(*operands: Any) -> Any:
    return np.result_type(*(dtype_of(x) if holds_proxy(x) else forced(x) for x in operands))


def _like(value: bool) -> Callable[..., Array]:
    return lambda a, *args, **kwargs: full_like(a, value, *args, **kwargs)


def fill(a: Array, value: Array) -> None:
    assign(a, value, any_category=True)


FUNCTIONS: dict[str, Callable[..., Any]] = {
    **_views.STACKS,
    **{f"atleast_{rank}d": partial(_views.at_least, rank) for rank in (1, 2, 3)},
    "around": around,
    "array_split": lambda ary, indices_or_sections, axis=0: list(
        _views.tensor_split(ary, indices_or_sections, axis)
    ),
    "astype": keeping_scalars(astype),
    "broadcast_to": lambda array, shape: _views.expand(array, size=shape),
    "clip": clip,
    "concatenate": concatenate,
    "copy": copy,
    "copyto": copyto,
    "empty_like": _like(False),
    "expand_dims": expand_dims,
    "flip": lambda m, axis=None: as_scalar(flip(m, axis)),
    "fliplr": lambda m: flip(m, 1),
    "flipud": lambda m: flip(m, 0),
    "full_like": full_like,
    "imag": keeping_scalars(imag),
    "iscomplexobj": _graph.is_complex,
    "isneginf": _pointwise.FUNCTIONS["isneginf"],
    "isposinf": _pointwise.FUNCTIONS["isposinf"],
    "matrix_transpose": lambda x: _views.transpose(x, -2, -1),
    "moveaxis": _views.movedim,
    "nan_to_num": nan_to_num,
    "ndim": rank_of,
    "ones_like": _like(True),
    "outer": lambda a, b: op.mul(_views.unsqueeze(ravel(a), 1), ravel(b)),
    "pad": pad,
    "ravel": ravel,
    "real": keeping_scalars(_graph.real_part),
    "repeat": lambda a, repeats, axis=None: _views.repeat_interleave(a, repeats, axis),
    "reshape": reshape,
    "result_type": _result_type,
    "roll": roll,
    "rot90": rot90,
    "round": around,
    "shape": shape_of,
    "size": lambda a, axis=None: math.prod(shape_of(a)) if axis is None else shape_of(a)[axis],
    "split": split,
    "squeeze": keeping_scalars(squeeze),
    "stack": lambda arrays, axis=0, out=None: deliver(_views.stack(arrays, axis), out),
    "swapaxes": lambda a, axis1, axis2: _views.transpose(a, axis1, axis2),
    "tile": lambda A, reps: _views.tile(A, dims=reps),
    "transpose": keeping_scalars(transpose),
    "unstack": lambda x, axis=0: tuple(map(as_scalar, _views.unbind(x, axis))),
    "where": where,
    "zeros_like": _like(False),
}

CONSTRUCTORS: dict[str, Callable[..., Any]] = {
    "array": array,
    "asanyarray": asarray,
    "asarray": asarray,
    "ascontiguousarray": lambda a, dtype=None: _views.at_least(1, asarray(a, dtype, "C")),
    "asfortranarray": lambda a, dtype=None: _views.at_least(1, asarray(a, dtype, "F")),
}
"""NumPy does not offer these to `__array_function__`."""
