"""Ways to run a case's op: ours, and the peers'."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from operator import attrgetter

import anystride as ax

from .cases import Case
from .machine import Function, Machine

OTHER_LIBRARIES = {"numpy": "cpu", "cupy": "cuda", "cub": "cuda"}
"""The peers that can be timed on PyTorch's tensors too, and their devices."""


@dataclass(frozen=True)
class Contestant:
    name: str
    prepare: Callable[[Function], Function]
    is_peer: bool = False
    """A peer's result is not checked, and its failure does not fail the run."""
    op_of: Callable[[Case], Function | None] = attrgetter("op")
    """What to prepare for a case. None if this contestant cannot express it."""


def ours(name: str = "anystride", tuning: ax.Tuning | None = None) -> Contestant:
    return Contestant(name, partial(ax.fuse, tuning=tuning))


def ablations() -> list[Contestant]:
    """Ours with each technique turned off in turn."""
    return [
        ours("no unroll", ax.Tuning(unroll=False)),
        ours("no interleave", ax.Tuning(interleave=False)),
        ours("no mixed vectors", ax.Tuning(mixed_vectors=False)),
    ]


def peer(name: str, machine: Machine) -> Contestant:
    """One of "eager", "compile" (for each shape) or "dynamic" (compiled once for all shapes)."""
    if name not in machine.xp.PEERS:
        raise ValueError(f"{machine.xp.NAME} has no peer '{name}'")
    if name == "eager":
        return Contestant(name, lambda op: op, is_peer=True)
    compiled = partial(_compiled, dynamic=name == "dynamic", device=machine.device)
    return Contestant(name, compiled, is_peer=True)


def other_library(name: str, machine: Machine) -> Contestant:
    """One of `OTHER_LIBRARIES`. It is given the tensors through Python, so only for throughput."""
    if not machine.uses_torch or machine.device != OTHER_LIBRARIES[name]:
        raise ValueError(f"the peer '{name}' needs PyTorch, and --device {OTHER_LIBRARIES[name]}")
    from . import cub_peer, numpy_peers

    if name == "cub":
        return Contestant(name, cub_peer.on_cub, True, cub_peer.translated)
    prepare = numpy_peers.on_cupy if name == "cupy" else numpy_peers.on_numpy
    return Contestant(name, prepare, True, numpy_peers.translated)


def _compiled(op: Function, dynamic: bool, device: str) -> Function:
    import torch
    from torch._inductor.cpu_vec_isa import pick_vec_isa

    if device == "cpu" and not pick_vec_isa():
        raise RuntimeError("torch.compile failed its SIMD self-check, and would emit scalar code")
    # Cases share ops, and past a few shapes of one function PyTorch silently runs it eagerly.
    torch.compiler.reset()
    return torch.compile(lambda *arguments: op(*arguments), dynamic=dynamic, fullgraph=True)
