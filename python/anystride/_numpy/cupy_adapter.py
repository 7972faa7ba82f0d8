"""What the bindings need from CuPy."""

import functools
import math
import re
from typing import Any

import cupy

from .. import _core
from .._errors import refuse_op
from .codes import autocast, dtype_code, dtype_object, largest, order_of
from .proxy import NumpyProxy
from .ufuncs import apply_ufunc

__all__ = ["autocast", "dtype_code", "dtype_object", "largest", "order_of"]

_UFUNC_PREFIX = re.compile(r"^cupyx?_(scipy_)?(special_)?")
_IS_ROCM = bool(cupy.cuda.runtime.is_hip)
_cached_dtype_code = functools.cache(dtype_code)


class CupyProxy(NumpyProxy):
    __slots__ = ()
    array_type = cupy.ndarray

    def __cupy_override_elementwise_kernel__(self, kernel: Any, *args: Any, **kwargs: Any) -> Any:
        """CuPy's ufuncs call this in place of NumPy's `__array_ufunc__`."""
        if not isinstance(kernel, cupy.ufunc) or not _UFUNC_PREFIX.match(kernel.name):
            refuse_op(kernel.name, "it is a kernel of its own")
        if len(args) > kernel.nin:
            kwargs["out"] = args[kernel.nin]
        return apply_ufunc(_UFUNC_PREFIX.sub("", kernel.name), args[: kernel.nin], **kwargs)

    @property
    def device(self) -> Any:
        return cupy.cuda.Device(_core.device_of(self))


PROXY_TYPE = CupyProxy


def read(array: Any) -> tuple[Any, ...]:
    if type(array) is not cupy.ndarray:
        raise TypeError(
            f"cannot read the array subclass {type(array).__name__}, which may give ops its own "
            "meaning"
        )
    memory = array.data
    dtype = _cached_dtype_code(array.dtype)
    return memory.ptr, dtype, array.shape, array.strides, memory.device_id, _IS_ROCM


def allocate(dtype: Any, shape: Any, byte_strides: Any, device: int) -> tuple[Any, int]:
    size = math.prod(shape) * dtype.itemsize
    if cupy.cuda.runtime.getDevice() == device:
        memory = cupy.cuda.alloc(size)
    else:
        with cupy.cuda.Device(device):
            memory = cupy.cuda.alloc(size)
    return cupy.ndarray(shape, dtype, memory, byte_strides), memory.ptr


def alias(array: Any, dtype: Any, shape: Any, byte_strides: Any, byte_offset: int) -> Any:
    return cupy.ndarray(shape, dtype, array.data + byte_offset, byte_strides)


def current_stream(device: int) -> int:
    return cupy.cuda.get_current_stream(device).ptr
