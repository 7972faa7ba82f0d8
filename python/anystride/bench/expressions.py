"""Formulas on NumPy's arrays, beside NumPy and numexpr, which reads them as text."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .cases import Case, N
from .contestants import Contestant
from .machine import Function

_VARIABLES = ("a", "b", "c")
_FORMULAS = (
    "a*b + c",
    "2*a + 3*b",
    "a**2 + b**2 + 2*a*b",
    "where(a > 0, b, c)",
    "sqrt(a*a + b*b)",
    "a / (1 + exp(-a)) * b",
    "sin(a)**2 + cos(b)**2",
)


def _case(formula: str, dtype: str) -> Case:
    used = [name for name in _VARIABLES if name in compile(formula, "", "eval").co_names]

    def inputs(t: Any, d: Any, n: int) -> Sequence[Any]:
        return [t(d, n) for _ in used]

    op = eval(f"lambda {', '.join(used)}: {formula}", dict(vars(np)))
    return Case(dtype, formula, (dtype,), (N // 2,), inputs, op)


def expression_cases() -> list[Case]:
    return [_case(formula, dtype) for dtype in ("f32", "f64") for formula in _FORMULAS]


def numexpr_peer() -> Contestant:
    try:
        import numexpr
    except ImportError:
        raise RuntimeError("the peer 'numexpr' needs `pip install numexpr`") from None

    def translated(case: Case) -> Function:
        return lambda *arrays: numexpr.evaluate(case.title, dict(zip(_VARIABLES, arrays)))

    return Contestant("numexpr", lambda op: op, True, translated)
