"""The code in the README and the manual runs as pasted, and imports stay light."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def python(code, **environment):
    command, environment = [sys.executable, "-c", code], {**os.environ, **environment}
    return subprocess.run(command, env=environment, cwd=ROOT, capture_output=True, text=True)


def code_of(page):
    return "\n".join(BLOCK.findall(page.read_text(encoding="utf-8")))


@pytest.mark.parametrize("page", list(filter(code_of, PAGES)), ids=lambda page: page.name)
def test_page(page):
    if "import torch" in code_of(page):
        pytest.importorskip("torch")
    result = python(code_of(page), MPLBACKEND="Agg")
    assert result.returncode == 0, result.stderr


def test_pytorch_is_never_imported_first():
    code = "import sys, geomstats_warped as gw; gw.learning; print('torch' in sys.modules)"
    assert python(code, GEOMSTATS_BACKEND="numpy").stdout.startswith("False")


def test_estimators_and_plotting_load_on_demand():
    code = "import sys, geomstats_warped as gw; print('sklearn' in sys.modules, gw.learning.KMeans)"
    assert python(code).stdout.startswith("False <class")
