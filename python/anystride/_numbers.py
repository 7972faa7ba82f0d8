"""A number argument while its function is traced."""

import math
import operator
from collections.abc import Callable
from typing import Any

from . import _core
from ._core import Kind, force, kind_of

_NUMBER_KINDS = (Kind.number, Kind.numpy_scalar)
_ARITHMETIC = "add sub mul truediv floordiv mod pow lshift rshift and or xor".split()  # noqa: SIM905


class Number(_core.Proxy):
    """Arithmetic on it is replayed in Python on each call, so a new value needs no new trace.

    A comparison guards the trace on its outcome. Any other use guards it on the value.
    """

    __slots__ = ()

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return type(_core.peek(self))

    def __bool__(self) -> bool:
        return _core.consult(bool, self)

    def __getattr__(self, name: str) -> Any:
        return getattr(force(self), name)

    def __array__(self, dtype: Any = None, copy: Any = None) -> Any:
        import numpy

        return numpy.asarray(force(self), dtype)

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **kwargs: Any) -> Any:
        if any(issubclass(type(x), _core.Proxy) and type(x) is not Number for x in inputs):
            return NotImplemented
        if method == "__call__" and not kwargs and ufunc.nout == 1 and all(map(is_number, inputs)):
            return _core.compute(ufunc, *inputs)
        return getattr(ufunc, method)(*map(force, inputs), **kwargs)

    @classmethod
    def __torch_function__(cls, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        """Lets PyTorch's argument parser take this where it wants a number."""
        from ._torch.mode import dispatch

        return dispatch(func, args, kwargs)


def is_number(value: object) -> bool:
    return type(value) is Number or kind_of(value) in _NUMBER_KINDS


def forced(value: Any) -> Any:
    """`value` with real numbers in place of proxies, in lists, tuples and dicts too."""
    if type(value) in (list, tuple):
        return type(value)(map(forced, value))
    if type(value) is dict:
        return {key: forced(item) for key, item in value.items()}
    return force(value)


def _binary(record: Callable[..., Any], function: Any, reflected: bool = False) -> Any:
    def method(self: Number, other: Any) -> Any:
        if not is_number(other):
            return NotImplemented
        return record(function, other, self) if reflected else record(function, self, other)

    return method


def _replayed(function: Any) -> Any:
    return lambda self: _core.compute(function, self)


def _on_value(function: Any) -> Any:
    return lambda self, *others: function(force(self), *map(force, others))


def _add_operators() -> None:
    methods = {}
    for name in _ARITHMETIC:
        function = getattr(operator, f"__{name}__")
        methods[name] = _binary(_core.compute, function)
        methods[f"r{name}"] = _binary(_core.compute, function, reflected=True)
    for name in ("eq", "ne", "lt", "le", "gt", "ge"):
        methods[name] = _binary(_core.consult, getattr(operator, name))
    for name in ("neg", "pos", "abs", "invert"):
        methods[name] = _replayed(getattr(operator, name))
    conversions = (int, float, complex, round, divmod, hash, format, str, repr, operator.index)
    for function in (*conversions, math.trunc, math.floor, math.ceil):
        methods[function.__name__] = _on_value(function)
    for name, method in methods.items():
        setattr(Number, f"__{name}__", method)


_add_operators()
