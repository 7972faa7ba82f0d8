"""What each of two ranks checks. test_distributed.py starts them."""

import copy
import os

import torch
import torch.distributed as dist
import torch.nn.functional as F
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.tensor import DTensor, Partial, Replicate, Shard, distribute_tensor

import anystride as ax
from anystride.torch import accelerate


def swiglu(gate, up):
    return F.silu(gate) * up


class Gated(torch.nn.Module):
    def __init__(self, gate):
        super().__init__()
        self.linear, self.gate = torch.nn.Linear(8, 8), gate
        self.scale = torch.nn.Parameter(torch.randn(8))

    def forward(self, x):
        return self.gate(self.linear(x), self.scale)


def check_ddp():
    plain, batches = Gated(swiglu), torch.randn(2, 5, 8)
    fused = copy.deepcopy(plain)
    fused.gate = ax.fuse(swiglu)
    parallel = torch.nn.parallel.DistributedDataParallel(fused)
    with accelerate(device="cpu", min_elements=0):
        parallel(batches[dist.get_rank()]).square().mean().backward()
    plain(batches).square().mean().backward()
    for ours, theirs in zip(fused.parameters(), plain.parameters()):
        torch.testing.assert_close(ours.grad, theirs.grad)


def check_dtensors(mesh):
    wholes = [torch.randn(5, 6, requires_grad=True) for _ in range(2)]  # Uneven shards.

    def check(function, placements, is_fused):
        parts = [distribute_tensor(x, mesh, [p]) for x, p in zip(wholes, placements)]
        with torch.profiler.profile() as profile:
            result = ax.fuse(function)(*parts)
        assert is_fused == all(event.name != "aten::mul" for event in profile.events())
        expected = function(*wholes)
        torch.testing.assert_close(result.full_tensor(), expected)
        gradients = torch.autograd.grad(result.full_tensor().sum(), parts)
        expected = torch.autograd.grad(expected.sum(), wholes)
        torch.testing.assert_close([g.full_tensor() for g in gradients], expected)

    for placement in (Shard(0), Shard(1), Replicate()):
        check(swiglu, [placement] * 2, True)
    check(swiglu, [Shard(0), Replicate()], False)
    check(lambda x, y: x * x.shape[0] + y, [Shard(0)] * 2, False)
    check(lambda x, y: torch.cat((x, y)) * 2, [Shard(0)] * 2, False)

    partial = DTensor.from_local(torch.ones(3), mesh, [Partial()])
    assert ax.square(partial).full_tensor().tolist() == [4] * 3

    x = distribute_tensor(torch.ones(5, 6), mesh, [Shard(0)])
    version = x._version
    assert ax.fuse(lambda x: x.mul_(3))(x) is x
    assert x._version > version
    assert x.full_tensor().eq(3).all()


if __name__ == "__main__":
    dist.init_process_group("gloo")
    torch.manual_seed(0)
    check_ddp()
    check_dtensors(init_device_mesh("cpu", (2,)))
    dist.barrier()
    # DTensor's caches keep Gloo's threads alive, and one that frees a tensor while the interpreter
    # shuts down aborts the process.
    os._exit(0)
