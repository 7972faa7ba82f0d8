"""Every case of the benchmark, at a small size, against eager PyTorch."""

import functools

import pytest
from differential import check

from anystride import bench
from anystride.bench import torch_dialect
from anystride.bench.cases import small_cases

CASES = bench.elementwise_cases(torch_dialect) + small_cases(torch_dialect)


@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case.group}: {case.name}")
def test_a_workload_is_one_cached_launch_that_matches_eager(case, device):
    small = bench.scaled(case, 1 if case.group == "small" else 0.0005)
    make = functools.partial(torch_dialect.random, device=device)
    arguments = lambda: small.arguments(torch_dialect, make)
    report = check(small.op, arguments).explain(*arguments())
    assert (len(report.kernels), report.temporary_bytes, report.retrace_reason) == (1, 0, None)
