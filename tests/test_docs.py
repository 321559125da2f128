"""The examples and every Python snippet in the manual run, and print what the manual shows."""

import re
import runpy
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
SNIPPET = re.compile(r"```python\n(.*?)```(?:\n\n```text\n(.*?)```)?", re.S)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_snippets_and_links(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    text, scope = page.read_text(encoding="utf-8"), {}
    for code, shown in SNIPPET.findall(text):
        exec(code, scope)
        printed = capsys.readouterr().out
        assert not shown or printed == shown
    for link in re.findall(r"\]\((?!http|#)([^)#]+)", re.sub(r"(?s)```.*?```|`.*?`", "", text)):
        assert (page.parent / link).exists()


@pytest.mark.parametrize("name", ["sparse_coding", "topographic_penalty", "ica_reconstruction"])
def test_each_example_refutes_the_page_and_confirms_the_mend(name, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(ROOT / "examples" / f"{name}.py"))
    verdicts = re.findall(r"^dF/d\w+ is (\w+)", capsys.readouterr().out, re.M)
    assert verdicts in (["wrong", "tested"], ["wrong", "proved"])
    assert (tmp_path / f"{name}.svg").exists()
