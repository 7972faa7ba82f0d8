"""PyTorch's own reference inputs, for each of its ops that fuses and each dtype that it has."""

import random
import re
from types import MethodDescriptorType

import pytest
import torch
from on_and_off import compare
from torch.utils import _pytree as pytree

import anystride as ax
from anystride._torch.codes import is_supported
from anystride._torch.vocabulary import METHODS
from anystride.torch import _checks

with torch.random.fork_rng([]), torch.backends.__allow_nonbracketed_mutation():
    from torch.testing._internal.common_methods_invocations import op_db

HOOKED = {*_checks.TRIALS, "bfloat16", "clone", "contiguous", "double", "float", "half", "to"}
HOOKED |= {"reshape", "rsub", "stack", "true_divide"}
NOT_FUSED = ("circular", "dropout", "empty", "functorch", "item", "matmul", "reduction")
NOT_FUSED += ("reflect", "replicate")

# docs/pytorch.md lists each of these refusals and differences.
REFUSALS = re.compile(
    "not defined for complex|got only numbers|does not fit u?int|needs an array's values"
    "|counts differ from element|expected an array, but got list|there is no axis 0 in shape"
    "|view_as_complex: expected float32 or float64|no derivatives for complex"
    "|the kernel runs on another device"
)
INTEGER_CASTS = {"byte", "char", "short", "int", "long"}
LIMITS_AT_INFINITY = {"add", "sub", "rsub", "__radd__", "__rsub__", "gelu", "hardswish", "mish"}
LIMITS_AT_INFINITY |= {"silu", "softsign"}


def short_name(op):
    return op.name.removeprefix("nn.functional.").removeprefix("special.")


def fuses(op):
    return short_name(op) in METHODS and not any(word in op.full_name for word in NOT_FUSED)


def cases(ops):
    return [
        pytest.param(op, dtype, id=f"{op.full_name}-{dtype}")
        for op in ops
        for dtype in sorted(filter(is_supported, op.dtypes), key=str)
    ]


@pytest.fixture
def some(device, exhaustive):
    """A GPU compiles a kernel for most samples, so by default it takes fewer."""

    def choose(op, dtype, inputs, **options):
        if dtype not in op.supported_dtypes(device):
            pytest.skip("PyTorch has no such kernel")
        torch.manual_seed(0)
        samples = list(inputs(device, dtype, **options))
        count = len(samples) if exhaustive else 30 if device == "cpu" else 6
        return random.Random(op.name).sample(samples, min(count, len(samples)))

    return choose


def function_of(op):
    if isinstance(op.op, MethodDescriptorType):  # These take only a real tensor.
        return lambda x, *args, **kwargs: getattr(x, op.name)(*args, **kwargs)
    return op.op


def run(function, sample):
    return function(sample.input, *sample.args, **sample.kwargs)


def both_results(op, sample):
    """Ours and PyTorch's, as lists. Empty if it has none, or we refuse for a listed reason."""
    try:
        theirs = run(op.op, sample)
    except RuntimeError:
        return [], []
    if theirs is NotImplemented:
        return [], []
    try:
        ours = run(ax.fuse(function_of(op)), sample)
    except (ax.FusionError, IndexError, TypeError, ValueError) as error:
        if not REFUSALS.search(str(error)):
            raise
        return [], []
    return pytree.tree_leaves(ours), pytree.tree_leaves(theirs)


def widen(x):
    return x.double() if isinstance(x, torch.Tensor) and x.is_floating_point() else x


def agree(ours, theirs):
    theirs = theirs.to(ours.dtype)
    if not (ours.is_floating_point() or ours.is_complex()):
        return ours == theirs
    if ours.element_size() == 1:
        ours, theirs = ours.float(), theirs.float()
    tolerance = 4 * torch.finfo(theirs.dtype).eps
    return torch.isclose(ours, theirs, rtol=tolerance, atol=tolerance, equal_nan=True)


def differs_by_design(op, x, ours, theirs):
    name = short_name(op)
    if name in INTEGER_CASTS and (x.is_floating_point() or x.is_complex()):
        limits, value = torch.iinfo(ours.dtype), x.real.double()
        return ~((value > limits.min - 1.0) & (value < limits.max + 1.0))
    if name == "softsign" and x.dtype == torch.int8:
        return (x == -128) | (x.abs() == 127)
    if name in ("hardsigmoid", "hardswish") and x.is_cuda and x.dtype == torch.float64:
        return agree(ours.cpu(), op.op(x.cpu())).to(x.device)
    if name in ("mul", "__rmul__", "square") and ours.is_complex():
        return ~theirs.isfinite()
    return theirs.isnan() if name in LIMITS_AT_INFINITY else False


@pytest.mark.sample(120)
@pytest.mark.parametrize(("op", "dtype"), cases(filter(fuses, op_db)))
def test_fused_ops(op, dtype, device, some):
    for sample in some(op, dtype, op.reference_inputs):
        for index, (ours, theirs) in enumerate(zip(*both_results(op, sample), strict=True)):
            if not isinstance(theirs, torch.Tensor):
                assert ours == theirs
                continue
            if not is_supported(theirs.dtype):
                continue
            assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape), sample
            right = agree(ours, theirs) | differs_by_design(op, sample.input, ours, theirs)
            if not right.all():  # PyTorch rounds more often.
                right |= agree(ours, pytree.tree_leaves(run(op.op, sample.transform(widen)))[index])
            assert right.all(), sample


def gradients(result, inputs, seed):
    if not result.requires_grad:
        return [torch.zeros_like(x) for x in inputs]
    return torch.autograd.grad(result, inputs, seed, retain_graph=True, materialize_grads=True)


@pytest.mark.sample(40)
@pytest.mark.parametrize(
    "op", [op for op in op_db if fuses(op) and op.supports_autograd], ids=lambda op: op.full_name
)
def test_gradients(op, device, some):
    for sample in some(op, torch.float64, op.sample_inputs, requires_grad=True):
        leaves = pytree.tree_leaves((sample.input, sample.args, sample.kwargs))
        inputs = [x for x in leaves if getattr(x, "requires_grad", False)]
        for ours, theirs in zip(*both_results(op, sample), strict=True):
            assert ours.requires_grad <= theirs.requires_grad
            if theirs.requires_grad:
                seed = torch.randn_like(theirs)
                both = (gradients(y, inputs, seed) for y in (ours, theirs))
                torch.testing.assert_close(*both, equal_nan=True)


@pytest.mark.sample(40)
@pytest.mark.parametrize(("op", "dtype"), cases(op for op in op_db if op.name in HOOKED))
def test_accelerate_changes_nothing(op, dtype, device, some):
    samples = some(op, dtype, op.reference_inputs)
    if op.error_inputs_func and dtype == torch.float32:
        samples += [each.sample_input for each in op.error_inputs(device)]
    for sample in samples:
        compare(lambda sample=sample: run(op.op, sample), device)
