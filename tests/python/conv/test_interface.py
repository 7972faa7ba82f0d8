import operator
import pickle
import runpy
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import torch
import torch.nn.functional as F

import anystride as ax
from anystride.cli import main

from .reference import in_layout


def test_a_new_result_follows_the_inputs_layout(device):
    x = torch.randn(2, 3, 6, 8, device=device)
    conv = ax.Conv2d(torch.randn(10, 3, 3, 3, device=device), padding="same")
    assert conv(x).is_contiguous()
    assert conv(in_layout(x, "nhwc")).is_contiguous(memory_format=torch.channels_last)
    assert [y.shape for y in conv.maxpool(in_layout(x, 8))] == [(2, 2, 6, 8, 8), (2, 2, 3, 4, 8)]


def test_a_layer_keeps_its_own_weights_and_pickles(device):
    module = torch.nn.Conv2d(3, 4, 3, device=device)
    x = torch.randn(1, 3, 8, 8, device=device)
    conv = ax.Conv2d(module.weight, module.bias, padding=(0, 1, 2, 3), epilogue=F.relu)
    expected = conv(x)
    module.reset_parameters()
    assert torch.equal(conv(x), expected)
    assert torch.equal(pickle.loads(pickle.dumps(conv))(x), expected)


def test_numpy_arrays_with_negative_strides():
    x = np.arange(48, dtype=np.float32).reshape(1, 2, 4, 6)[:, ::-1, ::-1, ::-1]
    conv = ax.Conv2d(np.float32([[[[1]], [[2]]]]), epilogue=lambda y: np.maximum(y, 50))
    np.testing.assert_array_equal(conv(x), np.maximum(x[:, :1] + 2 * x[:, 1:], 50), strict=True)


def test_threads_share_a_layer(device):
    conv = ax.Conv2d(torch.randn(8, 8, 3, 3, device=device), epilogue=F.relu)
    images = [torch.randn(1, 8, 20 + n, 90, device=device) for n in range(16)]
    with ThreadPoolExecutor(4) as pool:
        assert all(map(torch.equal, pool.map(conv, images), map(conv, images)))


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_a_first_call_may_be_captured_in_a_graph():
    weight, x = torch.randn(7, 80, 2, 3, device="cuda"), torch.zeros(1, 80, 9, 9, device="cuda")
    conv = ax.Conv2d(weight, epilogue=torch.tanh)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = conv(x)
    x.normal_()
    graph.replay()
    assert torch.equal(result, conv(x))


@pytest.mark.parametrize(("channels", "family"), [(16, "direct"), (256, "gemm")])
def test_one_kernel_on_tensor_cores_serves_every_image_size(channels, family):
    conv = ax.Conv2d(torch.ones(channels, channels, 3, 3).half(), padding=1, epilogue=F.relu)
    reports = [
        conv.explain(torch.empty(1, h, w, channels).half().permute(0, 3, 1, 2), arch="sm_90")
        for h, w in [(64, 64), (37, 201)]
    ]
    assert reports[0].source == reports[1].source
    assert [kernel.family for kernel in reports[0].kernels] == [family]
    assert reports[0].temporary_bytes == 0


def layer(x, epilogue=None, **options):
    return ax.Conv2d(x.new_ones(4, 4, 3, 3), epilogue=epilogue, **{"padding": 1} | options)


# Each takes x and out, both [1, 4, 6, 6].
MISUSES = {
    "must have 4 channels": lambda x, out: layer(x)(x[:, :3], out=out),
    "empty output": lambda x, out: layer(x, padding=0)(x[:, :, :2], out=out),
    "but must hold .1, 4, 12, 12.": lambda x, out: layer(x).resize_add(x, out),
    "overlaps the input": lambda x, out: layer(x)(out, out=out),
    "overlaps itself": lambda x, out: layer(x)(x, out=out[:, :1].expand_as(out)),
    "two outputs overlap": lambda x, out: layer(x).maxpool(x, out=(out, out[..., :3, :3])),
    "not that same array": lambda x, out: layer(x, torch.add)(x, out.mT, out=out),
    "but the input is float16": lambda x, out: layer(x)(x.half(), out=out),
    "must be float16, bfloat16": lambda x, out: layer(x.double()),
    "do not divide into 3 groups": lambda x, out: layer(x, groups=3),
    "stride must be from 1": lambda x, out: layer(x, stride=0),
    "padding value is for integer": lambda x, out: layer(x, padding_value=1),
    "200 does not fit int8": lambda x, out: layer(x.char(), padding_value=200)(x.char(), out=out),
    "bias has shape": lambda x, out: layer(x, bias=x.new_ones(3)),
    "as int32": lambda x, out: layer(x)(x, out=out.view(torch.int32)),
    "element by element": lambda x, out: layer(x, lambda y: y.mT)(x, out=out),
    "not use cat": lambda x, out: layer(x, lambda y: y.roll(1, 3))(x, out=out),
    "keep the shape": lambda x, out: layer(x, lambda y: y[:, :2])(x, out=out),
    "writes to its argument": lambda x, out: layer(x, lambda y, z: y + z.add_(1))(x, out),
    "return one array": lambda x, out: layer(x, lambda y: (y, y))(x, out=out),
    "no epilogue": lambda x, out: layer(x)(x, x, out=out),
    "needs a gradient": lambda x, out: layer(x)(x.requires_grad_(), out=out),
    "does not compute": lambda x, out: layer(x, torch.add)(x, x.clone().requires_grad_(), out=out),
    "inside a fused function": lambda x, out: ax.fuse(operator.call)(layer(x), x),
}


@pytest.mark.parametrize("message", MISUSES)
def test_misuse_is_named_and_nothing_is_written(device, message):
    x, out = torch.ones(1, 4, 6, 6, device=device), torch.zeros(1, 4, 6, 6, device=device)
    with pytest.raises((ValueError, TypeError, ax.FusionError), match=message):
        MISUSES[message](x, out)
    assert not out.any()


def test_fake_tensors_are_refused():
    from torch._subclasses import FakeTensorMode

    conv = layer(torch.ones(1))
    with FakeTensorMode(), pytest.raises(ax.FusionError, match="plain tensors"):
        conv(torch.ones(1, 4, 6, 6))


@pytest.mark.parametrize(
    "options", ["--variant maxpool --layout nchw8", "--variant resize-add --dtype i8 --groups 2"]
)
def test_the_command_verifies_and_times(capsys, options):
    assert main(f"conv 2 6 171 300 4 --repeat 1 {options}".split()) == 0
    printed = capsys.readouterr().out
    assert "verified against float64" in printed
    assert "TFLOP/s" in printed


def test_the_benchmark_has_a_row_for_each_layer(capsys):
    assert main(["bench", "convolutions", "--quick", "--scale", "0.01", "--case", "to 4,"]) == 0
    assert "to 4, 3x3/1" in capsys.readouterr().out


def test_the_unet_example_agrees_with_pytorch(capsys):
    example = runpy.run_path(str(Path(__file__).parents[3] / "examples" / "unet.py"))
    example["main"](size=(72, 128))
    assert "speed-up" in capsys.readouterr().out
