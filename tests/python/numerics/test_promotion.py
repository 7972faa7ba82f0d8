"""Result dtypes and layouts, which do not depend on the device."""

import itertools
import random
from collections.abc import Callable
from typing import Any

import numpy as np
import pytest
import torch
import torch.nn.functional as F

import anystride as ax

from .definitions import DEFINITIONS
from .exact import DTYPES, FLOAT8
from .functions import FUNCTIONS

SCALARS = [True, 2, 2.5, 2j]
OPS = {name: row.arity for name, row in {**DEFINITIONS, **FUNCTIONS}.items()}
UNARY = [op for op, arity in OPS.items() if arity == 1]
BINARY = [op for op, arity in OPS.items() if arity == 2 and op != "masked_fill"]

TORCH_DTYPES = [getattr(torch, name) for name in DTYPES if name not in FLOAT8]
NUMPY_DTYPES = [name for name in DTYPES if name not in (*FLOAT8, "bfloat16")]
NUMPY_NAMES = {
    "sub": "subtract", "mul": "multiply", "div": "divide", "neg": "negative", "round": "rint",
    "eq": "equal", "ne": "not_equal", "lt": "less", "le": "less_equal", "gt": "greater",
    "ge": "greater_equal", "bitwise_not": "invert",
}  # fmt: skip


def _disagreements(theirs: Callable[..., Any], ours: Callable[..., Any], calls: Any) -> list[str]:
    """Where both libraries compute a result, and of different dtypes, or only theirs does."""
    found = []
    for operands in calls:
        try:
            wanted = str(theirs(*operands).dtype)
        except (RuntimeError, TypeError, ValueError):
            continue
        try:
            actual = str(ours(*operands).dtype)
        except (TypeError, ValueError) as error:
            # Complex numbers have arithmetic only.
            if "not defined for complex" in str(error):
                continue
            actual = str(error)
        if actual != wanted and wanted != "torch.complex32":
            kinds = [f"{x.dtype}{list(x.shape)}" if hasattr(x, "dtype") else x for x in operands]
            found.append(f"{kinds}: {actual}, not {wanted}")
    return found


def _calls(arity: int, arrays: list[Any]) -> list[tuple[Any, ...]]:
    kinds = [*arrays, *(x[0, ...] for x in arrays), *SCALARS]
    return [
        x for x in itertools.product(kinds, repeat=arity) if any(hasattr(y, "dtype") for y in x)
    ]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("op", UNARY + BINARY)
def test_dtypes_follow_pytorch(op: str, exhaustive: bool) -> None:
    theirs = getattr(torch, op, None) or getattr(F, op, None)
    if theirs is None or op == "threshold":
        pytest.skip("PyTorch has no function of this name and arity")
    calls = _calls(OPS[op], [torch.ones(2, dtype=dtype) for dtype in TORCH_DTYPES])
    if not exhaustive and op != "add":
        calls = random.Random(op).sample(calls, min(len(calls), 150))
    if op == "pow":  # Of two bools it is refused, and PyTorch allows only a scalar exponent.
        calls = [x for x in calls if any(torch.as_tensor(y).dtype != torch.bool for y in x)]
    found = _disagreements(theirs, getattr(ax, op), calls)
    assert not found, f"{len(found)} differ:\n" + "\n".join(found[:8])


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "op",
    [
        op
        for op in UNARY + BINARY
        if isinstance(getattr(np, NUMPY_NAMES.get(op, op), None), np.ufunc)
    ],
)
def test_dtypes_follow_numpy(op: str, exhaustive: bool) -> None:
    theirs = getattr(np, NUMPY_NAMES.get(op, op))
    calls = _calls(OPS[op], [np.ones(2, name) for name in NUMPY_DTYPES])
    if not exhaustive and op != "add":
        calls = random.Random(op).sample(calls, min(len(calls), 150))
    found = _disagreements(theirs, ax.fuse(lambda *x: theirs(*x)), calls)
    assert not found, f"{len(found)} differ:\n" + "\n".join(found[:8])


@pytest.mark.parametrize(
    ("a", "b", "result"),
    [
        ("float8_e4m3fn", "float8_e4m3fn", "float8_e4m3fn"),
        ("float8_e4m3fn", "float8_e5m2", "float32"),
        ("float8_e5m2", "bfloat16", "bfloat16"),
        ("float8_e4m3fnuz", "int64", "float8_e4m3fnuz"),
        ("uint16", "int16", "int32"),
        ("uint32", "int8", "int64"),
        ("uint64", "int8", "float64"),
        ("uint16", "uint64", "uint64"),
        ("float16", "complex64", "complex64"),
    ],
)
def test_dtypes_where_pytorch_refuses(a: str, b: str, result: str) -> None:
    x, y = (torch.ones(2, dtype=getattr(torch, name)) for name in (a, b))
    assert ax.add(x, y).dtype == ax.add(y, x).dtype == getattr(torch, result)


def _random_view(rng: random.Random, shape: list[int]) -> torch.Tensor:
    """Permuted, with gaps, and broadcast in both of the ways that there are."""
    shape = [1 if rng.random() < 0.15 else extent for extent in shape[rng.choice([0, 0, 1]) :]]
    strides, stride = [0] * len(shape), rng.choice([1, 1, 2])
    for axis in rng.sample(range(len(shape)), len(shape)):
        strides[axis] = 0 if rng.random() < 0.1 else stride
        stride *= shape[axis] + rng.choice([0, 0, 1])
    return torch.ones(stride).as_strided(shape, strides)


@pytest.mark.parametrize("library", ["torch", "numpy"])
def test_a_new_result_has_the_librarys_layout(library: str, exhaustive: bool) -> None:
    rng = random.Random(0)
    functions = [lambda a, b: a + b, lambda a, b: -a, lambda a, b: a * 2 - b]
    functions.append(
        (lambda a, b: a.double()) if library == "torch" else (lambda a, b: a.astype(float))
    )
    fused = [ax.fuse(function) for function in functions]
    for _ in range(4000 if exhaustive else 400):
        shape = [rng.randint(1, 4) for _ in range(rng.randint(2, 5))]
        operands: list[Any] = [_random_view(rng, shape) for _ in range(2)]
        layouts = [(list(x.shape), x.stride()) for x in operands]
        if library == "numpy":
            operands = [x.numpy() for x in operands]
        for which, (ours, theirs) in enumerate(zip(fused, functions)):
            results = [np.asarray(function(*operands)) for function in (ours, theirs)]
            # No address depends on the stride of an axis of one element.
            actual, wanted = ([s for s, n in zip(x.strides, x.shape) if n > 1] for x in results)
            assert actual == wanted, f"function {which} of {layouts}"
