"""The benchmark must notice wrong answers, and count bytes and draw cases as it says."""

import math

import pytest
import torch

import anystride as ax
from anystride import bench
from anystride.bench import torch_dialect as xp
from anystride.bench.calls import call_cases
from anystride.bench.check import Reference
from anystride.bench.contestants import ablations

CASES = {case.name: case for case in bench.elementwise_cases(xp)}


@pytest.fixture(scope="module")
def machine():
    return bench.find_machine()


def spoil_last(value):
    def spoil(result):
        result[-1, -1] += value
        return result

    return spoil


@pytest.mark.parametrize(
    ("name", "spoil", "message"),
    [
        ("transpose u8", spoil_last(1), "1 of"),
        ("transpose f32", spoil_last(1e-3), "1 of"),
        ("transpose bf16", spoil_last(math.nan), "1 of"),
        ("transpose bf16", torch.Tensor.float, "torch.float32"),
        ("transpose bf16", lambda result: result.T.contiguous().T, "strides"),
    ],
)
def test_a_wrong_result_fails_its_case_and_is_not_timed(machine, name, spoil, message):
    wrong = bench.Contestant("wrong", lambda op: lambda *arguments: spoil(op(*arguments)))
    case = bench.scaled(CASES[name], 0.001)
    results = bench.throughput(machine, [case], [wrong, bench.ours()])
    (row,) = results.rows
    assert row.failed
    assert message in row.errors["wrong"]
    assert list(row.figures) == ["anystride"]
    assert list(results.summary(results.rows)["worst"]) == ["anystride"]


def test_a_peer_that_raises_does_not_fail_the_case(machine):
    broken = bench.Contestant("broken", lambda op: lambda *arguments: 1 / 0, is_peer=True)
    row = bench.measure(machine, bench.scaled(CASES["add u8"], 0.001), [bench.ours(), broken])
    assert not row.failed
    assert "ZeroDivisionError" in row.errors["broken"]


def test_every_ablation_gives_right_answers(machine):
    row = bench.measure(machine, bench.scaled(CASES["f32 + bf16"], 0.001), ablations())
    assert len(row.figures) == 3


def test_the_floor_counts_a_broadcast_element_once():
    x, row = torch.ones(5, 7, dtype=torch.float16), torch.ones(7).expand(5, 7)
    assert Reference(xp, torch.add, (x, row)).bytes_moved == 35 * 2 + 7 * 4 + 35 * 4


def test_scaling_keeps_odd_and_short_axes():
    case = CASES["batch of 7x9 transposes f32"]
    assert bench.scaled(case, 1 / 64).sizes == (1 << 14, 7, 9)
    assert bench.scaled(CASES["transpose bf16, odd"], 1 / 4).sizes == (5003, 6145)


def test_a_seed_fixes_the_redrawn_sizes_and_dtypes():
    def draw(seed):
        cases = [bench.redrawn(xp, case, seed) for case in CASES.values()]
        return [(case.dtypes, case.sizes) for case in cases]

    assert draw(1) == draw(1) != draw(2)
    assert all(len(set(dtypes)) == len(dtypes) for dtypes, _ in draw(1))
    assert {sizes[-1] % 2 for _, sizes in draw(1)} == {0, 1}


@pytest.mark.parametrize("seed", range(3))
def test_random_permutations_have_odd_extents_and_about_200_megabytes(seed):
    for case in bench.random_permutations(xp, seed):
        (x,) = case.arguments(
            xp, lambda dtype, *shape: torch.empty(shape, dtype=dtype, device="meta")
        )
        assert all(size % 2 == 1 for size in x.shape)
        assert not x.is_contiguous()
        assert 170e6 < x.nbytes < 320e6


def test_only_the_retraced_case_is_retraced(machine):
    for case in call_cases(xp):
        report = ax.fuse(case.op).explain(*machine.arguments(case))
        assert bool(report.retrace_reason) == (case.group == "retraced"), case.name
