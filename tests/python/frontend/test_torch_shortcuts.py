"""PyTorch's C++ functions are used only if they pass a check, and nothing depends on them."""

import subprocess
import sys

import pytest

SCRIPT = """
import pytest, torch, anystride as ax

asked = []
is_neg = torch.Tensor.is_neg
torch.Tensor.is_neg = lambda x: asked.append(x) or is_neg(x)
{change}
x = torch.ones(3)
with torch.inference_mode():
    frozen = ax.neg(x)
asked.clear()
assert ax.neg(x).tolist() == [-1] * 3
print("python" if asked else "c++")

pytest.raises(TypeError, ax.neg, (x * 1j).conj()).match("conjugate")
pytest.raises(TypeError, ax.neg, (x * 1j).conj().imag).match("negative")
pytest.raises(ValueError, ax.neg, x, out=frozen).match("inference mode")
pytest.raises(TypeError, ax.neg, x.to_sparse()).match("sparse")
with torch.inference_mode():
    assert ax.add(x, x, out=frozen).tolist() == [2] * 3

version = x._version
shared = x._lazy_clone()
ax.neg(x, out=x)
assert (x._version, shared.tolist()) == (version + 1, [1] * 3)
x.fill_(1)

class Watcher(torch.overrides.TorchFunctionMode):
    def __torch_function__(self, func, types, args=(), kwargs=None):
        return func(*args, **(kwargs or {{}}))

class Recorder(torch.utils._python_dispatch.TorchDispatchMode):
    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        asked.append(func)
        return func(*args, **(kwargs or {{}}))

ax.neg(x)
with Watcher():
    pytest.raises(ax.FusionError, ax.neg, x).match("Watcher")
pytest.raises(ax.FusionError, torch.jit._trace.trace, lambda x: ax.neg(x), x).match("jit.trace")
asked.clear()
with Recorder():
    ax.neg(x)
assert any(op is torch.ops.aten.neg.default for op in asked)

assert ax.neg(x.requires_grad_()).requires_grad
with torch.no_grad():
    assert ax.neg(x).tolist() == [-1] * 3
for dtype in (torch.float32, torch.float64, torch.float16):
    torch.set_default_dtype(dtype)
    assert ax.div(x.int(), 2).dtype == dtype
"""
OTHER_MEANING = """
is_inference = torch.Tensor.is_inference
torch.Tensor.is_inference = lambda x: x.is_complex() or is_inference(x)
"""


@pytest.mark.parametrize(
    ("change", "route"),
    [("", "c++"), ("torch.Tensor._cdata = 0", "python"), (OTHER_MEANING, "python")],
    ids=["as built", "another layout", "another meaning"],
)
def test_both_routes_refuse_the_same_tensors(change, route):
    script = SCRIPT.format(change=change)
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == route
