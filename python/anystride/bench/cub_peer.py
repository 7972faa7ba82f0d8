"""`cub::DeviceTransform` as a peer, for the cases whose arrays are flat. nvcc builds each."""

import ctypes
import functools
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import torch

from . import torch_dialect as xp
from .cases import Case, add, mul
from .machine import Function

_EXPRESSIONS: dict[Function, str] = {
    add: "a + b",
    mul: "a * b",
    xp.cast: "a",
    xp.gelu: "0.5f * a * (1 + erff(a * 0.70710678f))",
    xp.where: "a ? b : c",
}
_TYPES = {
    torch.bool: "bool",
    torch.uint8: "uint8_t",
    torch.int8: "int8_t",
    torch.int16: "int16_t",
    torch.int32: "int32_t",
    torch.float8_e4m3fn: "__nv_fp8_e4m3",
    torch.float8_e5m2: "__nv_fp8_e5m2",
    torch.float16: "__half",
    torch.bfloat16: "__nv_bfloat16",
    torch.float32: "float",
}
_SOURCE = """
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>
#include <cub/device/device_transform.cuh>

struct Op {{
  __device__ {result} operator()({parameters}) const {{
    {widened}
    return static_cast<{result}>({expression});
  }}
}};

extern "C" const char* transform(void** in, {result}* out, int64_t count, cudaStream_t stream) {{
  const cudaError_t status =
      cub::DeviceTransform::Transform(cuda::std::make_tuple({inputs}), out, count, Op{{}}, stream);
  return status == cudaSuccess ? nullptr : cudaGetErrorString(status);
}}
"""


def translated(case: Case) -> Function | None:
    return case.op if len(case.sizes) == 1 and case.op in _EXPRESSIONS else None


@functools.cache
def build(op: Function, dtypes: tuple[torch.dtype, ...], result: torch.dtype, arch: str) -> Any:
    """The C function that runs `op`. Floats are computed in float32, as PyTorch computes them."""
    types = [_TYPES[dtype] for dtype in dtypes]
    source = _SOURCE.format(
        result=_TYPES[result],
        parameters=", ".join(f"{type} x{i}" for i, type in enumerate(types)),
        widened=" ".join(
            f"const auto {name} = {'float' if dtype.is_floating_point else ''}(x{i});"
            for i, (name, dtype) in enumerate(zip("abc", dtypes))
        ),
        expression=_EXPRESSIONS[op],
        inputs=", ".join(f"static_cast<const {type}*>(in[{i}])" for i, type in enumerate(types)),
    )
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "peer.cu").write_text(source)
        options = ["-std=c++17", "-O3", f"-arch={arch}", "-shared", "-Xcompiler=-fPIC"]
        subprocess.run(["nvcc", *options, "peer.cu", "-o", "peer.so"], cwd=folder, check=True)
        function = ctypes.CDLL(f"{folder}/peer.so").transform
    function.argtypes = [ctypes.c_void_p, ctypes.c_void_p, ctypes.c_int64, ctypes.c_void_p]
    function.restype = ctypes.c_char_p
    return function


def on_cub(op: Function) -> Function:
    arch = "sm_{}{}".format(*torch.cuda.get_device_capability())

    def call(*arguments: Any) -> torch.Tensor:
        tensors = [x for x in arguments if torch.is_tensor(x)]
        dtypes = tuple(x.dtype for x in tensors)
        dtype = arguments[1] if op is xp.cast else functools.reduce(torch.promote_types, dtypes)
        result = tensors[0].new_empty(tensors[0].shape, dtype=dtype)
        addresses = (ctypes.c_void_p * len(tensors))(*(x.data_ptr() for x in tensors))
        stream = torch.cuda.current_stream().cuda_stream
        transform = build(op, dtypes, dtype, arch)
        if error := transform(addresses, result.data_ptr(), result.numel(), stream):
            raise RuntimeError(error.decode())
        return result

    return call
