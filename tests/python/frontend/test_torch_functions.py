"""Functions as PyTorch users write them give what they give unfused."""

import math

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from differential import check
from torch import nn

import anystride as ax

EXPRESSIONS = [
    "x * (1 + y) - 2 / (y * y + 1)",
    "(x // 0.3, x % 0.7, -x, abs(x), +x, x**2, 2**x, 1 - x)",
    "((x > y) & (x <= 1) | ~(y == 0), (x != y) ^ (y >= 0))",
    "(x.int() << 2, 64 >> x.abs().int(), x.long() & 3)",
    "(torch.add(x, y, alpha=2), x.sub(y, alpha=0.5), torch.rsub(x, 1))",
    "(torch.add(x > 0, y > 0, alpha=2), torch.addcmul(x.int(), x.int(), x.int(), value=2.5))",
    "(x[0, 0, 0].half().sub(1, alpha=y.flatten()[0]), F.elu(x[0, 0, 0], y.double().flatten()[0]))",
    "(F.threshold(x.int(), np.float32(0.5), 2), F.hardtanh(x.int(), np.float32(0), 6))",
    "(torch.arange(np.int64(3), device=x.device), torch.conj_physical(x))",
    "(torch.pow(2, x.mT), F.logsigmoid(x.mT), F.pad(x.mT, (0, 0)), F.pad(x.mT, (-1, 0)))",
    "(torch.div(x, y, rounding_mode='floor'), x.div(y, rounding_mode='trunc'))",
    "(x.clamp(min=0), x.clamp(max=y), torch.clip(x, -1, 1), torch.max(x, y), x.min(y))",
    "(torch.where(x > 0, x, 0.0), x.where(y > 0, y), x.masked_fill(y > 0, -math.inf))",
    "(torch.addcmul(x, y, y, value=0.1), x.addcdiv(y, y + 9), torch.lerp(x, y, 0.3))",
    "(F.gelu(x), F.gelu(x, approximate='tanh'), F.silu(x), F.mish(x), F.selu(x))",
    "(F.leaky_relu(x, 0.2), F.elu(x, alpha=2.0), F.softplus(x, beta=2), F.logsigmoid(x))",
    "(F.relu6(x * 9), F.hardtanh(x, -0.5, 0.5), F.threshold(x, 0.1, 7), F.glu(x))",
    "(F.softsign(x), F.tanhshrink(x), F.softshrink(x), F.hardswish(x), F.sigmoid(x))",
    "(torch.special.expit(x), torch.special.erf(x), x.logit(eps=0.01), x.round(decimals=1))",
    "(x.log().nan_to_num(), torch.nan_to_num(1 / (x * 0), posinf=3.0), x.rad2deg())",
    "(F.relu(x, inplace=True), F.dropout(y, 0.5, training=False), F.prelu(x, x[0, :, 0]))",
    "(x.half(), x.to(torch.bfloat16), x.to(y.double()), x.type_as(y), x.to(x.device, torch.int8))",
    "(x.clone(), x.detach(), x.contiguous(), x.mT.contiguous(), x.float(), x.to(copy=True))",
    "(x.view(torch.int32), x.view(torch.uint8), (x + 1).view(torch.int32))",
    "torch.view_as_real(torch.view_as_complex(x.unflatten(-1, (3, 2))) * 1j).flatten(-2)",
    "(torch.zeros_like(x), torch.full_like(x, 3, dtype=torch.int8), x.new_ones(2, 3))",
    "x + torch.arange(6, device=x.device) * torch.full((4, 1), 0.5, device=x.device)",
    "x * torch.arange(1, 4, 0.5, device=x.device) + torch.tensor(2.0, device=x.device)",
    "x * torch.linspace(0, 1, 6, device=x.device) + torch.ones(6, device=x.device)",
    "(x[1], x[:, None, 1:], x[..., ::2], x[0, ..., -1] + 1, x[..., None], x[-1, 2, 3])",
    "(x.permute(2, 0, 1) + 1, x.transpose(0, 2), x.movedim(0, -1), x[0].t(), x[0].T * 2)",
    "(x.reshape(-1, 3), x.mT.reshape(2, -1), x.view(8, 6), x.flatten(1), x.ravel())",
    "(x.chunk(4, -1), x.split(4, 2), x.split([1, 3], 1), x.unbind(), x.tensor_split(4, 2))",
    "(torch.cat((x, y.expand_as(x)), 1), torch.stack([x, x * 2], -1), x.narrow(1, -3, 2))",
    "(x.flip(0, 2), x.roll(2, -1), torch.roll(x, (1, -1), (0, 1)), x.roll(5))",
    "(F.pad(x, (1, 2)), F.pad(x, (0, -1, 2, 0), value=1.5), x.tril(), x.triu(1))",
    "(x.repeat(2, 1, 2), x.tile(2), x.repeat_interleave(2, dim=1), y.repeat_interleave(3))",
    "(F.pixel_shuffle(x.transpose(0, 1), 2), F.pixel_unshuffle(x, 2), torch.outer(y, y))",
    "x[None].contiguous(memory_format=torch.channels_last)",
    "x[None, ..., ::2].to(memory_format=torch.contiguous_format)",
    "(x.shape, x.size(1), x.dim(), x.numel(), x.stride(), x.dtype, x.device, len(x))",
    "((x + y).shape, (x > 0).dtype, x.mT.is_contiguous(), (x * 2).is_contiguous(), x.is_cuda)",
    "(isinstance(x, torch.Tensor), torch.is_tensor(x + 1), isinstance(x, (list, float)))",
    "(isinstance(x if x.ndim else None, torch.Tensor), torch.add(x, y, alpha=y[0]))",
    "{'sum': x + y, 'rest': [x * y, None, 3]}",
    "(torch.mul(x, y, out=x), torch.add(x[0], 1, out=x[1]))",
    "(x.mul_(2).add_(y, alpha=3).clamp_(0, 1), y.zero_(), x[0].fill_(7), x[1].copy_(y))",
    "(x.unsqueeze(axis=-1), x.chunk(2, axis=1), x.swapaxes(axis0=0, axis1=-1), torch.sin(x=x))",
    "(torch.pow(self=2, exponent=x), torch.add(x1=x, x2=y), torch.stack((y, y), axis=1))",
    "(x.tensor_split(sections=4, dim=-1), x.tensor_split([1], 1), y.split_with_sizes([1, 5]))",
    "(torch.hstack((x, x)), torch.vstack((y, y)), torch.dstack((y, y)), torch.atleast_2d(y))",
    "[x.rot90(k, (2, 0)) for k in range(-1, 3)] + [x.fliplr(), x.flipud(), reversed(y)]",
    "(x.new_tensor(2), x.new_tensor([1] * 6) * y, torch.fill(x, 2), y[0].movedim(0, 0))",
    "(torch.full((6,), 0.1, out=y.double()) == 0.1, torch.ones(6, out=y.int()))",
    "(x.nbytes, x.is_meta, x.is_signed(), x.get_device(), x + 1)",
    "(x.float() is x, x.contiguous() is x, x.half() is x, (z := x.mT * 2).contiguous() is z)",
    "(z := x + 1, z.mT, z[1, 1:], z.view(-1), z.float(), z.view(torch.uint8), z.mT.contiguous())",
]


@pytest.mark.parametrize("expression", EXPRESSIONS)
def test_expression_matches_eager(expression, device):
    function = eval(f"lambda x, y: {expression}", {"torch": torch, "F": F, "math": math, "np": np})
    check(function, lambda: (torch.randn(2, 4, 6, device=device), torch.randn(6, device=device)))


def test_rounding_to_decimals_does_not_overflow_half_precision(device):
    # PyTorch's own GPU kernel scales in half precision, and gives inf here.
    x = torch.tensor([123.25, -0.1236, 7.0], dtype=torch.float16)
    rounded = ax.fuse(lambda x: x.round(decimals=3))(x.to(device))
    assert torch.equal(rounded.cpu(), x.double().round(decimals=3).half())


@torch.no_grad()
def adamw(p, grad, m, v, step, lr=1e-2, betas=(0.9, 0.999), eps=1e-8, weight_decay=0.01):
    beta1, beta2 = betas
    if weight_decay != 0:
        p.mul_(1 - lr * weight_decay)
    m.lerp_(grad, 1 - beta1)
    v.mul_(beta2).addcmul_(grad, grad, value=1 - beta2)
    denominator = (v.sqrt() / (1 - beta2**step) ** 0.5).add_(eps)
    p.addcdiv_(m, denominator, value=-lr / (1 - beta1**step))


def test_an_adamw_step_is_one_launch_and_follows_the_optimiser(device):
    ours = nn.Parameter(torch.randn(37, 5, device=device))
    theirs = nn.Parameter(ours.detach().clone())
    m, v = torch.zeros_like(ours), torch.zeros_like(ours)
    optimiser, fused = torch.optim.AdamW([theirs], lr=1e-2), ax.fuse(adamw)
    for step in range(1, 6):
        theirs.grad = torch.randn_like(theirs)
        optimiser.step()
        fused(ours, theirs.grad, m, v, step)
    torch.testing.assert_close(ours, theirs)
    report = fused.explain(ours, theirs.grad, m, v, 6)
    assert (len(report.kernels), report.temporary_bytes, report.retrace_reason) == (1, 0, None)


def rotate_half(x):
    x1 = x[..., : x.shape[-1] // 2]
    x2 = x[..., x.shape[-1] // 2 :]
    return torch.cat((-x2, x1), dim=-1)


def rotate_pairs(x):
    return torch.stack((-x[..., 1::2], x[..., ::2]), dim=-1).flatten(-2)


@pytest.mark.parametrize("rotate", [rotate_half, rotate_pairs])
@pytest.mark.parametrize("in_place", [False, True])
def test_rope_is_one_launch_a_tensor(rotate, in_place, device):
    def rope(q, k, cos, sin, unsqueeze_dim=1):
        cos, sin = cos.unsqueeze(unsqueeze_dim), sin.unsqueeze(unsqueeze_dim)
        turned = [x * cos + rotate(x) * sin for x in (q, k)]
        return (q.copy_(turned[0]), k.copy_(turned[1])) if in_place else turned

    def arguments():
        new = lambda *shape: torch.randn(shape, device=device).bfloat16()
        q, k = (new(2, 5, heads, 16).transpose(1, 2) for heads in (32, 8))
        return q, k, new(2, 5, 16), new(2, 5, 16)

    report = check(rope, arguments).explain(*arguments())
    assert (len(report.kernels), report.temporary_bytes, report.retrace_reason) == (2, 0, None)


def test_item_assignment_follows_program_order(device):
    def function(x, y):
        before = x * 1
        x[:, 1:] += x[:, :-1].clone()
        x[0] = y
        x[x > 1] = -1
        x[..., -1] = 5
        return before, x + before

    check(function, lambda: (torch.randn(3, 4, device=device), torch.randn(4, device=device)))


def test_a_write_shows_through_an_aliased_argument(device):
    def function(a, b):
        a += 1
        return b * 2, a is b

    fused = ax.fuse(function)
    for second in (torch.clone, lambda x: x, lambda x: x.T, lambda x: x[1]):

        def arguments(second=second):
            x = torch.randn(4, 4, device=device)
            return x, second(x)

        check(function, arguments, fused=fused)


def test_modules_and_their_parameters_fuse(device):
    class Gate(nn.Module):
        def __init__(self):
            super().__init__()
            self.weight = nn.Parameter(torch.randn(4))
            self.act = nn.Sequential(nn.GELU("tanh"), nn.Dropout(0.1), nn.Identity(), nn.ReLU6())

        def forward(self, x):
            return self.act(x.float() * (1 + self.weight.float())).to(self.weight.dtype)

    gate = Gate().to(device).eval()
    with torch.no_grad():
        fused = check(gate, lambda: (torch.randn(3, 4, device=device),))
        assert fused.explain(torch.randn(4, device=device)).retrace_reason is None
        gate.train()
        with pytest.raises(ax.FusionError, match="dropout"):
            fused(torch.randn(4, device=device))


@pytest.mark.parametrize("channels", [3, 8, 13])
def test_nchwc_pads_with_zeros_and_comes_back(channels, device):
    x = torch.randn(2, channels, 3, 5, device=device)
    packed = ax.to_nchwc(x, 8)
    padded = F.pad(x, (0, 0, 0, 0, 0, -channels % 8))
    assert torch.equal(packed, padded.unflatten(1, (-1, 8)).permute(0, 1, 3, 4, 2))
    assert packed.is_contiguous()
    assert torch.equal(ax.from_nchwc(packed, channels), x)
    assert ax.from_nchwc.explain(packed, channels).temporary_bytes == 0


def test_rope_through_complex_numbers_takes_narrow_floats(device):
    def rope(x, turns):
        pairs = torch.view_as_complex(x.float().reshape(*x.shape[:-1], -1, 2))
        return torch.view_as_real(pairs * turns).flatten(2).type_as(x)

    turns = torch.polar(torch.ones(5, 4), torch.randn(5, 4)).to(device)
    check(rope, lambda: (torch.randn(2, 5, 8, device=device).bfloat16(), turns))
    infinite = torch.tensor([[-1, math.inf]], device=device)
    check(lambda x: torch.view_as_complex(x * 2), lambda: (infinite,))


def test_autocast_narrows_prelu(device):
    function = lambda x: F.prelu(x, x[:1])
    fused = check(function, lambda: (torch.randn(9, device=device),))
    with torch.autocast(device):
        check(function, lambda: (torch.randn(9, device=device),), fused=fused)
