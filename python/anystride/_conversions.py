"""The package's functions that move data without arithmetic."""

from typing import Any

from . import _core, _graph, _views
from ._core import DType, Order
from ._graph import Array, assign, convert


def _dtype_code(x: Array, dtype: Any) -> DType:
    return _core.adapter_for(x).dtype_code(dtype)


def cast(input: Array, dtype: Any = None, *, out: Array = None) -> Array:
    """A new array of `dtype` in the layout of `input`. With `out`, the dtype defaults to its."""
    if dtype is None and out is None:
        raise TypeError("cast: needs a dtype or out=")
    if dtype is not None:
        input = convert(input, _dtype_code(input, dtype), copy=True)
    return input if out is None else assign(out, input, any_category=True)


def copy(input: Array, *, out: Array = None) -> Array:
    """Copies into `out`, of any layout and dtype, or else into a new array like `input`."""
    return convert(input, copy=True) if out is None else assign(out, input, any_category=True)


def contiguous(input: Array, memory_format: Any = None) -> Array:
    """`input` itself if it is dense in that order (by default row-major), or else such a copy."""
    if memory_format is None:
        return convert(input, order=Order.row_major)
    return convert(input, order=_core.adapter_for(input).order_of(memory_format))


def fill(input: Array, value: Any, *, out: Array = None) -> Array:
    """An array like `input` that holds `value`. `fill(x, value, out=x)` fills in place."""
    filled = _graph.full_like(input, value)
    return filled if out is None else assign(out, filled)


def bitcast(input: Array, dtype: Any) -> Array:
    """A new array with the same bytes read as `dtype`. Another size rescales the last axis."""
    return convert(_graph.bitcast(input, _dtype_code(input, dtype)), copy=True)


def _shape_of_rank(name: str, input: Array, rank: int, axes: str) -> tuple[int, ...]:
    shape = _core.shape_of(input)
    if len(shape) != rank:
        raise ValueError(f"{name}: expected the axes {axes}, but got shape {list(shape)}")
    return shape


def to_nchwc(input: Array, block: int) -> Array:
    """[N, C, H, W] to a dense [N, ceil(C / block), H, W, block], padding channels with zeros."""
    channels = _shape_of_rank("to_nchwc", input, 4, "[N, C, H, W]")[1]
    if block < 1:
        raise ValueError(f"to_nchwc: a block holds at least one channel, not {block}")
    blocks = -(-channels // block)
    padded = _views.pad(input, (0, 0, 0, 0, 0, blocks * block - channels))
    packed = _views.permute(_views.unflatten(padded, 1, (blocks, block)), 0, 1, 3, 4, 2)
    return convert(packed, order=Order.row_major)


def from_nchwc(input: Array, channels: int | None = None) -> Array:
    """[N, B, H, W, block] to a dense [N, channels, H, W]. By default no channel is dropped."""
    _, blocks, _, _, block = _shape_of_rank("from_nchwc", input, 5, "[N, B, H, W, block]")
    if channels is not None and not 0 <= channels <= blocks * block:
        raise ValueError(f"from_nchwc: {blocks} blocks of {block} do not hold {channels} channels")
    unpacked = _views.flatten(_views.permute(input, 0, 1, 4, 2, 3), 1, 2)
    return convert(_views.sliced(unpacked, 1, 0, channels), order=Order.row_major, copy=True)
