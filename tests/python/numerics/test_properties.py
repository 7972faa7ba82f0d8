"""Seeded random shapes, layouts, dtypes and expressions, against exact references."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pytest
import torch

import anystride as ax

from . import definitions, exact
from .definitions import DEFINITIONS, category
from .strided import Strided, random_shape

COMMON_DTYPES = [
    "bfloat16",
    "float16",
    "float32",
    "uint8",
    "int8",
    "bool",
    "int32",
    "float8_e4m3fn",
]
QUICK_OPS = [
    "add",
    "sub",
    "mul",
    "div",
    "neg",
    "abs",
    "relu",
    "maximum",
    "clamp",
    "where",
    "lt",
    "bitwise_xor",
    "floor",
]
"""Those whose references take whole arrays."""


def _random_dtype(rng: np.random.Generator) -> str:
    return str(rng.choice(COMMON_DTYPES if rng.random() < 0.7 else exact.DTYPES))


@dataclass
class Step:
    """`op` on earlier values, each cast to `dtype` first."""

    op: str
    dtype: str
    operands: list[int]


def _random_steps(rng: np.random.Generator, inputs: int) -> list[Step]:
    """Between them, the steps use every input. The last value is the first result."""
    steps: list[Step] = []
    unused = list(range(inputs))
    while len(unused) > 1 or rng.random() < 0.4:
        dtype = "float32" if rng.random() < 0.5 else _random_dtype(rng)
        op = str(
            rng.choice([op for op in QUICK_OPS if category(dtype) in DEFINITIONS[op].categories])
        )
        count = inputs + len(steps)
        operands = [
            unused.pop() if unused else int(rng.integers(count))
            for _ in range(DEFINITIONS[op].arity)
        ]
        steps.append(Step(op, dtype, operands))
        unused.append(count)
    return steps


def _evaluate(
    steps: list[Step], inputs: Sequence[Any], call: Callable[..., Any], cast: Callable[..., Any]
) -> list[Any]:
    values = list(inputs)
    for step in steps:
        values.append(call(step.op, *(cast(values[k], step.dtype) for k in step.operands)))
    return values[::-1]


def _torch_cast(x: torch.Tensor, name: str) -> torch.Tensor:
    return ax.cast(x, getattr(torch, name))


def _check(seed: int, count: int, device: str) -> None:
    rng = np.random.default_rng(seed)
    shape = random_shape(rng, int(rng.integers(count // 2, count) + 1))
    inputs = [
        Strided.random(rng, _random_dtype(rng), shape, True)
        for _ in range(rng.choice([1, 1, 2, 2, 3, 4]))
    ]
    flips = [[axis for axis in range(len(shape)) if rng.random() < 0.08] for _ in inputs]
    steps = _random_steps(rng, len(inputs))
    result_count = 2 if steps and rng.random() < 0.2 else 1
    outputs = [Strided.random(rng, _random_dtype(rng), shape, False) for _ in range(result_count)]
    if rng.random() < 0.15 and 0 not in inputs[0].strides:
        outputs[0] = inputs[0]
    names = [output.buffer.dtype.name for output in outputs]

    def function(*arrays: torch.Tensor) -> tuple[torch.Tensor, ...]:
        flipped = [x.flip(axes) if axes else x for x, axes in zip(arrays, flips)]
        return tuple(
            map(_torch_cast, _evaluate(steps, flipped, definitions.call, _torch_cast), names)
        )

    placed = {id(array): array.on(device) for array in (*inputs, *outputs)}
    arguments = [placed[id(array)][1] for array in inputs]
    out = tuple(placed[id(array)][1] for array in outputs)
    fused = ax.fuse(function, rounding="eager")
    fused(*arguments, out=out)

    views = [np.flip(array.view(), axes) for array, axes in zip(inputs, flips)]
    values = _evaluate(steps, views, definitions.expected, exact.cast)
    report = "".join(
        output.mismatch(f"output {k}", placed[id(output)][0], exact.cast(values[k], names[k]))
        for k, output in enumerate(outputs)
    )
    if report:
        lines = [f"input {array}, flipped on {axes}" for array, axes in zip(inputs, flips)]
        lines += [*map(str, steps), *(f"output {array}" for array in outputs)]
        lines += [
            "in place" if outputs[0] is inputs[0] else "",
            str(fused.explain(*arguments, out=out)),
        ]
        pytest.fail(report + "\n".join(lines), pytrace=False)


@pytest.mark.sample(100)
@pytest.mark.parametrize("seed", range(200))
def test_small_arrays(seed: int, device: str) -> None:
    _check(seed, [8, 300, 5000][seed % 3], device)


@pytest.mark.sample(200)
@pytest.mark.parametrize("seed", range(1000, 2000))
def test_large_arrays(seed: int, device: str) -> None:
    _check(seed, 2 * exact.LARGE, device)


@pytest.mark.sample(30)
@pytest.mark.parametrize("seed", range(200))
def test_numpy_arrays_of_any_byte_strides(seed: int) -> None:
    """Only NumPy has negative strides, and elements that are not aligned."""
    rng = np.random.default_rng(seed)
    shape = random_shape(rng, int(rng.choice([50, 5000, 200_000])))

    def field(name: str) -> np.ndarray:
        before, after = rng.choice([0, 0, 1, 3], 2)
        fields = [
            ("before", "u1", before),
            ("value", exact.numpy_dtype(name)),
            ("after", "u1", after),
        ]
        order = rng.permutation(len(shape))
        records = np.zeros(np.array(shape)[order], fields).transpose(np.argsort(order))
        return records[tuple(slice(None, None, rng.choice([1, 1, -1])) for _ in shape)]

    source, target = field(_random_dtype(rng))["value"], field(_random_dtype(rng))
    source[...] = np.resize(exact.random_values(source.dtype.name, 4001, rng), shape)
    source.flags.writeable = False
    ax.copy(source, out=target["value"])
    wanted = exact.cast(source, target["value"].dtype.name)
    report = exact.mismatch(
        f"{source.strides} to {target.strides}", target["value"], wanted, [source]
    )
    assert not report, report
    assert not target["before"].any() and not target["after"].any()
