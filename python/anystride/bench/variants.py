"""The same cases at other sizes and dtypes, and cases drawn at random."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from random import Random

from .cases import Case, Dialect, permuted

_KINDS = (("f16", "bf16", "f32"), ("u8", "i8", "i16", "i32"), ("fp8", "e5m2"), ("bool",))
_PERMUTED_BYTES = 200e6


def expressible(xp: Dialect, cases: Iterable[Case]) -> list[Case]:
    """The cases that a library can run. Where it has no bf16, f32 stands in."""
    kept: dict[str, Case] = {}
    for case in cases:
        dtypes = tuple("f32" if d == "bf16" and d not in xp.DTYPES else d for d in case.dtypes)
        still_mixed = len(set(dtypes)) == len(set(case.dtypes))
        if case.op is not None and still_mixed and set(dtypes) <= set(xp.DTYPES):
            runnable = replace(case, dtypes=dtypes)
            kept.setdefault(runnable.name, runnable)
    return list(kept.values())


def scaled(case: Case, scale: float) -> Case:
    """About `scale` times the elements. Halving the longest axis keeps short and odd axes so."""
    sizes = list(case.sizes)
    most = math.prod(sizes) * scale * math.sqrt(2)
    while math.prod(sizes) > most and (longest := max(sizes)) > 3:
        sizes[sizes.index(longest)] = longest // 2 | longest % 2
    return replace(case, sizes=tuple(sizes))


def _fitted(sizes: Sequence[float], elements: float) -> list[float]:
    """`sizes` with the longest one stretched to make about `elements`."""
    fitted = list(sizes)
    fitted[fitted.index(max(fitted))] *= elements / math.prod(fitted)
    return fitted


def with_random_sizes(case: Case, random: Random, scale: float = 1) -> Case:
    """About `scale` times the elements, on axes that are odd, or multiples of 2, 8 or 64."""

    def rounded(size: float) -> int:
        step = random.choice([step for step in (1, 1, 2, 8, 64) if step == 1 or 2 * step <= size])
        return max(3, int(size) | 1) if step == 1 else round(size / step) * step

    elements = math.prod(case.sizes) * scale * random.uniform(0.8, 1.25)
    sizes = [size * 2 ** random.uniform(-0.7, 0.7) for size in scaled(case, scale).sizes]
    return replace(case, sizes=tuple(map(rounded, _fitted(sizes, elements))))


def redrawn(xp: Dialect, case: Case, seed: int) -> Case:
    """Other sizes, and other dtypes of the same kinds, in about as many bytes.

    A case's draw depends only on the seed, whichever other cases are selected.
    """
    random = Random(f"{seed} {case.group} {case.name}")
    dtypes: list[str] = []
    for old in case.dtypes:
        kind = next(kind for kind in _KINDS if old in kind)
        dtypes.append(random.choice([d for d in kind if d in xp.DTYPES and d not in dtypes]))

    def width(names: Iterable[str]) -> int:
        return sum(xp.DTYPES[name].itemsize for name in names)

    scale = width(case.dtypes) / width(dtypes)
    return with_random_sizes(replace(case, dtypes=tuple(dtypes)), random, scale)


def random_permutations(xp: Dialect, seed: int, count: int = 36) -> list[Case]:
    """Dense copies of permuted arrays: rank 2 to 10, odd extents, 1- to 8-byte elements."""
    random = Random(seed)
    cases = []
    for index in range(count):
        # 9 ranks and 4 widths share no factor, so 36 cases hold each pair once.
        rank, dtype = 2 + index % 9, ("u8", "f16", "f32", "f64")[index % 4]
        elements = _PERMUTED_BYTES / xp.DTYPES[dtype].itemsize
        sizes = [3] * rank
        appetites = [random.uniform(0.2, 1) for _ in sizes]
        while (room := elements / math.prod(sizes)) > 1.1:
            (axis,) = random.choices(range(rank), appetites)
            sizes[axis] = max(sizes[axis] + 2, int(sizes[axis] * min(room, 1.5)) | 1)
        axes = list(range(rank))
        while axes == sorted(axes):
            random.shuffle(axes)
        shape = "x".join(f"{{{1 + axis}}}" for axis in range(rank))
        title = f"{{0}} {shape} as {''.join(map(str, axes))}"
        cases.append(Case("random", title, (dtype,), tuple(sizes), permuted(xp, *axes), xp.dense))
    return cases
