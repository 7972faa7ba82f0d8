"""Each math function's worst error. `pytest -rP` prints the figures."""

import ml_dtypes
import mpmath
import numpy as np
import pytest

import anystride as ax

from . import exact
from .exact import LARGE, to_numpy, to_torch
from .functions import FLOAT64, FUNCTIONS, MULTIPRECISION

ALLOWED_ULPS = {"float16": 1, "bfloat16": 1, "float32": 4, "float64": 4}

GATED = ("silu", "mish", "gelu", "gelu_tanh")
"""These multiply by a gate, which may be subnormal where the product is not."""


def _sample(name: str, arity: int, count: int) -> list[np.ndarray]:
    """Awkward values, arbitrary bits, and ranges from 1 wide to that where exp overflows."""
    rng = np.random.default_rng(0)
    dtype = exact.numpy_dtype(name)
    if dtype.itemsize == 2 and arity == 1:
        return [np.resize(exact.every_value(name), LARGE)]
    widths = [1, 1, 2, 4, 8, 20, 1.2 * np.log(float(ml_dtypes.finfo(dtype).max))]
    operands = []
    for awkward in np.meshgrid(*[exact.awkward_values(name)] * arity):
        bits = rng.integers(0, 256, count // 4 * dtype.itemsize, np.uint8).view(dtype)
        ranged = rng.uniform(-1, 1, count) * rng.choice(widths, count)
        operands.append(np.concatenate([awkward.reshape(-1), bits, ranged.astype(dtype)]))
    return operands


def _truth(op: str, operands: list[np.ndarray]) -> np.ndarray:
    formula = FUNCTIONS[op].formula
    truth = formula(FLOAT64, *(x.astype(np.float64) for x in operands))
    if operands[0].dtype != np.float64:
        return truth
    # Float64 has settled the limits, the zeros' signs, and what is outside the domain.
    truth = truth.astype(np.longdouble)
    ordinary = np.isfinite([truth, *operands]).all(0) & (np.abs([truth, *operands]) > 0).all(0)
    if op in ("gelu", "erfc"):
        ordinary &= abs(operands[0]) < 1e6  # Beyond mpmath's erfc.
    with mpmath.workprec(90):
        for i in np.flatnonzero(ordinary):
            value = mpmath.re(formula(MULTIPRECISION, *(mpmath.mpf(x[i]) for x in operands)))
            truth[i] = np.longdouble(mpmath.nstr(value, 22))
    return truth


def _ulps(op: str, actual: np.ndarray, operands: list[np.ndarray]) -> np.ndarray:
    limits = ml_dtypes.finfo(actual.dtype)
    truth = _truth(op, operands)
    size = np.maximum(abs(truth), float(limits.smallest_normal))
    if op in GATED and actual.dtype != np.float16:
        size = np.maximum(size, 2**12 * float(limits.smallest_normal))
    cancels = FUNCTIONS[op].cancels
    if cancels is not None and (actual.itemsize > 2 or len(operands) > 1):
        terms = cancels(*(x.astype(np.float64) for x in operands))
        size = np.maximum(size, np.minimum(abs(terms), 8))
    # Infinity counts as the number after the largest.
    beyond = truth.dtype.type(2) ** int(limits.maxexp)
    got = actual.astype(np.float64).astype(truth.dtype)
    error = abs(np.clip(got, -beyond, beyond) - np.clip(truth, -beyond, beyond))
    exponent = np.frexp(np.minimum(size, float(limits.max)))[1]
    ulps = np.ldexp(error, limits.nmant + 1 - exponent)
    return np.where(np.isnan(got) & np.isnan(truth), 0, np.nan_to_num(ulps, nan=np.inf))


@pytest.mark.parametrize("name", ALLOWED_ULPS)
@pytest.mark.parametrize("op", FUNCTIONS)
def test_error_is_within_bounds(op: str, name: str, device: str, exhaustive: bool) -> None:
    count = (300 if name == "float64" else LARGE) * (
        1 if not exhaustive or name.endswith("16") else 40
    )
    with np.errstate(all="ignore"):
        operands = _sample(name, FUNCTIONS[op].arity, count)
        actual = to_numpy(getattr(ax, op)(*(to_torch(x, device) for x in operands)))
        ulps = _ulps(op, actual, operands)
    worst = int(ulps.argmax())
    given = ", ".join(repr(float(x[worst])) for x in operands)
    summary = (
        f"{device} {op} {name}: {ulps[worst]:.2f} ulp, at {op}({given}) = {float(actual[worst])!r}"
    )
    print(summary)
    assert ulps[worst] <= ALLOWED_ULPS[name], summary


@pytest.mark.sample(12)
@pytest.mark.parametrize("op", FUNCTIONS)
def test_bits_do_not_depend_on_length_or_position(op: str, device: str) -> None:
    with np.errstate(all="ignore"):
        operands = _sample("float32", FUNCTIONS[op].arity, LARGE)
    tensors = [to_torch(x, device) for x in operands]
    whole = to_numpy(getattr(ax, op)(*tensors))
    for part in (slice(-1, None), slice(5, 1008), slice(3, None, 7)):
        actual = to_numpy(getattr(ax, op)(*(x[part] for x in tensors)))
        report = exact.mismatch(str(part), actual, whole[part], [x[part] for x in operands])
        assert not report, report
