"""The backward pass of a fused function gives PyTorch's gradients, or the call is refused."""

import weakref

import pytest
import torch
import torch.nn.functional as F
from torch.utils.checkpoint import checkpoint

import anystride as ax


def leaves(device, *shapes, dtype=torch.float64):
    generator = torch.Generator().manual_seed(0)
    return [torch.randn(s, generator=generator).to(device, dtype).requires_grad_() for s in shapes]


def gradients(function, inputs):
    results = function(*inputs)
    results = [x for x in (results if isinstance(results, tuple) else [results]) if x.requires_grad]
    # Transposed, since a gradient may arrive in any layout.
    seeds = leaves(inputs[0].device, *(x.shape[::-1] for x in results))
    seeds = [s.permute(*range(s.ndim)[::-1], *[()] * (s.ndim == 0)) for s in seeds]
    seeds = [s.detach().to(x.dtype) for s, x in zip(seeds, results)]
    return results, torch.autograd.grad(results, inputs, seeds, allow_unused=True)


def rope(x, cos, sin):
    low, high = x.chunk(2, -1)
    return x * cos.unsqueeze(1) + torch.cat((-high, low), -1) * sin.unsqueeze(1)


def modulate(x, parameters):
    shift, scale = F.silu(parameters).unsqueeze(1).chunk(2, -1)
    return x * (1 + scale) + shift


def in_place(x, y):
    z = x * y
    early = z * 3
    z += x
    z[y > 0] = 2
    F.relu(z, inplace=True)
    return z.mT * early.mT


def partly_without_gradients(x, y):
    with torch.no_grad():
        scale = (x * y).exp()
    return x * scale + (x.sin() - y).detach() * y.detach() + y


M = (4, 6)
CASES = {
    "swiglu": (lambda a, b: F.silu(a) * b, M, M),
    "halves of a row": (lambda x: F.silu(x[:, :3]) * x[:, 3:], M),
    "rope": (rope, (2, 3, 5, 4), (2, 5, 4), (2, 5, 4)),
    "a broadcast of a computed array": (modulate, (2, 3, 4), (2, 8)),
    "broadcasts": (lambda x, a, b, c: (x + a) * b * a + c, M, (6,), (4, 1), ()),
    "an input both whole and broadcast": (lambda x: x * x[0] + x[:, :1].exp(), M),
    "powers": (lambda x, y: x**2 + x**3 + x.abs() ** 2.5 + y.abs() ** x + 2**y, M, M),
    "several results": (lambda x, y: (x * y, x > y, x.mT.exp(), y), M, M),
    "an unused input": (lambda x, y: x.sin() + (y > 0), M, M),
    "steps": (lambda x: x[::2, 1::3].exp() * x[1, ::4], M),
    "empty slices": (lambda x: torch.cat((x[:0], x.exp(), x[3:1])), M),
    "permutations": (lambda x: x.exp().permute(2, 0, 1).flip(0, 2).roll(2, 1), (2, 3, 4)),
    "reshapes": (lambda x: x.exp().flatten().unflatten(0, (3, -1))[None].squeeze(0), M),
    "a reshape that mixes axes": (lambda x: x.exp().reshape(101, 103).sin(), (103, 101)),
    "a reshape of an argument": (lambda x: x.reshape(6, 4) * 2, M),
    "a view of an argument": (lambda x: x[1:].mT, M),
    "expand": (lambda x: x.exp().expand(3, 4, 6) * 2, (4, 1)),
    "repeats": (lambda x: (x.exp().repeat(2, 1, 3), x.repeat_interleave(2, 1)), M),
    "pads and crops": (lambda x: F.pad(x.exp(), (2, -1, -1, 3), value=1.5), M),
    "stack and unbind": (lambda x, y: torch.stack((x * y).unbind(1)[1:4], -1), M, M),
    "pixel shuffles": (lambda x: F.pixel_unshuffle(F.pixel_shuffle(x, 2).exp(), 3), (4, 3, 3)),
    "masks": (lambda x, y, v: torch.where(x > 0, x, y).masked_fill(y > 0, v).tril(), M, M, ()),
    "writes to a computed array": (in_place, M, M),
    "no_grad and detach": (partly_without_gradients, M, M),
    "no elements": (lambda x, y: x * y, (0, 3), (3,)),
}


@pytest.mark.parametrize("name", CASES)
def test_gradients_are_pytorchs(name, device):
    function, *shapes = CASES[name]
    inputs = leaves(device, *shapes)
    torch.testing.assert_close(gradients(ax.fuse(function), inputs), gradients(function, inputs))


@pytest.mark.parametrize("name", ["swiglu", "rope", "a broadcast of a computed array", "powers"])
def test_gradcheck_to_the_second_order(name, device):
    function, *shapes = CASES[name]
    inputs = leaves(device, *shapes)
    assert torch.autograd.gradcheck(ax.fuse(function), inputs, fast_mode=True)
    assert torch.autograd.gradgradcheck(ax.fuse(function), inputs, fast_mode=True)


@pytest.mark.parametrize("rounding", ["fused", "eager"])
def test_mixed_dtypes(rounding, device):
    def function(x, y, gate):
        return (x.float() + F.silu(y) * gate).bfloat16()

    inputs = [*leaves(device, M, M, dtype=torch.bfloat16), *leaves(device, (6,), dtype=torch.half)]
    ours, theirs = (
        gradients(ax.fuse(function, rounding=rounding), inputs),
        gradients(function, inputs),
    )
    torch.testing.assert_close(ours, theirs, rtol=0.03, atol=0.03)


KINKS = {
    "clamp": lambda x, y: x.clamp(0, 1) + 2 * x.clamp(min=0) + 4 * x.clamp_max(1) + y,
    "clamp by tensors": lambda x, y: x.clamp(y, y + 1) + 2 * x.clamp(min=y),
    "extremes": lambda x, y: x.maximum(y) + 2 * x.minimum(y) + 4 * x.fmax(y) + 8 * x.fmin(y),
    "rectifiers": lambda x, y: F.relu(x) + F.relu6(x * 6) + F.hardtanh(y) + F.leaky_relu(y),
    "hard functions": lambda x, y: F.hardswish(3 * x) + F.hardsigmoid(3 * y) + F.elu(x, 2.0),
    "zeros": lambda x, y: x.abs() + x.deg2rad() + x**0 + x.atan2(y) + x.copysign(y),
}


@pytest.mark.parametrize("name", KINKS)
def test_kinks_follow_the_installed_pytorch(name, device):
    grid = torch.meshgrid(*[torch.arange(-2.0, 3, device=device)] * 2, indexing="ij")
    inputs = [x.clone().requires_grad_() for x in grid]
    torch.testing.assert_close(
        gradients(ax.fuse(KINKS[name]), inputs), gradients(KINKS[name], inputs)
    )


def test_an_unused_result_adds_no_nan():
    x = torch.zeros(3, requires_grad=True)
    doubled, _ = ax.fuse(lambda x: (x * 2, x.log()))(x)
    doubled.sum().backward()
    assert x.grad.tolist() == [2] * 3


def test_numbers_may_change_between_calls():
    fused, (x,) = ax.fuse(lambda x, k: x**k * k), leaves("cpu", M)
    results = {k: fused(x, k) for k in (2, 3, 4, 5)}
    for k, y in results.items():
        torch.testing.assert_close(torch.autograd.grad(y.sum(), x)[0], k * k * x ** (k - 1))


def test_only_inputs_that_the_backward_pass_reads_are_saved():
    x, cos, sin = leaves("cpu", (2, 3, 5, 4), (2, 5, 4), (2, 5, 4))
    query, cos, sin = x.transpose(1, 2).contiguous().transpose(1, 2), cos.detach(), sin.detach()
    y = ax.fuse(rope)(query, cos, sin)
    (gradient,) = torch.autograd.grad(y, query, torch.ones(y.shape).double(), retain_graph=True)
    assert gradient.stride() == query.stride()
    alive = weakref.ref(query)
    del query
    assert alive() is None
    cos.add_(1)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        y.sum().backward()


def test_a_result_that_is_an_input_is_that_input_and_a_view_is_guarded():
    x = leaves("cpu", M)[0] * 1
    assert ax.contiguous(x) is x
    assert not ax.fuse(lambda x: (x * 2, x.detach()[0]))(x)[1].requires_grad
    with pytest.raises(RuntimeError, match="view"):
        ax.fuse(lambda x: x.mT)(x).mul_(2)


def test_results_that_share_memory_are_guarded_and_gradients_share_none():
    x, y = leaves("cpu", M, M)
    whole, row = ax.fuse(lambda x, y: (z := (x + y).sin(), z[0]))(x, y)
    (whole.sum() + row.sum()).backward()
    assert x.grad.data_ptr() != y.grad.data_ptr()
    with pytest.raises(RuntimeError, match="view"):
        row.mul_(2)


def write_through_a_view(x):
    y = x * 2
    y[0] = 1
    return y


def read_a_stale_view(x):
    y = x * 2
    row = y[0]
    y *= 2
    return row


def write_without_gradients(x):
    y = x * 2
    with torch.no_grad():
        y.round_()
    return y


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: x.mul_(2), "writes to an argument"),
        (write_through_a_view, "writes through a view"),
        (lambda x: (x * 2).detach().add_(x), "writes through a view"),
        (read_a_stale_view, "has since written"),
        (write_without_gradients, "under no_grad"),
        (lambda x: x * 1j, "complex"),
        (lambda x: torch.view_as_complex(x.view(-1, 2)).abs(), "complex"),
        (lambda x: ax.elu(x, x), "no derivative by operand 1"),
    ],
)
def test_what_has_no_derivative_is_refused_before_anything_is_written(function, message):
    x = leaves("cpu", M)[0] * 1
    before = x.detach().clone()
    with pytest.raises(ax.FusionError, match=message):
        ax.fuse(function)(x)
    assert torch.equal(x, before)


@pytest.mark.parametrize("reentrant", [False, True])
def test_a_module_under_autocast_and_checkpointing(reentrant, device):
    linear = torch.nn.Linear(6, 6, device=device)
    (x,) = leaves(device, M, dtype=torch.float32)

    def gate(y):
        return F.silu(y) * linear.bias.exp()

    def step(gate):
        linear.zero_grad()
        with torch.autocast(device, torch.bfloat16):
            y = checkpoint(lambda x: gate(linear(x)), x, use_reentrant=reentrant)
        y.sum().backward()
        return y, linear.weight.grad, linear.bias.grad

    torch.testing.assert_close(step(ax.fuse(gate)), step(gate), rtol=0.03, atol=0.03)
