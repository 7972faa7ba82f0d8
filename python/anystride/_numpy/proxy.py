"""A NumPy array while a function is traced."""

import sys
from types import SimpleNamespace
from typing import Any, ClassVar

import numpy as np

from .. import _core, _graph, _indexing, _views
from .._core import Order
from .._errors import refuse_op
from .._graph import Array, integers
from .._kinds import loaded
from .._proxy import BINARY_OPERATORS, OPERATORS, ArrayProxy, add_methods
from . import functions
from .codes import dtype_code
from .functions import FUNCTIONS
from .ufuncs import (
    apply_ufunc,
    as_dtype,
    as_operand,
    as_scalar,
    deliver,
    dtype_of,
    is_scalar,
    keeping_scalars,
    remainder,
)

_METHODS = ("astype", "clip", "ravel", "repeat", "round", "squeeze", "swapaxes")
_BINARY = [f"__{form}{name}__" for name in BINARY_OPERATORS for form in ("", "r")]
_BINARY += [f"__{name}__" for name in ("eq", "ne", "lt", "le", "gt", "ge")]
_KEEP_SCALARS = ("copy", "reshape", "transpose", "view")
_PROPERTIES = ("imag", "ndim", "real", "shape", "size")


class NumpyProxy(ArrayProxy):
    __slots__ = ()
    array_type: ClassVar[type] = np.ndarray

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **kwargs: Any) -> Array:
        if method != "__call__":
            refuse_op(f"{ufunc.__name__}.{method}")
        name = ufunc.__name__
        if ufunc is loaded("scipy.special", name):
            # SciPy has loops for fewer dtypes.
            dtypes = ufunc.resolve_dtypes((*map(_promoted_as, inputs), None))
            inputs = tuple(map(as_dtype, inputs, dtypes))
        elif ufunc is not getattr(np, name, None):
            refuse_op(name, "it is neither NumPy's ufunc nor SciPy's")
        return apply_ufunc(name, inputs, **kwargs)

    def _computed_type(self) -> type:
        return self.dtype.type if is_scalar(self) else self.array_type

    def __array_function__(self, func: Any, types: Any, args: Any, kwargs: Any) -> Any:
        name = func.__name__
        if name not in FUNCTIONS or getattr(np, name) is not func:
            refuse_op(name)
        return FUNCTIONS[name](*args, **kwargs)

    def __getitem__(self, index: Any) -> Array:
        item = _indexing.getitem(self, index)
        entries = index if isinstance(index, tuple) else (index,)
        only_integers = not any(e is None or e is ... or type(e) is slice for e in entries)
        return as_scalar(item) if only_integers and self.array_type is np.ndarray else item

    def __array_namespace__(self, *, api_version: str | None = None) -> Any:
        return sys.modules[self.array_type.__module__.partition(".")[0]]

    def __mod__(self, other: Any) -> Array:
        return remainder(self, as_operand(other))

    def __rmod__(self, other: Any) -> Array:
        return remainder(as_operand(other), self)

    def __divmod__(self, other: Any) -> tuple[Array, Array]:
        return _graph.op.floor_divide(self, as_operand(other)), self % other

    def __rdivmod__(self, other: Any) -> tuple[Array, Array]:
        return _graph.op.floor_divide(as_operand(other), self), self.__rmod__(other)

    def __pow__(self, other: Any) -> Array:
        # The operator squares, which for bools is in int8.
        if isinstance(other, int) and _core.dtype_of(self) == _core.DType.bool and other == 2:
            return _graph.op.square(self)
        return _graph.op.pow(self, as_operand(other))

    def __setitem__(self, index: Any, value: Any) -> None:
        _indexing.setitem(self, index, as_operand(value))

    def __pos__(self) -> Array:
        return as_scalar(functions.copy(self))

    def copy(self, order: str = "C") -> Array:
        return functions.copy(self, order)

    def flatten(self, order: str = "C") -> Array:
        return functions.ravel(self.copy(), order)

    def reshape(self, *shape: Any, order: str = "C") -> Array:
        return functions.reshape(self, integers(shape), order)

    def transpose(self, *axes: Any) -> Array:
        return functions.transpose(self, None if not axes or axes[0] is None else integers(axes))

    def view(self, dtype: Any = ...) -> Array:
        return self if dtype is ... else _graph.bitcast(self, dtype_code(dtype))

    @property
    def flags(self) -> SimpleNamespace:
        c, f = (_graph.is_dense(self, order) for order in (Order.row_major, Order.column_major))
        return SimpleNamespace(c_contiguous=c, contiguous=c, f_contiguous=f)

    conj = conjugate = _graph.conjugate
    fill = functions.fill
    dtype = property(dtype_of)
    itemsize = property(lambda self: self.dtype.itemsize)
    nbytes = property(lambda self: self.size * self.itemsize)
    strides = property(_core.byte_strides_of)
    T = property(_views.reverse_axes)
    mT = property(FUNCTIONS["matrix_transpose"])


def _promoted_as(x: Any) -> Any:
    return x.dtype if hasattr(x, "dtype") else type(_core.peek(x))


def _taking_lists(method: Any) -> Any:
    return lambda self, other: method(self, as_operand(other))


def _in_place(name: str) -> Any:
    record = remainder if name == "mod" else BINARY_OPERATORS[name]
    method = _taking_lists(lambda self, other: deliver(record(self, other), self))
    return lambda self, other: NotImplemented if is_scalar(self) else method(self, other)


def _equality(name: str, with_no_number: bool) -> Any:
    """NumPy compares None and strings with each element."""

    def compare(self: Array, other: Any) -> Array:
        if other is None and is_scalar(self):
            return NotImplemented
        if other is None or type(other) is str:
            return as_scalar(_graph.full_like(self, with_no_number, _core.DType.bool))
        return OPERATORS[name](self, as_operand(other))

    return compare


add_methods(NumpyProxy, {"__eq__": _equality("__eq__", False), "__ne__": _equality("__ne__", True)})
add_methods(
    NumpyProxy, {n: _taking_lists(OPERATORS[n]) for n in _BINARY if n not in vars(NumpyProxy)}
)
add_methods(NumpyProxy, {f"__i{name}__": _in_place(name) for name in BINARY_OPERATORS})
add_methods(NumpyProxy, {name: FUNCTIONS[name] for name in _METHODS})
add_methods(NumpyProxy, {name: property(FUNCTIONS[name]) for name in _PROPERTIES})
add_methods(NumpyProxy, {n: keeping_scalars(vars(NumpyProxy)[n]) for n in _KEEP_SCALARS})
