"""Between PyTorch's dtypes, memory formats and devices, and the core's."""

from typing import Any

import torch

from .. import _core
from .._core import DType, Order
from .._errors import refuse_op

_DTYPES = {code: getattr(torch, code.name) for code in DType}
_CODES: dict[Any, DType] = {dtype: code for code, dtype in _DTYPES.items()}
_CODES |= {bool: DType.bool, int: DType.int64, float: DType.float64, complex: DType.complex128}
_ORDERS = {
    None: Order.keep,
    torch.preserve_format: Order.keep,
    torch.contiguous_format: Order.row_major,
    torch.channels_last: Order.channels_last,
    torch.channels_last_3d: Order.channels_last,
}


def dtype_object(code: DType) -> torch.dtype:
    return _DTYPES[code]


def dtype_code(dtype: Any) -> DType:
    if dtype not in _CODES:
        raise TypeError(f"{dtype!r} is not a dtype that anystride supports for PyTorch tensors")
    return _CODES[dtype]


def is_supported(dtype: torch.dtype) -> bool:
    return dtype in _CODES


def optional_code(dtype: Any) -> DType | None:
    return None if dtype is None else dtype_code(dtype)


def largest(code: DType) -> float:
    return torch.finfo(_DTYPES[code]).max


def order_of(memory_format: Any) -> Order:
    if memory_format not in _ORDERS:
        raise TypeError(f"{memory_format!r} is not a memory format")
    return _ORDERS[memory_format]


def device_object(index: int) -> torch.device:
    return torch.device("cpu") if index < 0 else torch.device("cuda", index)


def device_index(device: Any) -> int:
    """The core's name for a device: its index, or -1 for the CPU."""
    device = torch.device(_core.force(device))
    if device.type not in ("cpu", "cuda"):
        refuse_op(f"the device {device}", "only the CPU, CUDA and ROCm are supported")
    if device.type == "cpu":
        return -1
    return _core.consult(torch.cuda.current_device) if device.index is None else device.index
