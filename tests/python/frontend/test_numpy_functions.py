"""Functions as NumPy users write them, on arrays as NumPy users have them."""

import subprocess
import sys

import ml_dtypes
import numpy as np
import pytest
import torch
from differential import check
from scipy import special

import anystride as ax

EXPRESSIONS = [
    "x * (1 + y) - 2 / (y * y + 1) + i",
    "(np.exp(x), np.arctan2(x, y), np.maximum(x, 0), np.power(i, 2), np.true_divide(i, 2))",
    "(np.sign(np.log(x)), np.reciprocal(i * 2 + 1), np.rint(i), np.fabs(i), np.heaviside(x, i))",
    "(np.float32(2) * i, x * np.float64(2), np.int16(3) + i, np.sqrt(2.0) * x)",
    "(np.where(i, x, 0), np.clip(x, -1, 1), x.clip(max=0), np.nan_to_num(np.log(x)), x.round(1))",
    "(np.add(i, i, dtype=np.float32), np.add(x, 1, out=x, where=y > 0))",
    "(x.astype(np.float16), x.T.astype('f8'), x.astype(x.dtype, copy=False), x.view(np.uint8))",
    "(x.T.copy(), np.copy(x.T), x.copy('F'), x.flatten(), x.ravel(), x.T.ravel(), +x)",
    "(x.transpose(1, 0, 2), x.transpose(), x.swapaxes(0, 1), np.moveaxis(x, 0, -1), x.mT)",
    "(x.repeat(2, axis=1), y.repeat(2), np.tile(x, 2), np.tile(y, (2, 1)), x.reshape(4, -1))",
    "(np.flip(x), np.flip(x, 1), x[::-1, 1], np.roll(x, 2), np.roll(x, 1, (0, 2)))",
    "(np.pad(x, 1), np.pad(x, ((0, 1), (2, 0), (0, 0)), constant_values=3))",
    "(np.concatenate([x, x], -1), np.stack([y, y], 1), np.split(x, 2, 1), np.array_split(y, 4))",
    "(np.expand_dims(y, (0, -1)), x[:1].squeeze(0), np.broadcast_to(y, (2, 6)))",
    "(np.zeros_like(x), np.ones_like(i, np.float32), np.full_like(x, 2, shape=3))",
    "((x * 1j).imag + 0, x.real, (x * 1j).conj(), x * np.arange(6), np.add(y, [1] * 6) / [2])",
    "(x.shape, x.size, x.ndim, x.strides, (x + i).dtype, x.T.flags.f_contiguous, np.ndim(y))",
    "(isinstance(x, np.ndarray), y[0], y.fill(0), np.copyto(x, i))",
    "(np.asarray(x), np.asarray(x, 'f8'), np.array(x.T), np.array([y, i, range(6)]))",
    "(np.ascontiguousarray(x.T), np.asfortranarray(x), np.ascontiguousarray(y[0]))",
    "(np.hstack([x, x]), np.vstack([y, i]), np.dstack([y, y]), np.atleast_3d(x[0]))",
    "[np.rot90(x, k, (2, 0)) for k in range(-1, 3)]",
    "(np.clip(i, -200, 2), i.clip(0, 300), np.clip(2, y, y + 1), divmod(i, 2), i == [1] * 6)",
    "(np.round(i > 0), np.conj(i > 0), np.reciprocal(i > -9), (i > 0) ** 2, x * range(6))",
    "(np.nan_to_num(np.log(x), nan=np.float64(1)), np.abs(x * 1j, dtype='f4'))",
    "np.add(i.astype('i8') + 2**60, 1, out=i.astype('u8'), where=y > 0, casting='unsafe')",
    "(np.pad(x.transpose(1, 0, 2), 1), np.pad(x.T, 1), np.concatenate([y, i], dtype='f8'))",
    "(special.erf(i), special.expit(x.astype('f2')), special.xlogy(i, 2), special.expit(x))",
    "(y[0] * 2, np.exp(y[1]), y[2, ...], np.where(y[0] > 0, y[0], 0), np.asarray(y[0]))",
    "(np.isscalar(y[0]), isinstance(y[0], np.ndarray), isinstance(y[0] * 2, np.float32))",
    "(x.astype('f4', copy=False) is x, np.asarray(x) is x, x.astype('f4') is x)",
    "(x == None, x.T != None, i == 'a', y[0] == None, x.__array_namespace__().exp(x))",
    "(y[0].astype('f8'), y[0].copy(), +y[0], np.add(y[0], 1, dtype='f8'), np.unstack(y))",
    "(np.heaviside(y[0], 1), np.clip(y[0, ...], None, None), y[0, ...].astype('f8'))",
    "(np.squeeze(y[0]), y[0].transpose(), y[0].view('i4'), np.flip(y[0, ...]), y[0].imag)",
    "(np.round(x, np.int64(1)), x.round(np.array(2)), divmod(7, x), np.iterable(y[0]))",
    "(np.clip(i.astype('u8'), 1, 2**63), np.add(y, 1, out=None, where=x == x), x.view(None).shape)",
    "(z := x + 1, z.T, z[::-1, 1], z.view(np.uint8))",
]


def arguments():
    values = np.random.default_rng(0).normal(size=54).astype(np.float32)
    return values[:48].reshape(2, 4, 6), values[48:].copy(), np.arange(-2, 4, dtype=np.int8)


@pytest.mark.filterwarnings("ignore:invalid value")
@pytest.mark.parametrize("expression", EXPRESSIONS)
def test_expression_matches_numpy(expression):
    check(eval(f"lambda x, y, i: {expression}", {"np": np, "special": special}), arguments)


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", "i1"])
def test_a_zero_remainder_has_the_divisors_sign(dtype):
    def function(x, y):
        return x % y, x % 2.0, -4.0 % y, np.remainder(x, y), divmod(x, y)[1], y.copy().__imod__(y)

    x, y = np.array([-4, 4, -0.0, 0, -3, 3], dtype), np.array([2, -2, 2, -2, 2, -2], "f2")
    for got, expected in zip(ax.fuse(function)(x, y), function(x, y)):
        assert (got.dtype, got.tobytes()) == (expected.dtype, expected.tobytes())


def test_what_pytorch_holds_is_live_beside_numpy_arrays():
    scale, x = torch.tensor(2.0), np.ones(3)
    scaled = ax.fuse(lambda x: x * scale.item())
    gated = ax.fuse(lambda x: x * torch.is_grad_enabled())
    assert (scaled(x)[0], gated(x)[0]) == (2, 1)
    scale += 1
    with torch.no_grad():
        assert (scaled(x)[0], gated(x)[0]) == (3, 0)


def test_a_numpy_scalar_argument_keeps_its_dtype():
    function = lambda x, s: x * (s + 1) * np.sqrt(s)
    fused = ax.fuse(function)
    for scalar in (2.0, np.float32(2), np.float32(3), np.float64(2), 3):
        check(function, lambda scalar=scalar: (np.ones(3, np.float16), scalar), fused=fused)


def test_awkward_memory_is_read_where_it_lies(tmp_path):
    values = np.arange(7, dtype=np.float32)
    records = np.zeros(7, [("flag", "u1"), ("value", "f4")])
    records["value"] = values
    mapped = np.memmap(tmp_path / "data", np.float32, "w+", shape=7)
    mapped[:] = values
    unaligned = np.frombuffer(b"x" + values.tobytes(), np.float32, offset=1)
    for array in (records["value"], mapped, unaligned, values.astype(ml_dtypes.bfloat16)):
        result = ax.add(array, 1)
        assert (result.dtype, result.tolist()) == (array.dtype, list(range(1, 8)))
    ax.neg(values, out=records["value"])
    assert records["value"].tolist() == (-values).tolist()
    assert not records["flag"].any()


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (np.ones(3, ">f4"), "swapped byte order"),
        (np.ma.ones(3), "subclass MaskedArray"),
        (np.ones(3, object), "dtype object"),
        (np.zeros(3, "f4,f4"), "one of its fields"),
    ],
)
def test_arrays_that_are_not_plain_numbers_are_refused(array, message):
    with pytest.raises(TypeError, match=message):
        ax.add(array, 1)


@pytest.mark.parametrize(
    "function",
    [
        lambda pixels, noise: pixels.__iadd__(noise),
        lambda pixels, noise: np.add(pixels, noise, out=pixels),
        lambda pixels, noise: np.copyto(pixels, noise),
        lambda pixels, noise: np.add(noise, noise.astype("i4"), out=noise, casting="safe"),
    ],
)
def test_a_write_that_numpys_casting_rule_forbids_is_refused(function):
    pixels, noise = np.ones(3, np.uint8), np.full(3, -2, np.int16)
    for candidate in (function, ax.fuse(function)):
        with pytest.raises(TypeError, match="same_kind|safe"):
            candidate(pixels, noise)
    assert (pixels.tolist(), noise.tolist()) == ([1] * 3, [-2] * 3)


def test_a_read_only_output_is_refused():
    with pytest.raises(ValueError, match="read-only"):
        ax.add(np.ones(1), 1, out=np.frombuffer(bytes(8)))


def test_a_captured_array_is_live_and_the_kernel_cannot_write_it():
    weights = np.ones(3)
    scaled = ax.fuse(lambda x: x * (weights + 1))
    assert scaled(np.ones(3)).tolist() == [2, 2, 2]
    weights[:] = 4
    assert scaled(np.ones(3)).tolist() == [5, 5, 5]
    with pytest.raises(ax.FusionError, match="not an argument"):
        ax.fuse(lambda x: np.add(x, 1, out=weights))(np.ones(3))
    assert weights.tolist() == [4, 4, 4]


def test_a_captured_array_is_read_before_numpy_changes_it():
    def function(x):
        weights = np.ones(6)
        view = weights[:]
        before = x * np.broadcast_to(weights, (4, 6))
        view += 1
        return before, x * weights

    check(function, lambda: arguments()[:1])


class Holder:
    def __init__(self, array):
        self.parts = {"first": [array[1:]]}

    def doubled(self):
        return self.parts["first"][0] * 2


def test_memory_reached_by_two_routes_may_be_read_but_not_written():
    array = np.ones(3)
    holder = Holder(array)
    assert ax.fuse(lambda x: x[1:] + holder.doubled())(array).tolist() == [3, 3]
    for function in (
        lambda x: (x.fill(5), array + 1),
        lambda x: (x[1:].fill(5), holder.doubled()),
        lambda x: (x + 1, array.fill(7)),
    ):
        with pytest.raises(ax.FusionError, match="both as an operand and"):
            ax.fuse(function)(array)
        assert 5 not in array
    ax.fuse(lambda x: x.fill(holder.doubled()[0]))(array[:1])
    assert array[0] == 14


def test_memory_that_numpy_and_pytorch_share_may_be_read_but_not_written():
    array = np.ones(3)
    tensor = torch.from_numpy(array)
    assert ax.fuse(lambda x: x + torch.from_numpy(array))(tensor).tolist() == [2, 2, 2]
    for function, argument in [
        (lambda x: x.add_(1) * array[0], tensor),
        (lambda x: (x * tensor, array.fill(2)), torch.ones(3)),
        (lambda x: (x * torch.from_numpy(made := np.ones(3)), made.fill(2)), torch.ones(3)),
    ]:
        with pytest.raises(ax.FusionError, match="both as an operand and"):
            ax.fuse(function)(argument)


def test_a_scalar_is_immutable():
    def function(x, y, i):
        first = total = i[0]
        total += 0.5
        product = kept = y[0] * 2
        product *= np.float64(3)
        return first, total, kept, product

    check(function, arguments)


def test_numpy_has_its_own_functions_back_after_a_trace():
    originals = np.asarray, np.array
    with pytest.raises(ax.FusionError, match="sum"):
        ax.fuse(lambda x: np.array(np.asarray(x)).sum())(np.ones(3))
    assert (np.asarray, np.array) == originals


def test_a_ufunc_is_not_known_by_its_name_alone():
    with pytest.raises(ax.FusionError, match="neither NumPy's"):
        ax.fuse(lambda x: special._ufuncs._cosine_cdf(x))(np.ones(3))


def test_numpy_alone_imports_no_other_library():
    script = (
        "import sys, numpy as np, anystride as ax\n"
        "assert ax.fuse(lambda x: np.exp(x) * 2)(np.zeros(2)).tolist() == [2, 2]\n"
        "assert not {'torch', 'cupy', 'ml_dtypes'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
