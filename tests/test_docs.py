"""Every Python example in the documentation runs as it stands."""

import ast
import re
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
EXTRAS = {"dask", "distributed", "pydensecrf", "torch"}
BLOCK = re.compile(r"^```python\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def examples(page):
    """Return a page's blocks as one program. Each line keeps its number, for tracebacks."""
    text, source = page.read_text(encoding="utf-8"), ""
    for block in BLOCK.finditer(text):
        source += "\n" * (text.count("\n", 0, block.start(1)) - source.count("\n")) + block[1]
    return source


def imported_extras(tree):
    names = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            names.update(alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            names.add(node.module)
    return EXTRAS & {name.replace("spcrf.torch", "torch").split(".")[0] for name in names}


PAGES = [page for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))) if examples(page)]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run(page, extra, tmp_path, monkeypatch):
    tree = ast.parse(examples(page), str(page))
    for module in imported_extras(tree):
        extra(module)
    shutil.copytree(ROOT / "sample_data", tmp_path / "sample_data")
    monkeypatch.chdir(tmp_path)
    exec(compile(tree, str(page), "exec"), {"__name__": "__main__"})
