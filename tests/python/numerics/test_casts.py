import functools
import itertools

import numpy as np
import pytest
import torch

import anystride as ax

from . import exact
from .exact import COMPLEX, DTYPES, INTEGERS, LARGE, NARROW, SMALL, to_numpy, to_torch


def _float_boundaries(name: str) -> np.ndarray:
    """Each tie between two narrow floats, each integer limit, and their nearest neighbours."""
    ties = [(steps[1:] + steps[:-1]) / 2 for steps in map(exact.magnitudes, NARROW)]
    points = np.concatenate(
        [*(t[:: 1 if len(t) < 256 else 7] for t in ties), [t[-1] for t in ties]]
    )
    with np.errstate(over="ignore"):
        points = np.concatenate([points, 2.0 ** np.arange(65), 2.0 ** np.arange(33) - 1]).astype(
            name
        )
    around = np.concatenate([points, np.nextafter(points, 0), np.nextafter(points, np.inf)])
    return np.concatenate([around, -around])


def _integer_boundaries(name: str) -> np.ndarray:
    """The same for integers that a float of 8, 11, 24 or 53 bits must round."""
    bits = np.iinfo(name).bits
    values = [
        sign * ((1 << top) + (odd << (top - precision)) + nudge)
        for precision in (8, 11, 24, 53)
        for top in range(precision, bits)
        for odd, nudge, sign in itertools.product((1, 3), (-1, 0, 1), (1, -1))
    ]
    return np.array([value % 2**64 for value in values], np.uint64).astype(name)


@functools.cache
def _inputs(name: str) -> np.ndarray:
    if exact.numpy_dtype(name).itemsize <= 2:
        return np.resize(exact.every_value(name), LARGE)
    if name in COMPLEX:
        boundaries = np.array([], name)
    else:
        boundaries = (_integer_boundaries if name in INTEGERS else _float_boundaries)(name)
    filling = exact.random_values(name, LARGE - len(boundaries), np.random.default_rng(0))
    return np.concatenate([boundaries, filling])


@pytest.mark.parametrize("source", DTYPES)
def test_a_cast_to_any_dtype_rounds_once(source: str, device: str) -> None:
    x = _inputs(source)
    to_all = ax.fuse(lambda x: tuple(ax.cast(x, getattr(torch, name)) for name in DTYPES))
    tensor = to_torch(x, device)
    whole = to_all(tensor)
    pieces = zip(*(to_all(piece) for piece in tensor.split(SMALL)))
    report = ""
    for name, at_once, in_pieces in zip(DTYPES, whole, pieces):
        expected = exact.cast(x, name)
        joined = np.concatenate([to_numpy(piece) for piece in in_pieces])
        report += exact.mismatch(f"to {name}", to_numpy(at_once), expected, [x])
        report += exact.mismatch(f"to {name}, in small calls", joined, expected, [x])
    assert not report, report


@pytest.mark.sample(60)
@pytest.mark.parametrize(("source", "target"), list(itertools.permutations(DTYPES, 2)))
def test_a_cast_alone_rounds_once(source: str, target: str, device: str) -> None:
    """With one output the vectors are at their widest, and the packed conversions are used."""
    x = _inputs(source)
    actual = to_numpy(ax.cast(to_torch(x, device), getattr(torch, target)))
    report = exact.mismatch("cast", actual, exact.cast(x, target), [x])
    assert not report, report


@pytest.mark.parametrize("name", [name for name in DTYPES if name != "bool"])
def test_a_copy_keeps_every_bit(name: str, device: str) -> None:
    x = _inputs(name)
    assert to_numpy(ax.copy(to_torch(x, device))).tobytes() == x.tobytes()


@pytest.mark.parametrize("target", ["float16", "bfloat16", "float8_e5m2", "float8_e4m3fnuz"])
def test_the_reference_agrees_with_pytorch_from_float32(target: str) -> None:
    x = _inputs("float32")
    theirs = to_numpy(to_torch(x, "cpu").to(getattr(torch, target)))
    report = exact.mismatch("PyTorch", theirs, exact.cast(x, target), [x])
    assert not report, report


@pytest.mark.parametrize("dtype", [torch.int8, torch.uint8], ids=str)
@pytest.mark.parametrize("rounding", ["clone", "round", "floor", "ceil", "trunc"])
def test_what_a_compiler_folds_into_a_cast_to_bytes(rounding: str, dtype, device: str) -> None:
    x = torch.arange(-300, 300, 0.25).repeat(100)
    x[:4] = torch.tensor([torch.nan, torch.inf, -torch.inf, 3e9])
    limits, rounded = torch.iinfo(dtype), getattr(torch, rounding)
    for op in (torch.clone, torch.relu, torch.neg, torch.abs):
        for function in (lambda x, op=op: op(rounded(x)), lambda x, op=op: rounded(op(x))):
            expected = function(x).nan_to_num().clamp(limits.min, limits.max).to(dtype)
            fused = ax.fuse(lambda x, function=function: function(x).to(dtype))
            assert torch.equal(fused(x.to(device)).cpu(), expected)
