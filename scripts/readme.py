#!/usr/bin/env python
"""Write README.md, and its picture, from nbs/index.ipynb."""

import base64
import re
from pathlib import Path

import nbformat

ROOT = Path(__file__).resolve().parents[1]
PICTURE = "nbs/index.png"


def main() -> None:
    """Keep the prose, the code and the plot; point links into nbs/."""
    blocks = ["<!-- Written by scripts/readme.py from nbs/index.ipynb. -->"]
    for cell in nbformat.read(ROOT / "nbs/index.ipynb", as_version=4).cells:
        if cell.cell_type == "markdown":
            blocks.append(re.sub(r"\]\((?=[\w/]+\.ipynb)", "](nbs/", cell.source))
            continue
        blocks.append(f"```python\n{cell.source}\n```")
        for output in cell.outputs:
            if picture := output.get("data", {}).get("image/png"):
                (ROOT / PICTURE).write_bytes(base64.b64decode(picture))
                blocks.append(f"![A tensor with its items sorted by group]({PICTURE})")
    (ROOT / "README.md").write_text("\n\n".join(blocks) + "\n", "utf-8")


if __name__ == "__main__":
    main()
