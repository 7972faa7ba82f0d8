"""The math functions, each written once over a library of higher precision."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import mpmath
import numpy as np
import torch

Number = Any

_UNARY = "sqrt exp expm1 log log1p sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh"
_NAMES = f"{_UNARY} erf erfc hypot atan2"


def _through_torch(name: str) -> Callable[[np.ndarray], np.ndarray]:
    return lambda x: getattr(torch, name)(torch.from_numpy(x)).numpy()


FLOAT64 = SimpleNamespace(
    **{name: getattr(np, name, None) or _through_torch(name) for name in _NAMES.split()},
    pow=np.power,
    where=np.where,
    number=float,
    pi=math.pi,
)
"""On arrays. The reference for float32 and narrower."""

MULTIPRECISION = SimpleNamespace(
    **{name: getattr(mpmath, name) for name in _NAMES.split()},
    pow=mpmath.power,
    where=lambda condition, a, b: a if condition else b,
    number=mpmath.mpf,
    pi=mpmath.pi,
)
"""On one number. The reference for float64."""


@dataclass(frozen=True)
class Function:
    formula: Callable[..., Number]
    """Takes one of the two libraries above, and then the operands."""
    arity: int = 1
    cancels: Callable[..., np.ndarray] | None = None
    """Where the usual formula subtracts terms of this size, error counts in their ulps."""


def _softplus(m: Any, x: Number) -> Number:
    return m.where(x > 0, x, 0) + m.log1p(m.exp(-abs(x)))


def _sigmoid(m: Any, x: Number) -> Number:
    return m.exp(m.where(x < 0, x, 0)) / (1 + m.exp(-abs(x)))


def _gated(m: Any, x: Number, gate: Number) -> Number:
    return m.where(x < -1e300, -0.0, x * gate)


def _gelu_tanh(m: Any, x: Number) -> Number:
    return _gated(m, x, _sigmoid(m, m.sqrt(8 / m.pi) * (x + m.number("0.044715") * x**3)))


def _selu(m: Any, x: Number) -> Number:
    alpha = m.number("1.6732632423543772848170429916717")
    return m.number("1.0507009873554804934193349852946") * m.where(x > 0, x, alpha * m.expm1(x))


def _logaddexp(m: Any, a: Number, b: Number) -> Number:
    return m.where(a > b, a, b) + m.log1p(m.exp(-abs(m.where(a == b, 0, a - b))))


def _logit(m: Any, x: Number) -> Number:
    return m.where(x < 0.25, m.log(x) - m.log1p(-x), 2 * m.atanh(2 * x - 1))


def _same(name: str, arity: int = 1) -> Function:
    return Function(lambda m, *x: getattr(m, name)(*x), arity)


FUNCTIONS = {
    **{name: _same(name) for name in (*_UNARY.split(), "erf", "erfc")},
    **{name: _same(name, 2) for name in ("pow", "hypot", "atan2")},
    "rsqrt": Function(lambda m, x: 1 / m.sqrt(x)),
    "exp2": Function(lambda m, x: m.pow(2, x)),
    "log2": Function(lambda m, x: m.log(x) / m.log(2)),
    "log10": Function(lambda m, x: m.log(x) / m.log(10)),
    "logaddexp": Function(_logaddexp, 2, lambda a, b: np.ones_like(a)),
    "xlogy": Function(lambda m, x, y: m.where((x == 0) & (y == y), 0, x * m.log(y)), 2),
    "logit": Function(_logit),
    "elu": Function(lambda m, x: m.where(x > 0, x, m.expm1(x))),
    "celu": Function(lambda m, x: m.where(x > 0, x, m.expm1(x))),
    "selu": Function(_selu),
    "gelu": Function(lambda m, x: _gated(m, x, m.erfc(-x / m.sqrt(2)) / 2), 1, lambda x: x / 2),
    "gelu_tanh": Function(_gelu_tanh, 1, lambda x: x / 2),
    "sigmoid": Function(_sigmoid),
    "logsigmoid": Function(lambda m, x: -_softplus(m, -x)),
    "silu": Function(lambda m, x: _gated(m, x, _sigmoid(m, x))),
    "mish": Function(lambda m, x: _gated(m, x, m.tanh(_softplus(m, x)))),
    "softplus": Function(lambda m, x: m.where(x > 20, x, _softplus(m, x))),
}
