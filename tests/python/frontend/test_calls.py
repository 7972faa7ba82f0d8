"""Arguments, outputs, errors, and a fused function as a Python object."""

import copy
import gc
import pickle
import sys
import weakref
from collections import namedtuple
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from torch.autograd import forward_ad

import anystride as ax

Pair = namedtuple("Pair", "low high")


@ax.fuse
def spread(x, bounds=(1, 2), *, negate=False):
    low, high = bounds
    return Pair(x - low, -(x + high) if negate else x + high)


def test_keywords_defaults_and_nested_arguments_work():
    x = torch.zeros(1)
    assert spread(x) == Pair(-1, 2)
    assert spread(negate=True, bounds=(x + 3, 4), x=x).high == -4
    assert spread(x, [5, x]) == Pair(-5, 0)
    assert spread(np.zeros(1), [5, np.ones(1)]) == Pair(-5, 1)


def test_outputs_are_written_returned_and_marked_changed(device):
    x = torch.ones(4, device=device)
    out = torch.empty(2, 4, device=device, dtype=torch.half).unbind()
    version = out[0]._version
    results = spread(x, out=out)
    assert results.low is out[0]
    assert [y.tolist() for y in out] == [[0] * 4, [3] * 4]
    assert out[0]._version > version


def test_fused_functions_nest():
    nested = ax.fuse(lambda x, out: ax.mul(*spread(x), out=out))
    x, out = torch.full((3,), 2.0), torch.empty(3)
    assert nested(x, out) is out
    assert out.tolist() == [4] * 3
    assert nested.explain(x, out).retrace_reason is None


def test_only_copy_and_cast_write_a_lower_category():
    x, out = torch.tensor([1.5]), torch.zeros(1, dtype=torch.int32)
    with pytest.raises(ValueError, match="float32 cannot be written to int32"):
        ax.add(x, 1, out=out)
    assert ax.copy(x, out=out) is out
    assert out.item() == 1
    assert ax.cast(x * 2, out=out).item() == 3


@pytest.mark.parametrize(
    ("ending", "error", "message"),
    [
        (lambda x: x.sum(), ax.FusionError, "(?s)sum: cannot be fused.*Split.*x.sum"),
        (lambda x: x @ x, ax.FusionError, "matmul"),
        (lambda x: torch.softmax(x, 0), ax.FusionError, "softmax"),
        (lambda x: torch.max(x, 0), ax.FusionError, "reduction"),
        (lambda x: x + torch.rand(3), ax.FusionError, "random"),
        (lambda x: x if x[0] > 0 else -x, ax.FusionError, "branch"),
        (lambda x: x[x > 0], ax.FusionError, "indexing"),
        (lambda x: (x * 1j).real.add_(1), ax.FusionError, "parts of a computed complex"),
        (lambda x: x + x[:2], ValueError, "do not broadcast"),
        (lambda x: x + "1", TypeError, "add: expected an array or a number, but got str"),
        (lambda x: torch.neg(x[:1], out=x), ValueError, r"\[1\], but the output has \[3\]"),
        (lambda x: ax.neg(x[:1], out=x), ValueError, r"\[1\], but the output has \[3\]"),
        (lambda x: x + np.ones(3), TypeError, "cannot mix"),
        (lambda x: x[0].expand(3).add_(x), ValueError, "overlaps itself"),
    ],
)
def test_an_error_comes_before_any_write(ending, error, message, device):
    x = torch.ones(3, device=device)
    with pytest.raises(error, match=message):
        ax.fuse(lambda x: ending(x.add_(1)))(x)
    assert x.tolist() == [1, 1, 1]
    assert not torch.overrides._get_current_function_mode_stack()


def test_a_number_in_place_of_a_pattern_is_refused():
    with pytest.raises(TypeError, match="int"):
        ax.fuse(lambda x, size: x + torch.zeros_like(size))(torch.ones(3), 3)


def test_a_refusal_stands_even_if_the_function_catches_it():
    def function(x):
        try:
            return x / x.max()
        except RuntimeError:
            return x

    with pytest.raises(ax.FusionError, match="reduction"):
        ax.fuse(function)(torch.ones(3))


@pytest.mark.parametrize(
    ("test", "advice"),
    [
        (lambda x: type(x) is torch.Tensor, "Use isinstance"),
        (lambda x: isinstance(x, torch.FloatTensor), "Use x.dtype"),
    ],
)
def test_a_type_test_that_a_proxy_would_fail_is_refused(test, advice):
    with pytest.raises(ax.FusionError, match=advice):
        ax.fuse(lambda x: x + 1 if test(x) else x)(torch.ones(3))


def test_a_function_mode_that_may_redefine_ops_is_refused():
    class Redefining(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, func, types, args=(), kwargs=None):
            return func(*args, **(kwargs or {}))

    x = torch.ones(3)
    with torch.device("cpu"):
        assert spread(x).low.tolist() == [0] * 3
    with Redefining(), pytest.raises(ax.FusionError, match="function mode Redefining"):
        spread(x)


class Subclass(torch.Tensor):
    pass


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda x: x.as_subclass(Subclass), "subclass"),
        (lambda x: x.to_sparse(), "sparse"),
        (lambda x: (x * 1j).conj(), "conjugate"),
        (lambda x: (x * 1j).conj().imag, "negative"),
    ],
)
def test_tensors_that_are_not_plain_memory_are_refused(make, message):
    ax.neg(torch.ones(3))
    with pytest.raises(TypeError, match=message):
        ax.neg(make(torch.ones(3)))


def test_gradients_are_never_dropped():
    x = torch.ones(3, requires_grad=True)
    with torch.no_grad():
        assert ax.neg(x).tolist() == [-1] * 3
    assert ax.fuse(lambda x: -x.detach())(x).tolist() == [-1] * 3
    assert ax.neg(x).requires_grad
    with pytest.raises(ax.FusionError, match="needs a gradient"):
        ax.neg(torch.ones(3), out=x)
    with forward_ad.dual_level(), pytest.raises(ax.FusionError, match="forward-mode"):
        ax.neg(forward_ad.make_dual(torch.ones(3), torch.ones(3)))
    with pytest.raises(TypeError, match="vmap"):
        torch.vmap(lambda row: ax.neg(row))(torch.ones(2, 3))


def test_inference_tensors_are_written_only_in_inference_mode():
    with torch.inference_mode():
        x = ax.neg(torch.ones(3))
        assert ax.neg(x, out=x).is_inference()
    with pytest.raises(ValueError, match="inference mode"):
        ax.neg(x, out=x)


def test_fused_functions_pickle():
    assert pickle.loads(pickle.dumps(spread)) is spread
    assert pickle.loads(pickle.dumps(ax.add)) is ax.add
    module = ax.fuse(torch.nn.ReLU(), rounding="eager", tuning=ax.Tuning(unroll=False))
    for twin in (pickle.loads(pickle.dumps(module)), copy.deepcopy(module)):
        assert (twin.rounding, twin.tuning) == (module.rounding, module.tuning)
        assert twin(torch.tensor(-1.0)) == 0


def test_a_call_keeps_none_of_its_arrays_alive():
    x, out = np.ones(3), np.ones(3)
    alive = [weakref.ref(array) for array in (x, out, ax.neg(x), ax.neg(x, out=out))]
    del x, out
    assert [array() for array in alive] == [None] * 4


def test_a_call_may_run_while_another_releases_its_operands():
    sums, scales = [], [torch.full((3,), 2.0)]
    weakref.finalize(scales[0], lambda: sums.append(ax.add(np.ones((2, 2)), 1).sum()))
    assert ax.fuse(lambda x: x * scales.pop())(torch.ones(3)).tolist() == [2] * 3
    assert ax.neg(np.ones(2)).tolist() == [-1] * 2
    assert sums == [8]


def test_threads_share_a_function(device):
    fused = ax.fuse(lambda x, k: x * x.shape[0] + k)

    def work(k):
        x = torch.ones(1 + k % 40 * 2000, device=device)
        return bool((fused(x, k) == len(x) + k).all())

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(work, range(200)))


@pytest.mark.parametrize("retraced", [False, True])
def test_calls_keep_nothing_alive(retraced):
    weight, x = torch.ones(3), torch.ones(3)
    holder = [weight]
    unguarded = type if retraced else float
    fused = ax.fuse(lambda x, k: (x * holder[0] + k, unguarded(k)))
    fused(x, 1.5)
    counts = sys.getrefcount(x), sys.getrefcount(weight)
    for _ in range(100):
        fused(x, 1.5)
    assert (sys.getrefcount(x), sys.getrefcount(weight)) == counts
    references = [weakref.ref(value) for value in (weight, x)]
    del weight, x, holder[0]
    gc.collect()
    assert [reference() for reference in references] == [None, None]
