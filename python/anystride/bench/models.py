"""Unmodified PyTorch models, end to end, with `accelerate()` off and on."""

import contextlib
import statistics
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor

from anystride.torch import accelerate

from .check import WrongResult
from .machine import Machine
from .results import Results, Row

Step = Callable[[], list[Tensor]]
"""Gives the model's output, then any gradients."""

_ROUNDS = 16
_STEPS_A_ROUND = 3
"""With no wait between them, the host runs ahead of the GPU, as in a real loop."""
_PROMPT_TOKENS = 2048
_DECODED_TOKENS = 4
"""The host sets decoding's pace, and its speed drifts, so each turn is kept short."""


@dataclass(frozen=True)
class Model:
    group: str
    name: str
    build: Callable[[float], Step]
    """From the share of the full batch to use."""


def _llama(sequences: int, scale: float) -> tuple[Any, Tensor]:
    """Eight layers of TinyLlama's shape, with random weights, and a prompt."""
    from transformers import AutoModelForCausalLM, LlamaConfig

    config = LlamaConfig(
        hidden_size=2048,
        intermediate_size=5632,
        num_hidden_layers=8,
        num_attention_heads=32,
        num_key_value_heads=4,
    )
    prompt = torch.randint(config.vocab_size, (sequences, max(int(_PROMPT_TOKENS * scale), 2)))
    return AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16), prompt


def _training_step(model: torch.nn.Module, loss: Callable[[], Tensor]) -> Step:
    parameters = list(model.parameters())

    def step() -> list[Tensor]:
        value = loss()
        return [value.detach(), *torch.autograd.grad(value, parameters)]

    return step


def _prefill(scale: float) -> Step:
    model, prompt = _llama(8, scale)
    return torch.no_grad()(lambda: [model.eval()(prompt, logits_to_keep=1).logits])


def _llama_training(scale: float) -> Step:
    model, prompt = _llama(8, scale)
    return _training_step(model, lambda: model(prompt, labels=prompt, use_cache=False).loss)


def _decoding(scale: float) -> Step:
    model, prompt = _llama(1, scale)
    with torch.no_grad():
        cache = model.eval()(prompt, logits_to_keep=1).past_key_values

    @torch.no_grad()
    def step() -> list[Tensor]:
        tokens = prompt[:, :_DECODED_TOKENS].split(1, dim=1)
        logits = [model(token, past_key_values=cache).logits for token in tokens]
        cache.crop(-len(tokens))
        return [torch.cat(logits)]

    return step


def _image_training(name: str, scale: float) -> Step:
    import timm

    model, batch = timm.create_model(name), max(int(128 * scale), 1)
    images, labels = torch.randn(batch, 3, 224, 224), torch.randint(1000, (batch,))

    def loss() -> Tensor:
        with torch.autocast(images.device.type, torch.bfloat16):
            return torch.nn.functional.cross_entropy(model(images), labels)

    return _training_step(model, loss)


MODELS = [
    Model("llama", "Llama prefill", _prefill),
    Model("llama", "Llama training", _llama_training),
    Model("llama", "Llama decoding", _decoding),
    Model("vision", "ConvNeXt-T training", partial(_image_training, "convnext_tiny")),
    Model("vision", "Swin-T training", partial(_image_training, "swin_tiny_patch4_window7_224")),
]


def _distance(a: list[Tensor], b: list[Tensor]) -> float:
    return sum(float((x.float() - y.float()).square().sum()) for x, y in zip(a, b)) ** 0.5


def _check(step: Step, accelerated: Callable[[], Any]) -> str:
    """Some of PyTorch's backward kernels add in any order, so only its own spread can be asked."""

    def seeded() -> list[Tensor]:
        torch.manual_seed(0)  # For stochastic depth.
        return step()

    first, second = seeded(), seeded()
    with accelerated():
        ours = seeded()
    spread = _distance(first, second)
    if not torch.equal(first[0], ours[0]) or not _distance(first, ours) <= 3 * spread:
        raise WrongResult("the outputs differ from stock PyTorch's")
    return "within PyTorch's spread" if spread else "identical"


@contextlib.contextmanager
def _timed(machine: Machine, times: list[float], peaks: list[int]) -> Iterator[None]:
    on_gpu = machine.device == "cuda"
    machine.synchronize()
    if on_gpu:
        torch.cuda.reset_peak_memory_stats()
    start = time.perf_counter()
    yield
    machine.synchronize()
    times.append((time.perf_counter() - start) * 1e3 / _STEPS_A_ROUND)
    peaks.append(torch.cuda.max_memory_allocated() if on_gpu else 0)


def _measure(machine: Machine, model: Model, scale: float) -> Row:
    row = Row(model.group, model.name)
    accelerated = partial(accelerate, device=machine.device)
    with row.attempt("anystride"):
        torch.manual_seed(0)
        with torch.device(machine.device):
            step = model.build(scale)
        row.details["outputs"] = _check(step, accelerated)
        modes: dict[str, Callable[[], Any]] = {
            "anystride": accelerated,
            "eager": contextlib.nullcontext,
        }
        samples: dict[str, tuple[list[float], list[int]]] = {name: ([], []) for name in modes}
        for turn in range(_ROUNDS):  # In turns, so that a drifting clock slows both alike.
            for name in sorted(modes, reverse=turn % 2 == 1):
                with modes[name](), _timed(machine, *samples[name]):
                    for _ in range(_STEPS_A_ROUND):
                        step()
        row.figures = {name: statistics.median(times) for name, (times, _) in samples.items()}
        row.details["speed-up"] = row.figures["eager"] / row.figures["anystride"]
        ours, theirs = (max(peaks) for _, peaks in samples.values())
        row.details["peak memory"] = ours / theirs if theirs else None
    return row


def models(machine: Machine, selected: Iterable[Model], scale: float) -> Results:
    rows = [_measure(machine, model, scale) for model in selected]
    title = f"Wall ms a step on {machine.name}, with accelerate() and without"
    return Results(title, rows, notes=("speed-up", "peak memory", "outputs"))
