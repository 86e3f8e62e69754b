"""Every example in the manual runs, in page order, in an empty folder."""

import re
import runpy
import shlex
import tomllib
from pathlib import Path

import pytest

import graphpert as gp

ROOT = Path(__file__).parents[1]
PAGES = sorted([ROOT / "README.md", *ROOT.glob("docs/*.md")])
BLOCK = re.compile(r"^```(\w+)\n(.*?)^```", re.DOTALL | re.MULTILINE)
RUNNABLE = {"python", "toml", "sh"}


def examples(page):
    return [block for block in BLOCK.findall(page.read_text(encoding="utf-8")) if block[0] in RUNNABLE]


def install_entry_points(groups, monkeypatch):
    (info := Path("example-1.dist-info")).mkdir()
    (info / "METADATA").write_text("Name: example\nVersion: 1\n")
    lines = (
        f"[{group}]\n{name} = {value}\n"
        for group, entries in groups.items()
        for name, value in entries.items()
    )
    (info / "entry_points.txt").write_text("".join(lines))
    monkeypatch.syspath_prepend(Path.cwd())


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda page: page.name)
def test_the_examples_run(page, cli, monkeypatch):
    namespace = {}
    for number, (language, code) in enumerate(examples(page)):
        if language == "python" and (module := re.match(r"# (\w+\.py)\n", code)):
            Path(module[1]).write_text(code, encoding="utf-8")
        elif language == "python":
            exec(compile(code, f"{page.name}, example {number}", "exec"), namespace)
        elif language == "toml" and "project" in (content := tomllib.loads(code)):
            install_entry_points(content["project"]["entry-points"], monkeypatch)
        elif language == "toml" and "kind" in content:
            assert gp.run(content, out=f"example-{number}").manifest.state == "complete"
        elif language == "sh":
            for line in code.replace("\\\n", " ").splitlines():
                if line.startswith("graphpert "):
                    result = cli(*shlex.split(line, comments=True)[1:])
                    assert result.exit_code == 0, f"{line}\n{result.stderr}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    text = BLOCK.sub("", page.read_text(encoding="utf-8"))
    targets = re.findall(r"\]\((?!https?:)([\w./-]+)(?:#[\w-]+)?\)", text)
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_reference_pages_are_current():
    for name, make in runpy.run_path(str(ROOT / "docs" / "make_reference.py"))["PAGES"].items():
        assert (ROOT / "docs" / name).read_text(encoding="utf-8") == make() + "\n", "run `make docs`"
