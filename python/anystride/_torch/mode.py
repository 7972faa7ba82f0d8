"""Routes PyTorch's functions and methods to the vocabulary while a function is traced."""

from collections.abc import Callable
from typing import Any

import torch

from .. import _core
from .._errors import refuse_op
from .._graph import assign, write_out
from .._indexing import is_array
from .._numbers import forced
from .._proxy import OPERATORS, ArrayProxy, add_methods
from .conversions import PROPERTIES
from .factories import LeftToPyTorch
from .vocabulary import FUNCTIONS, METHODS

_KEYWORDS = {
    **dict.fromkeys(("self", "x", "x1"), "input"),
    "axis": "dim",
    "axis0": "dim0",
    "axis1": "dim1",
    "split_sizes": "split_size",
    "x2": "other",
}
"""Other names that PyTorch accepts for a parameter."""
_RANDOM = ("rand", "normal", "bernoulli", "poisson", "multinomial", "uniform", "exponential")


def _make_handlers() -> dict[Any, Callable[..., Any]]:
    """By identity, so that another library's op of the same name is never taken for PyTorch's."""
    handlers: dict[Any, Callable[..., Any]] = {}
    for namespace in (torch, torch.nn.functional, torch.special, torch._C._nn):
        members = vars(namespace)
        for name, handler in FUNCTIONS.items():
            if callable(members.get(name)):
                handlers[members[name]] = handler
    for owner in (torch._C.TensorBase, torch.Tensor):
        for name, handler in METHODS.items():
            if callable(getattr(owner, name, None)):
                handlers[getattr(owner, name)] = handler
    for name, getter in PROPERTIES.items():
        handlers[getattr(torch.Tensor, name).__get__] = getter
    handlers[torch.Tensor.__hash__] = id
    handlers[torch.Tensor.__iter__] = lambda input: iter(FUNCTIONS["unbind"](input))
    return handlers


_HANDLERS = _make_handlers()


def _renamed(kwargs: dict[str, Any]) -> dict[str, Any]:
    return {_KEYWORDS.get(name, name): value for name, value in kwargs.items()}


def dispatch(func: Any, args: tuple[Any, ...], kwargs: dict[str, Any] | None) -> Any:
    handler = _HANDLERS.get(func)
    if handler is None:
        return _leave_to_pytorch(func, args, kwargs or {})
    try:
        if not kwargs:
            return handler(*args)
        options = _renamed(kwargs)
        out, in_place = options.pop("out", None), options.pop("inplace", False)
        if out is not None and func in (torch.arange, torch.full, torch.ones, torch.zeros):
            options = {name: PROPERTIES[name](out) for name in ("dtype", "device")} | options
        result = handler(*args, **options)
    except LeftToPyTorch:
        return _leave_to_pytorch(func, args, kwargs or {})
    if in_place and result is not args[0]:
        return assign(args[0], result)
    return result if out is None else write_out(out, result)


def _holds_array(value: Any) -> bool:
    return any(map(_holds_array, value)) if type(value) in (list, tuple) else is_array(value)


def _leave_to_pytorch(func: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Runs at once what involves no tensor yet, such as `torch.linspace` or `no_grad`."""
    name = getattr(func, "__name__", str(func))
    if name in ("__get__", "__set__"):
        name = func.__self__.__name__
    if name.startswith(_RANDOM):
        refuse_op(name, "it is random")
    if _holds_array((args, *kwargs.values())):
        refuse_op(name)
    return func(*forced(args), **forced(kwargs))


class TracingMode(torch.overrides.TorchFunctionMode):
    """Sees work on the tensors that a function captures, which are not proxies."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if _core.is_tracing():
            return dispatch(func, args, kwargs)
        return func(*args, **(kwargs or {}))


class TensorProxy(ArrayProxy):
    __slots__ = ()
    array_type = torch.Tensor
    __array_ufunc__ = None  # So that a NumPy scalar on the left defers to this.

    @classmethod
    def __torch_function__(cls, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return dispatch(func, args, kwargs)


def _as_method(function: Callable[..., Any]) -> Callable[..., Any]:
    def method(*args: Any, **kwargs: Any) -> Any:
        return function(*args, **_renamed(kwargs)) if kwargs else function(*args)

    # Operators take no keywords, and are most of what a trace runs.
    return function if function in OPERATORS.values() else method


add_methods(TensorProxy, {n: _as_method(f) for n, f in METHODS.items() if hasattr(torch.Tensor, n)})
add_methods(TensorProxy, {name: property(getter) for name, getter in PROPERTIES.items()})
