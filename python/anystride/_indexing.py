"""Basic indexing: integers, slices, None and an ellipsis. PyTorch and NumPy agree on it."""

from typing import Any

from . import _core, _views
from ._core import DType
from ._errors import refuse_op
from ._graph import Array, assign, op
from ._kinds import ARRAY_KINDS
from ._numbers import Number, is_number


def is_array(value: object) -> bool:
    if issubclass(type(value), _core.Proxy):
        return type(value) is not Number
    return _core.kind_of(value) in ARRAY_KINDS


def _apply(x: Array, axis: int, entry: Any) -> Array:
    if entry is None:
        return _views.unsqueeze(x, axis)
    if type(entry) is slice:
        return _views.sliced(x, axis, entry.start, entry.stop, entry.step)
    if not is_number(entry) or type(entry) is bool:
        refuse_op("indexing", "only integers, slices, None and ... give a view")
    return _views.select(x, axis, entry)


def _walk(x: Array, entries: tuple[Any, ...], first_axis: int, direction: int) -> Array:
    axis = first_axis
    for entry in entries:
        x = _apply(x, axis, entry)
        if entry is None or type(entry) is slice:
            axis += direction
    return x


def getitem(x: Array, index: Any) -> Array:
    """What follows an ellipsis counts axes from the end, so the trace fits any rank."""
    entries = index if isinstance(index, tuple) else (index,)
    ellipses = [i for i, entry in enumerate(entries) if entry is ...]
    if not ellipses:
        return _walk(x, entries, 0, 1)
    if len(ellipses) > 1:
        raise IndexError("an index can have only one ellipsis")
    before, after = entries[: ellipses[0]], entries[: ellipses[0] : -1]
    if before and after and sum(e is not None for e in before + after) > _core.rank_of(x):
        raise IndexError(f"too many indices for an array of {_core.rank_of(x)} axes")
    return _walk(_walk(x, before, 0, 1), after, -1, -1)


def setitem(x: Array, index: Any, value: Array) -> None:
    if is_array(index) and _core.dtype_of(index) == DType.bool:
        _fill_where(x, index, value)
    else:
        assign(getitem(x, index), value, any_category=True)


def _fill_where(x: Array, mask: Array, value: Array) -> None:
    if not is_number(value) and _core.rank_of(value) > 0:
        refuse_op(
            "assignment through a mask", "the number of values depends on the mask; use where"
        )
    shape, mask_shape = _core.shape_of(x), _core.shape_of(mask)
    if shape[: len(mask_shape)] != mask_shape:
        raise IndexError(f"a mask of shape {list(mask_shape)} does not fit shape {list(shape)}")
    for _ in shape[len(mask_shape) :]:
        mask = _views.unsqueeze(mask, -1)
    assign(x, op.masked_fill(x, mask, value))
