"""Pointwise functions with PyTorch's names and signatures.

`ax.*`, `torch.*`, `F.*` and tensor methods all record through these. A row of the op table that
is not named here gets the signature `(input)`, `(input, other)` or `(*operands)`.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

from . import _core
from ._core import Kink
from ._errors import refuse_op
from ._graph import Array, convert, is_complex, is_floating, op

Function = Callable[..., Array]


def _plain(record: Function, arity: int) -> Function:
    if arity == 1:
        return lambda input: record(input)
    if arity == 2:
        return lambda input, other: record(input, other)
    return lambda *operands: record(*operands)


FUNCTIONS = {name: _plain(getattr(op, name), arity) for name, arity in _core.OP_TABLE}


def _kinked(kink: Kink, name: str) -> Function:
    """The op of that name, with another's derivative where its operands tie."""
    return partial(_core.add_kinked_op, kink, [row[0] for row in _core.OP_TABLE].index(name))


_at_least = _kinked(Kink.clamp, "maximum")
_at_most = _kinked(Kink.clamp, "minimum")
_hard_clamp = _kinked(Kink.hardtanh, "clamp")


def _define(function: Function) -> Function:
    FUNCTIONS[function.__name__.lstrip("_")] = function
    return function


@_define
def add(input: Array, other: Array, *, alpha: Any = None) -> Array:
    return op.add(input, other) if alpha is None else op.add_scaled(input, other, alpha)


@_define
def sub(input: Array, other: Array, *, alpha: Any = None) -> Array:
    return op.sub(input, other) if alpha is None else op.sub_scaled(input, other, alpha)


@_define
def div(input: Array, other: Array, *, rounding_mode: str | None = None) -> Array:
    modes = {None: op.div, "trunc": op.trunc_divide, "floor": op.floor_divide}
    if rounding_mode not in modes:
        raise ValueError(f"div: rounding_mode is None, 'trunc' or 'floor', not {rounding_mode!r}")
    return modes[rounding_mode](input, other)


@_define
def clamp(input: Array, min: Array = None, max: Array = None) -> Array:
    if min is None and max is None:
        raise ValueError("clamp: at least one of min and max must be given")
    if max is None:
        return _at_least(input, min)
    return _at_most(input, max) if min is None else op.clamp(input, min, max)


@_define
def gelu(input: Array, approximate: str = "none") -> Array:
    if approximate not in ("none", "tanh"):
        raise ValueError(f"gelu: approximate is 'none' or 'tanh', not {approximate!r}")
    return op.gelu(input) if approximate == "none" else op.gelu_tanh(input)


@_define
def nan_to_num(input: Array, nan: Any = None, posinf: Any = None, neginf: Any = None) -> Array:
    if not is_floating(input) and not is_complex(input):
        return convert(input, copy=True)
    largest = _core.adapter_for().largest(_core.dtype_of(input))
    given = zip((nan, posinf, neginf), (0.0, largest, -largest))
    result = op.nan_to_num(input, *(default if x is None else x for x, default in given))
    # NumPy's scalars take part in promotion.
    dtype = _core.dtype_of(input)
    return result if _core.dtype_of(result) == dtype else convert(result, dtype)


@_define
def logit(input: Array, eps: Any = None) -> Array:
    if eps is not None and eps > 0.5:  # The bounds cross, and here the lower one wins.
        return op.logit(op.where(op.lt(input, eps), eps, op.minimum(input, 1 - eps)))
    return op.logit(input if eps is None else op.clamp(input, eps, 1 - eps))


@_define
def _round(input: Array, *, decimals: int = 0) -> Array:
    if decimals == 0:
        return op.round(input)
    if not is_floating(input):
        refuse_op("round", "decimals are supported only for floats")
    scale = 10.0 ** abs(int(decimals))  # A NumPy integer would make it a float64.
    if decimals > 0:
        return op.div(op.round(op.mul(input, scale)), scale)
    return op.mul(op.round(op.div(input, scale)), scale)


@_define
def hardtanh(input: Array, min_val: Any = -1, max_val: Any = 1) -> Array:
    # The bounds take no part in promotion: nn.ReLU6 passes 0.0 and 6.0 for integers too.
    if isinstance(min_val, int) and isinstance(max_val, int):
        return _hard_clamp(input, min_val, max_val)
    return convert(_hard_clamp(input, min_val, max_val), _core.dtype_of(input))


@_define
def threshold(input: Array, threshold: Any, value: Any) -> Array:
    # As with hardtanh, and on NumPy's arrays too, the numbers take no part in promotion.
    if (isinstance(threshold, float) or isinstance(value, float)) and not is_floating(input):
        threshold, value = int(threshold), int(value)
    return op.threshold(input, threshold, value)


FUNCTIONS.update(
    addcmul=lambda input, tensor1, tensor2, *, value=1: op.addcmul(input, tensor1, tensor2, value),
    addcdiv=lambda input, tensor1, tensor2, *, value=1: op.addcdiv(input, tensor1, tensor2, value),
    lerp=lambda input, end, weight: op.lerp(input, end, weight),
    pow=lambda input, exponent: op.pow(input, exponent),
    where=lambda condition, input, other: op.where(condition, input, other),
    masked_fill=lambda input, mask, value: op.masked_fill(input, mask, value),
    heaviside=lambda input, values: op.heaviside(input, values),
    leaky_relu=lambda input, negative_slope=0.01: op.leaky_relu(input, negative_slope),
    elu=lambda input, alpha=1.0: op.elu(input, alpha),
    celu=lambda input, alpha=1.0: op.celu(input, alpha),
    softplus=lambda input, beta=1.0, threshold=20.0: op.softplus(input, beta, threshold),
    hardshrink=lambda input, lambd=0.5: op.hardshrink(input, lambd),
    softshrink=lambda input, lambd=0.5: op.softshrink(input, lambd),
    # Compositions.
    rsub=lambda input, other, *, alpha=None: sub(other, input, alpha=alpha),
    clamp_min=lambda input, min: _at_least(input, min),
    clamp_max=lambda input, max: _at_most(input, max),
    relu6=lambda input: _hard_clamp(input, 0, 6),
    tanhshrink=lambda input: op.sub(input, op.tanh(input)),
    isposinf=lambda input: op.eq(input, math.inf),
    isneginf=lambda input: op.eq(input, -math.inf),
    deg2rad=lambda input: op.mul(op.copysign(input, input), math.pi / 180),
    rad2deg=lambda input: op.mul(op.copysign(input, input), 180 / math.pi),
)

for _name, _function in FUNCTIONS.items():
    _function.__qualname__ = _name  # For Python's errors about arguments.

ALIASES = {
    "absolute": "abs",
    "arccos": "acos",
    "arccosh": "acosh",
    "arcsin": "asin",
    "arcsinh": "asinh",
    "arctan": "atan",
    "arctan2": "atan2",
    "arctanh": "atanh",
    "clip": "clamp",
    "conj_physical": "conj",
    "divide": "div",
    "expit": "sigmoid",
    "fix": "trunc",
    "greater": "gt",
    "greater_equal": "ge",
    "less": "lt",
    "less_equal": "le",
    "multiply": "mul",
    "negative": "neg",
    "not_equal": "ne",
    "sgn": "sign",
    "subtract": "sub",
    "true_divide": "div",
}
FUNCTIONS.update({alias: FUNCTIONS[name] for alias, name in ALIASES.items()})
