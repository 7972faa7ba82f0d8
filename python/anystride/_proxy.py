"""What the proxies of every array library share: operators, and the refusal to give values."""

import sys
from collections.abc import Callable, Iterator
from typing import Any, ClassVar

from . import _core, _indexing, _views
from ._bytecode import is_type_test
from ._errors import refuse_op, refuse_value
from ._graph import Array, assign, op

BINARY_OPERATORS = {
    "add": op.add,
    "sub": op.sub,
    "mul": op.mul,
    "truediv": op.div,
    "floordiv": op.floor_divide,
    "mod": op.remainder,
    "pow": op.pow,
    "and": op.bitwise_and,
    "or": op.bitwise_or,
    "xor": op.bitwise_xor,
    "lshift": op.bitwise_left_shift,
    "rshift": op.bitwise_right_shift,
}


def _forms(name: str, record: Callable[..., Array]) -> dict[str, Callable[..., Array]]:
    return {
        f"__{name}__": lambda self, other: record(self, other),
        f"__r{name}__": lambda self, other: record(other, self),
        f"__i{name}__": lambda self, other: assign(self, record(self, other)),
    }


def _comparison(record: Callable[..., Array]) -> Callable[..., Array]:
    def compare(self: Array, other: Any) -> Array:
        return NotImplemented if other is None or type(other) is str else record(self, other)

    return compare


def _needing_values(name: str) -> Callable[..., Any]:
    return lambda *args, **kwargs: refuse_value(name)


def _length(self: Array) -> int:
    if _core.rank_of(self) == 0:
        raise TypeError("len() of a 0-d array")
    return _views.extent(self, 0)


def _make_operators() -> dict[str, Callable[..., Any]]:
    methods: dict[str, Callable[..., Any]] = {
        "__neg__": lambda self: op.neg(self),
        "__abs__": lambda self: op.abs(self),
        "__invert__": lambda self: op.bitwise_not(self),
        "__getitem__": _indexing.getitem,
        "__setitem__": _indexing.setitem,
        "__divmod__": lambda self, other: (op.floor_divide(self, other), op.remainder(self, other)),
        "__len__": _length,
        "__bool__": _needing_values("a branch on an array"),
    }
    for name, record in BINARY_OPERATORS.items():
        methods.update(_forms(name, record))
    for name in ("eq", "ne", "lt", "le", "gt", "ge"):
        methods[f"__{name}__"] = _comparison(getattr(op, name))
    for name in ("int", "float", "complex", "index", "contains"):
        methods[f"__{name}__"] = _needing_values(f"{name}()")
    for name in ("item", "tolist"):
        methods[name] = _needing_values(name)
    methods.update(_forms("matmul", lambda a, b: refuse_op("matmul")))
    return methods


OPERATORS = _make_operators()


class ArrayProxy(_core.Proxy):
    """An array while a function is traced. Its operators and methods add nodes to the graph."""

    __slots__ = ()
    array_type: ClassVar[type]

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        # `isinstance` believes this. So does PyTorch's C++, which would then read the proxy's
        # memory as a tensor's, so only a type test in Python gets the array's class.
        caller = sys._getframe(1)
        if not is_type_test(caller.f_code, caller.f_lasti):
            return type(self)
        array = _core.peek(self)
        return self._computed_type() if array is None else type(array)

    def _computed_type(self) -> type:
        return self.array_type

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        if callable(getattr(self.array_type, name, None)):
            return lambda *args, **kwargs: refuse_op(name)
        if hasattr(self.array_type, name):
            refuse_op(name)
        return attribute_of_source(self, name)

    def __iter__(self) -> Iterator[Array]:
        return (self[index] for index in range(len(self)))  # type: ignore[index]

    def __array__(self, dtype: Any = None, copy: Any = None) -> Any:
        refuse_op(
            "conversion to a NumPy array",
            "NumPy does not let this call be traced (astype and numpy.asarray can be)",
        )

    def __repr__(self) -> str:
        return f"<traced {self.array_type.__name__}>"

    __hash__ = object.__hash__


def add_methods(cls: type, methods: dict[str, Any]) -> None:
    for name, method in methods.items():
        setattr(cls, name, method)


add_methods(ArrayProxy, OPERATORS)


def attribute_of_source(x: Array, name: str, *default: Any) -> Any:
    """An attribute that only a real array has. No guard covers it."""
    array = _core.peek(x)
    if array is not None:
        _core.require_retrace(f"it reads an array's attribute `{name}`")
    return getattr(object() if array is None else array, name, *default)
