"""The manual's Python examples run, each page from top to bottom."""

import re
import runpy
from pathlib import Path

import nbclient
import nbformat
import pytest

import qswap as qs

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run_and_links_lead_somewhere(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = page.read_text(encoding="utf-8")
    exec("\n".join(re.findall(r"```python\n(.*?)```", text, re.DOTALL)), {"__name__": "docs"})
    links = re.findall(r"\]\((?!http|#)([^)#]+)[^)]*\)", text)
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_the_demo(capsys):
    runpy.run_path(str(ROOT / "examples" / "demo.py"))
    assert re.search(
        r"ancilla.*\b[01]{12}\b.*MMD-3.*Wasserstein", capsys.readouterr().out, re.DOTALL
    )


# Each starts a kernel and takes 8 to 30 s, so only one is among the quick tests.
NOTEBOOKS = [
    pytest.param(path, id=path.stem, marks=[pytest.mark.acceptance] * (path.stem[0] != "1"))
    for path in sorted((ROOT / "notebooks").glob("*.ipynb"))
]


@pytest.mark.parametrize("path", NOTEBOOKS)
def test_notebooks_run_and_are_stored_with_small_outputs(path, tmp_path):
    notebook = nbformat.read(path, 4)
    assert all(cell.execution_count for cell in notebook.cells if cell.cell_type == "code")
    assert path.stat().st_size < 300_000
    nbclient.execute(notebook, cwd=tmp_path, timeout=120)


def test_the_api_page_names_everything():
    text = (ROOT / "docs" / "api.md").read_text(encoding="utf-8")
    packages = qs, qs.clifford, qs.quddpm, qs.plot, qs.queries, qs.born, qs.tomography, qs.circuits
    assert [n for each in packages for n in each.__all__ if not re.search(rf"`{n}\b", text)] == []
