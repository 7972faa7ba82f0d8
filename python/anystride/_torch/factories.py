"""New tensors whose values the kernel can compute: `full`, `arange` and the `*_like` family."""

import math
from collections.abc import Callable
from numbers import Integral
from typing import Any

import torch

from .. import _core, _graph
from .._core import DType, NodeKind
from .._errors import refuse_op
from .._graph import Array, convert, integers, op
from .._indexing import is_array
from .._numbers import forced
from .codes import device_index, device_object, dtype_code, dtype_object, optional_code, order_of


class LeftToPyTorch(Exception):
    """The new tensor is on another device than the launch, or holds a list of values."""


def _check_options(device: Any, like: Array = None, **options: Any) -> None:
    for name, value in options.items():
        if value not in (None, False, torch.strided):
            refuse_op(f"a new tensor with {name}={value}", "only plain tensors can be made")
    if like is None:
        wanted = _core.consult(torch.get_default_device) if device is None else device
        if not _core.can_run_on(device_index(wanted)):
            raise LeftToPyTorch
    elif device is not None and device_index(device) != _core.device_of(like):
        refuse_op(f"a new tensor on {device}", "the kernel runs on another device")


def _full(size: Any, value: Array, dtype: DType | None) -> Array:
    return _core.add_node(NodeKind.full, (value,), integers(size), dtype)


def full(
    size: Any, fill_value: Any, *, dtype: Any = None, device: Any = None, **rest: Any
) -> Array:
    _check_options(device, **rest)
    return _full(size, fill_value, optional_code(dtype))


def new_full(
    input: Array, size: Any, fill_value: Any, *, dtype: Any = None, device: Any = None, **rest: Any
) -> Array:
    _check_options(device, input, **rest)
    own = _core.dtype_of(input)
    return _full(size, fill_value, own if dtype is None else dtype_code(dtype))


def full_like(
    input: Array,
    fill_value: Any,
    *,
    dtype: Any = None,
    device: Any = None,
    memory_format: Any = None,
    **rest: Any,
) -> Array:
    _check_options(device, input, **rest)
    # Only the description is read, so a parameter needs no gradient here.
    pattern = _core.detach(input)
    return _graph.full_like(pattern, fill_value, optional_code(dtype), order_of(memory_format))


def arange(*bounds: Any, dtype: Any = None, device: Any = None, **rest: Any) -> Array:
    named = {name: rest.pop(name) for name in ("start", "end", "step") if name in rest}
    _check_options(device, **rest)
    names = ("end",) if len(bounds) == 1 and "end" not in named else ("start", "end", "step")
    given = forced({"start": 0, "step": 1, **dict(zip(names, bounds)), **named})
    start, end, step = given["start"], given["end"], given["step"]
    if any(map(is_array, (start, end, step))):
        refuse_op("arange", "its length depends on a tensor's value")
    if step == 0 or (end - start) * step < 0:
        raise ValueError(f"arange: steps of {step} do not lead from {start} to {end}")

    code = optional_code(dtype)
    if all(isinstance(bound, Integral) for bound in (start, end, step)):
        values = _graph.arange(len(range(start, end, step)))
    elif dtype is None or dtype.is_floating_point:
        values = convert(_graph.arange(math.ceil((end - start) / step)), DType.float64)
        code = dtype_code(torch.get_default_dtype()) if code is None else code
    else:
        refuse_op("arange", "its bounds are floats and its dtype is not")
    if (start, step) != (0, 1):
        values = op.add(op.mul(values, step), start)
    return convert(values, code)


def tensor(data: Any, *, dtype: Any = None, device: Any = None, **rest: Any) -> Array:
    if is_array(data):
        _check_options(device, data, **rest)
        return convert(_core.detach(data), optional_code(dtype), copy=True)
    if type(_core.peek(data)) not in (bool, int, float, complex):
        raise LeftToPyTorch
    return full((), data, dtype=dtype, device=device, **rest)


def new_tensor(input: Array, data: Any, *, dtype: Any = None, device: Any = None) -> Array:
    dtype = dtype or dtype_object(_core.dtype_of(input))
    device = device_object(_core.device_of(input)) if device is None else device
    try:
        return tensor(data, dtype=dtype, device=device)
    except LeftToPyTorch:
        return torch.tensor(data, dtype=dtype, device=device)


def as_tensor(data: Any, dtype: Any = None, device: Any = None) -> Array:
    if not is_array(data):
        return tensor(data, dtype=dtype, device=device)
    _check_options(device, data)
    return convert(data, optional_code(dtype))


def _filled_with(value: float) -> dict[str, Callable[..., Array]]:
    def new(input: Array, *extents: Any, size: Any = None, **options: Any) -> Array:
        return new_full(input, extents if size is None else size, value, **options)

    def plain(*extents: Any, size: Any = None, **options: Any) -> Array:
        return full(extents if size is None else size, value, **options)

    def like(input: Array, **options: Any) -> Array:
        return full_like(input, value, **options)

    return {"{}": plain, "new_{}": new, "{}_like": like}


FUNCTIONS: dict[str, Callable[..., Array]] = {
    pattern.format(name): function
    for name, value in {"zeros": 0.0, "ones": 1.0, "empty": 0.0}.items()
    for pattern, function in _filled_with(value).items()
}
FUNCTIONS.update({f.__name__: f for f in (full, new_full, full_like, arange)})
FUNCTIONS.update(tensor=tensor, new_tensor=new_tensor, as_tensor=as_tensor)
