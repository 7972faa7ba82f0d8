"""The library functions that neither read nor change any state that a trace does not guard."""

import builtins
import re
import sys
from types import FunctionType
from typing import Any

from ._kinds import has_own_methods, is_named_tuple, loaded

_BUILTINS = {
    *("abs", "all", "any", "bool", "callable", "complex", "dict", "divmod", "enumerate", "filter"),
    *("float", "int", "isinstance", "len", "list", "map", "max", "min", "pow", "range", "reversed"),
    *("round", "slice", "sorted", "str", "sum", "tuple", "zip"),
    *("AssertionError", "NotImplementedError", "RuntimeError", "TypeError", "ValueError"),
}
_NAMESPACES = (
    *("anystride", "cmath", "cupy", "math", "ml_dtypes", "numpy", "operator"),
    *("torch", "torch.nn.functional", "torch.special", "torch.nn"),
)
_CLASSES = {
    *("Parameter", "Size", "Tensor", "device", "dtype", "enable_grad", "finfo", "iinfo"),
    *("ndarray", "no_grad"),
}
_STATEFUL = re.compile(
    r"_|(get|set|is|are|use|show)_|(get|set|del|from|gen|load|save|attr|method)|.*seed$"
    r"|(call|compile|info|printoptions|iadd|iconcat|imul|ior)$"
)
_ALLOWED = {"get_default_dtype", "is_complex", "is_floating_point", "is_grad_enabled", "is_tensor"}

_trusted: dict[int, Any] = {id(value): value for value in map(vars(builtins).get, _BUILTINS)}
_scanned: set[str] = set()


def _home(value: Any) -> str:
    """The module that defines a callable. `functools.wraps` changes only `__module__`."""
    if isinstance(value, FunctionType):
        return value.__globals__.get("__name__", "")
    return getattr(value, "__module__", None) or getattr(type(value), "__module__", "")


def _is_pure(namespace: str, name: str, value: Any) -> bool:
    if isinstance(value, type):
        return name in _CLASSES or issubclass(value, loaded("numpy", "generic"))
    if not callable(value) or (name not in _ALLOWED and _STATEFUL.match(name)):
        return False
    # What the user has patched in is theirs.
    return _home(value).lstrip("_").partition(".")[0] in (namespace.partition(".")[0], "builtins")


def _scan_new_modules() -> None:
    for namespace in _NAMESPACES:
        if namespace not in _scanned and sys.modules.get(namespace) is not None:
            for name, value in list(vars(sys.modules[namespace]).items()):
                if _is_pure(namespace, name, value):
                    _trusted[id(value)] = value
            _scanned.add(namespace)


def is_trusted(value: Any) -> bool:
    if not callable(value):
        return False
    _scan_new_modules()
    if id(value) in _trusted:
        return True
    if isinstance(value, type) and is_named_tuple(value):
        return not has_own_methods(value)
    if isinstance(value, (loaded("numpy", "ufunc"), loaded("cupy", "ufunc"))):
        return "(vectorized)" not in value.__name__
    return isinstance(value, FunctionType) and _home(value).startswith("anystride._")
