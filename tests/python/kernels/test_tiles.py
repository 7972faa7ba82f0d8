"""Permutations large enough for the tile kernels, against PyTorch's own copies."""

import math
import random

import pytest
import torch

import anystride as ax

DTYPES = [torch.uint8, torch.int16, torch.float32, torch.int64, torch.complex128]


def random_shape(draw, rank, count):
    unit = draw.choice([1, 1, 16]) if rank <= 4 else 1
    shape = [unit] * rank
    appetites = [draw.choice([1, 3, 10]) for _ in shape]
    while math.prod(shape) < count:
        (axis,) = draw.choices(range(rank), appetites)
        shape[axis] += unit * draw.randint(1, 1 + shape[axis] // unit // 3)
    return shape


def scrambled(draw, shape, dtype, device):
    """Random values of `shape` in any order of axes, and the flat array that they lie within."""
    order = draw.sample(range(len(shape)), len(shape))
    lead = draw.choice([0, draw.randrange(32)])
    flat = torch.randint(0, 100, (lead + math.prod(shape) + 32,), device=device).to(dtype)
    view = flat[lead:-32].view([shape[axis] for axis in order])
    return view.permute([order.index(axis) for axis in range(len(shape))]), flat


def same_place(view, flat):
    return flat.as_strided(view.shape, view.stride(), view.storage_offset())


@pytest.mark.sample(60)
@pytest.mark.parametrize("seed", range(600))
def test_a_copy_between_any_two_orders(seed, device):
    draw = random.Random(seed)
    shape = random_shape(draw, draw.randint(2, 16), draw.choice([100_000, 3_000_000]))
    dtype = draw.choice(DTYPES)
    source, _ = scrambled(draw, shape, dtype, device)
    target, flat = scrambled(draw, shape, dtype, device)
    expected = flat.clone()
    same_place(target, expected).copy_(source)
    ax.copy(source, out=target)
    assert torch.equal(flat, expected)


@pytest.mark.sample(12)
@pytest.mark.parametrize("seed", range(120))
def test_an_update_in_place_from_three_orders(seed, device):
    draw = random.Random(seed)
    shape = random_shape(draw, draw.randint(2, 5), 1_000_000)
    x, flat = scrambled(draw, shape, torch.float32, device)
    a, _ = scrambled(draw, shape, torch.bfloat16, device)
    b, _ = scrambled(draw, shape, torch.uint8, device)
    expected = flat.clone()
    same_place(x, expected).add_(a.float() * b)
    ax.fuse(lambda x, a, b: x.add_(a.float() * b))(x, a, b)
    assert torch.equal(flat, expected)


@pytest.mark.sample(12)
@pytest.mark.parametrize("dtype", DTYPES, ids=str)
@pytest.mark.parametrize("pixels", [65536, 75001])
@pytest.mark.parametrize("channels", [3, 6, 8, 12, 16, 24, 32, 48, 64])
def test_a_few_planes_become_pixels(channels, pixels, dtype, device):
    x = torch.randint(0, 100, (2, channels, pixels), device=device).to(dtype).mT
    assert torch.equal(ax.contiguous(x), x)


@pytest.mark.parametrize("shape", [(1024, 2048), (1001, 777)])
def test_a_result_and_its_transpose_take_one_launch(shape, device):
    @ax.fuse
    def both(x):
        y = (x * 2).to(torch.int8)
        return y, y.T.contiguous()

    x = torch.randint(-50, 50, shape, device=device).to(torch.bfloat16)
    y, transposed = both(x)
    assert torch.equal(y, (x * 2).to(torch.int8))
    assert torch.equal(transposed, y.T)
    assert len(both.explain(x).kernels) == 1


@pytest.mark.slow
@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("shape", [(65536, 65552), (65537, 65539)])
def test_a_transpose_past_2_to_the_32_elements(shape):
    x = torch.randint(0, 255, shape, dtype=torch.uint8, device="cuda")
    assert torch.equal(ax.contiguous(x.T), x.T)
    assert torch.equal(ax.contiguous(x[:, 3:]), x[:, 3:])
    assert torch.equal(ax.contiguous(x[:, ::5]), x[:, ::5])
