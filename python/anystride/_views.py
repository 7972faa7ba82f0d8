"""Views and rearrangements, with PyTorch's names and signatures."""

import itertools
from collections.abc import Sequence
from typing import Any

from ._core import OPEN_END, NodeKind, Proxy, add_node, rank_of, shape_of, trust_halves
from ._errors import refuse_op, refuse_value
from ._graph import Array, integers
from ._numbers import is_number


def extent(input: Array, dim: int) -> int:
    shape = shape_of(input)
    if not -len(shape) <= dim < len(shape):
        raise IndexError(f"there is no axis {dim} in shape {list(shape)}")
    return shape[dim]


def permute(input: Array, *order: Any, dims: Any = None) -> Array:
    return add_node(NodeKind.permute, (input,), integers(order if dims is None else dims))


def reverse_axes(input: Array) -> Array:
    return permute(input, list(reversed(range(rank_of(input)))))


def transpose(input: Array, dim0: int, dim1: int) -> Array:
    return add_node(NodeKind.transpose, (input,), (dim0, dim1))


def movedim(input: Array, source: Any, destination: Any) -> Array:
    axes = range(rank_of(input))
    if not axes:
        return input
    pairs = zip(integers(destination), integers(source), strict=True)
    moves = sorted((axes[to], axes[origin]) for to, origin in pairs)
    order = [axis for axis in axes if all(axis != origin for _, origin in moves)]
    for to, origin in moves:
        order.insert(to, origin)
    return permute(input, order)


def sliced(input: Array, dim: int, start: Any, stop: Any, step: Any = None) -> Array:
    ends = (OPEN_END if start is None else start, OPEN_END if stop is None else stop)
    return add_node(NodeKind.slice, (input,), (dim, *ends, 1 if step is None else step))


def narrow(input: Array, dim: int, start: int, length: int) -> Array:
    size = extent(input, dim)
    first = start + size if start < 0 else start
    if first < 0 or length < 0 or first + length > size:
        raise ValueError(f"narrow: {length} elements from {start} do not fit an axis of {size}")
    return sliced(input, dim, first, first + length)


def select(input: Array, dim: int, index: int) -> Array:
    return add_node(NodeKind.select, (input,), (dim, index))


def unsqueeze(input: Array, dim: int) -> Array:
    return add_node(NodeKind.unsqueeze, (input,), (dim,))


def squeeze(input: Array, *dims: Any, dim: Any = None) -> Array:
    axes = integers(dims if dim is None else dim)
    if not axes and (dims or dim is not None):
        return input
    return add_node(NodeKind.squeeze, (input,), axes)


def expand(input: Array, *extents: Any, size: Any = None) -> Array:
    return add_node(NodeKind.expand, (input,), integers(extents if size is None else size))


def reshape(input: Array, *extents: Any, shape: Any = None) -> Array:
    return add_node(NodeKind.reshape, (input,), integers(extents if shape is None else shape))


def flatten(input: Array, start_dim: int = 0, end_dim: int = -1) -> Array:
    return add_node(NodeKind.flatten, (input,), (start_dim, end_dim))


def unflatten(input: Array, dim: int, sizes: Sequence[int]) -> Array:
    return add_node(NodeKind.unflatten, (input,), (dim, *sizes))


def chunk(input: Array, chunks: int, dim: int = 0) -> tuple[Array, ...]:
    if chunks <= 0:
        raise ValueError(f"chunk: cannot cut an axis into {chunks}")
    count = chunks
    # A short axis gives fewer chunks.
    if not (chunks == 2 and trust_halves(input, int(dim))) and (size := extent(input, dim)) > 0:
        count = len(range(0, size, -(-size // chunks)))
    return tuple(add_node(NodeKind.chunk, (input,), (dim, chunks, i)) for i in range(count))


def cut_at(input: Array, dim: int, cuts: Sequence[int]) -> tuple[Array, ...]:
    return tuple(sliced(input, dim, *ends) for ends in itertools.pairwise([None, *cuts, None]))


def split(input: Array, split_size: Any, dim: int = 0) -> tuple[Array, ...]:
    size = extent(input, dim)
    if is_number(split_size):
        if split_size < 0 or (split_size == 0 and size > 0):
            raise ValueError(f"split: cannot cut an axis of {size} into parts of {split_size}")
        return cut_at(input, dim, range(split_size, size, split_size or 1))
    if sum(split_size) != size or min(split_size) < 0:
        raise ValueError(f"split: the sizes {list(split_size)} do not make up an axis of {size}")
    return cut_at(input, dim, list(itertools.accumulate(split_size))[:-1])


def tensor_split(input: Array, indices_or_sections: Any, dim: int = 0) -> tuple[Array, ...]:
    if not is_number(indices_or_sections):
        if isinstance(indices_or_sections, Proxy):
            refuse_value("tensor_split")
        return cut_at(input, dim, indices_or_sections)
    size, longer = divmod(extent(input, dim), int(indices_or_sections))
    return cut_at(input, dim, [i * size + min(i, longer) for i in range(1, indices_or_sections)])


def unbind(input: Array, dim: int = 0) -> tuple[Array, ...]:
    return tuple(select(input, dim, index) for index in range(extent(input, dim)))


def cat(tensors: Sequence[Array], dim: int = 0) -> Array:
    return add_node(NodeKind.cat, tuple(tensors), (dim,))


def stack(tensors: Sequence[Array], dim: int = 0) -> Array:
    return cat([unsqueeze(tensor, dim) for tensor in tensors], dim)


def at_least(rank: int, input: Array) -> Array:
    """`atleast_1d`, `atleast_2d` and `atleast_3d`, on which PyTorch and NumPy agree."""
    for axis in (0, 0, -1)[rank_of(input) : rank]:
        input = unsqueeze(input, axis)
    return input


STACKS = {
    "hstack": lambda parts: cat([at_least(1, x) for x in parts], int(rank_of(parts[0]) > 1)),
    "vstack": lambda parts: cat([at_least(2, x) for x in parts], 0),
    "dstack": lambda parts: cat([at_least(3, x) for x in parts], 2),
}


def flip(input: Array, *axes: Any, dims: Any = None) -> Array:
    return add_node(NodeKind.flip, (input,), integers(axes if dims is None else dims))


def roll(input: Array, shifts: Any, dims: Any = None) -> Array:
    if dims is None or not integers(dims):
        return reshape(roll(flatten(input), shifts, 0), shape_of(input))
    for shift, dim in zip(integers(shifts), integers(dims), strict=True):
        input = add_node(NodeKind.roll, (input,), (dim, shift))
    return input


def pad(input: Array, pad: Sequence[int], mode: str = "constant", value: Any = None) -> Array:
    if mode != "constant":
        refuse_op("pad", f"its mode is {mode!r}, and only constant padding is supported")
    return add_node(NodeKind.pad, (input, False if value is None else value), pad)


def repeat(input: Array, *counts: Any, repeats: Any = None) -> Array:
    return add_node(NodeKind.repeat, (input,), integers(counts if repeats is None else repeats))


def tile(input: Array, *counts: Any, dims: Any = None) -> Array:
    given = integers(counts if dims is None else dims)
    return repeat(input, (*[1] * (rank_of(input) - len(given)), *given))


def repeat_interleave(
    input: Array, repeats: Any, dim: int | None = None, *, output_size: int | None = None
) -> Array:
    if not is_number(repeats):
        refuse_op("repeat_interleave", "its counts differ from element to element")
    if dim is None:
        input, dim = flatten(input), 0
    return add_node(NodeKind.repeat_interleave, (input,), (dim, repeats))


def pixel_shuffle(input: Array, upscale_factor: int) -> Array:
    return add_node(NodeKind.pixel_shuffle, (input,), (upscale_factor,))


def pixel_unshuffle(input: Array, downscale_factor: int) -> Array:
    return add_node(NodeKind.pixel_unshuffle, (input,), (downscale_factor,))
