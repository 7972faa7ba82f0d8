"""Each example checks its own results against PyTorch, and raises if they differ."""

import runpy
from pathlib import Path

EXAMPLES = Path(__file__).parents[3] / "examples"


def test_llama_block_reports_each_step(capsys):
    runpy.run_path(str(EXAMPLES / "llama_block.py"), run_name="__main__")
    steps = [line.split()[0] for line in capsys.readouterr().out.splitlines() if "speed-up" in line]
    assert steps == ["swiglu", "residual", "upcast"]


def test_photographs_become_normalised_planes(capsys):
    runpy.run_path(str(EXAMPLES / "photographs.py"), run_name="__main__")
    assert "3, 300, 451], equal to PyTorch's result" in capsys.readouterr().out


def test_photographs_take_one_launch_and_no_temporary():
    import torch

    import anystride as ax

    example = runpy.run_path(str(EXAMPLES / "photographs.py"))
    arguments = (example["load_batch"]("cpu"), torch.ones(3), torch.ones(3))
    report = ax.fuse(example["normalise"]).explain(*arguments, arch="sm_90")
    assert len(report.kernels) == 1
    assert report.temporary_bytes == 0


def test_a_patched_llama_has_the_same_gradients(capsys, monkeypatch):
    from transformers.models.llama import modeling_llama as llama

    # So that the example's patches are undone.
    monkeypatch.setattr(llama, "apply_rotary_pos_emb", llama.apply_rotary_pos_emb)
    monkeypatch.setattr(llama.LlamaMLP, "forward", llama.LlamaMLP.forward)
    runpy.run_path(str(EXAMPLES / "llama_training.py"), run_name="__main__")
    assert "fused SwiGLU and RoPE" in capsys.readouterr().out
