"""With `accelerate()` on, PyTorch gives the same bits, strides and errors as with it off."""

import itertools
import math
import os
import subprocess
import sys
import threading

import pytest
import torch
from on_and_off import compare

from anystride.torch import _checks, accelerate
from anystride.torch._checks import identical

FLOATS = [torch.float16, torch.bfloat16, torch.float32, torch.float64]
DTYPES = [torch.bool, torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64, *FLOATS]
UNUSUAL = [torch.float8_e4m3fn, torch.float8_e5m2, torch.complex64, torch.uint16]
BINARY = ["add", "sub", "mul", "div", "eq", "ne", "lt", "le", "gt", "ge"]
# Among these are ties for each narrow float, and values that two roundings get wrong.
SPECIAL = [0.0, -0.0, 1, -1, math.inf, -math.inf, math.nan, 1e-40, 6e-8, 465, 1000, 2049, 65520]
SPECIAL += [63343.99805, 16842753, 1.00390625, 0.1, 3e38, 2**31, -(2**31), 255, -129]


@pytest.fixture(autouse=True)
def hooks_exist(request):
    on_gpu = "cuda" in request.node.name
    if not on_gpu and torch.__version__ < "2.16":
        pytest.skip("in PyTorch 2.11, at least, a stub keeps no pointer to its CPU kernel")


def values(dtype, device, seed=0):
    """[6, 40, 48] with its rows apart, so that PyTorch's kernel would be a strided one."""
    generator = torch.Generator().manual_seed(seed)
    shape = (6, 40, 64)
    x = torch.randn(shape, generator=generator, dtype=torch.float64) * 30
    picks = torch.randint(3 * len(SPECIAL), shape, generator=generator)
    special = torch.tensor(SPECIAL, dtype=torch.float64)[picks % len(SPECIAL)]
    x = torch.where(picks < len(SPECIAL), special, x)
    if not (dtype.is_floating_point or dtype.is_complex):
        x = x.nan_to_num(0, 2.0**62, -(2.0**62)).clamp(-(2.0**62), 2.0**62).long()
    return x.to(dtype).to(device)[..., 8:56]


def test_every_hook_passes_its_check(device):
    with accelerate(device=device) as acceleration:
        assert acceleration.report().unhooked == {}


@pytest.mark.parametrize("source", DTYPES + UNUSUAL, ids=str)
def test_casts(source, device):
    x = values(source, device)
    for target in DTYPES + UNUSUAL[:2]:
        if not source.is_complex or target == torch.bool:
            compare(lambda target=target: x.to(target, copy=True), device)
    compare(x.mT.contiguous, device)


@pytest.mark.sample(60)
@pytest.mark.parametrize("name", BINARY)
@pytest.mark.parametrize(("left", "right"), [*itertools.combinations_with_replacement(DTYPES, 2)])
def test_pairs_of_dtypes(name, left, right, device):
    x, y = values(left, device), values(right, device, seed=1)
    compare(lambda: getattr(x, name)(y), device)
    compare(lambda: getattr(values(left, device), f"{name}_")(y), device)


@pytest.mark.sample(30)
@pytest.mark.parametrize("name", BINARY)
@pytest.mark.parametrize("dtype", [torch.uint8, torch.int32, *FLOATS], ids=str)
def test_numbers_and_0d_tensors(name, dtype, device):
    x = values(dtype, device)
    others = [0.1, 65536.0, 1e300, 2049, 2**53 + 2**29 + 1, -1, True, math.nan]
    for where in {"cpu", device}:
        others += [torch.tensor(0.1, dtype=kind, device=where) for kind in FLOATS]
    for other in others:
        compare(lambda other=other: getattr(torch, name)(x, other), device)
        compare(lambda other=other: getattr(torch, name)(torch.as_tensor(other), x), device)


def image(x):
    return x.unsqueeze(0).permute(0, 3, 1, 2)


TAKEN = {
    "contiguous": lambda x: x.permute(2, 0, 1).contiguous(),
    "channels last": lambda x: x[None].contiguous(memory_format=torch.channels_last),
    "broadcast copy": lambda x: torch.empty_like(x).copy_(x[0, 0]),
    "bias": lambda x: x + x[0, 0],
    "outer sum": lambda x: x[0, :, :1] + x[0, :1],
    "sum of permuted tensors": lambda x: image(x) + image(x).contiguous(),
    "sum into a wider tensor": lambda x: torch.add(x, x, out=torch.empty_like(x, dtype=FLOATS[3])),
    "sum in place": lambda x: x.add_(x[0].clone()),
    "difference": lambda x: x - x[0],
    "negation": lambda x: -x,
    "where": lambda x: torch.where(x[0] > 0, x, x[1]),
    "masked_fill": lambda x: x.mT.masked_fill(x[0].mT > 0, -math.inf),
    "masked_fill in place": lambda x: x.masked_fill_(x[0] > 0, 0.1),
    "cat": lambda x: torch.cat((x[..., 24:], x[..., :24]), -1),
    "cat with an empty cache": lambda x: torch.cat((x.new_empty(0), image(x)[:, :5]), -2),
    "cat of dtypes": lambda x: torch.cat((x, x.float(), x > 0)),
    "cat of images": lambda x: torch.cat((image(x), image(x)[:, :5]), 1),
    "cat of formats": lambda x: torch.cat((image(x), image(x).contiguous()), 2),
    "roll": lambda x: x.mT.roll((-3, 50), (1, -1)),
}
LEFT = {
    "alpha": lambda x: torch.add(x, x[0], alpha=0.3),
    "alpha in a difference": lambda x: torch.sub(x, x[0], alpha=3),
    "float to integer": lambda x: x.to(torch.int8),
    "to fp8": lambda x: x.to(torch.float8_e4m3fn),
    "interleaved views": lambda x: x[..., ::2].mul_(x[..., 1::2]),
    "shapes that do not broadcast": lambda x: x + x[:, :7],
    "a sum that outgrows its target": lambda x: x[0].add_(x),
    "an expanded target": lambda x: x[:1].expand_as(x).add_(x),
    "a bool alpha": lambda x: torch.add(x, x, alpha=True),
    "a value that overflows": lambda x: x.masked_fill_(x.new_ones(48, dtype=bool), 1e300),
    "a mask that is not bool": lambda x: x.masked_fill_(x, 0),
    "cat of other shapes": lambda x: torch.cat((x, x[:, :7])),
    "cat along no axis": lambda x: torch.cat((x, x), 3),
    "roll along no axis": lambda x: x.new_ones(2, 2).roll(1, 3),
    "a negated view": lambda x: x._neg_view().contiguous(),
}


@pytest.mark.parametrize("name", TAKEN)
def test_what_is_taken(name, device):
    operands = [values(torch.bfloat16, device) for _ in range(2)]
    assert compare(lambda: TAKEN[name](operands.pop()), device) > 0


@pytest.mark.parametrize("name", LEFT)
def test_what_is_left(name, device):
    operands = [values(torch.bfloat16, device) for _ in range(2)]
    taken = compare(lambda: LEFT[name](operands.pop()), device)
    # On a CPU, PyTorch copies a negated view and then negates the copy.
    assert taken == 0 or (name, device) == ("a negated view", "cpu")


def test_division_by_a_number_and_overlapping_copies(device):
    compare(lambda: values(torch.float32, device) / 13.0, device)
    x = values(torch.float32, device).flatten()
    assert compare(lambda: x[1:].copy_(x[:-1]), device) == 0


def test_backward_passes(device):
    x = values(torch.float32, device).nan_to_num(0, 0, 0).clamp(-9, 9).requires_grad_()

    def gradient():
        y = torch.cat((-x[..., 24:], x[..., :24]), -1) * x[0] + x.bfloat16()
        return torch.autograd.grad(y.roll(3, 1), x, x.detach())[0]

    forward_calls = 6
    assert compare(gradient, device) > forward_calls


def test_it_nests_spans_threads_and_reports(device):
    x = values(torch.float32, device)
    with accelerate(device=device, min_elements=0) as outer:
        inner = accelerate(device=device, min_elements=x.numel() + 1)
        x.neg()
        inner.close()
        inner.close()
        thread = threading.Thread(target=x.neg)
        thread.start()
        thread.join()
    with accelerate(device=device, min_elements=0) as later:
        pass
    x.neg()
    assert inner.report().calls["neg"] == {"small": 1}
    assert outer.report().calls["neg"] == {"small": 1, "taken": 1}
    assert str(outer.report()).splitlines()[1].split() == ["neg", "1", "1", "0", "0", "0"]
    assert _checks.Hook(device, "neg").calls() == later._at_close["neg"]


def test_a_hook_that_differs_from_pytorch_is_found_out(monkeypatch):
    accelerate(device="cpu").close()
    offsets = itertools.count()
    monkeypatch.setitem(_checks.TRIALS, "neg", lambda x, y: [-x + next(offsets)])
    assert "differed" in _checks.why_unfit(_checks.Hook("cpu", "neg"))


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("dtype", [torch.int16, *FLOATS], ids=str)
def test_dense_cuda_tensors_are_taken_only_past_the_cache(dtype):
    def chain(x, y):
        z = torch.where(x < y, -x, x * y) + y
        return z.sub_(x).clone().float().half()

    small = [values(dtype, "cuda", seed).flatten() for seed in range(2)]
    large = [x.repeat(1500) for x in small]
    assert compare(lambda: small[0] * small[1], "cuda") == 0
    # The sum stays with PyTorch at any size, and float32 needs no widening.
    assert compare(lambda: chain(*large), "cuda") >= 7


def test_a_side_stream_and_a_cuda_graph():
    if not torch.cuda.is_available():
        pytest.skip("needs a GPU")
    x, graph = values(torch.float32, "cuda"), torch.cuda.CUDAGraph()
    with accelerate(min_elements=0) as acceleration, torch.cuda.graph(graph):
        y = x.mT * x[0, :, 0].half()
    x.copy_(values(torch.float32, "cuda", seed=1))
    graph.replay()
    assert acceleration.report().taken == 2
    assert identical(y, x.mT * x[0, :, 0].half())


def run_python(code, **environment):
    command = [sys.executable, "-c", f"import torch; from anystride.torch import *\n{code}"]
    done = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done


def test_without_a_compiler_it_says_why_and_changes_nothing(tmp_path):
    code = "a = accelerate(device='cpu', min_elements=0); -torch.ones(9); print(a.report().taken)"
    done = run_python(code, CXX=str(tmp_path / "missing"), ANYSTRIDE_CACHE_DIR=str(tmp_path))
    assert "changes nothing, because it needs a C++20 compiler" in done.stderr
    assert done.stdout.strip() == "0"


FAILING_ENGINE = """
import ctypes, warnings
from anystride import _core
from anystride.torch import _bridge
acceleration = accelerate(device="cpu", min_elements=0)
real = (ctypes.c_void_p * 3).from_address(_core.ENGINE_TABLE)
run = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p)(lambda request: 2)
table = (ctypes.c_void_p * 3)(real[0], ctypes.cast(run, ctypes.c_void_p), real[2])
_bridge.library().anystride_connect(table)
with warnings.catch_warnings(record=True) as caught:
    warnings.simplefilter("always")
    print([(-torch.full((2,), n)).tolist() for n in (1, 2)], len(caught))
print(dict(acceleration.report().calls["neg"]))
"""


def test_if_a_kernel_fails_pytorch_runs_with_one_warning():
    accelerate(device="cpu").close()
    done = run_python(FAILING_ENGINE, CXX="false")  # So the bridge must come from the cache.
    assert done.stdout.splitlines() == ["[[-1, -1], [-2, -2]] 1", "{'failed': 2}"]
