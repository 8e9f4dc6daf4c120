"""The manual's Python examples run, each page from top to bottom."""

import re
import runpy
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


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
