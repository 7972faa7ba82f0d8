"""Gives the results of a fused call their place in PyTorch's autograd graph."""

from typing import Any

import torch
from torch import Tensor

from .._core import Tape

_C: Any = torch._C


def _first_wins_ties() -> bool:
    """PyTorch changed the gradient of `clamp` at a bound between 2.11 and 2.16."""
    with torch.autograd.graph.saved_tensors_hooks(lambda x: x, lambda x: x):
        x = torch.zeros((), device="cpu", requires_grad=True)
        backward: Any = x.clamp(min=0).grad_fn
        return bool(backward(torch.ones_like(x)))


with torch.enable_grad():
    FIRST_WINS_TIES = _first_wins_ties()


class Fused(torch.autograd.Function):
    """The kernel has run by the time this is applied."""

    @staticmethod
    def forward(ctx: Any, call: tuple[Tape, list[Tensor]], *operands: Any) -> tuple[Tensor, ...]:
        ctx.tape, results = call
        read = [x if is_read else 0 for x, is_read in zip(operands, ctx.tape.reads)]
        ctx.save_for_backward(*(x if isinstance(x, Tensor) else None for x in read))
        ctx.numbers = [None if isinstance(x, Tensor) else x for x in read]
        ctx.set_materialize_grads(False)
        bases = [*operands, *(result for result in results if result._base is None)]
        flagged = list(zip(results, ctx.tape.differentiable))
        ctx.mark_non_differentiable(*(x for x, differentiable in flagged if not differentiable))
        return tuple(
            _as_view(x, bases) if differentiable and x._base is not None else x
            for x, differentiable in flagged
        )

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor | None) -> tuple[Tensor | None, ...]:
        operands = [n if x is None else x for x, n in zip(ctx.saved_tensors, ctx.numbers)]
        plain = [x if x is None else x.resolve_neg() for x in gradients]
        return None, *ctx.tape.backward(operands + plain)


def _as_view(result: Tensor, bases: list[Any]) -> Tensor:
    """Autograd must know of a result that shares another tensor's memory, to stop writes to it."""
    for x in bases:
        if isinstance(x, Tensor) and x.dtype == result.dtype and _C._is_alias_of(x, result):
            return x.as_strided(result.shape, result.stride(), result.storage_offset())
    return result


def attach(tape: Tape, operands: list[Any], results: list[Tensor]) -> list[Tensor]:
    if not torch.is_grad_enabled():  # The function turned it on for itself.
        return torch.enable_grad()(attach)(tape, operands, results)
    tracked = Fused.apply((tape, results), *operands)
    given = set(map(id, operands))
    return [plain if id(plain) in given else new for plain, new in zip(results, tracked)]
