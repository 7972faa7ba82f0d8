"""What the bindings need from PyTorch. A warm call uses only the C functions named here."""

import functools
from typing import Any

import torch
from torch.autograd import forward_ad

from .. import _core
from .._core import DType
from .._errors import Diversion, refuse
from .._graph import convert, is_floating
from .._numbers import is_number
from .codes import dtype_code, dtype_object, is_supported, largest, order_of
from .diverted import check_has_memory
from .mode import TensorProxy, TracingMode

__all__ = ["dtype_code", "dtype_object", "largest", "order_of"]

if not hasattr(torch.Tensor, "__dlpack_c_exchange_api__"):
    raise RuntimeError(f"anystride needs PyTorch 2.10 or later, but this is {torch.__version__}")

_C: Any = torch._C

ARRAY_TYPE = torch.Tensor
PARAMETER_TYPE = torch.nn.Parameter
PROXY_TYPE = TensorProxy
EXCHANGE_TABLE = torch.Tensor.__dlpack_c_exchange_api__
FORWARD_AD_GLOBALS = vars(forward_ad)

current_device = getattr(_C, "_cuda_getDevice", torch.cuda.current_device)
gpu_count = torch.cuda.device_count
in_inference_mode = torch.is_inference_mode_enabled
increment_version = _C._increment_version
is_grad_enabled = torch.is_grad_enabled
push_mode = functools.partial(_C._push_on_torch_function_stack, TracingMode())
pop_mode = _C._pop_torch_function_stack


def default_float() -> DType:
    return dtype_code(torch.get_default_dtype())


def sample_tensors() -> list[torch.Tensor]:
    """A plain tensor, and one with each property that the bindings ask PyTorch's C++ about."""
    new = functools.partial(torch.empty, (), dtype=torch.complex64, device="cpu")
    with _C.DisableTorchFunction(), _C._DisableTorchDispatch(), _C._DisableFuncTorch():
        with torch.inference_mode():
            inference = new()
        with torch.inference_mode(False):
            return [new(), new().conj(), new().conj().imag, new(requires_grad=True), inference]


def empty_on_device(shape: Any, strides: Any, dtype: torch.dtype, device: Any) -> torch.Tensor:
    return torch.empty_strided(shape, strides, dtype=dtype, device=device)


def _allocator(device: str) -> Any:
    general = functools.partial(empty_on_device, device=device)
    return getattr(_C._dynamo.guards, f"_empty_strided_{device}", general)


empty_cpu = _allocator("cpu")
empty_cuda = _allocator("cuda")


def alias(
    tensor: torch.Tensor, dtype: torch.dtype, shape: Any, byte_strides: Any, byte_offset: int
) -> torch.Tensor:
    start = int(tensor.storage_offset()) * tensor.element_size() + byte_offset
    if any(n < 0 or n % dtype.itemsize for n in (start, *byte_strides)):
        raise ValueError(f"PyTorch has no {dtype} view with the byte strides {list(byte_strides)}")
    strides = [stride // dtype.itemsize for stride in byte_strides]
    tensor = tensor.detach()
    if dtype != tensor.dtype:
        # Through an empty view, so that the result shares the tensor's version counter.
        tensor = tensor.as_strided((0,), (1,), 0).view(dtype)
    return tensor.as_strided(shape, strides, start // dtype.itemsize)


def autocast(operands: tuple[Any, ...]) -> Any:
    """The operands of an op that CUDA's autocast runs in float32. The CPU's has no such op here."""
    if not _core.consult(_C._is_any_autocast_enabled):
        return operands
    if not _core.consult(torch.is_autocast_enabled, "cuda"):
        return operands
    return [convert(x, DType.float32) if _is_narrow_on_gpu(x) else x for x in operands]


def _is_narrow_on_gpu(x: Any) -> bool:
    if is_number(x) or not is_floating(x):
        return False
    return _core.size_of(_core.dtype_of(x)) < 4 and _core.device_of(x) >= 0


def why_unreadable(tensor: torch.Tensor) -> str:
    check_has_memory(tensor)
    if type(tensor) not in (ARRAY_TYPE, PARAMETER_TYPE):
        name = type(tensor).__name__
        return f"cannot read the tensor subclass {name}, which may give ops its own meaning"
    if tensor.is_nested or tensor.layout != torch.strided:
        kind = "nested" if tensor.is_nested else str(tensor.layout)
        return f"cannot read a {kind} tensor; only strided tensors are supported"
    if tensor.device.type not in ("cpu", "cuda"):
        return f"cannot read a tensor on {tensor.device}; only the CPU, CUDA and ROCm are supported"
    if not is_supported(tensor.dtype):
        return f"the dtype {tensor.dtype} is not supported"
    if tensor.is_conj():
        return "a tensor has its conjugate bit set; pass tensor.resolve_conj()"
    if tensor.is_neg():
        return "a tensor has its negative bit set; pass tensor.resolve_neg()"
    return "cannot read a tensor that has no memory of its own, as under vmap, grad or jvp"


def check_no_tangent(tensor: torch.Tensor) -> None:
    if forward_ad.unpack_dual(tensor).tangent is not None:
        refuse("a tensor has a forward-mode gradient, which anystride does not compute")


def check_observers() -> None:
    """Whatever watches PyTorch's ops would not see the kernel."""
    if _C._is_tracing():
        refuse("cannot run under torch.jit.trace, which would not see the kernel")
    if _C._len_torch_dispatch_stack():
        raise Diversion
    # PyTorch's own, such as the one that sets the default device, leave ops their meaning.
    for position in range(_C._len_torch_function_stack()):
        cls = type(_C._get_function_stack_at(position))
        if not cls.__module__.startswith(("torch.", "anystride.")):
            refuse(
                f"cannot run under the function mode {cls.__name__}, which would not see the ops"
            )
