"""The manual's Python examples run, on the CPU where there is no GPU."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
import torch

ROOT = Path(__file__).parents[2]
EXAMPLE = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = [*ROOT.glob("README.md"), *sorted(ROOT.glob("docs/*.md"))]


@pytest.mark.parametrize(
    "page", [page for page in PAGES if EXAMPLE.search(page.read_text())], ids=lambda page: page.name
)
def test_a_pages_examples_run_in_order(page, tmp_path):
    script = "\n".join(EXAMPLE.findall(page.read_text()))
    if not torch.cuda.is_available():
        script = script.replace('"cuda"', '"cpu"').replace(".cuda()", ".cpu()")
    # A process of its own, since an example may change PyTorch's settings.
    path = tmp_path / "examples.py"
    path.write_text(script)
    subprocess.run([sys.executable, path], check=True)
