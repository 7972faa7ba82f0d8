"""Large functions, long runs and the end of the process."""

import ctypes
import gc
import itertools
import subprocess
import sys

import numpy as np
import pytest
import torch
from differential import check
from numpy.lib.stride_tricks import as_strided

import anystride as ax


def chain(x, length):
    for step in range(length // 2):
        x = x * 0.5 + step
    return x


def shifts(x, count):
    for power in range(count):
        x = x + x.roll(2**power)
    return x


def doublings(x, count):
    for _ in range(count):
        x = torch.cat((x, x + 1))
    return x


def runaway(x):
    while True:
        x = x + 1


def run_script(script):
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.parametrize(
    ("function", "count"),
    [
        (lambda x: chain(x[:99], 2000), 1),
        (lambda *parts: torch.cat([x[: 1 + i % 7] for i, x in enumerate(parts)]), 1000),
        (lambda *terms: sum(terms), 200),
        (lambda x: [x[:99] + i for i in range(100)], 1),
        (lambda x: x.view([2] * 16).permute(*range(15, -1, -1)).contiguous(), 1),
    ],
    ids=["2000 ops", "1000 parts", "200 inputs", "100 outputs", "16 axes"],
)
def test_a_large_function_is_right(function, count):
    check(function, lambda: torch.randn(count, (1 << 16) // count).unbind())


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: chain(x, 2050), "limit of 2048 ops"),
        (runaway, "limit of 16384 operands, ops and views"),
        (lambda x: shifts(x, 16), "repeat the function's ops past the limit"),
        (lambda x: doublings(x[:1], 20), "more than 4096 pieces"),
        (lambda x: x[0].expand(1 << 57) + 1, "overflows any memory"),
        (lambda x: x.view([2] * 16)[None] + 1, "16"),
    ],
)
def test_a_function_past_a_limit_is_refused(function, message):
    with pytest.raises(ValueError, match=message):
        ax.fuse(function)(torch.ones(1 << 16))


@pytest.mark.parametrize(
    "function",
    [
        lambda x: as_strided(x, (5,), (2**62,)),
        lambda x: as_strided(x, (2, 2, 2), (2**62, 2**62, -(2**62))),
        lambda x: np.broadcast_to(x, (2**40, 1)),
    ],
    ids=["one stride", "a sum of strides", "a broadcast"],
)
def test_an_operand_whose_sizes_overflow_64_bits_is_refused(function):
    x = function(np.ones(1))
    with pytest.raises(ValueError, match="overflow"):
        ax.add(x, x.T)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x.repeat(2**62),
        lambda x: x.repeat_interleave(2**62),
        lambda x: x.new_ones(2**32, 2**32),
        lambda x: torch.nn.functional.pad(x, (2**62, 2**62)),
    ],
)
def test_a_result_whose_size_overflows_64_bits_is_refused(function):
    with pytest.raises(ValueError, match="overflow"):
        ax.fuse(function)(torch.ones(4))


def test_too_many_parameters_for_one_launch_are_refused():
    arrays = torch.ones(1500, 3, 3, 3, 3, 3)[..., :2, :2, :2, :2].unbind()
    with pytest.raises(ValueError, match="past the limit of one launch"):
        ax.fuse(lambda *terms: sum(terms)).explain(*arrays, arch="sm_90")


def test_running_out_of_memory_is_an_exception_and_the_next_call_works(device):
    x = torch.ones(1, device=device)
    # Past the host's address space, or past a GPU's memory but within the limit of a launch.
    with pytest.raises((RuntimeError, MemoryError), match="memory|allocate"):
        ax.add(x.expand(1 << (48 if device == "cpu" else 40)), 1)
    with pytest.raises(MemoryError):
        ax.add(np.broadcast_to(1.0, 1 << 48), 1)
    assert ax.add(x.expand(2), 1).tolist() == [2, 2]


def test_a_stride_that_is_never_taken_may_be_anything():
    x = as_strided(np.arange(3.0), (1, 3), (-(2**63), 8))
    assert ax.fuse(lambda x: np.roll(x.copy("K"), -(2**63), 1))(x).tolist() == [[2, 0, 1]]


def test_a_long_chain_fits_a_small_stack():
    run_script("""
import functools, threading, numpy as np, anystride as ax
chain = ax.fuse(lambda x: functools.reduce(np.add, [1] * 2000, x))
results = []
threading.stack_size(1 << 19)
thread = threading.Thread(target=lambda: results.extend(chain(np.zeros(1))))
thread.start()
thread.join()
assert results == [2000]
""")


def test_the_interpreter_exits_cleanly():
    run_script("""
import atexit, threading, numpy as np, torch, anystride as ax

class Late:
    def __del__(self, add=ax.add, x=torch.ones(3)):
        add(x, 1)

fused = ax.fuse(lambda x, k: x * k + x.shape[0])
def work(x, started):
    while True:
        fused(x, 2.0)
        started.set()

# Not on tensors: PyTorch's own ops abort in a daemon thread at exit.
for x in (np.ones(3), np.ones(1 << 18)):
    started = threading.Event()
    threading.Thread(target=work, args=(x, started), daemon=True).start()
    started.wait()
fused(torch.ones(3), 1)
late, kept = Late(), fused(np.ones(3), 1)
atexit.register(fused, np.ones(2), 3)
""")


class Mallinfo(ctypes.Structure):
    _fields_ = [("counts", ctypes.c_size_t * 10)]


def memory_in_use():
    """Bytes from malloc, and Python's small objects. Resident size would count free pages too."""
    gc.collect()
    mallinfo = ctypes.CDLL(None).mallinfo2
    mallinfo.restype = Mallinfo
    counts = mallinfo().counts
    mapped, allocated = counts[4], counts[7]
    return mapped + allocated + 32 * sys.getallocatedblocks()


@pytest.mark.parametrize(
    "function",
    [
        lambda x, k: x * k + 1,
        lambda x, k: x.reshape(x.shape[0], x.shape[1]) * int(k),
        lambda x, k: (x.T + k, type(k)),
    ],
    ids=["one trace", "a trace and a graph for each", "retraced"],
)
def test_new_shapes_and_scalars_leave_memory_flat(function, exhaustive):
    fused, source = ax.fuse(function), np.ones((1, 1), np.float32)
    numbers = itertools.count()

    def run(calls):
        for n in itertools.islice(numbers, calls):
            rest, columns = divmod(n, 32)
            depth, rows = divmod(rest, 32)
            # The stride of an axis of 1 makes a layout new without making the array larger.
            x = as_strided(source, (rows, columns, 1), (0, 0, 4 * depth))
            fused(x, n + 0.5)

    run(12_000)  # Fills the caches.
    before = memory_in_use()
    run(1_000_000 if exhaustive else 6000)
    assert memory_in_use() - before < 400_000


def test_no_text_of_the_users_reaches_a_kernels_source():
    def secret_function(secret_array, secret_mode, secret_number=123456.75):
        """secret"""
        return {secret_mode: secret_array * secret_number}

    arguments = torch.ones(64), "secret */ #error"
    source = ax.fuse(secret_function).explain(*arguments, arch="sm_90").source
    assert source == ax.mul.explain(arguments[0], 2.0, arch="sm_90").source
    assert "secret" not in source
    with pytest.raises(ValueError, match="not an architecture"):
        ax.neg.explain(arguments[0], arch="sm_90 -Dsecret")


def test_no_text_of_the_users_reaches_the_disk_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("ANYSTRIDE_CACHE_DIR", str(tmp_path / "cache"))
    # An expression that no other test compiles, so that this process does not have it yet.
    function = lambda x: (x | x * x) - (x & -x)
    function.__name__ = function.__qualname__ = "../secret"
    assert ax.fuse(function).explain(np.ones(9, np.int16), arch="sm_89").binary
    (entry,) = (path for path in tmp_path.rglob("*") if path.is_file())
    assert entry.parent == tmp_path / "cache"
    assert b"secret" not in entry.name.encode() + entry.read_bytes()
