"""What objects are, decided without importing an array library that the user has not."""

import enum
import sys
from collections.abc import Callable
from functools import partial
from types import FunctionType
from typing import Any

from ._core import Kind

ARRAY_KINDS = (Kind.torch, Kind.numpy, Kind.cupy)
COMPUTED_AT_ONCE = (Kind.numpy, Kind.cupy)
"""These libraries have no hook for an op that involves no proxy."""

_SINGLETON_TYPES = {"torch.dtype", "torch.layout", "torch.memory_format"}
_VALUE_TYPES = {"torch.device", "torch.Size"}


def loaded(module: str, name: str) -> Any:
    """An attribute of a module that is already imported. Else (), which nothing is a kind of."""
    return getattr(sys.modules.get(module), name, ())


def classify(cls: type) -> Kind:
    if issubclass(cls, loaded("torch", "Tensor")):
        return Kind.torch
    if issubclass(cls, loaded("numpy", "ndarray")):
        return Kind.numpy
    if issubclass(cls, loaded("cupy", "ndarray")):
        return Kind.cupy
    if issubclass(cls, loaded("numpy", "generic")):
        others = tuple(loaded("numpy", name) for name in ("flexible", "datetime64", "timedelta64"))
        return Kind.other if issubclass(cls, others) else Kind.numpy_scalar
    return Kind.number if issubclass(cls, int | float | complex) else Kind.other


def torch_is_usable() -> bool:
    return hasattr(loaded("torch", "Tensor"), "__dlpack_c_exchange_api__")


def _full_name(value: object) -> str:
    return f"{getattr(type(value), '__module__', '')}.{type(value).__name__}"


def has_own_methods(cls: type) -> bool:
    """Whether an enum or a named tuple has any code but the standard library's."""
    members = (member for base in cls.__mro__ for member in vars(base).values())
    functions = (getattr(m, "fget", getattr(m, "__func__", m)) for m in members)
    homes = (f.__globals__.get("__name__", "") for f in functions if type(f) is FunctionType)
    return not all(
        home.startswith(("collections", "enum", "namedtuple_", "typing")) for home in homes
    )


def is_singleton(value: object) -> bool:
    """Whether the value never changes, and is equal only to itself."""
    if value is None or value is ... or isinstance(value, bool):
        return True
    if isinstance(value, enum.Enum):
        return type(value.value) in (int, float, str) and not has_own_methods(type(value))
    return _full_name(value) in _SINGLETON_TYPES


def is_constant(value: object) -> bool:
    """Whether the value never changes, so that any equal one may stand for it."""
    if isinstance(value, slice):
        return all(type(x) in (int, type(None)) for x in (value.start, value.stop, value.step))
    if type(value) in (str, bytes, range) or isinstance(value, loaded("numpy", "dtype")):
        return True
    return is_singleton(value) or _full_name(value) in _VALUE_TYPES


def is_named_tuple(cls: type) -> bool:
    return issubclass(cls, tuple) and hasattr(cls, "_make")


def _make_dict(keys: tuple[Any, ...], values: tuple[Any, ...]) -> dict[Any, Any]:
    return dict(zip(keys, values))


def recipe_for(container: Any) -> Callable[[tuple[Any, ...]], Any]:
    """Makes a list, dict or named tuple like `container` from a tuple of its items."""
    if isinstance(container, dict):
        return partial(_make_dict, tuple(container))
    return list if isinstance(container, list) else type(container)._make
