"""The benchmark must notice wrong answers, and count bytes and draw cases as it says."""

import math
import shutil
from functools import partial

import numpy as np
import pytest
import torch

import anystride as ax
from anystride import bench
from anystride.bench import cub_peer
from anystride.bench import torch_dialect as xp
from anystride.bench.calls import call_cases
from anystride.bench.check import Reference
from anystride.bench.contestants import OTHER_LIBRARIES, ablations, other_library
from anystride.bench.expressions import expression_cases, numexpr_peer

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


def test_each_set_of_arguments_has_memory_of_its_own(machine):
    make = machine.argument_maker(bench.scaled(CASES["ragged rows f32"], 0.001))
    (a, b), (c, d) = make(), make()
    assert len({x.untyped_storage().data_ptr() for x in (a, b, c, d)}) == 4
    assert a.stride() == c.stride()
    assert torch.equal(a, c)
    assert not torch.equal(a[:, :-1], b[:, 1:])


@pytest.mark.parametrize("name", OTHER_LIBRARIES)
def test_another_library_does_the_same_work(name):
    if OTHER_LIBRARIES[name] == "cuda" and not torch.cuda.is_available():
        pytest.skip("needs a GPU")
    if name == "cupy":
        pytest.importorskip("cupy")
    if name == "cub" and not shutil.which("nvcc"):
        pytest.skip("needs nvcc")
    machine = bench.find_machine(OTHER_LIBRARIES[name])
    peer = other_library(name, machine)
    cases = [bench.scaled(case, 0.0001) for case in CASES.values() if peer.op_of(case)]
    assert len(cases) >= 15
    for case in cases:
        arguments = machine.arguments(case)
        result = torch.from_dlpack(peer.prepare(peer.op_of(case))(*arguments))
        expected = case.op(*arguments)
        assert result.dtype == expected.dtype
        torch.testing.assert_close(result.float(), expected.float(), rtol=0.01, atol=0.01)


def test_numexpr_does_the_same_work():
    machine, peer = bench.find_machine(library="numpy"), numexpr_peer()
    for case in expression_cases():
        arguments = machine.arguments(bench.scaled(case, 1e-6))
        result = peer.op_of(case)(*arguments)
        np.testing.assert_allclose(result, case.op(*arguments), atol=1e-5, strict=True)


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("nvcc"), reason="needs nvcc")
@pytest.mark.parametrize("name", [name for name in CASES if cub_peer.translated(CASES[name])])
def test_each_case_of_cubs_compiles(name):
    case = CASES[name]
    arguments = bench.scaled(case, 1e-6).arguments(xp, partial(xp.random, device="cpu"))
    dtypes = tuple(x.dtype for x in arguments if xp.is_array(x))
    assert (
        cub_peer.build(case.op, dtypes, case.op(*arguments).dtype, "sm_90").__name__ == "transform"
    )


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
