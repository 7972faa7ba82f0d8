import random

import pytest
import torch
import torch.nn.functional as F

import anystride as ax

from .reference import LAYOUTS, assert_within, convolve, doubled, in_layout, logical, poison, values

DTYPES = [torch.float16, torch.bfloat16, torch.float32, torch.int8, torch.uint8]


@pytest.mark.sample(60)
@pytest.mark.parametrize("seed", range(300))
def test_random_layers_match_float64(device, seed):
    check_random_layer(device, seed, is_depthwise=False)


@pytest.mark.sample(20)
@pytest.mark.parametrize("seed", range(100))
def test_random_depthwise_layers_match_float64(device, seed):
    check_random_layer(device, seed, is_depthwise=True)


def check_random_layer(device, seed, is_depthwise):
    draw = random.Random(seed)
    torch.manual_seed(seed)
    dtype = draw.choice(DTYPES)
    is_float = dtype.is_floating_point
    groups = draw.choice([1, 1, 1, 1, 2, 3, 8])
    counts = [1, 3, 4, 8, 12, 16, 18, 32, 40] + [64, 72, 128, 136, 250] * (groups < 3)
    c, k = draw.choice(counts), draw.choice(counts) * groups
    if is_depthwise:
        groups = draw.choice([3, 8, 13, 16, 20, 24, 32, 37, 128])
        c, k = 1, groups
    taps = [draw.choice([1, 2, 3, 3, 5, 7]) for _ in "yx"]
    geometry = {
        "stride": [draw.choice([1, 1, 1, 2, 3]) for _ in "yx"],
        "dilation": [draw.choice([1, 1, 1, 2, 5]) for _ in "yx"],
        "padding": [draw.randrange(4) for _ in "lrtb"],
        "groups": groups,
        "padding_value": 0 if is_float else draw.choice([0, 3, 127]),
    }
    room = [12, 20] if c * k > 4000 else [40, 200]
    size = [
        (count - 1) * dilation + 1 + stride + draw.randrange(extra)
        for count, dilation, stride, extra in zip(
            taps, geometry["dilation"], geometry["stride"], room
        )
    ]
    x = values(dtype, (draw.choice([1, 2, 5]), c * groups, *size), device)
    weight = values(dtype if is_float else torch.int8, (k, c, *taps), device)
    bias = values(dtype if is_float else torch.int32, (k,), device) if draw.random() < 0.8 else None
    exact, slack = convolve(x, weight, bias, **geometry)
    result_dtype = dtype if is_float else torch.float32
    if not is_float:
        exact, slack = exact.float().double(), 0 * slack

    out_layout = draw.choice(LAYOUTS)
    skip = values(result_dtype, exact.shape, device)
    exact = (exact + skip.cpu()).relu()
    slack += 2**-23 * exact
    conv = ax.Conv2d(
        in_layout(weight, draw.choice(LAYOUTS)),
        bias,
        epilogue=lambda y, skip: F.relu(y + skip),
        channels=c * groups,
        kernel=draw.choice(["automatic", "automatic", "gemm", "gemm_split_batch"]),
        **geometry,
    )
    x, skip = in_layout(x, draw.choice(LAYOUTS)), in_layout(skip, draw.choice(LAYOUTS))

    def output(shape):
        return in_layout(skip.new_full(shape, poison(result_dtype)), out_layout)

    def check(result, exact, slack):
        result, padding = logical(result, k)
        assert_within(result, exact, slack)
        assert not padding.any()
        return result

    variant = draw.choice(["plain", "given", "maxpool", "resize_add"])
    if variant == "resize_add":
        before = values(result_dtype, doubled(exact).shape, device)
        target = in_layout(before, out_layout)
        assert conv.resize_add(x, target, skip) is target
        result, padding = logical(target, k)
        total = before.cpu() + doubled(exact)
        assert_within(result, total, doubled(slack) + 2**-23 * total.abs())
        assert padding.isnan().all()
    elif variant == "maxpool":
        outputs = output(exact.shape), output(F.max_pool2d(exact, 2).shape)
        result, pooled = conv.maxpool(x, skip, out=outputs if seed % 2 else None)
        check(pooled, F.max_pool2d(check(result, exact, slack).cpu().double(), 2), 0)
    else:
        result = conv(x, skip, out=output(exact.shape) if variant == "given" else None)
        check(result, exact, slack)
        assert torch.equal(conv(x, skip, out=torch.empty_like(result)), result)


def test_pytorchs_own_samples(device):
    pytest.importorskip("expecttest")
    from torch.testing._internal.common_methods_invocations import sample_inputs_conv2d

    for sample in sample_inputs_conv2d(None, device, torch.float32, False):
        x = sample.input if sample.input.ndim == 4 else sample.input[None]
        doubles = [None if a is None else a.double() for a in (x, *sample.args)]
        result = ax.Conv2d(*sample.args, **sample.kwargs)(x)
        torch.testing.assert_close(
            result, F.conv2d(*doubles, **sample.kwargs).float(), rtol=1e-5, atol=1e-3
        )


# fmt: off
ONNX_CONV_EXAMPLES = {
    "with padding": ((5, 5), 1, 1, [
        [12, 21, 27, 33, 24], [33, 54, 63, 72, 51], [63, 99, 108, 117, 81],
        [93, 144, 153, 162, 111], [72, 111, 117, 123, 84]]),
    "without padding": ((5, 5), 1, 0, [[54, 63, 72], [99, 108, 117], [144, 153, 162]]),
    "autopad same": ((5, 5), 2, 1, [[12, 27, 24], [63, 108, 81], [72, 117, 84]]),
    "strides, padding": ((7, 5), 2, 1, [
        [12, 27, 24], [63, 108, 81], [123, 198, 141], [112, 177, 124]]),
    "strides, no padding": ((7, 5), 2, 0, [[54, 72], [144, 162], [234, 252]]),
    "strides, asymmetric padding": ((7, 5), 2, ((1, 1), (0, 0)), [
        [21, 33], [99, 117], [189, 207], [171, 183]]),
}
# fmt: on


@pytest.mark.parametrize("name", ONNX_CONV_EXAMPLES)
def test_the_examples_of_onnxs_conv(device, name):
    (h, w), stride, padding, expected = ONNX_CONV_EXAMPLES[name]
    x = torch.arange(float(h * w), device=device).view(1, 1, h, w)
    conv = ax.Conv2d(torch.ones(1, 1, 3, 3, device=device), stride=stride, padding=padding)
    assert conv(x).tolist() == [[expected]]


@pytest.mark.parametrize("kernel", ["direct", "gemm"])
@pytest.mark.parametrize("groups", [1, 3])
def test_an_infinity_reaches_only_the_outputs_that_it_is_part_of(device, kernel, groups):
    x = torch.ones(1, 3, 9, 20, dtype=torch.float16, device=device)
    x[0, 1, 4, 7] = float("inf")
    weight = x.new_ones(3, 3 // groups, 3, 3)
    exact, _ = convolve(x, weight, None, groups=groups)
    assert torch.equal(ax.Conv2d(weight, groups=groups, kernel=kernel)(x).cpu(), exact.half())


@pytest.mark.slow
@pytest.mark.parametrize("kernel", ["direct", "gemm"])
def test_images_may_lie_over_4_gib_apart(device, kernel):
    apart = 2**31 + 64
    x = torch.empty(apart + 512, dtype=torch.float16, device=device)
    x = x.as_strided((2, 8, 8, 8), (apart, 1, 64, 8)).normal_()
    weight = values(torch.float16, (8, 8, 3, 3), device)
    assert_within(ax.Conv2d(weight, kernel=kernel)(x), *convolve(x, weight, None))
