"""PyTorch's C++ predicates are used only if they pass a check, and nothing depends on them."""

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
