"""Tries each hook against stock PyTorch, whose internals may change with any version."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from ._bridge import Hook

Trial = Callable[[Tensor, Tensor], list[Tensor]]

_REPLACED_OPERATORS = {
    "add": ("add.Tensor", "add_.Tensor", "add.out"),
    "masked_fill": ("masked_fill.Scalar", "masked_fill_.Scalar"),
    "cat": ("cat",),
    "roll": ("roll",),
}
_BITS = {1: torch.uint8, 2: torch.int16, 4: torch.int32, 8: torch.int64}


def _binary(function: Callable[[Any, Any], Tensor]) -> Trial:
    return lambda x, y: [function(x, y), function(x, y.float()), function(x, 0.3)]


def _as_image(x: Tensor) -> Tensor:
    return x.unsqueeze(0).permute(0, 3, 1, 2)


TRIALS: dict[str, Trial] = {
    "copy": lambda x, y: [x.contiguous(), x.float(), x.float()[..., ::2].half()],
    "add": lambda x, y: [*_binary(torch.add)(x, y), x.clone().add_(y.float())],
    **{name: _binary(getattr(torch, name)) for name in ("sub", "mul", "div")},
    "neg": lambda x, y: [-x],
    **{name: _binary(getattr(torch, name)) for name in ("eq", "ne", "lt", "le", "gt", "ge")},
    "where": lambda x, y: [torch.where(y > 0, x, y)],
    "masked_fill": lambda x, y: [x.masked_fill(y > 0, 0.3), x.clone().masked_fill_(y > 0, 0.3)],
    "cat": lambda x, y: [torch.cat((x, x), -1), torch.cat((_as_image(x), _as_image(x)), 1)],
    "roll": lambda x, y: [x.roll(2, 1), _as_image(x).roll(2, 2)],
}
"""Calls that between them meet each rule of a hook: layout, promotion and numbers."""


def identical(a: Tensor, b: Tensor) -> bool:
    """Whether two tensors have one dtype, layout and bits. Any NaN equals any NaN."""
    if (a.dtype, a.shape, a.stride()) != (b.dtype, b.shape, b.stride()):
        return False
    bits = _BITS[a.element_size()]
    return bool(((a.view(bits) == b.view(bits)) | ((a != a) & (b != b))).all())


def _operands(device: str) -> tuple[Tensor, Tensor]:
    """Sliced bf16 values that are special or must round, and a row that broadcasts over them."""
    special = [0.0, -0.0, math.inf, -math.inf, math.nan, 1e-39, 3e38, 0.3]
    values = special + [math.sin(i) * 2.0 ** (i % 9 - 4) for i in range(56)]
    row = torch.tensor(values, dtype=torch.bfloat16, device=device)
    return row.view(8, 8, 1).repeat(1, 1, 128)[..., :64], row


def _is_overridden(hook: Hook) -> bool:
    """Whether another library has replaced one of the kernels that the hook would."""
    dumps = (torch._C._dispatch_dump(f"aten::{op}") for op in _REPLACED_OPERATORS.get(hook.op, ()))
    return any(f"\n{hook.device.upper()} (inactive):" in dump for dump in dumps)


def why_unfit(hook: Hook) -> str | None:
    """Installs the hook and leaves it off. None if it gave what PyTorch does."""
    if _is_overridden(hook):
        return "another library has replaced PyTorch's kernel"
    trial, operands = TRIALS[hook.op], _operands(hook.device)
    expected = trial(*operands)
    if not hook.install():
        return "this PyTorch has no place for the hook"
    hook.set(0)
    try:
        results = trial(*operands)
    except RuntimeError as error:
        return f"a call raised: {error}"
    finally:
        hook.set(None)
    if hook.calls()["failed"]:
        return "the kernel could not be compiled or launched"
    if not hook.calls()["taken"]:
        return "this PyTorch does not call the hook"
    return None if all(map(identical, results, expected)) else "a result differed from PyTorch's"
