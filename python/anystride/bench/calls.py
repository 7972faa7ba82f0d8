"""The wall time of a small call from Python, allocation included."""

import statistics
import time
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import anystride as ax

from .cases import Array, Case, Dialect, small_cases
from .check import Reference
from .contestants import Contestant, ours
from .machine import Function, Machine
from .results import Results, Row

_BUDGET_SECONDS = 0.05
_FEWEST_ROUNDS = 3
_MOST_ROUNDS = 15
_CALLS_A_ROUND = 100
_SINGLE_OPS = {"ax.add": ax.add, "ax.cast": ax.cast}


class _Schedule:
    """Gives its number through code that no guard can see into."""

    def __getattr__(self, name: str) -> float:
        return 0.5


def call_cases(xp: Dialect) -> list[Case]:
    """The small cases, then those that are one op, then a function that is traced on each call."""
    schedule = _Schedule()

    def blend(a: Array, b: Array) -> Array:
        return (a - b) * schedule.weight + b

    cases = {case.title: case for case in small_cases(xp)}
    singles = (
        replace(cases[op.__name__], group="single op", title=name)
        for name, op in _SINGLE_OPS.items()
    )
    retraced = replace(cases["add"], group="retraced", title="three ops", op=blend)
    return [*cases.values(), *singles, retraced]


def _microseconds(machine: Machine, function: Function, arguments: Sequence[Any]) -> float:
    def seconds_a_call(count: int) -> float:
        machine.synchronize()
        start = time.perf_counter()
        for _ in range(count):
            function(*arguments)
        machine.synchronize()
        return (time.perf_counter() - start) / count

    function(*arguments)
    affordable = _BUDGET_SECONDS / seconds_a_call(1)
    count = int(min(max(affordable / _FEWEST_ROUNDS, 1), _CALLS_A_ROUND))
    rounds = int(min(max(affordable / count, _FEWEST_ROUNDS), _MOST_ROUNDS))
    return statistics.median(seconds_a_call(count) for _ in range(rounds)) * 1e6


def measure(machine: Machine, case: Case, peers: Sequence[Contestant]) -> Row:
    row = Row.of(case)
    with row.attempt("anystride"):
        arguments = machine.arguments(case)
        function = _SINGLE_OPS.get(case.title) or ours().prepare(case.op)
        Reference(machine.xp, case.op, arguments).check(function)
        row.figures["anystride"] = _microseconds(machine, function, arguments)
        for peer in peers:
            with row.attempt(peer.name, may_fail=True):
                row.figures[peer.name] = _microseconds(machine, peer.prepare(case.op), arguments)
    return row


def calls(machine: Machine, cases: Iterable[Case], peers: Sequence[Contestant]) -> Results:
    rows = [measure(machine, case, peers) for case in cases]
    return Results(f"Wall µs a call on {machine.name}, allocation included", rows)
