"""Seeded random programs of views, arithmetic and in-place writes, against eager execution."""

import random

import numpy as np
import pytest
import torch
from differential import check

import anystride as ax

COMMON = [
    lambda r, x: f"[{':, ' * r.randrange(x.ndim)}{r.randrange(2)}::{r.randint(1, 2)}]",
    lambda r, x: f"[..., :{r.choice([-1, 1, 2])}]",
    lambda r, x: f"[{r.randrange(len(x))}]" if x.ndim > 1 else "[None]",
    lambda r, x: f".swapaxes({r.randrange(x.ndim)}, {r.randrange(x.ndim)})",
    lambda r, x: f".reshape({x.shape[-1]}, -1)",
    lambda r, x: ".flatten()",
    lambda r, x: f" * {r.randint(2, 3)}",
]
TORCH = [
    lambda r, x: f".flip({r.randrange(x.ndim)})",
    lambda r, x: f".roll({r.randint(-2, 2)}, {r.randrange(x.ndim)})",
    lambda r, x: f".repeat_interleave(2, {r.randrange(x.ndim)})",
    lambda r, x: ".contiguous()",
]
NUMPY = [lambda r, x: "[::-1]", lambda r, x: ".ravel()", lambda r, x: ".repeat(2, -1)"]


def random_program(seed, library, make_input, writes=True):
    """Grows a program by running it, so that each line fits the shapes before it."""
    rng = random.Random(seed)
    scope, lines, names = {"xp": library, "v0": make_input()}, [], ["v0"]
    suffixes = COMMON + (TORCH if library is torch else NUMPY)
    while len(lines) < 8:
        name, new = rng.choice(names), f"v{len(names)}"
        partner = rng.choice([n for n in names if scope[n].shape == scope[name].shape])
        line = rng.choice(
            [f"{new} = {name}{rng.choice(suffixes)(rng, scope[name])}"] * 4
            + [f"{new} = xp.concatenate([{name}, {partner} + 1], -1)"]
            + [f"{name} += {partner} * 2", f"{name}[..., :1] = {len(lines)}"] * writes
            + [f"{new} = {name} * {partner}[..., :1]"] * (not writes)
        )
        exec(line, scope)
        if line.startswith(f"{new} ="):
            if 0 in scope[new].shape:
                continue
            names.append(new)
        lines.append(line)
    source = "\n    ".join(["def program(v0):", *lines, f"return {', '.join(names)},"])
    print(source)
    exec(source, scope)
    return scope["program"]


@pytest.mark.sample(60)
@pytest.mark.parametrize("seed", range(500))
def test_torch_view_chain(seed, device):
    make = lambda: torch.arange(48, device=device).reshape(2, 6, 4)
    check(random_program(seed, torch, make), lambda: (make(),))


@pytest.mark.sample(60)
@pytest.mark.parametrize("seed", range(500))
def test_numpy_view_chain(seed):
    make = lambda: np.arange(48).reshape(2, 6, 4)
    check(random_program(seed, np, make), lambda: (make(),))


@pytest.mark.sample(30)
@pytest.mark.parametrize("seed", range(500))
def test_gradient_of_a_view_chain(seed, device):
    x = torch.linspace(-1, 1, 48, dtype=torch.float64, device=device).view(2, 6, 4).requires_grad_()
    program = random_program(seed, torch, lambda: x, writes=False)
    losses = (sum(y.sin().sum() for y in f(x)) for f in (ax.fuse(program), program))
    torch.testing.assert_close(*(torch.autograd.grad(loss, x) for loss in losses))
