import functools

import numpy as np
import pytest
import torch
import torch.nn.functional as F

import anystride as ax

from . import definitions, exact
from .definitions import DEFINITIONS, category
from .exact import DTYPES, LARGE, to_numpy, to_torch
from .functions import FUNCTIONS

OPS_A_KERNEL = 8


@functools.cache
def _operands(name: str) -> list[np.ndarray]:
    """Every pair of awkward values, and random ones."""
    rng = np.random.default_rng(0)
    awkward = exact.awkward_values(name)
    columns = [x.reshape(-1) for x in np.meshgrid(awkward, awkward)]
    columns.append(rng.permutation(columns[0]))
    return [np.concatenate([x, exact.random_values(name, 2003, rng)]) for x in columns]


def _ops_of(name: str) -> list[str]:
    return [op for op, row in DEFINITIONS.items() if category(name) in row.categories]


def test_every_op_has_a_reference() -> None:
    assert {name for name, _ in ax._core.OP_TABLE} <= {*DEFINITIONS, *FUNCTIONS}


@pytest.mark.parametrize("name", DTYPES)
def test_ops_are_exact(name: str, device: str) -> None:
    operands = _operands(name)
    ops = _ops_of(name)
    report = ""
    for first in range(0, len(ops), OPS_A_KERNEL):
        group = ops[first : first + OPS_A_KERNEL]
        fused = ax.fuse(lambda *x, group=group: tuple(definitions.call(op, *x) for op in group))
        expected = [definitions.expected(op, *operands) for op in group]
        for count in (len(operands[0]), LARGE):
            inputs = [np.resize(x, count) for x in operands]
            results = fused(*(to_torch(x, device) for x in inputs))
            for op, actual, wanted in zip(group, results, expected):
                given = inputs[: DEFINITIONS[op].arity]
                report += exact.mismatch(op, to_numpy(actual), np.resize(wanted, count), given)
    assert not report, report


@pytest.mark.parametrize("name", ["int8", "uint8", "int16", "uint16"])
def test_narrow_integers_divide_exactly(name: str, device: str, exhaustive: bool) -> None:
    """They divide by way of an approximate reciprocal."""
    limits = np.iinfo(name)
    every = np.arange(limits.min, limits.max + 1).astype(name)
    divisors = every if exhaustive or len(every) == 256 else np.append(every[::509], every[-9:])
    divide = ax.fuse(lambda a, b: (ax.floor_divide(a, b), ax.remainder(a, b)))
    for some in np.array_split(divisors[:, None], len(divisors) // 256 + 1):
        results = divide(to_torch(every, device), to_torch(some, device))
        with np.errstate(all="ignore"):
            for actual, wanted in zip(results, np.divmod(every, some)):
                assert np.array_equal(to_numpy(actual), wanted)


@pytest.mark.parametrize("name", exact.COMPLEX)
def test_complex_division_and_magnitude_are_accurate_at_any_scale(name: str, device: str) -> None:
    rng = np.random.default_rng(0)
    limits = np.finfo(name)
    scale = 2.0 ** rng.integers(limits.minexp + 30, limits.maxexp - 8, 5000)
    a, b = (rng.standard_normal((2, 10000)).view(np.complex128) * scale).astype(name)
    results = ax.fuse(lambda a, b: (a / b, ax.reciprocal(b), abs(a)))(
        to_torch(a, device), to_torch(b, device)
    )
    a, b = a.astype(np.clongdouble), b.astype(np.clongdouble)
    for actual, wanted in zip(results, (a / b, 1 / b, abs(a))):
        assert (abs(to_numpy(actual) - wanted) / abs(wanted)).max() < 3 * limits.eps


@pytest.mark.parametrize(
    "name", ["bool", "int8", "uint8", "int64", "bfloat16", "float32", "float64"]
)
def test_ops_agree_with_pytorch_on_everyday_values(name: str) -> None:
    """The references above are ours, so a second opinion checks what each op means."""
    rng = np.random.default_rng(1)
    values = rng.uniform(1, 9, (3, 500)) * rng.choice([-1, 1, 1], (3, 500))
    operands = [to_torch(exact.cast(x, name), "cpu") for x in values]
    if name in ("bool", "uint8"):
        operands = [
            x + 1 if name == "uint8" else torch.from_numpy(v > 0) for x, v in zip(operands, values)
        ]
    compared = 0
    for op in _ops_of(name):
        theirs = getattr(torch, op, None) or getattr(F, op, None)
        if theirs is None or DEFINITIONS[op].call is not None:
            continue
        wide = [x.float() if name == "bfloat16" else x for x in operands[: DEFINITIONS[op].arity]]
        try:
            wanted = theirs(*wide)
        except (RuntimeError, TypeError):
            continue  # PyTorch lacks the op for this dtype.
        actual = definitions.call(op, *operands)
        if name == "bfloat16" and wanted.is_floating_point():
            wanted = wanted.bfloat16()
        torch.testing.assert_close(
            actual, wanted, equal_nan=True, msg=lambda m, op=op: f"{op}: {m}"
        )
        compared += 1
    assert compared > 20
