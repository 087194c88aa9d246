#!/usr/bin/env python
"""Edit, export, run and clean notebooks in one step.

Every notebook nbs/X.ipynb is mirrored as the plain script .scratch/X.py. Edit a
mirror (or create one), or edit a notebook in Jupyter and name it as an argument.
This script writes changed mirrors back, formats and exports, runs the changed
notebooks, stores their outputs and refreshes the mirrors.
"""

import argparse
import re
import subprocess
import sys
from pathlib import Path

import jupytext
from jupytext.combine import combine_inputs_with_outputs

ROOT = Path(__file__).resolve().parents[1]
NOTEBOOKS = ROOT / "nbs"
MIRRORS = ROOT / ".scratch"
KERNEL = {"display_name": "python3", "language": "python", "name": "python3"}
COMPILING = re.compile(r"tensorclust: compiling kernels.*\n")


def as_script(notebook: Path) -> str:
    """Return a notebook's cells as a script in the percent format."""
    content = jupytext.read(notebook)
    content.metadata["jupytext"] = {
        "notebook_metadata_filter": "-all",
        "cell_metadata_filter": "-all",
    }
    return jupytext.writes(content, "py:percent")


def write_back(mirror: Path, notebook: Path) -> None:
    """Replace a notebook's cells by its mirror's, keeping ids and outputs."""
    content = jupytext.read(mirror, fmt="py:percent")
    if notebook.exists():
        content = combine_inputs_with_outputs(content, jupytext.read(notebook))
    content.metadata = {"kernelspec": KERNEL}
    notebook.parent.mkdir(parents=True, exist_ok=True)
    jupytext.write(content, notebook)


def collect_edits() -> list[Path]:
    """Write each edited mirror back, and return those notebooks."""
    edited = []
    for mirror in sorted(MIRRORS.rglob("*.py")):
        notebook = NOTEBOOKS / mirror.relative_to(MIRRORS).with_suffix(".ipynb")
        base = mirror.with_suffix(".base")
        before = base.read_text("utf-8") if base.exists() else None
        if mirror.read_text("utf-8") == before:
            if not notebook.exists():
                mirror.unlink()
                base.unlink()
            continue
        if notebook.exists() and as_script(notebook) != before:
            sys.exit(
                f"{notebook} and {mirror} have both changed. Move the mirror away, "
                "run this again and repeat the edit."
            )
        write_back(mirror, notebook)
        refresh(notebook)
        edited.append(notebook)
    return edited


def refresh(notebook: Path) -> None:
    """Mirror a notebook, and record the text so that later edits can be told."""
    mirror = MIRRORS / notebook.relative_to(NOTEBOOKS).with_suffix(".py")
    mirror.parent.mkdir(parents=True, exist_ok=True)
    text = as_script(notebook)
    for copy in (mirror, mirror.with_suffix(".base")):
        copy.write_text(text, "utf-8")


def drop_compile_notice(notebook: Path) -> None:
    """Remove the one output that depends on the state of the kernel cache."""
    content = jupytext.read(notebook)
    for cell in content.cells:
        for output in list(cell.get("outputs", [])):
            if output.get("name") == "stderr" and COMPILING.search(output.text):
                output.text = COMPILING.sub("", output.text)
                if not output.text:
                    cell.outputs.remove(output)
                jupytext.write(content, notebook)


def succeeds(*command: str | Path) -> bool:
    """Run a tool of this environment from the project's root."""
    tool = Path(sys.executable).with_name(str(command[0]))
    return subprocess.run([tool, *command[1:]], cwd=ROOT).returncode == 0


def main() -> int:
    """Run the loop, and return the exit status."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("notebooks", nargs="*", type=Path, help="run these as well")
    parser.add_argument("--no-run", action="store_true", help="export only")
    options = parser.parse_args()

    changed = sorted({*collect_edits(), *(p.resolve() for p in options.notebooks)})
    passed = []
    if changed:
        succeeds("ruff", "check", "-q", "--select", "I", "--fix", *changed)
        passed.append(succeeds("ruff", "format", "-q", *changed))
    passed.append(succeeds("nbdev-export"))
    for notebook in changed:
        if not options.no_run:
            print(notebook.relative_to(ROOT), end=": ", flush=True)
            passed.append(succeeds("nbdev-test", "--save", notebook))
            drop_compile_notice(notebook)
        succeeds("nbdev-clean", "--fname", notebook)
    for notebook in NOTEBOOKS.rglob("*.ipynb"):
        if ".ipynb_checkpoints" not in notebook.parts:
            refresh(notebook)
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
