"""Convolutions with bias and ReLU: the layers, their float64 reference, and the peers."""

import dataclasses
import math
import random
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

import anystride as ax

from .check import WrongResult
from .contestants import peer
from .machine import Machine
from .results import Results, Row

Step = Callable[..., Any]

MATRIX_FLOPS = 790e12
"""An H200's rate on f16 matrices, which with its streaming rate sets a layer's floor."""
_SUM_ERROR = 2.0**-19
"""Of the sum of the products' magnitudes: 16 times float32's epsilon."""


@dataclasses.dataclass(frozen=True)
class Layer:
    """A square filter with bias and ReLU. With integers, it requantises to the input's dtype."""

    group: str
    n: int
    c: int
    h: int
    w: int
    k: int
    size: int = 3
    stride: int = 1
    variant: str = "plain"
    dtype: torch.dtype = torch.float16
    layout: str = "nhwc"
    """Or "nchw", or "nchw8" for blocks of 8."""
    padding: int | None = None
    dilation: int = 1
    groups: int = 1
    data: str = "random"
    """Or "integers" or "ones"."""
    kernel: Any = "automatic"

    @property
    def name(self) -> str:
        shape = f"{self.n}x{self.c}x{self.h}x{self.w} to {self.k}"
        variant = "" if self.variant == "plain" else self.variant.replace("_", "-")
        return f"{shape}, {self.size}x{self.size}/{self.stride} {variant}".strip()

    @property
    def block(self) -> int:
        return int(self.layout[4:] or 0)

    @property
    def geometry(self) -> tuple[Any, Any, Any, int]:
        """Stride, padding, dilation and groups, as PyTorch takes them."""
        padding = self.size // 2 * self.dilation if self.padding is None else self.padding
        return (self.stride,) * 2, (padding,) * 2, (self.dilation,) * 2, self.groups


LAYERS = [
    Layer("few-channel", 1, 16, 1080, 1920, 16),
    Layer("few-channel", 1, 8, 1080, 1920, 16),
    Layer("few-channel", 1, 3, 1080, 1920, 16),
    Layer("few-channel", 1, 16, 1080, 1920, 4),
    Layer("few-channel", 1, 16, 1080, 1920, 16, size=1),
    Layer("few-channel", 1, 32, 1080, 1920, 32),
    Layer("few-channel", 1, 32, 540, 960, 32),
    Layer("few-channel", 1, 16, 270, 480, 64),
    Layer("few-channel", 1, 16, 1080, 1920, 16, variant="maxpool"),
    Layer("few-channel", 128, 16, 135, 240, 16, variant="resize_add"),
    Layer("general", 1, 64, 270, 480, 64),
    Layer("general", 128, 256, 14, 14, 256),
    Layer("general", 128, 192, 71, 71, 256, stride=2),
    Layer("general", 128, 256, 56, 56, 64, size=1),
    Layer("general", 128, 3, 224, 224, 64, size=7, stride=2),
]


def redrawn(layer: Layer, seed: int) -> Layer:
    """The same kind of layer, with other channel counts and another image size."""
    draw = random.Random(f"{seed} {layer.name}")

    def channels(count: int) -> int:
        if count > 32:
            return draw.randrange(count * 3 // 4, count * 5 // 4 + 1, 16)
        return draw.choice(
            [n for n in (1, 3, 4, 6, 8, 12, 18, 24, 32) if count <= 2 * n <= 3 * count]
        )

    h, w = (round(extent * draw.uniform(0.7, 1.3)) for extent in (layer.h, layer.w))
    return dataclasses.replace(layer, c=channels(layer.c), k=channels(layer.k), h=h, w=w)


def scaled(layer: Layer, share: float) -> Layer:
    n = math.ceil(layer.n * share)
    h, w = (max(8, round(x * math.sqrt(share * layer.n / n))) for x in (layer.h, layer.w))
    return dataclasses.replace(layer, n=n, h=h, w=w)


def _in_variant(variant: str, value: Tensor, target: Tensor | None) -> Any:
    if variant == "maxpool":
        return value, F.max_pool2d(value, 2)
    return value if target is None else target.add_(F.interpolate(value, scale_factor=2))


class Workload:
    """A layer's arrays on a machine, and the ways to run it."""

    def __init__(self, layer: Layer, machine: Machine) -> None:
        self.layer = layer
        self.machine = machine
        self.is_integer = not layer.dtype.is_floating_point
        shape = (layer.k, layer.c // layer.groups, layer.size, layer.size)
        self.weight = self._image(torch.int8 if self.is_integer else layer.dtype, shape)
        self.bias = self._values(torch.int32 if self.is_integer else layer.dtype, (layer.k,))
        self.taps = math.prod(shape[1:])
        self.scale = torch.full((layer.k, 1, 1), 2.0**-8, device=machine.device)
        x = self._image(layer.dtype, (layer.n, layer.c, layer.h, layer.w))
        self.conv = ax.Conv2d(
            self.weight, self.bias, *layer.geometry, self._epilogue(), kernel=layer.kernel
        )
        self.shape = self.conv(x).shape
        pixels, size = math.prod(self.shape), x.itemsize
        self.flops = 2 * pixels * self.taps
        written = {"plain": 1, "maxpool": 1.25, "resize_add": 8}[layer.variant] * pixels
        self.bytes_moved = int(x.nbytes + self.weight.nbytes + written * size)
        self.sets = [self._arguments() for _ in range(machine.sets_to_rotate(self.bytes_moved))]

    def _epilogue(self) -> Step:
        scale, dtype = self.scale, self.layer.dtype
        # A cast to an integer saturates.
        return (lambda y: (F.relu(y) * scale).round().to(dtype)) if self.is_integer else F.relu

    def _values(self, dtype: torch.dtype, shape: Sequence[int]) -> Tensor:
        device = self.machine.device
        if self.layer.data == "ones":
            return torch.ones(shape, dtype=dtype, device=device)
        if dtype.is_floating_point and self.layer.data == "random":
            return torch.randn(shape, dtype=dtype, device=device)
        limit = 50 if self.layer.data == "random" else 5
        lowest = -limit if dtype.is_signed else 0
        return torch.randint(lowest, limit + 1, tuple(shape), dtype=dtype, device=device)

    def _image(self, dtype: torch.dtype, shape: Sequence[int]) -> Tensor:
        order = torch.contiguous_format if self.layer.layout == "nchw" else torch.channels_last
        return self._values(dtype, shape).contiguous(memory_format=order)

    def _arguments(self) -> tuple[Tensor, ...]:
        layer = self.layer
        x = self._image(layer.dtype, (layer.n, layer.c, layer.h, layer.w))
        if layer.variant != "resize_add":
            return (x,)
        return x, self._image(layer.dtype, (layer.n, layer.k, 2 * self.shape[2], 2 * self.shape[3]))

    def _in_layout(self, arguments: Sequence[Tensor]) -> list[Tensor]:
        return [ax.to_nchwc(x, self.layer.block) if self.layer.block else x for x in arguments]

    @property
    def ours(self) -> Step:
        return (
            self.conv if self.layer.variant == "plain" else getattr(self.conv, self.layer.variant)
        )

    def check(self) -> None:
        """Raises WrongResult unless the first and last images are within the stated error."""
        layer = self.layer
        ends = sorted({0, layer.n - 1})
        arguments = self._arguments()
        x, *target = (array[ends].double() for array in arguments)
        weight, bias = self.weight.double(), self.bias.double()
        value = F.conv2d(x, weight, bias, *layer.geometry).relu()
        slack = F.conv2d(x.abs(), weight.abs(), bias.abs(), *layer.geometry) * _SUM_ERROR
        if self.is_integer:
            value = (value * self.scale).round().clamp(max=torch.iinfo(layer.dtype).max)
            slack.zero_()
        results = (
            self.ours(*self._in_layout(arguments)),
            _in_variant(layer.variant, value, target[0] if target else None),
            _in_variant(layer.variant, slack, torch.zeros_like(target[0]) if target else None),
        )
        for got, exact, error in zip(*(r if isinstance(r, tuple) else (r,) for r in results)):
            got = (ax.from_nchwc(got, layer.k) if layer.block else got)[ends]
            if self.is_integer:
                right = got == exact.long().to(layer.dtype)
            else:
                limits = torch.finfo(layer.dtype)
                right = (got - exact).abs() <= error + (exact.abs() + limits.tiny) * limits.eps
            if not right.all():
                raise WrongResult(f"{int((~right).sum())} of {right.numel()} elements are wrong")

    def seconds(self) -> float:
        return self.machine.seconds(self.ours, [self._in_layout(each) for each in self.sets])

    def peer_seconds(self, name: str) -> float:
        """The name "cudnn" means its fused call, or MIOpen's. For blocks, peers take NHWC."""
        layer, weight, bias = self.layer, self.weight, self.bias

        fused_call = (
            torch.miopen_convolution_relu if torch.version.hip else torch.cudnn_convolution_relu
        )

        def step(x: Tensor, target: Tensor | None = None) -> Any:
            if name == "cudnn":
                value = fused_call(x, weight, bias, *layer.geometry)
            else:
                value = F.relu(F.conv2d(x, weight, bias, *layer.geometry))
            return _in_variant(layer.variant, value, target)

        prepared = step if name == "cudnn" else peer(name, self.machine).prepare(step)
        with torch.backends.cudnn.flags(enabled=True, benchmark=True, allow_tf32=False):
            return self.machine.seconds(prepared, self.sets)


def measure(machine: Machine, layer: Layer, peers: Sequence[str]) -> Row:
    row = Row(layer.group, layer.name)
    with row.attempt("anystride"):
        work = Workload(layer, machine)
        work.check()
        row.figures["anystride"] = work.seconds() * 1e6
        floor = work.bytes_moved / machine.streaming_rate
        if machine.device == "cuda":
            floor = max(floor, work.flops / MATRIX_FLOPS)
        row.details |= {"bytes": work.bytes_moved, "flops": work.flops, "floor µs": floor * 1e6}
        for name in () if work.is_integer else peers:
            with row.attempt(name, may_fail=True):
                row.figures[name] = work.peer_seconds(name) * 1e6
        if times := [row.figures[name] for name in peers if name in row.figures]:
            row.figures["/ best peer"] = row.figures["anystride"] / min(times)
    return row


def convolutions(machine: Machine, layers: Iterable[Layer], peers: Sequence[str]) -> Results:
    rows = [measure(machine, layer, peers) for layer in layers]
    return Results(f"Microseconds a convolution on {machine.name}", rows, notes=["floor µs"])
