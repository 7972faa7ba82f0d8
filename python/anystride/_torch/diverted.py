"""Calls that cannot go straight to a kernel: on DTensors, fake tensors or in a dispatch mode."""

from typing import Any

import torch
from torch import Tensor
from torch.utils import _pytree as pytree

from .._errors import Diversion, FusionError
from .._kinds import loaded
from . import unfused


def _dtensor_type() -> Any:
    return loaded("torch.distributed.tensor", "DTensor")


def check_has_memory(tensor: Tensor) -> None:
    """Diverts the call if PyTorch knows what its ops mean for this tensor, though we do not."""
    stand_ins = (
        loaded("torch._subclasses.fake_tensor", "FakeTensor"),
        loaded("torch._subclasses.functional_tensor", "FunctionalTensor"),
        loaded("torch.distributed._functional_collectives", "AsyncCollectiveTensor"),
        _dtensor_type(),
    )
    with torch._C.DisableTorchFunction():
        if isinstance(tensor, stand_ins) or tensor.is_meta:
            raise Diversion


def _are_sharded_alike(tensors: list[Any]) -> bool:
    if not tensors or not all(isinstance(x, _dtensor_type()) for x in tensors):
        return False
    layouts = {(x.device_mesh, x.placements, x.shape) for x in tensors}
    return len(layouts) == 1 and not any(p.is_partial() for p in tensors[0].placements)


def _as_dtensor(local: Tensor, like: Any) -> Tensor:
    order = torch.contiguous_format if local.is_contiguous() else torch.preserve_format
    pattern = torch.empty_strided(like.shape, like.stride(), device="meta")
    strides = torch.empty_like(pattern, memory_format=order).stride()
    return _dtensor_type().from_local(
        local, like.device_mesh, like.placements, shape=like.shape, stride=strides
    )


def _version(tensor: Tensor) -> int:
    return 0 if tensor.is_inference() else tensor._version


def call(fused: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """A pointwise function of DTensors that are sharded alike runs fused, on the local shards."""
    tensors = [x for x in pytree.tree_leaves((args, kwargs)) if isinstance(x, Tensor)]
    if not _are_sharded_alike(tensors):
        return unfused.call(fused, args, kwargs)

    wholes: dict[int, Any] = {id(x): x for x in tensors}
    shards = {key: x.to_local() for key, x in wholes.items()}
    local_args, local_kwargs = pytree.tree_map_only(Tensor, lambda x: shards[id(x)], (args, kwargs))
    try:
        operands = fused._pointwise_operands(*local_args, **local_kwargs)
    except (Diversion, FusionError, IndexError, ValueError):
        operands = None  # What fits the whole may fit no shard.
    whole_of = {id(shard): wholes[key] for key, shard in shards.items()}
    if operands is None or not all(id(x) in whole_of for x in operands):
        return unfused.call(fused, args, kwargs)

    versions = {key: _version(shard) for key, shard in shards.items()}
    results = fused(*local_args, **local_kwargs)
    written = [wholes[key] for key, shard in shards.items() if _version(shard) != versions[key]]
    torch.autograd.graph.increment_version(written)
    return pytree.tree_map_only(
        Tensor,
        lambda x: whole_of[id(x)] if id(x) in whole_of else _as_dtensor(x, tensors[0]),
        results,
    )
