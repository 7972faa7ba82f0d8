"""PyTorch's ways to change a tensor's dtype, order or device, and to ask about them."""

import math
from typing import Any

import torch

from .. import _core, _graph, _views
from .._core import DType, NodeKind, Order
from .._errors import refuse_op
from .._graph import Array, convert, integers, op
from .._indexing import is_array
from .._proxy import attribute_of_source
from .codes import device_index, device_object, dtype_code, dtype_object, optional_code, order_of

_SHORTHANDS = {
    "bfloat16": DType.bfloat16,
    "bool": DType.bool,
    "byte": DType.uint8,
    "cdouble": DType.complex128,
    "cfloat": DType.complex64,
    "char": DType.int8,
    "double": DType.float64,
    "float": DType.float32,
    "half": DType.float16,
    "int": DType.int32,
    "long": DType.int64,
    "short": DType.int16,
}


def _stay_on(input: Array, index: int) -> None:
    if _core.device_of(input) != index:
        refuse_op("to", f"it moves a tensor to {device_object(index)}")


def _converted(input: Array, dtype: DType | None, memory_format: Any, copy: bool = False) -> Array:
    order = order_of(memory_format)
    # Unlike `contiguous`, `to` copies only if the tensor is in another format, dense or not.
    if order != Order.keep and not copy and dtype in (None, _core.dtype_of(input)):
        with torch._C.DisableTorchFunction():
            twin = torch.empty_strided(_core.shape_of(input), stride(input), device="meta")
            if twin.to(memory_format=memory_format) is twin:
                order = Order.keep
    return convert(input, dtype, order, copy)


def to(
    input: Array,
    *args: Any,
    dtype: Any = None,
    device: Any = None,
    non_blocking: bool = False,
    copy: bool = False,
    memory_format: Any = None,
) -> Array:
    flags = [arg for arg in args if type(arg) is bool]
    for arg in args[: len(args) - len(flags)]:
        if is_array(arg):
            dtype, device = dtype_of(arg), device_object(_core.device_of(arg))
        elif isinstance(arg, torch.dtype | type):
            dtype = arg
        elif arg is not None:
            device = arg
    if device is not None:
        _stay_on(input, device_index(device))
    return _converted(input, optional_code(dtype), memory_format, copy or flags[1:] == [True])


def _shorthand(dtype: DType) -> Any:
    return lambda input, memory_format=None: _converted(input, dtype, memory_format)


def _type(input: Array, dtype: Any = None, non_blocking: bool = False) -> Array:
    if dtype is None or isinstance(dtype, str):
        refuse_op("type", "the names of tensor types are not supported; use dtype and to")
    if isinstance(dtype, torch.dtype):
        return convert(input, dtype_code(dtype))
    return to(input, "cuda" if dtype.is_cuda else "cpu", dtype.dtype)


def view(input: Array, *args: Any, size: Any = None, dtype: Any = None) -> Array:
    if len(args) == 1 and type(args[0]) is torch.dtype:
        dtype = args[0]
    if dtype is not None:
        return _graph.bitcast(input, dtype_code(dtype))
    return _core.add_node(NodeKind.view, (input,), integers(args if size is None else size))


def _from_parts(real: Array, imag: Array) -> Array:
    """By their bits, since `real + imag * 1j` makes NaN of an infinite part."""
    low, high = (convert(_graph.bitcast(x, DType.uint32), DType.uint64) for x in (real, imag))
    return _graph.bitcast(op.bitwise_or(low, op.bitwise_left_shift(high, 32)), DType.complex64)


def view_as_complex(input: Array) -> Array:
    pairs = {DType.float32: DType.complex64, DType.float64: DType.complex128}
    if _core.dtype_of(input) not in pairs or _core.shape_of(input)[-1:] != (2,):
        raise ValueError("view_as_complex: expected float32 or float64 with a last axis of 2")
    # The core can join only elements that are in memory.
    if _core.dtype_of(input) == DType.float32 and _core.may_copy_for_view(input):
        return _from_parts(*_views.unbind(input, -1))
    return _views.select(_graph.bitcast(input, pairs[_core.dtype_of(input)]), -1, 0)


def _complex(name: str, input: Array) -> Array:
    if not _graph.is_complex(input):
        raise ValueError(f"{name}: not defined for {_core.dtype_of(input).name}")
    return input


def dtype_of(input: Array) -> torch.dtype:
    return dtype_object(_core.dtype_of(input))


def size(input: Array, dim: int | None = None) -> Any:
    return torch.Size(_core.shape_of(input)) if dim is None else _views.extent(input, dim)


def element_size(input: Array) -> int:
    return _core.size_of(_core.dtype_of(input))


def stride(input: Array, dim: int | None = None) -> Any:
    unit = element_size(input)
    strides = tuple(stride // unit for stride in _core.byte_strides_of(input))
    return strides if dim is None else strides[dim]


def is_contiguous(input: Array, memory_format: Any = torch.contiguous_format) -> bool:
    rank = {torch.channels_last: 4, torch.channels_last_3d: 5}.get(memory_format)
    return rank in (None, _core.rank_of(input)) and _graph.is_dense(input, order_of(memory_format))


def _from_source(name: str, default: Any) -> Any:
    def get(input: Array) -> Any:
        with torch._C.DisableTorchFunction():
            return attribute_of_source(input, name, default)

    return get


def requires_grad(input: Array) -> bool:
    if _core.peek(input) is None and torch.is_grad_enabled():
        refuse_op("requires_grad", "it is not known for a computed tensor")
    return _from_source("requires_grad", False)(input)


FUNCTIONS: dict[str, Any] = {name: _shorthand(dtype) for name, dtype in _SHORTHANDS.items()}
FUNCTIONS.update(
    to=to,
    type=_type,
    type_as=lambda input, other: to(input, other),
    cpu=lambda input: to(input, "cpu"),
    cuda=lambda input, device="cuda", non_blocking=False: to(input, device),
    clone=lambda input, *, memory_format=None: convert(input, None, order_of(memory_format), True),
    contiguous=lambda input, memory_format=torch.contiguous_format: convert(
        input, order=order_of(memory_format)
    ),
    detach=_core.detach,
    view=view,
    view_as=lambda input, other: view(input, _core.shape_of(other)),
    view_as_real=lambda input: _graph.as_parts(_complex("view_as_real", input)),
    view_as_complex=view_as_complex,
    real=_graph.real_part,
    imag=lambda input: _graph.part(_complex("imag", input), 1),
    conj=_graph.conjugate,
    conj_physical=_graph.conjugate,
    size=size,
    stride=stride,
    dim=_core.rank_of,
    ndimension=_core.rank_of,
    numel=lambda input: math.prod(_core.shape_of(input)),
    nelement=lambda input: math.prod(_core.shape_of(input)),
    element_size=element_size,
    is_contiguous=is_contiguous,
    is_floating_point=_graph.is_floating,
    is_complex=_graph.is_complex,
    is_signed=lambda input: dtype_of(input).is_signed,
    get_device=_core.device_of,
)

PROPERTIES: dict[str, Any] = {
    "dtype": dtype_of,
    "shape": size,
    "ndim": _core.rank_of,
    "itemsize": element_size,
    "device": lambda input: device_object(_core.device_of(input)),
    "is_cuda": lambda input: _core.device_of(input) >= 0,
    "is_cpu": lambda input: _core.device_of(input) < 0,
    "layout": lambda input: torch.strided,
    "nbytes": lambda input: math.prod(_core.shape_of(input)) * element_size(input),
    **dict.fromkeys(("is_meta", "is_mps", "is_nested", "is_sparse"), lambda input: False),
    "data": _core.detach,
    "T": _views.reverse_axes,
    "mT": lambda input: _views.transpose(input, -2, -1),
    "real": FUNCTIONS["real"],
    "imag": FUNCTIONS["imag"],
    "requires_grad": requires_grad,
    "grad": _from_source("grad", None),
}
