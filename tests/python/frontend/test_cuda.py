"""Streams, graphs, devices, memory and sizes that only a GPU has."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from differential import check

import anystride as ax

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


def test_a_call_is_ordered_on_the_current_stream():
    x, stream = torch.zeros(1 << 20, device="cuda"), torch.cuda.Stream()
    ax.add(x, 1)
    torch.cuda.synchronize()
    with torch.cuda.stream(stream):
        torch.cuda._sleep(200_000_000)
        y = ax.add(x.fill_(5), 1)
        assert not stream.query()
    stream.synchronize()
    assert (y == 6).all()


@pytest.mark.parametrize("warm", [True, False])
def test_a_captured_call_replays_on_new_data(warm):
    activation = F.silu if warm else F.mish
    function = lambda x: activation(x) * x.flip(0) - 0.25
    fused, x, graph = ax.fuse(function), torch.randn(1001, device="cuda"), torch.cuda.CUDAGraph()
    if warm:
        fused(x)
    with torch.cuda.graph(graph):
        y = fused(x)
    x.normal_()
    graph.replay()
    torch.testing.assert_close(y, function(x))


def test_a_call_allocates_only_its_result():
    x = torch.randn(1024, 1024, device="cuda")
    fused = ax.fuse(lambda x: torch.cat((x.T * 2, x.flip(0)), 1).half().contiguous())
    before = torch.cuda.memory_allocated()
    torch.cuda.reset_peak_memory_stats()
    y = fused(x)
    assert torch.cuda.max_memory_allocated() - before == y.nbytes
    assert fused.explain(x).temporary_bytes == 0


def test_only_a_0d_cpu_tensor_may_join_gpu_tensors():
    x = torch.ones(3, device="cuda")
    assert [ax.mul(x, torch.tensor(k))[0].item() for k in (2.0, 3.0)] == [2, 3]
    with pytest.raises(ValueError, match="different devices"):
        ax.mul(x, torch.ones(3))


@pytest.mark.skipif(torch.cuda.device_count() < 2, reason="needs two GPUs")
def test_a_call_runs_on_its_tensors_device():
    y = ax.add(torch.ones(3, device="cuda:1"), 1)
    assert (y.device.index, torch.cuda.current_device(), y.tolist()) == (1, 0, [2, 2, 2])


def test_autocast_widens_the_ops_that_pytorch_does():
    function = lambda x: (
        x.exp(),
        x**2,
        x.square(),
        1 / x,
        x.tanh(),
        F.softplus(x),
        x.rsqrt(),
        x * 2,
    )
    arguments = lambda: (torch.rand(9, device="cuda").half() + 1,)
    fused = check(function, arguments)
    with torch.autocast("cuda"):
        check(function, arguments, fused=fused)


def test_new_shapes_and_scalars_leave_the_devices_memory_flat(exhaustive):
    fused, x = ax.fuse(lambda x, k: x * k + 1), torch.ones(1000, 1000, device="cuda")

    def free_bytes_after(calls):
        for n in calls:
            fused(x[: 1 + n % 1000, : 1 + n * 7 // 1000 % 1000], n + 0.5)
        torch.cuda.empty_cache()
        return torch.cuda.mem_get_info()[0]

    before = free_bytes_after(range(0, 1_000_000, 97))  # Loads the kernels.
    after = free_bytes_after(range(0, 1_000_000, 1 if exhaustive else 101))
    assert before - after < 16 << 20


def test_batches_may_exceed_a_grids_y_and_z():
    rows = torch.randn(262144, 8, device="cuda")[:, :5]
    assert torch.equal(ax.neg(rows), -rows)
    transposes = torch.randn(600_000, 7, 9, device="cuda").mT
    assert torch.equal(ax.contiguous(transposes), transposes)


def test_cupy_arrays_go_in_and_come_out():
    cupy = pytest.importorskip("cupy")
    function = lambda x: (cupy.where(x > 3, cupy.exp(x), np.float32(2) * x).T, x[::-1], np.sqrt(x))
    x = cupy.arange(12, dtype="float32").reshape(3, 4)
    results = ax.fuse(function)(x)
    for got, wanted in zip(results, function(x)):
        assert (type(got), got.dtype, got.strides) == (type(wanted), wanted.dtype, wanted.strides)
        cupy.testing.assert_allclose(got, wanted, rtol=1e-6)
    assert results[1].data.ptr == x[::-1].data.ptr
    assert ax.add(x, 1, out=x) is x
    assert x[0, 0] == 1


def test_cupy_calls_run_on_cupys_current_stream():
    cupy = pytest.importorskip("cupy")
    x, y = cupy.zeros(1000), cupy.zeros(1000)
    cupy.cuda.Device().synchronize()
    with cupy.cuda.Stream(non_blocking=True) as stream:
        stream.begin_capture()
        ax.add(x, 1, out=y)
        graph = stream.end_capture()
        x.fill(5)
        graph.launch(stream)
        assert (y == 6).all()
