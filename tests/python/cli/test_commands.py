import json
import math
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pytest

import anystride as ax
from anystride import _core
from anystride.cli import main


@pytest.fixture
def cache(tmp_path, monkeypatch):
    folder = tmp_path / "cache"
    monkeypatch.setenv("ANYSTRIDE_CACHE_DIR", str(folder))
    return folder


@pytest.fixture
def bench(tmp_path, monkeypatch):
    """Runs `anystride bench`, which must succeed, and returns the JSON of its one suite."""
    # These tests read no timing, so their arrays may as well stay in the cache.
    monkeypatch.setattr("anystride.bench.machine._MOST_ARGUMENT_SETS", 2)

    def run(*arguments):
        file = tmp_path / "figures.json"
        assert main(["bench", *arguments, "--json", str(file)]) == 0
        (suite,) = json.loads(file.read_text())["suites"].values()
        return suite

    return run


def test_info_names_each_part(capsys):
    assert main(["info"]) == 0
    # The first line on each part: NVIDIA's come before AMD's.
    facts = dict(line.split(maxsplit=1) for line in capsys.readouterr().out.splitlines()[::-1])
    assert facts["anystride"] == _core.version()
    assert facts["GPU"].startswith(("cuda:", "none: "))
    assert facts["compiler"].startswith("NVRTC 1")


def test_cache_shows_and_clears_compiled_kernels(cache, capsys):
    x = np.ones(9, np.int16)
    assert ax.fuse(lambda x: (x ^ x * x) - ~x).explain(x, arch="sm_89").binary
    main(["cache"])
    assert f"{cache}, 1 kernels" in capsys.readouterr().out
    main(["cache", "clear"])
    assert f"{cache}, 0 kernels" in capsys.readouterr().out


def test_cache_says_when_it_is_not_used(cache, capsys, monkeypatch):
    cache.mkdir()
    cache.chmod(0o777)
    main(["cache"])
    assert "only you can write" in capsys.readouterr().out
    monkeypatch.setenv("ANYSTRIDE_CACHE_DIR", "")
    main(["cache"])
    assert capsys.readouterr().out.startswith("off")


@pytest.mark.parametrize("seed", [[], ["--seed", "1"]], ids=["fixed", "redrawn"])
@pytest.mark.parametrize("library", ["torch", "numpy"])
def test_bench_checks_and_times_every_group(bench, capsys, library, seed):
    suite = bench("--quick", "--scale", "0.0001", "--library", library, *seed)
    groups = ["dense", "cast", "mixed", "strided", "permute", "fused", "all"]
    assert list(suite["summary"]) == groups
    table = capsys.readouterr().out
    for row in suite["rows"]:
        assert row["figures"].keys() >= {"anystride", "eager"}
        assert row["case"] in table


def test_bench_compares_with_numpy_where_pytorch_is_absent():
    script = (
        "import runpy, sys; sys.modules['torch'] = None;"
        "runpy.run_module('anystride', run_name='__main__')"
    )
    command = [sys.executable, "-c", script, "bench", "--group", "mixed", "--scale", "0.001"]
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert "beside NumPy" in output
    assert "mixed: geometric mean" in output


def test_bench_selects_cases_and_peers(bench):
    suite = bench("--group", "dense", "--case", "add", "--skip", "u8", "--peers", "--scale", "0.01")
    assert [row["case"] for row in suite["rows"]] == ["add f32", "add bf16"]
    assert all(list(row["figures"]) == ["anystride"] for row in suite["rows"])


@pytest.mark.slow
def test_bench_times_torch_compile(bench):
    (row,) = bench("--case", "add f32", "--scale", "0.01")["rows"]
    assert row["figures"].keys() >= {"compile", "dynamic"}


def test_bench_sweeps_random_permutations(bench):
    suite = bench("permutations", "--seed", "2", "--peers", "--scale", "0.001")
    assert {len(row["details"]["sizes"]) for row in suite["rows"]} == set(range(2, 11))


def test_the_sweep_takes_every_op_and_lists_the_worst_first(bench, capsys):
    rows = bench("sweep", "--quick", "--scale", "0.00001")["rows"]
    untimed = {name for name, _ in _core.OP_TABLE} - {row["case"].split()[0] for row in rows}
    assert untimed == {"fma", "real", "imag", "conj"}
    gaps = [row["details"]["anystride µs"] / row["details"]["eager µs"] for row in rows]
    assert [row["figures"]["/ eager"] for row in rows] == gaps == sorted(gaps, reverse=True)
    table = capsys.readouterr().out
    assert rows[0]["case"] in table
    assert rows[-1]["case"] not in table


def test_the_sweep_casts_no_negative_float_to_an_unsigned_integer(bench):
    rows = bench("sweep", "--seed", "8", "--scale", "0.0001", "--case", "cast")["rows"]
    assert any(row["details"]["dtypes"] == ["bf16", "u8"] for row in rows)
    assert not any(row["errors"] for row in rows)


@pytest.mark.slow
@pytest.mark.parametrize("seed", ["0", "1"])
def test_the_whole_sweep_is_right(bench, seed):
    rows = bench("sweep", "--seed", seed, "--scale", "0.0001")["rows"]
    assert len({row["group"] for row in rows}) == 9
    assert min(math.prod(row["details"]["sizes"]) for row in rows) == 1


def test_a_peer_has_no_mean_over_cases_that_it_cannot_express(bench):
    suite = bench("--device", "cpu", "--case", "add", "--peers", "numpy", "--scale", "0.0001")
    assert [row["skipped"] for row in suite["rows"]] == [[], ["numpy"], []]
    assert ["numpy" in row["figures"] for row in suite["rows"]] == [True, False, True]
    assert "numpy" not in suite["summary"]["all"]["geometric mean"]


def test_bench_times_formulas_beside_numpy_and_numexpr(bench):
    rows = bench("expressions", "--scale", "0.00001")["rows"]
    assert len(rows) == 14
    assert all({"anystride", "eager", "numexpr"} <= set(row["figures"]) for row in rows)


def test_a_run_and_its_json_give_the_same_chart(bench, tmp_path):
    live, later = tmp_path / "live.svg", tmp_path / "later.svg"
    suite = bench("--quick", "--group", "mixed", "--scale", "0.0001", "--chart", str(live))
    assert main(["bench", "--from-json", f"{tmp_path}/figures.json", "--chart", str(later)]) == 0
    live_text, later_text = (
        [text.text for text in ElementTree.parse(file).findall(".//{*}text")]
        for file in (live, later)
    )
    assert live_text == later_text
    assert {"anystride", "eager", *(row["case"] for row in suite["rows"])} <= set(live_text)


def test_bench_times_small_calls(bench):
    assert list(bench("calls", "--quick", "--skip", "swiglu", "adaLN")["summary"]) == [
        "small",
        "single op",
        "retraced",
        "all",
    ]


def test_bench_times_first_calls_cold_and_from_disk(bench):
    (row,) = bench("first-call", "--case", "add f32", "--scale", "0.01")["rows"]
    assert row["details"]["kernels"] == 1
    assert list(row["figures"]) == ["cold", "from disk"]


def test_bench_counts_the_kernels_of_random_shapes(bench):
    (row,) = bench("shapes", "--case", "add f32")["rows"]
    assert 1 <= row["figures"]["kernels"] <= 8


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--case", "no such case"], "no case matches"),
        (["--library", "numpy", "--peers", "compile"], "has no peer 'compile'"),
        (["--library", "numpy", "--device", "cuda"], "needs a build of PyTorch"),
        (["ablation", "--device", "cpu"], "needs a GPU"),
        (["--device", "cpu", "--peers", "cub"], "needs PyTorch, and --device cuda"),
        (["calls", "--peers", "numpy"], "has no peer 'numpy'"),
        (["expressions", "--library", "torch"], "needs --library numpy"),
        (["--from-json", "figures.json"], "needs --chart"),
    ],
)
def test_bench_explains_what_it_cannot_run(capsys, arguments, message):
    assert main(["bench", *arguments]) == 1
    assert message in capsys.readouterr().err


def test_the_training_suite_checks_and_times_both_passes(bench):
    suite = bench("training", "--peers", "eager", "--scale", "0.001")
    assert [list(row["figures"]) for row in suite["rows"]] == [["anystride", "eager"]] * 2


@pytest.mark.slow
def test_the_models_suite_compares_outputs(bench):
    (row,) = bench("models", "--case", "prefill", "--scale", "0.001")["rows"]
    assert row["details"]["outputs"] == "identical"
