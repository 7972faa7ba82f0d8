"""What AMD's compilers make of the convolution kernels."""

import dataclasses

import pytest
import torch
import torch.nn.functional as F

import anystride as ax
from anystride.bench.convolutions import LAYERS, Layer

from .code_objects import TARGETS, compiled, needs_hiprtc, needs_llvm

pytestmark = [needs_hiprtc, needs_llvm]
SMALL = Layer("", 1, 32, 40, 60, 32)


def explainer(layer):
    def image(channels, scale=1):
        shape = (layer.n, channels, scale * layer.h, scale * layer.w)
        return torch.empty(shape, dtype=layer.dtype, memory_format=torch.channels_last)

    weight_dtype = layer.dtype if layer.dtype.is_floating_point else torch.int8
    weight = torch.zeros(layer.k, layer.c, layer.size, layer.size, dtype=weight_dtype)
    conv = ax.Conv2d(weight, torch.zeros(layer.k), *layer.geometry, F.relu, kernel=layer.kernel)
    target = image(layer.k, 2) if layer.variant == "resize_add" else None
    return lambda arch: conv.explain(image(layer.c), out=target, variant=layer.variant, arch=arch)


@pytest.mark.parametrize("arch", TARGETS)
@pytest.mark.parametrize("layer", LAYERS, ids=lambda layer: layer.name)
def test_a_layer_has_matrix_instructions_buffer_loads_and_no_scratch(layer, arch):
    code = compiled(explainer(layer), arch)
    assert code.scratch_bytes == 0
    product = "v_mfma" if arch != "gfx1100" else "v_wmma" if layer.k > 8 else "v_dot2"
    assert code.matching(product)
    assert code.matching("buffer_load_(dwordx4|b128)" if layer.c % 8 == 0 else "buffer_load")


@pytest.mark.parametrize(
    ("arch", "dtype", "instruction"),
    [
        ("gfx908", torch.bfloat16, "v_mfma_f32_16x16x4f32"),
        ("gfx90a", torch.float16, "v_mfma_f32_16x16x4f32"),  # Its f16 one flushes subnormals.
        ("gfx90a", torch.bfloat16, "v_mfma_f32_16x16x16bf16_1k"),
        ("gfx90a", torch.uint8, "v_mfma_i32_16x16x16i8"),
        ("gfx942", torch.float32, "v_mfma_f32_16x16x4_f32"),
        ("gfx942", torch.int8, "v_mfma_i32_16x16x32_i8"),
        ("gfx1030", torch.float16, "v_dot2c_f32_f16"),
        ("gfx1030", torch.uint8, "v_dot4c_i32_i8"),
        ("gfx1100", torch.bfloat16, "v_wmma_f32_16x16x16_bf16"),
        ("gfx1100", torch.uint8, "v_wmma_i32_16x16x16_iu8"),
        ("gfx1100", torch.float32, "v_(dual_)?fmac_f32"),
        ("gfx1201", torch.int8, "v_dot4_i32_iu8"),
    ],
)
@pytest.mark.parametrize("kernel", ["direct", "gemm"])
def test_each_dtype_has_its_instruction(arch, dtype, instruction, kernel):
    code = compiled(explainer(dataclasses.replace(SMALL, dtype=dtype, kernel=kernel)), arch)
    assert code.matching(instruction)
    assert code.scratch_bytes == 0


@pytest.mark.parametrize(("images", "is_buffer"), [(1023, True), (1024, False)])
def test_an_input_of_2_gibibytes_is_not_read_as_a_buffer(images, is_buffer):
    code = compiled(explainer(Layer("", images, 16, 256, 256, 16)), "gfx942")
    assert bool(code.matching("buffer_load")) == is_buffer


def test_an_architecture_with_no_known_product_is_refused():
    with pytest.raises(ValueError, match="not gfx906"):
        explainer(SMALL)("gfx906")
