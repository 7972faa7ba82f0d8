"""NumPy and CuPy as peers, which run `numpy_dialect`'s spelling of a case on PyTorch's tensors."""

from typing import Any

import torch

from . import numpy_dialect, torch_dialect
from .cases import Array, Case, elementwise_cases
from .machine import Function

_DTYPES = {torch_dialect.DTYPES[name]: dtype for name, dtype in numpy_dialect.DTYPES.items()}
_OPS = {(case.group, case.title): case.op for case in elementwise_cases(numpy_dialect)}


def translated(case: Case) -> Function | None:
    """The case's op for NumPy's arrays, if NumPy has its dtypes and functions."""
    if not set(case.dtypes) <= set(numpy_dialect.DTYPES):
        return None
    return numpy_dialect.dense if case.group == "random" else _OPS[case.group, case.title]


def _converted(arguments: tuple[Any, ...], view: Function) -> list[Any]:
    return [view(x) if torch.is_tensor(x) else _DTYPES.get(x, x) for x in arguments]


def on_numpy(op: Function) -> Function:
    return lambda *arguments: op(*_converted(arguments, torch.Tensor.numpy))


def on_cupy(op: Function) -> Function:
    """On PyTorch's stream and from its allocator, so that PyTorch can capture the call."""
    import cupy

    def address_of(x: torch.Tensor) -> Any:
        storage = x.untyped_storage()
        memory = cupy.cuda.UnownedMemory(storage.data_ptr(), storage.nbytes(), x, x.device.index)
        return cupy.cuda.MemoryPointer(memory, x.storage_offset() * x.itemsize)

    def view(x: torch.Tensor) -> Array:
        strides = tuple(stride * x.itemsize for stride in x.stride())
        return cupy.ndarray(tuple(x.shape), _DTYPES[x.dtype], address_of(x), strides)

    def allocate(size: int) -> Any:
        return address_of(torch.empty(size, dtype=torch.uint8, device="cuda"))

    def call(*arguments: Any) -> Array:
        stream = cupy.cuda.ExternalStream(torch.cuda.current_stream().cuda_stream)
        with stream, cupy.cuda.using_allocator(allocate):
            return op(*_converted(arguments, view))

    return call
