"""The work that is measured, written once for PyTorch and NumPy."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from types import ModuleType
from typing import Any

Array = Any
Dialect = ModuleType
"""`torch_dialect` or `numpy_dialect`."""


@dataclass(frozen=True)
class Case:
    """`inputs(t, *dtypes, *sizes)` builds the arguments of `op` from `t(dtype, *shape)`.

    The dtypes and sizes stand apart from the layouts, so that they can be scaled and redrawn.
    """

    group: str
    title: str
    """Formatted with the dtypes and then the sizes."""
    dtypes: tuple[str, ...]
    sizes: tuple[int, ...]
    inputs: Callable[..., Sequence[Any]]
    op: Callable[..., Array]

    @property
    def name(self) -> str:
        return self.title.format(*self.dtypes, *self.sizes)

    def arguments(self, xp: Dialect, make: Callable[..., Array]) -> Sequence[Any]:
        return self.inputs(make, *(xp.DTYPES[name] for name in self.dtypes), *self.sizes)


N = 1 << 27


# Not `operator.add`: NumPy takes an array that only a tuple holds for a temporary, and reuses it.
def add(a: Array, b: Array) -> Array:
    return a + b


def sub(a: Array, b: Array) -> Array:
    return a - b


def mul(a: Array, b: Array) -> Array:
    return a * b


def _pair(t: Any, d: Any, n: int) -> Sequence[Any]:
    return t(d, n), t(d, n)


def _mixed_pair(t: Any, a: Any, b: Any, n: int) -> Sequence[Any]:
    return t(a, n), t(b, n)


def _array_and_dtype(t: Any, source: Any, target: Any, n: int) -> Sequence[Any]:
    return t(source, n), target


def _transposed(t: Any, d: Any, *shape: int) -> Sequence[Any]:
    return (t(d, *shape).mT,)


def permuted(xp: Dialect, *axes: int) -> Callable[..., Sequence[Any]]:
    return lambda t, d, *shape: (xp.permute(t(d, *shape), *axes),)


def _row_halves(xp: Dialect) -> Callable[..., Sequence[Any]]:
    return lambda t, d, rows, width: xp.halves(t(d, rows, 2 * width))


def _swiglu(xp: Dialect, group: str, title: str, rows: int) -> Case:
    return Case(
        group, title, ("bf16",), (rows, 14336), _row_halves(xp), lambda g, u: xp.silu(g) * u
    )


def _ada_ln(group: str, title: str, sizes: tuple[int, int, int]) -> Case:
    def inputs(t: Any, d: Any, batch: int, tokens: int, width: int) -> Sequence[Any]:
        return t(d, batch, tokens, width), t(d, batch, 1, width), t(d, batch, 1, width)

    return Case(
        group, title, ("bf16",), sizes, inputs, lambda x, scale, shift: x * (1 + scale) + shift
    )


# fmt: off
def elementwise_cases(xp: Dialect) -> list[Case]:
    """Large enough to measure memory, not caches."""
    dense = xp.dense
    casts = [("bf16", "f32"), ("f16", "f32"), ("f32", "bf16"), ("f16", "bf16"), ("bf16", "fp8"),
             ("fp8", "bf16"), ("u8", "f16")]

    def rope(x: Array, cos: Array, sin: Array) -> Array:
        low, high = xp.halves(x)
        return x * cos + xp.cat((-high, low), -1) * sin

    return [
        Case("dense", "add {0}", ("f32",), (N,), _pair, add),
        Case("dense", "add {0}", ("bf16",), (N,), _pair, add),
        Case("dense", "add {0}", ("u8",), (2 * N,), _pair, add),
        Case("dense", "gelu {0}", ("bf16",), (N,), lambda t, d, n: (t(d, n),), xp.gelu),
        Case("dense", "where {1}", ("bool", "bf16"), (N,),
             lambda t, mask, d, n: (t(mask, n), t(d, n), t(d, n)), xp.where),

        *(Case("cast", "{0} to {1}", pair, (N,), _array_and_dtype, xp.cast) for pair in casts),

        Case("mixed", "{0} + {1}", ("f32", "bf16"), (N,), _mixed_pair, add),
        Case("mixed", "{0} + {1}", ("f16", "bf16"), (N,), _mixed_pair, add),
        Case("mixed", "{0} * {1}", ("bf16", "bool"), (N,), _mixed_pair, mul),
        Case("mixed", "{0} * {1}", ("i8", "f16"), (N,), _mixed_pair, mul),

        Case("strided", "row bias {0}", ("bf16",), (16384, 8192),
             lambda t, d, m, n: (t(d, m, n), t(d, n)), add),
        Case("strided", "column scale {0}", ("bf16",), (16384, 8192),
             lambda t, d, m, n: (t(d, m, n), t(d, m, 1)), mul),
        Case("strided", "NCHW bias {0}, {3}x{4}", ("f16",), (256, 128, 55, 55),
             lambda t, d, n, c, h, w: (t(d, n, c, h, w), t(d, c, 1, 1)), add),
        Case("strided", "outer product {0}", ("bf16",), (16384, 16384),
             lambda t, d, m, n: (t(d, m, 1), t(d, 1, n)), mul),
        Case("strided", "halves of a row {0}", ("bf16",), (8192, 14336), _row_halves(xp), mul),
        Case("strided", "offset by one {0}", ("f16",), (N,),
             lambda t, d, n: (t(d, n + 1)[1:], t(d, n)), add),
        Case("strided", "odd crop {0}", ("u8",), (64, 1073, 1909),
             lambda t, d, n, h, w: (t(d, n, 3, h + 7, w + 11)[..., 3:-4, 5:-6],), dense),
        Case("strided", "ragged rows {0}", ("f32",), (8192, 8190),
             lambda t, d, m, n: (t(d, m, n + 1)[:, 1:], t(d, m, n + 1)[:, :-1]), sub),
        Case("strided", "attention mask {0}", ("bf16", "bool"), (4, 32, 1024, 1024),
             lambda t, d, mask, n, heads, q, k: (t(d, n, heads, q, k), t(mask, n, 1, q, k)),
             lambda x, mask: xp.masked_fill(x, mask, -1e4)),

        Case("permute", "transpose {0}", ("f32",), (8192, 8192), _transposed, dense),
        Case("permute", "transpose {0}", ("bf16",), (16384, 8192), _transposed, dense),
        Case("permute", "transpose {0}", ("u8",), (16384, 16384), _transposed, dense),
        Case("permute", "transpose {0}, odd", ("bf16",), (10007, 12289), _transposed, dense),
        Case("permute", "a + b.T {0}", ("bf16",), (8192, 8192),
             lambda t, d, m, n: (t(d, m, n), t(d, n, m).T), add),
        Case("permute", "NCHW to NHWC {0}", ("f16",), (128, 256, 56, 56),
             lambda t, d, *shape: (t(d, *shape),), xp.channels_last),
        Case("permute", "NHWC to NCHW {0}", ("f16",), (128, 56, 56, 256),
             permuted(xp, 0, 3, 1, 2), dense),
        Case("permute", "HWC to CHW {0}", ("u8",), (32, 1080, 1920),
             lambda t, d, n, h, w: (xp.permute(t(d, n, h, w, 3), 0, 3, 1, 2),), dense),
        Case("permute", "swap heads {0}", ("bf16",), (8, 4096, 32, 128),
             permuted(xp, 0, 2, 1, 3), dense),
        Case("permute", "pixel shuffle {0}", ("f16",), (8, 16, 540, 480),
             lambda t, d, n, c, h, w: (xp.permute(t(d, n, c, 2, 2, h, w), 0, 1, 4, 2, 5, 3),),
             dense),
        Case("permute", "reverse 6 axes {0}", ("f32",), (20, 21, 22, 19, 18, 23),
             permuted(xp, 5, 4, 3, 2, 1, 0), dense),
        Case("permute", "batch of {2}x{3} transposes {0}", ("f32",), (1 << 20, 7, 9),
             _transposed, dense),

        _swiglu(xp, "fused", "swiglu {0}", rows=8192),
        _ada_ln("fused", "adaLN {0}", (8, 4096, 3072)),
        Case("fused", "rope {0}", ("bf16",), (8, 4096, 32, 64),
             lambda t, d, n, tokens, heads, half: (
                 xp.permute(t(d, n, tokens, heads, 2 * half), 0, 2, 1, 3),
                 t(d, tokens, 2 * half), t(d, tokens, 2 * half)),
             rope),
        Case("fused", "normalise image {0} to {2}", ("u8", "f32", "f16"), (32, 1080, 1920),
             lambda t, pixel, d, result, n, h, w: (
                 xp.permute(t(pixel, n, h, w, 3), 0, 3, 1, 2), t(d, 3, 1, 1), t(d, 3, 1, 1),
                 result),
             lambda x, mean, inverse, dtype: xp.dense(xp.cast((x - mean) * inverse, dtype))),
        Case("fused", "quantise and transpose to {2}", ("bf16", "f32", "fp8"), (16384, 8192),
             lambda t, d, scale, result, m, n: (t(d, m, n).T, t(scale, 1), result),
             lambda x, scale, dtype: xp.dense(xp.cast((x * scale).clip(-448, 448), dtype))),
        Case("fused", "dequantise {0} groups", ("i8", "f16"), (16384, 64, 128),
             lambda t, q, d, m, groups, n: (
                 t(q, m, groups, n), t(d, m, groups, 1), t(d, m, groups, 1)),
             lambda q, zero, scale: (q - zero) * scale),
    ]
# fmt: on


def small_cases(xp: Dialect) -> list[Case]:
    """Decode-sized calls, where the cost of the call is what counts."""
    return [
        Case("small", "add", ("bf16",), (4096,), _pair, add),
        Case("small", "cast", ("bf16", "f32"), (4096,), _array_and_dtype, xp.cast),
        _swiglu(xp, "small", "swiglu", rows=8),
        _ada_ln("small", "adaLN", (1, 256, 1152)),
    ]
