"""The elementwise steps of a Hugging Face Llama block, fused, checked and timed.

The block has random weights, so nothing is downloaded. On a GPU it has the sizes of Llama 3 8B.
"""

from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from transformers import LlamaConfig, LlamaModel

import anystride as ax
from anystride.bench import find_machine


def swiglu(gate: Tensor, up: Tensor) -> Tensor:
    return F.silu(gate) * up


def residual(stream: Tensor, update: Tensor) -> Tensor:
    """Adds a bf16 update to a residual stream that is kept in f32."""
    return stream + update


def upcast(hidden: Tensor) -> Tensor:
    """What RMSNorm does first."""
    return hidden.float()


def capture_activations(device: str) -> dict[Callable[..., Tensor], tuple[Tensor, ...]]:
    """Runs one block on a prompt, and returns what each step above is given."""
    shrink = 1 if device == "cuda" else 8
    config = LlamaConfig(
        hidden_size=4096 // shrink,
        intermediate_size=14336 // shrink,
        num_attention_heads=32,
        num_key_value_heads=8,
        num_hidden_layers=1,
        vocab_size=1024,
    )
    with torch.device(device):
        model = LlamaModel(config).to(torch.bfloat16).eval()
        prompt = torch.randint(config.vocab_size, (4, 2048 // shrink))

    inputs: dict[torch.nn.Module, Tensor] = {}
    outputs: dict[torch.nn.Module, Tensor] = {}

    def record(module: torch.nn.Module, arguments: tuple[Any, ...], output: Tensor) -> None:
        inputs[module], outputs[module] = arguments[0], output

    mlp, norm = model.layers[0].mlp, model.layers[0].post_attention_layernorm
    for module in (mlp.gate_proj, mlp.up_proj, mlp, norm):
        module.register_forward_hook(record)
    model(prompt)
    return {
        swiglu: (outputs[mlp.gate_proj], outputs[mlp.up_proj]),
        residual: (inputs[norm].float(), outputs[mlp]),
        upcast: (inputs[norm],),
    }


@torch.no_grad()
def main() -> None:
    torch.manual_seed(0)
    machine = find_machine()
    print(f"On {machine.name}, each result checked against PyTorch's:")
    for step, activations in capture_activations(machine.device).items():
        fused = ax.fuse(step)
        torch.testing.assert_close(fused(*activations), step(*activations))

        # Copies take turns, so that the timing reads memory and not the cache.
        copies = machine.sets_to_rotate(sum(x.nbytes for x in activations))
        sets = [[x.clone() for x in activations] for _ in range(copies)]
        eager, ours = (machine.seconds(function, sets) * 1e6 for function in (step, fused))
        print(
            f"{step.__name__:<9}{list(activations[0].shape)!s:<18}"
            f"PyTorch {eager:7.1f} µs   anystride {ours:7.1f} µs   speed-up {eager / ours:.2f}x"
        )


if __name__ == "__main__":
    main()
