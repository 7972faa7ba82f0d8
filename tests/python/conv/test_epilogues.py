import pytest
import torch
import torch.nn.functional as F
from torch import nn

import anystride as ax

from .reference import convolve, in_layout, logical, values


def small_integers(device, *shape):
    """Their sums are exact, so only the epilogue can differ from PyTorch."""
    return torch.randint(-3, 4, shape).to(device, torch.float16)


def add_in_place(y, skip):
    y += skip
    return F.leaky_relu(y, -2.5, inplace=True)


EPILOGUES = {
    "ReLU module, in place": (nn.ReLU(inplace=True), None, torch.float16),
    "leaky ReLU": (lambda y: F.leaky_relu(y, 3.0), None, torch.float16),
    "sigmoid": (torch.sigmoid, None, torch.float16),
    "ours": (ax.gelu, None, torch.float16),
    "fused": (ax.fuse(lambda y: y * 2), None, torch.float16),
    "to float32": (lambda y: y.relu().float(), None, torch.float32),
    "to bfloat16": (lambda y: y.bfloat16(), None, torch.bfloat16),
    "to int8": (lambda y: (y / 3).round().clamp(-20, 20).to(torch.int8), None, torch.int8),
    "a mask": (lambda y: y > 0, None, torch.bool),
    "residual, in place": (add_in_place, (2, 6, 7, 10), torch.float16),
    "a cast of an argument": (lambda y, skip: y + skip.float(), (2, 6, 7, 10), torch.float16),
    "per channel": (lambda y, scale: y * scale, (6, 1, 1), torch.float16),
    "a view of an argument": (lambda y, scale: y * scale.view(-1, 1, 1), (6,), torch.float16),
    "a flipped argument": (lambda y, ramp: y - ramp.flip(0), (10,), torch.float16),
    "per image": (lambda y, gate: torch.where(gate > 0, y, 0.5), (2, 1, 1, 1), torch.float16),
    "reads the shape": (lambda y: y / y.shape[1] * y.shape[3], None, torch.float16),
}


@pytest.mark.parametrize("name", EPILOGUES)
def test_an_epilogue_sees_float32_in_the_logical_shape(device, name):
    epilogue, shape, dtype = EPILOGUES[name]
    x, weight = small_integers(device, 2, 5, 9, 12), small_integers(device, 6, 5, 3, 3)
    arguments = [] if shape is None else [small_integers(device, *shape)]
    expected = epilogue(convolve(x, weight, None)[0].float().to(device), *arguments).to(dtype)
    result, pooled = ax.Conv2d(weight, epilogue=epilogue).maxpool(in_layout(x, 4), *arguments)
    result, padding = logical(result, 6)
    torch.testing.assert_close(result, expected)
    assert not padding.any()
    assert torch.equal(logical(pooled, 6)[0], F.max_pool2d(result.float(), 2).to(dtype))


def test_numbers_and_captured_state_are_live(device):
    state = {"scale": torch.ones(2, 1, 1, device=device), "shift": 0.0}
    x = torch.ones(1, 1, 2, 2, device=device)
    conv = ax.Conv2d(
        x.new_ones(2, 1, 1, 1), epilogue=lambda y, a: y * state["scale"] * a + state["shift"]
    )
    assert conv(x, 2.0).unique().tolist() == [2]
    state.update(scale=state["scale"] * 5, shift=1.0)
    assert conv(x, 3.0).unique().tolist() == [16]
    assert conv(x, torch.tensor(4.0)).unique().tolist() == [21]


@pytest.mark.parametrize("bias_dtype", [torch.int32, torch.float32])
def test_uint8_with_a_zero_point_requantises_exactly(device, bias_dtype):
    x = values(torch.uint8, (1, 16, 20, 30), device)
    weight = values(torch.int8, (12, 16, 3, 3), device)
    bias = values(torch.int32, (12,), device).to(bias_dtype)
    scale = torch.rand(12, 1, 1, device=device) / 500

    def requantise(y):
        return ((y * scale).round() + 3).clamp(0, 255).to(torch.uint8)

    sums, _ = convolve(x, weight, bias, padding=(1,) * 4, padding_value=200)
    conv = ax.Conv2d(weight, bias, padding=1, padding_value=200, epilogue=requantise)
    assert torch.equal(conv(in_layout(x, "nhwc")), requantise(sums.float().to(device)))


def test_pooling_keeps_nan(device):
    x = torch.zeros(1, 1, 2, 4, device=device)
    x[0, 0, 1, 0] = float("nan")
    _, pooled = ax.Conv2d(x.new_ones(1, 1, 1, 1), epilogue=F.relu).maxpool(x)
    assert pooled.isnan().flatten().tolist() == [True, False]


def test_resize_add_rounds_once(device):
    x = torch.ones(1, 1, 1, 1, dtype=torch.float16, device=device)
    target = x.new_full((1, 1, 2, 2), 2048)
    # In float16 the value would be 1, and 2049 would then round down to even.
    ax.Conv2d(x, x.new_full((1,), 2**-11)).resize_add(x, target)
    assert target.unique().tolist() == [2050]


@pytest.mark.parametrize("layout", ["nchw", "nhwc", 8])
def test_the_output_may_be_the_residual(device, layout):
    x, weight = small_integers(device, 1, 4, 30, 70), small_integers(device, 8, 4, 3, 3)
    skip = in_layout(small_integers(device, 1, 8, 28, 68), layout)
    conv = ax.Conv2d(weight, epilogue=torch.add)
    expected = conv(in_layout(x, layout), skip)
    assert torch.equal(conv(x, skip, out=skip), expected)
