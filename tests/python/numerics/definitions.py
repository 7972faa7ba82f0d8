"""What each exactly rounded op gives, on NumPy arrays of the dtype that it is computed in."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

import anystride as ax

from . import exact

Array = Any


@dataclass(frozen=True)
class Definition:
    categories: str
    """Of Bool, Integer, Float and Complex."""
    arity: int
    reference: Callable[..., Array]
    call: Callable[..., Array] | None = None
    """By default, the function of the same name."""


def category(name: str) -> str:
    if name in exact.INTEGERS:
        return "I"
    return "B" if name == "bool" else "C" if name in exact.COMPLEX else "F"


def _by_element(function: Callable[..., Any], *arrays: Array) -> Array:
    """On Python numbers. Integers are unbounded there, and wrap afterwards."""
    values = [function(*row) for row in zip(*(x.tolist() for x in arrays))]
    if arrays[0].dtype.kind == "f":
        return np.array(values, arrays[0].dtype)
    return np.array([value % 2**64 for value in values], np.uint64).astype(arrays[0].dtype)


def _split(integers: Callable[..., int], floats: Callable[..., Array]) -> Callable[..., Array]:
    return lambda *x: floats(*x) if x[0].dtype.kind == "f" else _by_element(integers, *x)


def _complex(real: Array, imag: Array) -> Array:
    return np.stack([real, imag], -1).view(np.result_type(real, np.complex64))[..., 0]


def _mul(a: Array, b: Array) -> Array:
    if a.dtype.kind != "c":
        return a * b
    # NumPy's own product may use fused multiply-adds.
    return _complex(a.real * b.real - a.imag * b.imag, a.real * b.imag + a.imag * b.real)


def _truncated(a: int, b: int) -> int:
    return math.trunc(Fraction(a, b)) if b else 0


def _remainder(a: Array, b: Array) -> Array:
    """A zero keeps the sign of `a`, as in PyTorch."""
    return np.where(np.remainder(a, b) == 0, np.fmod(a, b), np.remainder(a, b))


def _power(base: int, exponent: int) -> int:
    return 0 if exponent < 0 and abs(base) != 1 else pow(base, abs(exponent), 2**64)


def _fma(a: Array, b: Array, c: Array) -> Array:
    info = np.finfo(a.dtype)

    def rounded_once(x: float, y: float, z: float) -> float:
        if not all(map(math.isfinite, (x, y, z))):
            return z if math.isfinite(x) and math.isfinite(y) else x * y + z
        value = Fraction(x) * Fraction(y) + Fraction(z)
        if value == 0:
            return x * y + z
        exponent = value.numerator.bit_length() - value.denominator.bit_length()
        unit = Fraction(2) ** (max(exponent, info.minexp) - info.nmant)
        nearest = abs(round(value / unit) * unit)
        return (math.inf if nearest > float(info.max) else float(nearest)) * (
            -1 if value < 0 else 1
        )

    return _by_element(rounded_once, a, b, c)


def _ordering_zeros(
    choose: Callable[..., Array], negative: Callable[..., Array]
) -> Callable[..., Array]:
    def function(a: Array, b: Array) -> Array:
        if a.dtype.kind != "f":
            return choose(a, b)
        zero = np.where(negative(np.signbit(a), np.signbit(b)), -0.0, 0.0).astype(a.dtype)
        return np.where((a == 0) & (b == 0), zero, choose(a, b))

    return function


maximum = _ordering_zeros(np.maximum, np.logical_and)
minimum = _ordering_zeros(np.minimum, np.logical_or)


def _clamp(x: Array, low: Any, high: Any) -> Array:
    return minimum(maximum(x, np.asarray(low, x.dtype)), np.asarray(high, x.dtype))


def _lerp(a: Array, b: Array, weight: Array) -> Array:
    return np.where(abs(weight) < 0.5, a + weight * (b - a), b - (b - a) * (1 - weight))


def _rounding(function: Callable[[Array], Array]) -> Callable[[Array], Array]:
    return lambda x: function(x) if x.dtype.kind == "f" else x


def _like(x: Array, value: Any) -> Array:
    return np.asarray(value).astype(x.dtype)


def _shift(shift: Callable[[int, int], int]) -> Callable[..., Array]:
    return lambda *x: _by_element(lambda a, count: shift(a, count if 0 <= count < 64 else 64), *x)


D = Definition
DEFINITIONS = {
    "add": D("BIFC", 2, np.add),
    "sub": D("IFC", 2, np.subtract),
    "mul": D("BIFC", 2, _mul),
    "div": D("F", 2, np.divide),
    "trunc_divide": D("IF", 2, _split(_truncated, lambda a, b: np.trunc(a / b))),
    "floor_divide": D("IF", 2, _split(lambda a, b: a // b if b else 0, np.floor_divide)),
    "remainder": D("IF", 2, _split(lambda a, b: a % b if b else 0, _remainder)),
    "fmod": D("IF", 2, _split(lambda a, b: a - _truncated(a, b) * b if b else 0, np.fmod)),
    "neg": D("IFC", 1, np.negative),
    "abs": D("BIF", 1, np.abs),
    "sign": D("BIF", 1, lambda x: _like(x, (x > 0).astype(int) - (x < 0))),
    "square": D("IFC", 1, lambda x: _mul(x, x)),
    "reciprocal": D("F", 1, lambda x: 1 / x),
    "sqrt": D("F", 1, np.sqrt),
    # The sign of a NaN does not survive a conversion to float32.
    "copysign": D(
        "F",
        2,
        lambda a, b: np.copysign(a, np.where(b != b, a, b)),
        lambda a, b: ax.copysign(a, ax.where(b != b, a, b)),
    ),
    "conj": D("IFC", 1, np.conj),
    "real": D("BIFC", 1, np.real),
    "imag": D("BIFC", 1, np.imag),
    "add_scaled": D("BIFC", 3, lambda a, b, alpha: a + _mul(alpha, b)),
    "sub_scaled": D("IFC", 3, lambda a, b, alpha: a - _mul(alpha, b)),
    "addcmul": D(
        "IFC",
        3,
        lambda x, a, b: x + _mul(_like(x, 3), _mul(a, b)),
        lambda *x: ax.addcmul(*x, value=3),
    ),
    "addcdiv": D("F", 3, lambda x, a, b: x + 3 * (a / b), lambda *x: ax.addcdiv(*x, value=3)),
    "fma": D("IF", 3, _split(lambda a, b, c: a * b + c, _fma)),
    "lerp": D("F", 3, _lerp),
    "pow": D("I", 2, lambda *x: _by_element(_power, *x)),
    "where": D(
        "BIFC", 3, lambda a, b, c: np.where(a != b, b, c), lambda a, b, c: ax.where(a != b, b, c)
    ),
    "masked_fill": D(
        "BIFC",
        2,
        lambda a, b: np.where(a == b, _like(a, 1), a),
        lambda a, b: ax.masked_fill(a, a == b, 1),
    ),
    "maximum": D("BIF", 2, maximum),
    "minimum": D("BIF", 2, minimum),
    "fmax": D("BIF", 2, lambda a, b: np.where(a != a, b, np.where(b != b, a, maximum(a, b)))),
    "fmin": D("BIF", 2, lambda a, b: np.where(a != a, b, np.where(b != b, a, minimum(a, b)))),
    "clamp": D("BIF", 3, _clamp),
    "nan_to_num": D(
        "F", 1, lambda x: np.nan_to_num(x, True, 1, 2, 3), lambda x: ax.nan_to_num(x, 1, 2, 3)
    ),
    "heaviside": D("BIF", 2, lambda x, at_zero: np.where(x == 0, at_zero, _like(x, x > 0))),
    "eq": D("BIFC", 2, np.equal),
    "ne": D("BIFC", 2, np.not_equal),
    "lt": D("BIF", 2, np.less),
    "le": D("BIF", 2, np.less_equal),
    "gt": D("BIF", 2, np.greater),
    "ge": D("BIF", 2, np.greater_equal),
    "isnan": D("BIFC", 1, np.isnan),
    "isinf": D("BIFC", 1, np.isinf),
    "isfinite": D("BIFC", 1, np.isfinite),
    "signbit": D("BIF", 1, lambda x: np.signbit(x) & (x == x), lambda x: ax.signbit(x) & (x == x)),
    "logical_and": D("BIFC", 2, lambda a, b: (a != 0) & (b != 0)),
    "logical_or": D("BIFC", 2, lambda a, b: (a != 0) | (b != 0)),
    "logical_xor": D("BIFC", 2, lambda a, b: (a != 0) ^ (b != 0)),
    "logical_not": D("BIFC", 1, lambda x: x == 0),
    "bitwise_and": D("BI", 2, np.bitwise_and),
    "bitwise_or": D("BI", 2, np.bitwise_or),
    "bitwise_xor": D("BI", 2, np.bitwise_xor),
    "bitwise_not": D("BI", 1, np.invert),
    "bitwise_left_shift": D("I", 2, _shift(lambda x, count: x << count)),
    "bitwise_right_shift": D("I", 2, _shift(lambda x, count: x >> count)),
    "floor": D("BIF", 1, _rounding(np.floor)),
    "ceil": D("BIF", 1, _rounding(np.ceil)),
    "trunc": D("BIF", 1, _rounding(np.trunc)),
    "round": D("IF", 1, _rounding(np.rint)),
    "frac": D("F", 1, lambda x: x - np.trunc(x)),
    "relu": D("IF", 1, lambda x: maximum(x, _like(x, 0))),
    "leaky_relu": D("F", 1, lambda x: np.where(x > 0, x, x * 0.01)),
    "softsign": D("F", 1, lambda x: np.where(np.isinf(x), np.sign(x), x / (1 + abs(x)))),
    "hardsigmoid": D("F", 1, lambda x: _clamp(x + 3, 0, 6) / 6),
    "hardswish": D("F", 1, lambda x: np.where(x >= 3, x, np.where(x <= -3, -0.0, x * (x + 3) / 6))),
    "hardshrink": D("F", 1, lambda x: np.where(abs(x) <= 0.5, 0, x)),
    "softshrink": D("F", 1, lambda x: np.where(abs(x) <= 0.5, 0, x - np.sign(x) / 2)),
    "threshold": D("IF", 1, lambda x: np.where(x <= 1, 5, x), lambda x: ax.threshold(x, 1, 5)),
}


def call(op: str, *operands: Array) -> Array:
    definition = DEFINITIONS[op]
    return (definition.call or getattr(ax, op))(*operands[: definition.arity])


def expected(op: str, *operands: np.ndarray) -> np.ndarray:
    """For operands of one dtype. A narrow float is computed in float32, and rounded back."""
    definition = DEFINITIONS[op]
    name = operands[0].dtype.name
    computed = "float32" if name in exact.NARROW else name
    with np.errstate(all="ignore"):
        result = definition.reference(
            *(exact.cast(x, computed) for x in operands[: definition.arity])
        )
    return exact.cast(result, name) if name in exact.NARROW and result.dtype != bool else result
