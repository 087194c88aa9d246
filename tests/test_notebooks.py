"""The notebooks run, and the package is exactly what they export."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import ROOT, real_file

TOOLS = Path(sys.executable).parent
NOTEBOOKS = sorted(
    path
    for path in (ROOT / "nbs").rglob("*.ipynb")
    if ".ipynb_checkpoints" not in path.parts
)
# Tests download nothing: a notebook that would is skipped unless its files are there.
DOWNLOADS = {
    "fetch_nations()": ["dnations.mat"],
    "fetch_hcp()": ["dti_brain.RData", "Desikan_miaoyan.node.txt"],
    "fetch_fia()": ["fia.mat"],
}


def modules(root):
    files = (root / "tensorclust_nb").rglob("*.py")
    return {
        path.relative_to(root).as_posix(): path.read_text("utf-8") for path in files
    }


def test_the_package_is_a_fresh_export(tmp_path):
    shutil.copytree(ROOT / "nbs", tmp_path / "nbs")
    shutil.copy(ROOT / "pyproject.toml", tmp_path)
    subprocess.run([TOOLS / "nbdev-export"], cwd=tmp_path, check=True)
    assert modules(ROOT) == modules(tmp_path)


@pytest.mark.parametrize(
    "notebook", NOTEBOOKS, ids=lambda path: path.relative_to(ROOT / "nbs").as_posix()
)
def test_the_notebook_runs(notebook):
    text = notebook.read_text("utf-8")
    for call, files in DOWNLOADS.items():
        for name in files if call in text else []:
            real_file(name)
    result = subprocess.run(
        [TOOLS / "nbdev-test", notebook],
        cwd=ROOT,
        env={**os.environ, "TENSORCLUST_QUICK": "1"},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stdout + result.stderr
