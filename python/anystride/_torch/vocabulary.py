"""Everything in PyTorch that can be fused, by name."""

from collections.abc import Callable
from typing import Any

from .. import _core, _graph, _pointwise, _views
from .._errors import refuse_op
from .._graph import Array, assign, op
from .._indexing import is_array
from .._proxy import OPERATORS
from . import conversions, factories

Function = Callable[..., Any]

_VIEWS = (
    *("chunk", "expand", "flatten", "flip", "movedim", "narrow", "pad", "permute", "pixel_shuffle"),
    *("pixel_unshuffle", "repeat", "repeat_interleave", "reshape", "roll", "select", "split"),
    *("squeeze", "tensor_split", "tile", "transpose", "unbind", "unflatten", "unsqueeze"),
)
_DROPOUTS = ("dropout", "dropout1d", "dropout2d", "dropout3d", "alpha_dropout", "feature_dropout")


def _dropout(input: Array, p: float = 0.5, training: bool = True, train: Any = None) -> Array:
    if not 0 <= p <= 1:
        raise ValueError(f"dropout: the probability must be from 0 to 1, not {p}")
    if (training if train is None else train) and p != 0:
        refuse_op("dropout", "it is random while training")
    return input


def _extreme(name: str, record: Function) -> Function:
    def function(input: Array, other: Array = None, *args: Any, **kwargs: Any) -> Array:
        return record(input, other) if is_array(other) else refuse_op(name, "it is a reduction")

    return function


def _joining(join: Function) -> Function:
    return lambda tensors, dim=0, *, axis=None: join(tensors, dim if axis is None else axis)


def _glu(input: Array, dim: int = -1) -> Array:
    if _views.extent(input, dim) % 2:
        raise ValueError(f"glu: cannot halve an axis of {_views.extent(input, dim)}")
    value, gate = _views.chunk(input, 2, dim)
    return op.mul(value, op.sigmoid(gate))


def _prelu(input: Array, weight: Array) -> Array:
    rank = _core.rank_of(input)
    slopes = _views.reshape(weight, (-1, *[1] * (rank - 2)) if rank >= 2 else ())
    return op.where(op.gt(input, 0), input, op.mul(input, slopes))


def _triangle(keeps: Function) -> Function:
    def function(input: Array, diagonal: int = 0) -> Array:
        rows, columns = (_graph.arange(_views.extent(input, axis)) for axis in (-2, -1))
        offsets = op.sub(columns, _views.unsqueeze(rows, 1))
        return op.masked_fill(input, op.logical_not(keeps(offsets, diagonal)), False)

    return function


def _t(input: Array) -> Array:
    if _core.rank_of(input) > 2:
        raise ValueError(f"t: expected at most 2 axes, but got {_core.rank_of(input)}")
    return _views.reverse_axes(input)


def _outer(input: Array, vec2: Array) -> Array:
    if (_core.rank_of(input), _core.rank_of(vec2)) != (1, 1):
        raise ValueError("outer: expected two tensors of one axis")
    return op.mul(_views.unsqueeze(input, 1), vec2)


def _in_place(function: Function) -> Function:
    return lambda input, *args, **kwargs: assign(input, function(input, *args, **kwargs))


_ELEMENTWISE: dict[str, Function] = {
    **_pointwise.FUNCTIONS,
    "tril": _triangle(op.le),
    "triu": _triangle(op.ge),
}

FUNCTIONS: dict[str, Function] = {
    **_ELEMENTWISE,
    **{f"{name}_": _in_place(function) for name, function in _ELEMENTWISE.items()},
    **{name: getattr(_views, name) for name in _VIEWS},
    **dict.fromkeys(_DROPOUTS, _dropout),
    **dict.fromkeys(("cat", "concat", "concatenate"), _joining(_views.cat)),
    **conversions.FUNCTIONS,
    **factories.FUNCTIONS,
    "stack": _joining(_views.stack),
    "broadcast_to": _views.expand,
    "expand_as": lambda input, other: _views.expand(input, _core.shape_of(other)),
    "reshape_as": lambda input, other: _views.reshape(input, _core.shape_of(other)),
    "moveaxis": _views.movedim,
    "swapaxes": _views.transpose,
    "swapdims": _views.transpose,
    "split_with_sizes": _views.split,
    "ravel": lambda input: _views.flatten(_graph.convert(input, order=_core.Order.row_major)),
    "t": _t,
    "outer": _outer,
    "glu": _glu,
    "prelu": _prelu,
    "max": _extreme("max", op.maximum),
    "min": _extreme("min", op.minimum),
    "positive": lambda input: input,
    "resolve_conj": lambda input: input,
    "resolve_neg": lambda input: input,
    "fill_": lambda input, value: assign(input, value, any_category=True),
    "zero_": lambda input: assign(input, False),
    "copy_": lambda input, src, non_blocking=False: assign(input, src, any_category=True),
}

_reflected_division = _graph.with_autocast(op.div)

METHODS: dict[str, Function] = {
    **FUNCTIONS,
    **OPERATORS,
    "where": lambda input, condition, other: op.where(condition, input, other),
    "__pos__": lambda input: input,
    # PyTorch's goes through `reciprocal`, and so is widened under autocast.
    "__rtruediv__": lambda input, other: _reflected_division(other, input),
}
