import enum
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

OP_TABLE: tuple[tuple[str, int], ...]
OPEN_END: int
ENGINE_TABLE: int

DType = enum.Enum(
    "DType",
    "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float8_e4m3fn float8_e5m2 "
    "float8_e4m3fnuz float8_e5m2fnuz float16 bfloat16 float32 float64 complex64 complex128",
)
NodeKind = enum.Enum(
    "NodeKind",
    "convert bitcast assign full full_like arange permute transpose slice select chunk unsqueeze "
    "squeeze expand view unflatten reshape flatten cat flip roll pad repeat repeat_interleave "
    "pixel_shuffle pixel_unshuffle",
)
Order = enum.Enum("Order", "keep row_major column_major channels_last")
Kink = enum.Enum("Kink", "own clamp hardtanh")
Rounding = enum.Enum("Rounding", "fused eager")
Kind = enum.Enum("Kind", "torch numpy cupy number numpy_scalar other")
Fetch = enum.Enum("Fetch", "given constant attribute item length keys code variable cell")
Check = enum.Enum("Check", "same equal slot type object array number")

class Tuning:
    unroll: bool
    interleave: bool
    mixed_vectors: bool
    threads: int
    lanes: int
    steps: int

class Report:
    text: str
    kernels: list[tuple[str, str, bytes]]
    bytes_moved: int
    temporary_bytes: int

class Dispatcher:
    function: Callable[..., Any]
    def __init__(
        self,
        function: Callable[..., Any],
        rounding: Rounding,
        tuning: Tuning,
        handles_out: bool,
        bind: Callable[[Any, Any], Any] | None,
        /,
    ) -> None: ...
    def __call__(self, /, *args: Any, **kwargs: Any) -> Any: ...
    def __get__(self, instance: object, owner: type | None = None, /) -> Any: ...
    def _pointwise_operands(self, /, *args: Any, **kwargs: Any) -> list[Any] | None: ...
    def _explain(self, arch: str, /, *args: Any, **kwargs: Any) -> tuple[Report, str]: ...

class Tape:
    reads: list[bool]
    differentiable: list[bool]
    def backward(self, given: list[Any], /) -> list[Any]: ...

ConvKernel = enum.Enum("ConvKernel", "automatic direct gemm gemm_split_batch")
ConvVariant = enum.Enum("ConvVariant", "plain maxpool resize_add")

class ConvOptions: ...

class ConvLayer:
    def __init__(self, weight: Any, bias: Any, options: ConvOptions, /) -> None: ...
    def run(
        self, variant: ConvVariant, epilogue: Dispatcher | None, arguments: Any, outputs: Any, /
    ) -> Any: ...
    def explain(
        self,
        variant: ConvVariant,
        epilogue: Dispatcher | None,
        arguments: Any,
        outputs: Any,
        arch: str,
        /,
    ) -> Report: ...

class Proxy: ...

def add_beside_slot(cls: type, name: str, method: Callable[..., Any], /) -> None: ...
def size_of(dtype: DType, /) -> int: ...
def kind_of(value: object) -> Kind: ...
def is_tracing() -> bool: ...
def peek(value: object) -> Any:
    """The number or argument behind a proxy, with no guard. None for a computed array."""

# The rest act on this thread's active trace.

def add_op(code: int, /, *operands: Any) -> Any: ...
def add_kinked_op(kink: Kink, code: int, /, *operands: Any) -> Any: ...
def add_node(
    kind: NodeKind,
    inputs: tuple[Any, ...],
    integers: Iterable[int] = (),
    dtype: DType | None = None,
    order: Order = ...,
) -> Any: ...
def detach(array: Any, /) -> Any: ...
def compute(function: Callable[..., Any], /, *inputs: Any) -> Any:
    """A proxy for a pure function of numbers, which each call computes again."""

def consult(function: Callable[..., Any], /, *inputs: Any) -> Any:
    """The function's value. The trace holds only while it gives the same."""

def force(value: Any) -> Any:
    """The number behind a proxy. The trace holds only for that value."""

def require_retrace(reason: str, /) -> None: ...
def adapter_for(*operands: Any) -> Any: ...
def may_copy_for_view(array: Any, /) -> bool: ...
def is_written(array: Any, /) -> bool: ...
def is_op_result(array: Any, /) -> bool: ...
def trust_halves(array: Any, axis: int, /) -> bool: ...
def note_refusal(message: str, /) -> None: ...
def can_run_on(device: int, /) -> bool: ...

# The trace holds only for arrays that give the same answers. The CPU is device -1.

def device_of(array: Any, /) -> int: ...
def dtype_of(array: Any, /) -> DType: ...
def rank_of(array: Any, /) -> int: ...
def shape_of(array: Any, /) -> tuple[int, ...]: ...
def byte_strides_of(array: Any, /) -> tuple[int, ...]: ...

# What the library finds on this machine. include/anystride/system.h describes each.

class CpuInfo:
    instruction_set: str
    threads: int

class GpuInfo:
    device: str
    name: str
    arch: str
    multiprocessors: int

class CompilerInfo:
    name: str
    library: Path

class CacheInfo:
    directory: Path | None
    untrusted: bool
    entries: int
    bytes: int
    capacity: int

class KernelCounts:
    compiled: int
    loaded_from_disk: int

def version() -> str: ...
def cpu_info() -> CpuInfo: ...
def gpu_info() -> list[GpuInfo]: ...
def compiler_info(arch: str = ...) -> CompilerInfo: ...
def add_library_folder(folder: str | Path) -> None: ...
def cache_info() -> CacheInfo: ...
def clear_cache() -> None: ...
def kernel_counts() -> KernelCounts: ...
