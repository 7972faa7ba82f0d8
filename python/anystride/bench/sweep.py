"""Every op, dtype and layout family at sizes from one element up, to find the slow corners."""

import contextlib
import itertools
import math
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from random import Random
from typing import Any, NamedTuple

import torch

import anystride as ax
from anystride import _core

from . import calls
from . import torch_dialect as xp
from .cases import Array, Case, N
from .contestants import peer
from .machine import Function, Machine
from .results import Results

_LISTED = 30
Layout = Callable[[Callable[..., Array], int, int], Array]
"""Makes an array of `rows` by `columns`, or one that broadcasts to that, from `t(*shape)`."""

_LAYOUTS: dict[str, Layout] = {
    "dense": lambda t, m, n: t(m, n),
    "row": lambda t, m, n: t(n).expand(m, n),
    "column": lambda t, m, n: t(m, 1).expand(m, n),
    "misaligned": lambda t, m, n: t(m * n + 1)[1:].view(m, n),
    "ragged": lambda t, m, n: t(m, n + 3)[:, 1:-2],
    "stride 2": lambda t, m, n: t(m, 2 * n)[:, ::2],
    "transposed": lambda t, m, n: t(n, m).T,
}
"""Of an op's last array. The others are dense."""
_MIXED, _SCALAR = "mixed dtypes", "scalar"
"""Two more families, for ops of two arrays."""

# PyTorch has no fma, and the others are views there.
_LEFT_OUT = ("fma", "real", "imag", "conj")
_BY_KEYWORD: dict[str, Function] = {
    "add_scaled": lambda a, b: torch.add(a, b, alpha=2),
    "sub_scaled": lambda a, b: torch.sub(a, b, alpha=2),
    "trunc_divide": lambda a, b: torch.div(a, b, rounding_mode="trunc"),
    "gelu_tanh": lambda x: torch.nn.functional.gelu(x, approximate="tanh"),
    "copy": lambda x: x.clone(memory_format=torch.contiguous_format),
    "cast": lambda x, dtype: x.to(dtype, copy=True),
}
_PARAMETERS: dict[str, tuple[Any, ...]] = {
    **dict.fromkeys(("add_scaled", "sub_scaled"), ("x", "x")),
    **dict.fromkeys(("addcmul", "addcdiv"), ("x", "x", "x")),
    **dict.fromkeys(("celu", "elu", "hardshrink", "leaky_relu", "nan_to_num"), ("x",)),
    **dict.fromkeys(("softplus", "softshrink", "copy"), ("x",)),
    "cast": ("x", "dtype"),
    "masked_fill": ("x", "mask", 3),
    "threshold": ("x", 1, 3),
    "where": ("mask", "x", "x"),
}
"""Where they are not one array for each of the op's operands."""


class _Op(NamedTuple):
    name: str
    function: Function
    parameters: tuple[Any, ...]


def _ops() -> Iterator[_Op]:
    spaces = (_BY_KEYWORD, vars(torch), vars(torch.nn.functional))
    for name, arity in (*_core.OP_TABLE, ("copy", 1), ("cast", 1)):
        if name not in _LEFT_OUT:
            function = next(space[name] for space in spaces if name in space)
            yield _Op(name, function, _PARAMETERS.get(name, ("x",) * arity))


def _inputs(
    parameters: tuple[Any, ...], family: str, t: Any, dtype: Any, other: Any, m: int, n: int
) -> list[Any]:
    last = max(i for i, parameter in enumerate(parameters) if parameter in ("x", "mask"))

    def draw(own: Any, *shape: int) -> Array:
        x = t(own, *shape)
        # In PyTorch, a cast of a negative float to an unsigned integer is undefined.
        is_undefined = "dtype" in parameters and other == torch.uint8 and own.is_floating_point
        return x.float().abs().to(own) if is_undefined else x

    def argument(position: int, parameter: Any) -> Any:
        if parameter not in ("x", "mask"):
            return other if parameter == "dtype" else parameter
        form = family if position == last else "dense"
        if form == _SCALAR:
            return 3
        own = torch.bool if parameter == "mask" else other if form == _MIXED else dtype
        return _LAYOUTS.get(form, _LAYOUTS["dense"])(partial(draw, own), m, n)

    return list(itertools.starmap(argument, enumerate(parameters)))


def _both_define(machine: Machine, case: Case) -> bool:
    """Tries the case on one element."""
    arguments = case.inputs(machine.random, *map(xp.DTYPES.get, case.dtypes), 1, 1)
    try:
        case.op(*arguments)
    except (RuntimeError, TypeError):
        return False
    # Complex numbers have only arithmetic here. Any other refusal is a failure of the case.
    if "c64" in case.dtypes:
        with contextlib.suppress(ValueError):
            return bool(ax.fuse(case.op).explain(*arguments))
        return False
    return True


def _sizes(random: Random, most: float) -> tuple[int, int]:
    """Each power of ten is as likely as the next, for the elements and for the rows."""
    elements = max(most, 1) ** random.random()
    rows = round(elements ** random.random())
    return rows, max(round(elements / rows), 1)


def _case(op: _Op, family: str, dtype: str, other: str, sizes: tuple[int, int]) -> Case:
    # PyTorch warns of a cast from complex to real.
    uses_other = family == _MIXED or (op.name == "cast" and dtype != "c64")
    title = f"{op.name} {{0}}{' and {1}' if uses_other else ''}, {family}, {{2}}x{{3}}"
    inputs = partial(_inputs, op.parameters, family)
    return Case(family, title, (dtype, other if uses_other else dtype), sizes, inputs, op.function)


def sweep_cases(machine: Machine, seed: int, scale: float, dtypes_an_op: int | None) -> list[Case]:
    """Each op on each dtype that both libraries define it for, or on only so many of them.

    An op's cases take the families in turn, with dense in place of one that PyTorch refuses.
    """
    cases: list[Case] = []
    for op in _ops():
        random = Random(f"{seed} {op.name}")
        families = [*_LAYOUTS, *([_MIXED, _SCALAR] if op.parameters == ("x", "x") else [])]
        random.shuffle(families)
        found: list[Case] = []
        for dtype in random.sample(list(xp.DTYPES), len(xp.DTYPES)):
            other = random.choice([d for d in xp.DTYPES if d not in (dtype, "c64")])
            sizes = _sizes(random, N * scale)
            for family in (families[len(found) % len(families)], "dense"):
                if _both_define(machine, case := _case(op, family, dtype, other, sizes)):
                    found.append(case)
                    break
            if len(found) == dtypes_an_op:
                break
        cases += found
    return cases


def sweep(machine: Machine, cases: Iterable[Case]) -> Results:
    rows = [calls.measure(machine, case, [peer("eager", machine)]) for case in cases]
    for row in rows:
        row.details |= {f"{column} µs": figure for column, figure in row.figures.items()}
        both = len(row.figures) == 2
        row.figures = {"/ eager": row.figures["anystride"] / row.figures["eager"]} if both else {}
    rows.sort(key=lambda row: -row.figures.get("/ eager", math.inf))
    title = f"Wall time over eager's on {machine.name}, worst first"
    return Results(title, rows, notes=["anystride µs", "eager µs"], most_listed=_LISTED)
