"""The device that is measured: how to fill it, time it, and find its floor."""

import ctypes
import functools
import importlib
import importlib.util
import itertools
import math
import statistics
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

from . import numpy_dialect
from .cases import Array, Case, Dialect, N

Function = Callable[..., Array]
ArgumentSets = Sequence[Sequence[Any]]

_BUDGET_SECONDS = 0.02
_FEWEST_SAMPLES = 5
_MOST_SAMPLES = 50
_MOST_ARGUMENT_SETS = 256
_FREED_BYTES_A_SECOND = 200e9


class Machine(ABC):
    name: str
    full_scale: float
    """The share of each case's elements that suits this device."""
    uncached_bytes: int
    """Work that touches this much between two uses of an array finds it in memory, not a cache."""

    def __init__(self, xp: Dialect, device: str) -> None:
        self.xp = xp
        self.device = device
        self.uses_torch = xp is not numpy_dialect

    def random(self, dtype: Any, *shape: int) -> Array:
        return self.xp.random(dtype, *shape, device=self.device)

    def arguments(self, case: Case) -> Sequence[Any]:
        return case.arguments(self.xp, self.random)

    def argument_maker(self, case: Case) -> Callable[[], Sequence[Any]]:
        """Makes sets of the same values in new memory. Drawing each took a third of a short run."""
        drawn = functools.cache(lambda position, *description: self.random(*description))

        def make() -> Sequence[Any]:
            positions = itertools.count()
            return case.arguments(self.xp, lambda *d: self.xp.copy(drawn(next(positions), *d)))

        return make

    def sets_to_rotate(self, bytes_moved: int) -> int:
        return min(math.ceil(self.uncached_bytes / bytes_moved), _MOST_ARGUMENT_SETS)

    def seconds(self, function: Function, sets: ArgumentSets) -> float:
        """The median time of one call, taking the sets of arguments in turn."""
        sample = self._sampler(function, sets)
        (first,) = sample(1)
        count = math.ceil(_BUDGET_SECONDS / (first * self._calls_per_sample(sets)))
        return statistics.median(sample(min(max(count, _FEWEST_SAMPLES), _MOST_SAMPLES)))

    @functools.cached_property
    def streaming_rate(self) -> float:
        """Bytes a second, read plus written, of the array library's own negation of f32.

        A plain copy would not do: in a CUDA graph it becomes a memcpy node, which is slower.
        """
        x = self.random(self.xp.DTYPES["f32"], int(N * self.full_scale))
        return 2 * x.nbytes / min(self.seconds(lambda x: -x, [(x,)]) for _ in range(3))

    def _calls_per_sample(self, sets: ArgumentSets) -> int:
        return len(sets)

    def _rotation(self, function: Function, sets: ArgumentSets) -> Callable[[], None]:
        # Each set keeps its result until its next turn, so the results rotate too.
        results: list[Array] = [None] * len(sets)

        def rotate() -> None:
            for call in range(self._calls_per_sample(sets)):
                turn = call % len(sets)
                results[turn] = None
                results[turn] = function(*sets[turn])

        return rotate

    @abstractmethod
    def synchronize(self) -> None: ...

    @abstractmethod
    def _sampler(self, function: Function, sets: ArgumentSets) -> Callable[[int], list[float]]:
        """Warms up, and returns a function that takes so many samples of the seconds a call."""


class Cpu(Machine):
    name = "the CPU"
    full_scale = 1 / 8
    uncached_bytes = 64 << 20

    def __init__(self, xp: Dialect) -> None:
        super().__init__(xp, "cpu")
        # Page faults on a fresh result would swamp every contestant, so glibc must reuse its heap.
        trim_threshold, mmap_max = -1, -4
        libc = ctypes.CDLL(None)
        libc.mallopt(trim_threshold, -1)
        libc.mallopt(mmap_max, 0)

    def synchronize(self) -> None:
        """Calls on the CPU have finished when they return."""

    def _sampler(self, function: Function, sets: ArgumentSets) -> Callable[[int], list[float]]:
        rotate = self._rotation(function, sets)
        rotate()

        def one_sample() -> float:
            start = time.perf_counter()
            rotate()
            return (time.perf_counter() - start) / len(sets)

        return lambda count: [one_sample() for _ in range(count)]


class Gpu(Machine):
    """Times replays of a CUDA graph, which leaves the cost of the Python call out."""

    def __init__(self, xp: Dialect) -> None:
        super().__init__(xp, "cuda")
        self._cuda = importlib.import_module("torch").cuda
        properties = self._cuda.get_device_properties(self._cuda.current_device())
        self.name = properties.name
        # Checking the largest case in float64 takes about 12 GB.
        self.full_scale = min(1.0, properties.total_memory / 24e9)
        self.uncached_bytes = 5 * properties.L2_cache_size

    def synchronize(self) -> None:
        self._cuda.synchronize()

    def _free_cached_memory(self) -> None:
        """A capture would do it too. After 21 GiB, an H100 streamed 16% slower for 35 ms."""
        held = self._cuda.memory_reserved()
        self._cuda.empty_cache()
        time.sleep((held - self._cuda.memory_reserved()) / _FREED_BYTES_A_SECOND)

    def _calls_per_sample(self, sets: ArgumentSets) -> int:
        # The gap between two replays is a few microseconds, which several calls share.
        return len(sets) * math.ceil(10 / len(sets))

    def _sampler(self, function: Function, sets: ArgumentSets) -> Callable[[int], list[float]]:
        function(*sets[0])  # A compiler may tune, and so synchronise, on its first call.
        self._free_cached_memory()
        graph = self._cuda.CUDAGraph()
        with self._cuda.graph(graph):
            self._rotation(function, sets)()
        calls = self._calls_per_sample(sets)

        def sample(count: int) -> list[float]:
            events = [self._cuda.Event(enable_timing=True) for _ in range(count + 1)]
            for event in events:  # The first replay only keeps the GPU busy until the second.
                graph.replay()
                event.record()
            self.synchronize()
            return [a.elapsed_time(b) / 1e3 / calls for a, b in itertools.pairwise(events)]

        return sample


def find_machine(device: str | None = None, library: str | None = None) -> Machine:
    """By default, PyTorch if it is installed, on a GPU if it sees one."""
    has_torch = importlib.util.find_spec("torch") is not None
    library = library or ("torch" if has_torch else "numpy")
    if library == "torch" and not has_torch:
        raise RuntimeError("PyTorch is not installed")
    xp = importlib.import_module(f"{__package__}.{library}_dialect")
    has_gpu = library == "torch" and importlib.import_module("torch").cuda.is_available()
    if device == "cuda" and not has_gpu:
        raise RuntimeError("measuring a GPU needs a build of PyTorch that sees one")
    return Gpu(xp) if has_gpu and device != "cpu" else Cpu(xp)
