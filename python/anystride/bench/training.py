"""Fused functions under autograd: a forward and a backward pass, beside the peers."""

from collections.abc import Iterable, Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from .cases import Case
from .check import WrongResult
from .contestants import Contestant, ours
from .machine import Function, Machine
from .results import Results, Row


def swiglu(gate: Tensor, up: Tensor) -> Tensor:
    return F.silu(gate) * up


def rope(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    low, high = x.chunk(2, -1)
    return x * cos + torch.cat((-high, low), -1) * sin


CASES = [
    Case("training", "swiglu {0}", ("bf16",), (16384, 5632),
         lambda t, d, n, width: [t(d, n, width).requires_grad_() for _ in range(2)], swiglu),
    Case("training", "rope {0}", ("bf16",), (8, 2048, 32, 128),
         lambda t, d, n, tokens, heads, width: (
             t(d, n, tokens, heads, width).transpose(1, 2).requires_grad_(),
             t(d, tokens, width), t(d, tokens, width)), rope),
]  # fmt: skip


def _both_passes(function: Function) -> Function:
    def step(gradient: Tensor, *arguments: Tensor) -> tuple[Tensor, ...]:
        # New leaves belong to the current stream, as capturing a CUDA graph needs.
        leaves = [x.detach().requires_grad_(x.requires_grad) for x in arguments]
        result = function(*leaves)
        wanted = [x for x in leaves if x.requires_grad]
        return result.detach(), *torch.autograd.grad(result, wanted, gradient)

    return step


def _check(case: Case, arguments: Sequence[Tensor]) -> None:
    exact = _both_passes(case.op)(*(x.float() for x in arguments))
    for got, wanted in zip(_both_passes(ours().prepare(case.op))(*arguments), exact, strict=True):
        if not torch.allclose(got.float(), wanted, rtol=torch.finfo(got.dtype).eps, atol=1e-5):
            raise WrongResult("a result or a gradient differs from PyTorch's in float32")


def _measure(machine: Machine, case: Case, peers: Sequence[Contestant]) -> Row:
    row = Row.of(case)
    with row.attempt("anystride"):
        inputs = machine.arguments(case)
        arguments = (torch.randn_like(case.op(*inputs)), *inputs)
        _check(case, arguments)
        for each in (ours(), *peers):
            with row.attempt(each.name, may_fail=each.is_peer):
                step = _both_passes(each.prepare(case.op))
                row.figures[each.name] = machine.seconds(step, [arguments]) * 1e6
    return row


def training(machine: Machine, cases: Iterable[Case], peers: Sequence[Contestant]) -> Results:
    rows = [_measure(machine, case, peers) for case in cases]
    return Results(f"µs for a forward and a backward pass on {machine.name}", rows)
