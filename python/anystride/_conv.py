"""`Conv2d`: a convolution with a fused function applied to its result."""

import operator
from collections.abc import Callable, Sequence
from typing import Any, Literal

from . import _conversions, _core
from ._core import ConvVariant
from ._errors import Diversion, FusionError
from ._fused import Fused, Op, fuse
from ._graph import Array
from ._report import Report, make_report

Pair = int | Sequence[int]
Padding = int | Sequence[int] | Sequence[Sequence[int]] | Literal["same", "valid"]
KernelChoice = Literal["automatic", "direct", "gemm", "gemm_split_batch"]

_copy = Op("copy", _conversions.copy)


def _pair(name: str, value: Any) -> tuple[int, int]:
    values = value if isinstance(value, Sequence) else (value,)
    if len(values) not in (1, 2):
        raise ValueError(f"conv2d: {name} is one integer or two, not {value!r}")
    return operator.index(values[0]), operator.index(values[-1])


def _four_pads(
    padding: Any, size: Sequence[int], stride: Sequence[int], dilation: Sequence[int]
) -> tuple[int, ...]:
    """Left, right, top and bottom."""
    if padding == "same":
        if tuple(stride) != (1, 1):
            raise ValueError(f"conv2d: padding='same' needs stride 1, not {stride}")
        totals = [(taps - 1) * step for taps, step in zip(size, dilation)]
        padding = [(total // 2, total - total // 2) for total in totals]
    elif padding == "valid":
        padding = 0
    if isinstance(padding, str):
        raise ValueError(f"conv2d: padding is 'same', 'valid' or integers, not {padding!r}")
    if isinstance(padding, Sequence) and len(padding) == 4:
        return tuple(map(operator.index, padding))
    if not isinstance(padding, Sequence) or len(padding) != 2:
        padding = _pair("padding", padding)
    return (*_pair("padding", padding[1]), *_pair("padding", padding[0]))


def _on_a_copy(epilogue: Callable[..., Array]) -> Fused:
    """Makes the sums the graph's first argument, and an array that the epilogue may overwrite."""

    def traced(sums: Array, *arguments: Any) -> Array:
        return epilogue(_copy(sums), *arguments)

    return fuse(traced, rounding=epilogue.rounding if isinstance(epilogue, Fused) else "fused")


def _on_plain_arrays(action: Callable[..., Any], *arguments: Any) -> Any:
    try:
        return action(*arguments)
    except Diversion:
        raise FusionError("conv2d: needs plain tensors, outside any dispatch mode") from None


def _outputs(out: Any) -> tuple[Array, ...]:
    return () if out is None else tuple(out) if isinstance(out, tuple | list) else (out,)


class Conv2d:
    """A forward convolution, with its own packed copy of `weight` and `bias`.

    An image is [N, C, H, W] with any strides, or [N, C0, H, W, C1] with its channels in blocks.
    `weight` is [K, C / groups, Y, X], or blocked likewise; if its last block ends in padding,
    `channels` gives C. `padding` is as in PyTorch, or (left, right, top, bottom), or
    ((top, bottom), (left, right)). `padding_value` is the zero point of integer input.

    `epilogue` is any function that `fuse` takes. It gets conv + bias as float32 [N, K, H, W], and
    then a call's further arguments. Unless it casts, the result has the input's dtype, or float32
    for integer input.
    """

    __module__ = "anystride"

    def __init__(
        self,
        weight: Array,
        bias: Array | None = None,
        stride: Pair = 1,
        padding: Padding = 0,
        dilation: Pair = 1,
        groups: int = 1,
        epilogue: Callable[..., Array] | None = None,
        *,
        padding_value: int = 0,
        channels: int | None = None,
        kernel: KernelChoice = "automatic",
    ) -> None:
        if not hasattr(weight, "shape"):
            raise TypeError(f"conv2d: the weights must be an array, not {type(weight).__name__}")
        if epilogue is not None and not callable(epilogue):
            raise TypeError(f"conv2d: the epilogue must be a function, not {epilogue!r}")
        if kernel not in _core.ConvKernel.__members__:
            names = ", ".join(_core.ConvKernel.__members__)
            raise ValueError(f"conv2d: kernel is one of {names}, not {kernel!r}")
        stride, dilation = _pair("stride", stride), _pair("dilation", dilation)
        self._options = {
            "stride": stride,
            "padding": _four_pads(padding, weight.shape[2:4], stride, dilation),
            "dilation": dilation,
            "groups": operator.index(groups),
            "padding_value": operator.index(padding_value),
            "channels": channels,
            "kernel": kernel,
        }
        options = _core.ConvOptions()
        for name, value in (self._options | {"kernel": _core.ConvKernel[kernel]}).items():
            setattr(options, name, value)
        self._layer = _on_plain_arrays(_core.ConvLayer, weight, bias, options)
        self._traced = None if epilogue is None else _on_a_copy(epilogue)
        # For pickling, since the packed order belongs to one device.
        self._weight, self._bias = (_snapshot(array) for array in (weight, bias))
        self._epilogue = epilogue

    def _run(self, variant: ConvVariant, arguments: tuple[Any, ...], out: Any) -> Any:
        return _on_plain_arrays(self._layer.run, variant, self._traced, arguments, _outputs(out))

    def __call__(self, x: Array, /, *arguments: Any, out: Array = None) -> Array:
        """epilogue(conv + bias), in the layout of `x` or in `out`."""
        return self._run(ConvVariant.plain, (x, *arguments), out)

    def maxpool(self, x: Array, /, *arguments: Any, out: Any = None) -> tuple[Array, Array]:
        """The result, and its 2x2 maximum at stride 2. Odd sizes round down."""
        return self._run(ConvVariant.maxpool, (x, *arguments), out)

    def resize_add(self, x: Array, target: Array, /, *arguments: Any) -> Array:
        """Adds each element of the result to its 2x2 square of `target`, and returns that."""
        return self._run(ConvVariant.resize_add, (x, *arguments), (target,))

    def explain(
        self,
        x: Array,
        /,
        *arguments: Any,
        out: Any = None,
        variant: Literal["plain", "maxpool", "resize_add"] = "plain",
        arch: str | None = None,
    ) -> Report:
        """What a call would run, as for a fused function. The target of `resize_add` is `out`."""
        call = (ConvVariant[variant], self._traced, (x, *arguments), _outputs(out))
        return make_report(_on_plain_arrays(self._layer.explain, *call, arch or ""), "")

    def __reduce__(self) -> tuple[Any, ...]:
        return _rebuild, (self._weight, self._bias, self._epilogue, self._options)

    def __repr__(self) -> str:
        options = ", ".join(f"{name}={value!r}" for name, value in self._options.items())
        return f"Conv2d({list(self._weight.shape)}, {options}, epilogue={self._epilogue!r})"


def _snapshot(array: Array) -> Array:
    if array is None:
        return None
    return array.detach().clone() if _core.kind_of(array) == _core.Kind.torch else array.copy()


def _rebuild(weight: Array, bias: Array, epilogue: Any, options: dict[str, Any]) -> Conv2d:
    return Conv2d(weight, bias, epilogue=epilogue, **options)
