"""PyTorch's spelling of what the cases do. `numpy_dialect` has the same names."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

NAME = f"PyTorch {torch.__version__}"
PEERS = ("eager", "compile", "dynamic")
DTYPES = {
    "bool": torch.bool,
    "u8": torch.uint8,
    "i8": torch.int8,
    "i16": torch.int16,
    "i32": torch.int32,
    "i64": torch.int64,
    "fp8": torch.float8_e4m3fn,
    "e5m2": torch.float8_e5m2,
    "f16": torch.float16,
    "bf16": torch.bfloat16,
    "f32": torch.float32,
    "f64": torch.float64,
    "c64": torch.complex64,
}

cat = torch.cat
copy = torch.clone
finfo = torch.finfo
gelu = functional.gelu
silu = functional.silu
where = torch.where


def cast(x: Tensor, dtype: torch.dtype) -> Tensor:
    return x.to(dtype)


def dense(x: Tensor) -> Tensor:
    return x.contiguous()


def channels_last(x: Tensor) -> Tensor:
    return x.contiguous(memory_format=torch.channels_last)


def halves(x: Tensor) -> Sequence[Tensor]:
    return x.chunk(2, -1)


def masked_fill(x: Tensor, mask: Tensor, value: float) -> Tensor:
    return x.masked_fill(mask, value)


def permute(x: Tensor, *axes: int) -> Tensor:
    return x.permute(axes)


def empty(dtype: torch.dtype, *shape: int) -> Tensor:
    return torch.empty(shape, dtype=dtype)


def random(dtype: torch.dtype, *shape: int, device: str) -> Tensor:
    if dtype == torch.bool:
        return torch.rand(shape, device=device) < 0.5
    if dtype.is_complex:
        return torch.randn(shape, device=device, dtype=dtype)
    if not dtype.is_floating_point:
        return torch.randint(1, 100, shape, device=device, dtype=dtype)
    return torch.randn(shape, device=device).to(dtype)


def is_array(x: object) -> bool:
    return isinstance(x, Tensor)


def is_float(x: Tensor) -> bool:
    return x.is_floating_point() or x.is_complex()


def widened(x: Tensor) -> Tensor:
    return x.to(torch.complex128 if x.is_complex() else torch.float64)


def strides(x: Tensor) -> tuple[int, ...]:
    return x.stride()
