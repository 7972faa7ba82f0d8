"""`anystride conv`, and the convolutions of `anystride bench`. Both need PyTorch."""

import argparse
import dataclasses
from typing import TYPE_CHECKING, Any

from anystride import _core

from .check import WrongResult
from .machine import Machine, find_machine

if TYPE_CHECKING:
    from .convolutions import Layer

LAYOUTS = ["nhwc", "nchw", "nchw4", "nchw8", "nchw16", "nchw32"]
DTYPES = {"f16": "float16", "bf16": "bfloat16", "f32": "float32", "i8": "int8", "u8": "uint8"}


def _positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text} is not positive")
    return int(text)


def add_format_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--layout", choices=LAYOUTS, default="nhwc", help="of a convolution's images")
    add("--dtype", choices=DTYPES, help="of a convolution: f16 on a GPU and f32 on the CPU")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    meanings = ("images", "input channels", "rows", "columns", "filters")
    for name, meaning in zip("nchwk", meanings):
        add(name, type=_positive, metavar=name.upper(), help=meaning)
    add("--size", type=_positive, default=3, help="of the square filter (3)")
    add("--stride", type=_positive, default=1)
    add("--padding", type=int, help="by default, half of the filter's span")
    add("--dilation", type=_positive, default=1)
    add("--groups", type=_positive, default=1)
    add_format_arguments(parser)
    add("--variant", choices=["plain", "maxpool", "resize-add"], default="plain")
    add("--data", choices=["random", "integers", "ones"], default="random")
    add("--kernel", choices=list(_core.ConvKernel.__members__), default="automatic")
    add("--repeat", type=_positive, default=3, help="timings to take the best of (3)")
    add("--device", choices=["cpu", "cuda"], help="the best one, by default")


def _format(machine: Machine, options: argparse.Namespace) -> dict[str, Any]:
    if not machine.uses_torch:
        raise RuntimeError("measuring convolutions needs PyTorch")
    import torch

    name = options.dtype or ("f16" if machine.device == "cuda" else "f32")
    return {"dtype": getattr(torch, DTYPES[name]), "layout": options.layout}


def suite_layers(machine: Machine, options: argparse.Namespace, share: float) -> list["Layer"]:
    formats = _format(machine, options)
    from .convolutions import LAYERS, redrawn, scaled

    layers = LAYERS if options.seed is None else [redrawn(each, options.seed) for each in LAYERS]
    return [dataclasses.replace(scaled(layer, share), **formats) for layer in layers]


def run(options: argparse.Namespace) -> int:
    """The exit status: 1 if the result is wrong."""
    machine = find_machine(options.device, "torch")
    from .convolutions import Layer, Workload

    names = [*"nchwk", "size", "stride", "padding", "dilation", "groups", "data", "kernel"]
    layer = Layer(
        "",
        **{name: getattr(options, name) for name in names},
        **_format(machine, options),
        variant=options.variant.replace("-", "_"),
    )
    work = Workload(layer, machine)
    print(f"{layer.name}, {layer.dtype}, {layer.layout}, on {machine.name}")
    try:
        work.check()
    except WrongResult as error:
        print(f"against float64, {error}")
        return 1
    print("verified against float64")

    ours = min(work.seconds() for _ in range(options.repeat))
    rates = f"{work.flops / ours / 1e12:.3g} TFLOP/s, {work.bytes_moved / ours / 1e9:.0f} GB/s"
    print(f"anystride {ours * 1e6:9.1f} µs, {rates}")
    if not work.is_integer:
        label, name = ("cuDNN", "cudnn") if machine.device == "cuda" else ("PyTorch", "eager")
        theirs = min(work.peer_seconds(name) for _ in range(options.repeat))
        print(f"{label:<9} {theirs * 1e6:9.1f} µs: speed-up {theirs / ours:.2f}x")
    return 0
