"""Runs in a process of its own, with the test double of HIP in argv[1]. CPU arrays pose as those of
PyTorch's and CuPy's ROCm builds, on device 1. Prints the stream that each call was launched on."""

import ctypes
import sys
import types

import numpy as np
import torch

import anystride as ax

ROCM, DEVICE = 10, 1  # DLPack's kDLROCM.
TORCH_STREAM, CUPY_STREAM = 0x1000, 0x2000
Words = ctypes.POINTER(ctypes.c_int32)
Borrow = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.c_void_p, Words)
CurrentStream = ctypes.PYFUNCTYPE(
    ctypes.c_int, ctypes.c_int32, ctypes.c_int32, ctypes.POINTER(ctypes.c_void_p)
)
CAPSULE_NAME = b"dlpack_exchange_api"


class ExchangeTable(ctypes.Structure):
    _fields_ = (("head", ctypes.c_uint64 * 5), ("borrow", Borrow), ("stream", CurrentStream))


def pose_torch():
    pointer_of = ctypes.pythonapi.PyCapsule_GetPointer
    pointer_of.restype = ctypes.POINTER(ExchangeTable)
    real = pointer_of(ctypes.py_object(torch.Tensor.__dlpack_c_exchange_api__), CAPSULE_NAME)[0]

    def borrow(tensor, words):
        status = real.borrow(tensor, words)
        words[2], words[3] = ROCM, DEVICE
        return status

    def stream(device_type, device, result):
        result[0] = TORCH_STREAM if (device_type, device) == (ROCM, DEVICE) else None
        return 0

    table = ExchangeTable(real.head, Borrow(borrow), CurrentStream(stream))
    new_capsule = ctypes.pythonapi.PyCapsule_New
    new_capsule.restype = ctypes.py_object
    torch.Tensor.__dlpack_c_exchange_api__ = new_capsule(ctypes.byref(table), CAPSULE_NAME, None)
    from anystride._torch import adapter

    adapter.sample_tensors = list  # Turns off the shortcut past that table.
    return table


def pose_cupy():
    class ndarray:
        __module__ = "cupy"

        def __init__(self, host):
            self.host, self.dtype = host, host.dtype
            self.shape, self.strides = host.shape, host.strides
            self.data = types.SimpleNamespace(ptr=host.ctypes.data, device_id=DEVICE)

    cupy = sys.modules["cupy"] = types.ModuleType("cupy")
    cupy.ndarray = ndarray
    cupy.cuda = types.SimpleNamespace(
        runtime=types.SimpleNamespace(is_hip=True),
        get_current_stream=lambda device: types.SimpleNamespace(ptr=CUPY_STREAM),
    )
    return cupy


if __name__ == "__main__":
    hip = ctypes.CDLL(sys.argv[1])
    hip.fake_hip_last_stream.restype = ctypes.c_void_p
    table = pose_torch()
    x = torch.ones(300, 200)
    ax.add(x, 1, out=torch.empty(200, 300).T)
    print("torch", hex(hip.fake_hip_last_stream(DEVICE)))
    cupy = pose_cupy()
    ax.add(cupy.ndarray(np.ones(9)), 1, out=cupy.ndarray(np.empty(9)))
    print("cupy", hex(hip.fake_hip_last_stream(DEVICE)))
    print(ax.fuse(torch.neg).explain(x))
