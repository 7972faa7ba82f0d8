"""One example of each kind of fault that users of other libraries have reported."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import pytest
import torch
from torch import bfloat16, float16, float32, float64, int8, int32, int64, uint8

import anystride as ax

from .exact import LARGE

e4m3fn, e5m2 = torch.float8_e4m3fn, torch.float8_e5m2
e4m3fnuz, e5m2fnuz = torch.float8_e4m3fnuz, torch.float8_e5m2fnuz
nan, inf = math.nan, math.inf

Filled = Callable[[Any, torch.dtype], torch.Tensor]

# Each makes its operands with t(value, dtype), and is followed by the result and its dtype.
VALUES: dict[str, tuple[Callable[[Filled], torch.Tensor], Any, torch.dtype]] = {
    "operands round to the common dtype": (
        lambda t: ax.add(t(2049, int64), t(1, float16)),
        2048,
        float16,
    ),
    "a scalar stays wide": (lambda t: ax.mul(t(0.01, float16), 65536), 655.5, float16),
    "a scalar on the left stays wide": (lambda t: ax.mul(65536, t(0.01, float16)), 655.5, float16),
    "a 0-d factor on the CPU stays wide": (
        lambda t: ax.mul(t(0.01, float16), torch.tensor(65536.0)),
        655.5,
        float16,
    ),
    "a 0-d divisor on the CPU stays wide": (
        lambda t: ax.div(t(1024, float16), torch.tensor(65536)),
        2**-6,
        float16,
    ),
    "a 0-d parameter stays wide": (
        lambda t: ax.leaky_relu(t(-0.01, float16), t(65536, float32)[0]),
        -655.5,
        float16,
    ),
    "a compared scalar rounds": (lambda t: ax.eq(t(0.1, bfloat16), 0.1), True, torch.bool),
    "a bitwise scalar wraps": (lambda t: ax.bitwise_and(t(255, uint8), ~1), 254, uint8),
    "division uses no reciprocal": (lambda t: ax.div(t(169, float32), 13.0), 13, float32),
    "floor division sees the true quotient": (
        lambda t: ax.floor_divide(t(-4.4, float32), 0.1),
        -45,
        float32,
    ),
    "the lowest integer over -1": (
        lambda t: ax.floor_divide(t(-(2**31), int32), -1),
        -(2**31),
        int32,
    ),
    "its remainder": (lambda t: ax.remainder(t(-(2**31), int32), -1), 0, int32),
    "integer division by zero": (lambda t: ax.floor_divide(t(7, int32), 0), 0, int32),
    "a remainder by zero": (lambda t: ax.remainder(t(7, int64), t(0, int64)), 0, int64),
    "integer division floors": (lambda t: ax.floor_divide(t(1, int32), -2), -1, int32),
    "a long left shift": (lambda t: ax.bitwise_left_shift(t(255, uint8), 32), 0, uint8),
    "a long right shift": (lambda t: ax.bitwise_right_shift(t(-2, int64), 64), -1, int64),
    "a comparison beyond the dtype": (lambda t: ax.lt(t(1, int8), 256), True, torch.bool),
    "a float saturates": (lambda t: ax.cast(t(3e9, float32), int32), 2**31 - 1, int32),
    "a negative float saturates": (lambda t: ax.cast(t(-5, float32), uint8), 0, uint8),
    "NaN becomes integer zero": (lambda t: ax.cast(t(nan, float64), int64), 0, int64),
    "float64 rounds once": (lambda t: ax.cast(t(63343.99805, float64), float16), 63328, float16),
    "an integer rounds once": (lambda t: ax.cast(t(16842753, int32), bfloat16), 16908288, bfloat16),
    "e4m3fn rounds its last tie down": (lambda t: ax.cast(t(464, float32), e4m3fn), 448, e4m3fn),
    "e4m3fn saturates": (lambda t: ax.cast(t(465, float32), e4m3fn), 448, e4m3fn),
    "e4m3fn keeps NaN": (lambda t: ax.cast(t(nan, float32), e4m3fn), nan, e4m3fn),
    "e5m2 overflows to infinity": (lambda t: ax.cast(t(1e6, float32), e5m2), inf, e5m2),
    "fnuz overflows to NaN": (lambda t: ax.cast(t(1e6, float32), e5m2fnuz), nan, e5m2fnuz),
    "fnuz has no negative zero": (lambda t: ax.cast(t(-1e-7, float32), e4m3fnuz), 0.0, e4m3fnuz),
    "a written cast is kept": (
        lambda t: ax.fuse(lambda x: x.bfloat16().float())(t(1.00390625, float32)),
        1,
        float32,
    ),
    "any byte but zero is true": (
        lambda t: ax.cast(t(2, uint8).view(torch.bool), float32),
        1,
        float32,
    ),
    "the minimum of zeros": (
        lambda t: ax.minimum(t(0.0, float32), t(-0.0, float32)),
        -0.0,
        float32,
    ),
    "clamp keeps NaN": (lambda t: ax.clamp(t(nan, float32), 0, 1), nan, float32),
    "ReLU keeps NaN": (lambda t: ax.relu(t(nan, bfloat16)), nan, bfloat16),
    "maximum keeps NaN": (lambda t: ax.maximum(t(1, float16), t(nan, float16)), nan, float16),
    "tanh-GELU does not overflow": (lambda t: ax.gelu(t(10.5, float32), "tanh"), 10.5, float32),
    "GELU of infinity": (lambda t: ax.gelu(t(inf, float32)), inf, float32),
    "a constant is exact": (
        lambda t: ax.fuse(lambda x: x * (1 / 3))(t(1, float64)),
        1 / 3,
        float64,
    ),
    "an infinite constant": (lambda t: ax.fuse(lambda x: x - inf)(t(1, float32)), -inf, float32),
    "a NaN constant": (lambda t: ax.fuse(lambda x: x + nan)(t(1, float32)), nan, float32),
    "subnormals are kept": (lambda t: ax.div(t(2.0**-126, float32), 2), 2.0**-127, float32),
}


@pytest.mark.parametrize("case", VALUES)
def test_value(case: str, device: str) -> None:
    compute, value, dtype = VALUES[case]
    for count in (1, LARGE):
        result = compute(lambda x, d, n=count: torch.full((n,), x, dtype=d, device=device)).cpu()
        assert result.dtype == dtype
        distinct = result.double()[[0, count // 2, -1]].tolist()
        assert set(map(repr, distinct)) == {repr(float(value))}, f"with {count} elements"


def test_a_0d_factor_on_the_cpu_stays_wide_in_the_gradient(device: str) -> None:
    x = torch.full((3,), 0.01, dtype=float16, device=device, requires_grad=True)
    ax.mul(x, torch.tensor(65536.0)).backward(x.detach())
    assert x.grad.tolist() == [655.5] * 3


def test_a_scalar_that_does_not_fit_is_refused(device: str) -> None:
    with pytest.raises(ValueError, match="add.*256.*int8"):
        ax.add(torch.ones(3, dtype=int8, device=device), 256)


def test_subnormals_survive_a_thread_that_flushes_them() -> None:
    x = torch.full((1 << 20,), 2.0**-126)
    torch.set_flush_denormal(True)
    try:
        halves = ax.div(x, 2)
    finally:
        torch.set_flush_denormal(False)
    assert (halves.double() == 2.0**-127).all()


@pytest.mark.parametrize("side", [4, 400])
def test_overlapping_operands_are_read_before_they_are_written(side: int, device: str) -> None:
    old = torch.arange(side * side, device=device).reshape(side, side)
    b = old.clone()
    ax.add(b[:, 1:], b[:, :-1], out=b[:, 1:])
    assert b[0, :4].tolist() == [0, 1, 3, 5]
    assert torch.equal(b[:, 1:], old[:, 1:] + old[:, :-1])
    x = old.clone()
    assert torch.equal(ax.add(x, x.T, out=x), old + old.T)


def test_an_expanded_output_is_refused(device: str) -> None:
    scalar = torch.zeros((), device=device)
    with pytest.raises(ValueError, match="overlap"):
        ax.add(torch.ones(3, device=device), 1, out=scalar.expand(3))
    assert scalar.item() == 0


def test_zero_and_negative_strides(device: str) -> None:
    constant = torch.tensor(3.0, device=device).expand(300, 400)
    assert torch.equal(ax.neg(constant), -constant)
    backwards = np.arange(300 * 400.0).reshape(300, 400)[::-1, ::-1]
    assert np.array_equal(ax.neg(backwards), -backwards)


@pytest.mark.parametrize("count", [1024, LARGE])
def test_each_offset_of_each_operand(count: int, device: str) -> None:
    a, b = torch.randn(2, count + 8, device=device).bfloat16()
    for offsets in np.arange(8)[:, None, None] * np.eye(3, dtype=int):
        for i, j, k in offsets.tolist():
            out = torch.zeros_like(a)
            ax.add(a[i : i + count], b[j : j + count], out=out[k : k + count])
            wanted = torch.zeros_like(a)
            wanted[k : k + count] = a[i : i + count] + b[j : j + count]
            assert torch.equal(out, wanted), f"offsets {i}, {j}, {k}"


def test_an_update_in_place_stores_the_targets_dtype(device: str) -> None:
    a, b = torch.randn(LARGE + 8, device=device).half(), torch.randn(LARGE, device=device)
    wanted = a.clone()
    wanted[:LARGE] += b
    ax.add(a[:LARGE], b, out=a[:LARGE])
    assert torch.equal(a, wanted)


def test_many_short_rows_and_many_small_transposes(device: str) -> None:
    rows = torch.randn(262_144, 5, device=device)[:, :3]
    assert torch.equal(ax.neg(rows), -rows)
    batch = torch.randn(600_000, 3, 2, device=device).mT
    assert torch.equal(ax.contiguous(batch), batch.contiguous())


def test_degenerate_shapes(device: str) -> None:
    base = torch.randn(1024, device=device)
    for x in (
        base[:0],
        base[:0].reshape(3, 0, 2),
        base[0],
        base.reshape([2] * 10).permute(3, 9, 0, 5, 1, 8, 2, 7, 4, 6),
        base.as_strided((1, 5, 1), (999, 3, 77)),
    ):
        assert torch.equal(ax.add(x, x), x + x)


@pytest.mark.slow
def test_few_elements_that_span_over_four_gibibytes(device: str) -> None:
    spread = torch.empty(2**32 + 2**29, dtype=uint8, device=device)[:: 2**28]
    spread.copy_(torch.arange(len(spread)))
    ax.add(spread, 1, out=spread)
    assert spread.tolist() == list(range(1, len(spread) + 1))


@pytest.mark.slow
def test_a_broadcast_past_two_to_the_31(device: str) -> None:
    column, row = (
        torch.randint(0, 256, shape, dtype=uint8, device=device)
        for shape in ((65536, 1), (1, 32769))
    )
    result = ax.add(column, row)
    for part, rows in zip(result.split(4096), column.split(4096)):
        assert torch.equal(part, rows + row)


@pytest.mark.slow
def test_a_cast_of_two_to_the_32_elements(device: str) -> None:
    x = torch.empty(2**32, dtype=uint8, device=device)
    torch.arange(2**29, out=x.view(int64))
    for actual, source in zip(ax.cast(x, int8).split(2**28), x.split(2**28)):
        assert torch.equal(actual.view(int64), source.view(int64))
