"""Runs a fused function or a single op as plain PyTorch code.

That is what `torch.compile` traces, so that it can fuse the ops with their neighbours, and what
tensors with no memory of their own are given to.
"""

from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from .._pointwise import FUNCTIONS

_TAKE_ONLY_TENSORS = (
    *("atan2", "arctan2", "fmax", "fmin", "heaviside", "hypot", "logaddexp", "maximum", "minimum"),
    *("logical_and", "logical_or", "logical_xor"),
)


def _taking_numbers(function: Callable[[Tensor, Tensor], Tensor]) -> Callable[..., Tensor]:
    def call(input: Any, other: Any) -> Tensor:
        if not isinstance(input, Tensor):
            input = other.new_full((), input, dtype=(other.new_empty(()) * input).dtype)
        if not isinstance(other, Tensor):
            other = input.new_full((), other, dtype=(input.new_empty(()) * other).dtype)
        return function(input, other)

    return call


def _copy(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    return input.clone() if out is None else out.copy_(input)


def _cast(input: Tensor, dtype: torch.dtype | None = None, *, out: Tensor | None = None) -> Tensor:
    if dtype is None and out is None:
        raise TypeError("cast: needs a dtype or out=")
    result = input if dtype is None else input.to(dtype, copy=True)
    return result if out is None else out.copy_(result)


def _fill(input: Tensor, value: Any, *, out: Tensor | None = None) -> Tensor:
    filled = torch.empty_like(input).fill_(value)
    return filled if out is None else write_out(out, filled)


def _to_nchwc(input: Tensor, block: int) -> Tensor:
    padded = F.pad(input, (0, 0, 0, 0, 0, -input.shape[1] % block))
    return padded.unflatten(1, (-1, block)).permute(0, 1, 3, 4, 2).contiguous()


def _from_nchwc(input: Tensor, channels: int | None = None) -> Tensor:
    unpacked = input.permute(0, 1, 4, 2, 3).flatten(1, 2)[:, :channels]
    return unpacked.clone(memory_format=torch.contiguous_format)


def _namesake(name: str) -> Any:
    return next(filter(None, (getattr(m, name, None) for m in (torch, F, torch.special))), None)


OPS: dict[str, Callable[..., Tensor]] = {name: _namesake(name) for name in FUNCTIONS}
OPS.update(
    {name: _taking_numbers(OPS[name]) for name in _TAKE_ONLY_TENSORS},
    add_scaled=lambda a, b, alpha: a + alpha * b,
    sub_scaled=lambda a, b, alpha: a - alpha * b,
    fma=lambda a, b, c: a * b + c,
    trunc_divide=lambda input, other: torch.div(input, other, rounding_mode="trunc"),
    gelu_tanh=lambda input: F.gelu(input, approximate="tanh"),
    conj=lambda input: torch.conj_physical(input).clone(),
    real=lambda input: input.real.clone(),
    imag=lambda input: input.imag.clone() if input.is_complex() else torch.zeros_like(input),
    bitcast=lambda input, dtype: input.view(dtype).clone(),
    contiguous=lambda input, memory_format=None: input.contiguous(
        memory_format=memory_format or torch.contiguous_format
    ),
    cast=_cast,
    copy=_copy,
    fill=_fill,
    to_nchwc=_to_nchwc,
    from_nchwc=_from_nchwc,
)


def _category(x: Tensor) -> int:
    """`torch.can_cast` and `torch.result_type` would break the compiler's graph."""
    return (
        3 if x.is_complex() else 2 if x.is_floating_point() else 0 if x.dtype == torch.bool else 1
    )


def write_out(out: Any, result: Any) -> Any:
    if isinstance(out, tuple | list):
        results = result if isinstance(result, tuple | list) else (result,)
        if len(out) != len(results):
            raise ValueError(f"out: got {len(out)} arrays for {len(results)} results")
        # All results are read before any is written.
        written = [write_out(x, y) for x, y in zip(out, [each.clone() for each in results])]
        return tuple(written) if isinstance(result, tuple | list) else written[0]
    if out.shape != result.shape or _category(result) > _category(out):
        raise ValueError(
            f"out: a result of {result.dtype} {list(result.shape)} cannot be written to "
            f"{out.dtype} {list(out.shape)}"
        )
    return out.copy_(result)


def call(fused: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    function = fused.__wrapped__ if fused._op_name is None else OPS[fused._op_name]
    if not fused._handles_out or "out" not in kwargs:
        return function(*args, **kwargs)
    result = function(*args, **{name: x for name, x in kwargs.items() if name != "out"})
    return result if kwargs["out"] is None else write_out(kwargs["out"], result)
