"""Under torch.compile, and on tensors with no memory, a fused function is the plain function."""

import pytest
import torch
import torch.nn.functional as F
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.fx.experimental.proxy_tensor import make_fx
from torch.utils.flop_counter import FlopCounterMode

import anystride as ax
from anystride._torch import unfused


@ax.fuse
def swiglu(gate, up, scale=1.0):
    return ax.silu(gate) * up * scale


class Block(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.linspace(-1, 1, 6))
        self.activation = ax.fuse(torch.nn.Tanh())
        self.gate = swiglu

    @ax.fuse
    def scale(self, x):
        return x * self.weight

    def forward(self, x):
        y = self.scale(self.gate(swiglu(x, x).cos(), x, scale=0.5))
        return ax.cast(ax.maximum(self.activation(y), 0), torch.float64)


def assert_close_in_float32(got, expected):
    """A block's result is float64, but has the errors of the float32 that it was computed in."""
    torch.testing.assert_close(got, expected, rtol=1.3e-6, atol=1e-5)


def test_the_compiler_sees_the_ops_with_no_graph_break():
    graphs = []

    def backend(module, inputs):
        graphs.append({getattr(n.target, "__name__", n.target) for n in module.graph.nodes})
        return module

    block, x = Block(), torch.randn(4, 6)
    compiled = torch.compile(block, backend=backend, fullgraph=True)
    for _ in range(2):
        assert_close_in_float32(compiled(x), block(x))
    (graph,) = graphs
    assert graph >= {"cos", "silu", "mul", "tanh", "maximum"}


def test_a_compiled_model_trains(device):
    block, x = Block().to(device), torch.randn(4, 6, device=device)
    compiled = torch.compile(block, backend="aot_eager", fullgraph=True)
    ours, theirs = (torch.autograd.grad(f(x).sum(), block.weight) for f in (block, compiled))
    torch.testing.assert_close(ours, theirs)


def test_a_fused_function_compiles_by_itself_and_with_out():
    x, out = torch.randn(4, 6), torch.empty(4, 6, dtype=torch.float64)
    torch.testing.assert_close(
        torch.compile(swiglu, backend="eager", fullgraph=True)(x, x), swiglu(x, x)
    )
    torch.compile(lambda: swiglu(x, x, out=out), backend="eager", fullgraph=True)()
    torch.testing.assert_close(out.float(), swiglu(x, x))


@pytest.mark.parametrize("strict", [False, True])
def test_export(strict):
    block, x = Block(), torch.randn(4, 6)
    assert_close_in_float32(torch.export.export(block, (x,), strict=strict).module()(x), block(x))


def test_meta_and_fake_tensors_give_the_real_results_description():
    def describe(x):
        y = swiglu(x.mT, x.mT.float())
        return y.shape, y.stride(), y.dtype

    real = describe(torch.ones(4, 6).bfloat16())
    assert describe(torch.ones(4, 6, device="meta").bfloat16()) == real
    with FakeTensorMode():
        fake = torch.ones(4, 6).bfloat16()
        assert describe(fake) == real
    assert describe(fake) == real
    assert Block().to("meta")(torch.ones(4, 6, device="meta")).is_meta


def test_dispatch_modes_see_the_ops():
    x = torch.randn(4, 6)
    traced = make_fx(lambda x: swiglu(x, x))(torch.zeros(4, 6))
    torch.testing.assert_close(traced(x), F.silu(x) * x)
    with FlopCounterMode(display=False):
        torch.testing.assert_close(swiglu(x, x), F.silu(x) * x)


def test_a_diverted_call_runs_the_function_once():
    calls = []
    fused = ax.fuse(lambda x: (calls.append(1), x * 2)[1])
    fused(torch.ones(2, device="meta"))
    assert calls == [1]


def test_every_op_has_a_plain_form():
    names = [name for name in ax.__all__ if isinstance(getattr(ax, name), ax.Op)]
    assert [name for name in names if unfused.OPS.get(name) is None] == []


@pytest.mark.parametrize(
    "call",
    [
        lambda op, x: op("from_nchwc")(op("to_nchwc")(x, 4), 5),
        lambda op, x: op("bitcast")(x, torch.int16),
        lambda op, x: op("copy")(x[0], out=torch.empty_like(x, dtype=torch.int8)),
        lambda op, x: op("fill")(op("contiguous")(x, torch.channels_last), 3),
        lambda op, x: op("fma")(op("add_scaled")(x, x, 2), op("sub_scaled")(x, 1, 3), x),
        lambda op, x: op("trunc_divide")(op("gelu_tanh")(x), 0.3) + op("imag")(op("conj")(x)),
    ],
)
def test_plain_forms_agree_with_the_kernels(call):
    x = torch.linspace(-3, 3, 120).view(2, 5, 3, 4)
    ours, plain = call(lambda name: getattr(ax, name), x), call(unfused.OPS.get, x)
    torch.testing.assert_close(ours, plain, check_stride=True)
