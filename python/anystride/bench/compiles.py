"""What compiling at run time costs: the first call, and how many kernels new shapes need.

Without a GPU, arrays that are never touched stand in for the layouts, and `explain` compiles.
"""

import multiprocessing
import os
import statistics
import tempfile
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from random import Random

import anystride as ax
from anystride import _core

from .cases import Case
from .machine import Machine
from .results import Results, Row
from .variants import with_random_sizes

_DEFAULT_ARCH = "sm_90"
_SHAPES = 200
_SMALLEST_SCALE_LOG2 = -14

Workload = Callable[[], tuple[Machine, Iterable[Case]]]
"""Builds a machine and its cases. It is pickled, to be called in a new process."""


def _arch(machine: Machine) -> str:
    return _DEFAULT_ARCH if machine.device == "cpu" else _core.gpu_info()[0].arch


def _first_call(machine: Machine, case: Case, arch: str | None) -> Callable[[], object]:
    function = ax.fuse(case.op)
    if arch:
        stand_ins = case.arguments(machine.xp, machine.xp.empty)
        return partial(function.explain, *stand_ins, arch=arch)
    arguments = machine.arguments(case)
    case.op(*arguments)  # Leaves memory for the result in PyTorch's allocator.
    machine.synchronize()
    return partial(function, *arguments)


def _kernels_so_far() -> int:
    counts = _core.kernel_counts()
    return counts.compiled + counts.loaded_from_disk


def _time_first_calls(workload: Workload, arch: str | None, cache: str, column: str) -> list[Row]:
    os.environ["ANYSTRIDE_CACHE_DIR"] = cache
    machine, cases = workload()
    loads_the_compiler = Case("", "", ("i32",), (8,), lambda t, d, n: (t(d, n),), lambda x: ~x)
    _first_call(machine, loads_the_compiler, arch)()
    rows = []
    for case in cases:
        rows.append(row := Row.of(case))
        with row.attempt(column):
            call = _first_call(machine, case, arch)
            before, start = _kernels_so_far(), time.perf_counter()
            call()
            milliseconds = (time.perf_counter() - start) * 1e3
            row.details["kernels"] = _kernels_so_far() - before
            if row.details["kernels"]:  # A case that shares an earlier one's kernel does not count.
                row.figures[column] = milliseconds
    return rows


def first_calls(machine: Machine, workload: Workload, arch: str | None) -> Results:
    """One new process starts with an empty disk cache, and a second with what the first left.

    Given an `arch`, it compiles for that and launches nothing.
    """
    if machine.device == "cpu":
        arch = arch or _DEFAULT_ARCH

    def in_new_process(cache: str, column: str) -> list[Row]:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            return pool.submit(_time_first_calls, workload, arch, cache, column).result()

    with tempfile.TemporaryDirectory() as cache:
        rows = in_new_process(cache, "cold")
        for row, again in zip(rows, in_new_process(cache, "from disk")):
            row.figures |= again.figures
            row.errors |= again.errors
            row.failed |= again.failed
    what = "Planning and compiling, with no launch," if arch else "First call"
    arch = arch or _arch(machine)
    title = f"{what} for {arch}, in ms, once {_core.compiler_info(arch).name} is loaded"
    return Results(title, rows, notes=["kernels"], average=statistics.median)


def kernels_for_random_shapes(
    machine: Machine, cases: Iterable[Case], seed: int, arch: str | None
) -> Results:
    xp, arch = machine.xp, arch or _arch(machine)
    rows = []
    for case in cases:
        rows.append(row := Row.of(case))
        with row.attempt("kernels"):
            function, random = ax.fuse(case.op), Random(seed)
            sources: set[str] = set()
            for _ in range(_SHAPES):
                scale = 2 ** random.uniform(_SMALLEST_SCALE_LOG2, 0)
                stand_ins = with_random_sizes(case, random, scale).arguments(xp, xp.empty)
                report = function.explain(*stand_ins, arch=arch)
                sources.update(kernel.source for kernel in report.kernels)
            row.figures["kernels"] = len(sources)
    title = f"Kernels compiled for {arch} over {_SHAPES} random shapes of each case"
    return Results(title, rows, average=statistics.median)
