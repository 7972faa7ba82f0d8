"""What AMD's compilers make of the elementwise kernels."""

import math
from random import Random

import pytest
import torch
from numerics import definitions
from numerics.exact import DTYPES, FLOATS
from numerics.functions import FUNCTIONS

import anystride as ax
from anystride.bench import torch_dialect
from anystride.bench.cases import elementwise_cases

from .code_objects import TARGETS, compiled, needs_hiprtc, needs_llvm

pytestmark = [needs_hiprtc, needs_llvm]
CASES = {case.name: case for case in elementwise_cases(torch_dialect)}
REAL_DTYPES = [name for name in DTYPES if "complex" not in name]
WIDE_LOAD = r"global_load_(dwordx4|b128)"
WIDE_STORE = r"global_store_(dwordx4|b128)"


def kernel(function, *arguments, arch="gfx942", **tuning):
    fused = ax.fuse(function, tuning=ax.Tuning(**tuning))
    return compiled(lambda arch: fused.explain(*arguments, arch=arch), arch)


def case_kernel(name, arch, **tuning):
    arguments = CASES[name].arguments(torch_dialect, torch_dialect.empty)
    return kernel(CASES[name].op, *arguments, arch=arch, **tuning)


@pytest.mark.parametrize("arch", TARGETS)
@pytest.mark.parametrize("name", CASES)
def test_a_case_has_16_byte_accesses_and_no_scratch(name, arch):
    code = case_kernel(name, arch)
    assert code.scratch_bytes == 0
    assert code.wave_size == (32 if arch == "gfx1100" else 64)
    assert code.matching(f"{WIDE_LOAD}|{WIDE_STORE}")
    assert not code.matching("flat_")


@pytest.mark.parametrize("arch", TARGETS)
def test_a_thread_issues_all_its_loads_before_it_waits_for_one(arch):
    code = case_kernel("add bf16", arch, steps=4)
    steps = code.matching(f"{WIDE_LOAD}|{WIDE_STORE}|s_waitcnt vmcnt")
    first = steps.index(code.matching(WIDE_LOAD)[0])
    assert steps[first : first + 8] == code.matching(WIDE_LOAD)
    assert len(code.matching(WIDE_STORE)) == 4


@pytest.mark.parametrize("arch", TARGETS)
def test_only_a_call_larger_than_the_cache_is_non_temporal(arch):
    def marked(count):
        accesses = kernel(torch.neg, torch.empty(count), arch=arch).matching(
            f"{WIDE_LOAD}|{WIDE_STORE}"
        )
        return {bool({"nt", "slc"} & set(access.split())) for access in accesses}

    assert marked(1 << 27) == {True}
    assert marked(1 << 19) == {False}


@pytest.mark.parametrize(
    ("arch", "dtype", "is_native"),
    [
        ("gfx942", torch.float8_e4m3fnuz, True),
        ("gfx942", torch.float8_e5m2fnuz, True),
        ("gfx942", torch.float8_e4m3fn, False),
        ("gfx90a", torch.float8_e4m3fnuz, False),
    ],
)
def test_fp8_uses_the_instructions_only_for_the_formats_that_they_mean(arch, dtype, is_native):
    x = torch.empty(1 << 20, dtype=dtype)
    code = kernel(lambda x: (x.float() * 3).to(dtype), x, arch=arch)
    assert bool(code.matching(r"v_cvt_pk_f32_(fp8|bf8)")) == is_native
    assert bool(code.matching(r"v_cvt_pk_(fp8|bf8)_f32")) == is_native


@pytest.mark.parametrize("arch", TARGETS)
def test_arithmetic_rounds_as_on_other_back_ends(arch):
    x = torch.empty(1 << 20)
    assert not kernel(lambda a, b: (a * b + a, (a * b).half()), x, x.clone(), arch=arch).matching(
        r"v_(pk_|dual_)?(fma|mad)\w*_f(16|32)"
    )
    # The bare instructions are right only to 1 ulp.
    assert kernel(torch.div, x, x.clone(), arch=arch).matching("v_div_fixup_f32")
    assert kernel(torch.sqrt, x, arch=arch).matching("v_fma_f32")


@pytest.mark.sample(5)
@pytest.mark.parametrize("arch", TARGETS)
@pytest.mark.parametrize("name", DTYPES)
def test_every_op_compiles(name, arch):
    category = definitions.category(name)
    exact = [op for op, row in definitions.DEFINITIONS.items() if category in row.categories]

    def every_op(*x):
        results = [definitions.call(op, *x) for op in exact]
        if name in FLOATS:
            results += [getattr(ax, op)(*x[: row.arity]) for op, row in FUNCTIONS.items()]
        return tuple(result.clone() for result in results)

    operands = [torch.empty(100, dtype=getattr(torch, name)) for _ in range(3)]
    assert kernel(every_op, *operands, arch=arch).matching("global_store")


def random_operand(random, shape):
    """Permuted, cropped, stepped or broadcast, over memory that is never touched."""
    order = list(range(len(shape)))
    if random.random() < 0.4:
        random.shuffle(order)
    extents = [1 if random.random() < 0.15 else extent for extent in shape]
    margins = [random.choice([0, 0, 0, 1, 3]) for _ in shape]
    step = random.choice([1, 1, 1, 1, 2])
    whole = [extents[axis] + margins[axis] for axis in order] + [step]
    x = torch.empty(whole, dtype=getattr(torch, random.choice(REAL_DTYPES)))[..., 0]
    x = x[tuple(slice(margins[axis], None) for axis in order)]
    return x.movedim(list(range(len(shape))), order).expand(shape)


@pytest.mark.sample(40)
@pytest.mark.parametrize("arch", TARGETS)
@pytest.mark.parametrize("seed", range(100))
def test_random_layouts_and_dtypes_need_no_scratch(seed, arch):
    random = Random(seed)
    shape = [random.choice([2, 3, 4, 7, 16, 33, 64, 250]) for _ in range(random.randint(0, 3))]
    rest = 2 ** random.choice([12, 20, 27]) // math.prod(shape) + random.randint(0, 1)
    shape.insert(random.randint(0, len(shape)), max(rest, 1))
    operands = [random_operand(random, shape) for _ in range(random.randint(1, 3))]
    dtype = getattr(torch, random.choice(REAL_DTYPES))

    def total(*operands):
        return sum(x.float() for x in operands).to(dtype).contiguous()

    assert kernel(total, *operands, arch=arch).scratch_bytes == 0


@pytest.mark.parametrize("arch", TARGETS)
def test_a_non_temporal_store_may_be_one_word(arch):
    code = kernel(lambda x: x.T.contiguous().to(torch.uint8), torch.empty(9000, 9000), arch=arch)
    assert code.matching(r"global_store_(dword|b32) .*\b(nt|slc)\b")


@pytest.mark.parametrize("arch", ["gfx908", "gfx1030"])
def test_other_architectures_compile(arch):
    assert case_kernel("quantise and transpose to fp8", arch).scratch_bytes == 0


def test_an_architecture_that_the_compiler_does_not_know_is_an_error():
    with pytest.raises(RuntimeError, match="cannot compile for gfx9999"):
        ax.fuse(torch.neg).explain(torch.empty(9), arch="gfx9999")


def test_text_after_an_architecture_is_refused():
    with pytest.raises(ValueError, match="is not an architecture"):
        ax.fuse(torch.neg).explain(torch.empty(9), arch="gfx942 -O0")
