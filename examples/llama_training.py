"""Patches fused SwiGLU and RoPE into a Hugging Face Llama, and trains it.

The model has random weights, so nothing is downloaded. Its gradients are checked against the
unpatched model's, and a training step is timed with each change in turn.
"""

import time
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from transformers import AutoModelForCausalLM, LlamaConfig
from transformers.models.llama import modeling_llama as llama

import anystride as ax
import anystride.torch

ON_GPU = torch.cuda.is_available()


@ax.fuse
def swiglu(gate: Tensor, up: Tensor) -> Tensor:
    return F.silu(gate) * up


def mlp_forward(self: Any, x: Tensor) -> Tensor:
    return self.down_proj(swiglu(self.gate_proj(x), self.up_proj(x)))


def patch_llama() -> None:
    llama.LlamaMLP.forward = mlp_forward
    llama.apply_rotary_pos_emb = ax.fuse(llama.apply_rotary_pos_emb)


def train(name: str, model: Any, prompt: Tensor) -> Tensor:
    """Prints the time of a step, and returns its gradients."""
    times = []
    for _ in range(6 if ON_GPU else 2):
        model.zero_grad()
        start = time.perf_counter()
        loss = model(prompt, labels=prompt, use_cache=False).loss
        loss.backward()
        value = loss.item()  # Waits for the GPU.
        times.append(time.perf_counter() - start)
    print(f"{name:<28}loss {value:.4f}   {min(times) * 1e3:7.1f} ms a step")
    return torch.cat([parameter.grad.flatten() for parameter in model.parameters()]).float()


def main() -> None:
    shrink = 1 if ON_GPU else 16
    config = LlamaConfig(
        hidden_size=2048 // shrink,
        intermediate_size=5632 // shrink,
        num_hidden_layers=8 if ON_GPU else 2,
        num_attention_heads=32,
        num_key_value_heads=4,
        vocab_size=32000 // shrink,
    )
    torch.manual_seed(0)
    with torch.device("cuda" if ON_GPU else "cpu"):
        dtype = torch.bfloat16 if ON_GPU else torch.float32
        model = AutoModelForCausalLM.from_config(config, dtype=dtype)
        prompt = torch.randint(config.vocab_size, (8 if ON_GPU else 2, 2048 // shrink))

    stock = train("stock", model, prompt)
    patch_llama()
    fused = train("fused SwiGLU and RoPE", model, prompt)
    if ON_GPU:
        with anystride.torch.accelerate():
            train("those, and accelerate()", model, prompt)

    # Fused functions round less often than eager code, so the two are close and not equal.
    error = float((fused - stock).norm() / stock.norm())
    print(f"The gradients differ by {error:.1e} of their norm.")
    assert error < 8 * torch.finfo(dtype).eps


if __name__ == "__main__":
    main()
