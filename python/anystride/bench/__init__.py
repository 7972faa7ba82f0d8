"""The benchmark behind `anystride bench`. docs/benchmarks.md has the method."""

from .cases import Case, elementwise_cases
from .contestants import Contestant, ours, peer
from .machine import Machine, find_machine
from .throughput import measure, throughput
from .variants import random_permutations, redrawn, scaled

__all__ = [
    "Case",
    "Contestant",
    "Machine",
    "elementwise_cases",
    "find_machine",
    "measure",
    "ours",
    "peer",
    "random_permutations",
    "redrawn",
    "scaled",
    "throughput",
]
