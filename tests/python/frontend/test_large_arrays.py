"""Arrays past 2^31 and 2^32 elements, through each family of kernels.

The inputs repeat a block a prime number of rows long, so a small call gives the whole answer, and
an index that wraps lands on other values.
"""

import ctypes
import os

import pytest
import torch
import torch.nn.functional as F

import anystride as ax

PERIOD = 251
PAST = pytest.mark.parametrize("power", [31, 32])
# Each is of a batch of [16, 64, 64] bytes.
FAMILIES = {
    "stream": lambda x: x + 1,
    "tile": lambda x: x.mT.contiguous(),
    "gather": lambda x: x.flip(-1) + 1,
}
TUNINGS = {"gather": ax.Tuning(lanes=1)}


@pytest.fixture(autouse=True)
def return_freed_arrays_to_the_system():
    """A benchmark that ran in this process has told glibc to keep them."""
    mmap_max, default = -4, 65536
    ctypes.CDLL(None).mallopt(mmap_max, default)


def batch(power, device):
    """Its memory is not touched."""
    repeats = 2**power // (PERIOD * 16 * 64 * 64) + 1
    return torch.empty(repeats * PERIOD, 16, 64, 64, dtype=torch.int8, device=device)


def free_bytes(device):
    if device == "cpu":
        return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") * 2 // 3
    torch.cuda.empty_cache()
    return torch.cuda.mem_get_info()[0]


def assert_right_to_the_end(function, reference, power, device):
    if free_bytes(device) < 2.25 * 2**power:
        pytest.skip(f"needs {2.25 * 2 ** (power - 30)} GiB")
    x = batch(power, device)
    block = torch.randint(-2, 3, x[:PERIOD].shape, dtype=x.dtype)
    expected = reference(block).to(device)
    x.unflatten(0, (-1, PERIOD)).copy_(block.to(device))
    result = function(x)
    assert len(result) == len(x)
    wrong = [i for i, part in enumerate(result.split(PERIOD)) if not torch.equal(part, expected)]
    assert not wrong


@pytest.mark.slow
@PAST
@pytest.mark.parametrize("family", FAMILIES)
def test_an_elementwise_kernel_is_right_to_the_end(family, power, device):
    fused = ax.fuse(FAMILIES[family], tuning=TUNINGS.get(family))
    report = fused.explain(batch(power, "cpu"), arch="sm_90")
    assert [kernel.family for kernel in report.kernels] == [family]
    assert_right_to_the_end(fused, FAMILIES[family], power, device)


@pytest.mark.slow
@PAST
@pytest.mark.parametrize("kernel", ["direct", "gemm"])
def test_a_convolution_is_right_to_the_end(kernel, power, device):
    weight = torch.randint(-2, 3, (16, 16, 1, 1), dtype=torch.int8)
    conv = ax.Conv2d(weight.to(device), epilogue=lambda y: y.to(torch.int8), kernel=kernel)
    reference = lambda x: F.conv2d(x.float(), weight.float()).to(torch.int8)
    assert_right_to_the_end(conv, reference, power, device)
