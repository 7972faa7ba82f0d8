"""Everything in PyTorch that can be fused, by name."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch

from .. import _core, _graph, _pointwise, _views
from .._core import DType
from .._errors import refuse_op
from .._graph import Array, assign, op
from .._indexing import is_array
from .._proxy import OPERATORS
from . import conversions, factories
from .codes import dtype_code

Function = Callable[..., Any]

_VIEWS = (
    *("chunk", "expand", "flatten", "flip", "movedim", "narrow", "pad", "permute", "pixel_shuffle"),
    *("pixel_unshuffle", "repeat", "repeat_interleave", "reshape", "roll", "select", "split"),
    *("squeeze", "tile", "transpose", "unbind", "unflatten", "unsqueeze"),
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


def _round(input: Array, *, decimals: int = 0) -> Array:
    """PyTorch scales a narrow float in float32, where NumPy rounds at each step."""
    rounded = partial(_pointwise.FUNCTIONS["round"], decimals=decimals)
    if decimals == 0 or _core.size_of(_core.dtype_of(input)) >= 4 or not _graph.is_floating(input):
        return rounded(input)
    return _graph.convert(rounded(_graph.convert(input, DType.float32)), _core.dtype_of(input))


def _tensor_split(input: Array, *args: Any, dim: int = 0, **cuts: Any) -> Any:
    """The cuts go by one of three keywords."""
    return _views.tensor_split(input, *(*args, *cuts.values(), dim)[:2])


def _rot90(input: Array, k: int = 1, dims: Any = (0, 1)) -> Array:
    flipped = ((), dims[1:], dims, dims[:1])[k % 4]
    if not flipped:
        return _graph.convert(input, order=_core.Order.row_major, copy=True)
    turned = _views.flip(input, dims=flipped)
    return _views.transpose(turned, *dims) if k % 2 else turned


def _glu(input: Array, dim: int = -1) -> Array:
    if _views.extent(input, dim) % 2:
        raise ValueError(f"glu: cannot halve an axis of {_views.extent(input, dim)}")
    value, gate = _views.chunk(input, 2, dim)
    return op.mul(value, op.sigmoid(gate))


def _prelu(input: Array, weight: Array) -> Array:
    # Autocast runs this with the matrix products, in the narrow dtype.
    device = "cpu" if _core.device_of(input) < 0 else "cuda"
    if _core.consult(torch.is_autocast_enabled, device) and _core.dtype_of(input) != DType.float64:
        narrow = dtype_code(_core.consult(torch.get_autocast_dtype, device))
        input, weight = _graph.convert(input, narrow), _graph.convert(weight, narrow)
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
    "round": _round,
    "tril": _triangle(op.le),
    "triu": _triangle(op.ge),
}

FUNCTIONS: dict[str, Function] = {
    **_ELEMENTWISE,
    **{f"{name}_": _in_place(function) for name, function in _ELEMENTWISE.items()},
    **{name: getattr(_views, name) for name in _VIEWS},
    **dict.fromkeys(_DROPOUTS, _dropout),
    **dict.fromkeys(("cat", "concat", "concatenate"), _views.cat),
    **conversions.FUNCTIONS,
    **factories.FUNCTIONS,
    "stack": _views.stack,
    **_views.STACKS,
    **{f"atleast_{rank}d": partial(_views.at_least, rank) for rank in (1, 2, 3)},
    "tensor_split": _tensor_split,
    "rot90": _rot90,
    "fliplr": lambda input: _views.flip(input, 1),
    "flipud": lambda input: _views.flip(input, 0),
    "constant_pad_nd": lambda input, pad, value=None: _views.pad(input, pad, value=value),
    "fill": lambda input, value: _graph.full_like(input, value),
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
    "__reversed__": lambda input: _views.flip(input, 0),
    "__pos__": lambda input: input,
    # PyTorch's goes through `reciprocal`, and so is widened under autocast.
    "__rtruediv__": lambda input, other: _reflected_division(other, input),
}
