"""The manual's examples run, its links resolve, and it teaches only names that the API page has.

Blocks marked `sh` and `python` run, in the page's order. Those marked `shell` and `py` need
something that a test cannot have, such as nnU-Net or a download.
"""

import os
import re
import shlex
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import click
import pytest
from click.testing import CliRunner

import spcrf
import spcrf.grid
from spcrf_cli.main import cli
from tests.doc_files import make_for

ROOT = Path(__file__).parents[1]
MANUAL = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
PAGES = [*MANUAL, ROOT / "CHANGELOG.md", *ROOT.glob("sample_data/*.md"), *ROOT.glob("spcrf/*/*.md")]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
EXTRAS = {"torch": "torch", "spcrf train": "torch", "--scheduler": "distributed"}
SHORTENED = {"tune": ["--budget", "3"], "train": ["--steps", "2"]}


def text(page):
    return page.read_text(encoding="utf-8")


def by_name(page):
    return str(page.relative_to(ROOT))


def examples(page):
    return [block for block in BLOCK.finditer(text(page)) if block[1] in ("sh", "python")]


def run_line(line):
    """Run spcrf in this process, which spares its start-up, and anything else in a shell."""
    program, command, *rest = shlex.split(os.path.expandvars(line), comments=True)
    if program != "spcrf":
        path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
        environment = os.environ | {"PATH": path, "PYTHONPATH": str(ROOT)}
        subprocess.run(line, shell=True, env=environment, check=True, timeout=120)
        return
    # tests/gpu runs the same command in Triton's interpreter, which needs a process of its own.
    rest = ["numba" if word == "cuda" else word for word in rest]
    arguments = [command, *rest, *SHORTENED.get(command, []), "-j", "1"]
    result = CliRunner().invoke(cli, arguments, catch_exceptions=False)
    print(f"$ {line}\n{result.output}")
    assert result.exit_code == 0


@pytest.mark.parametrize("page", [page for page in MANUAL if examples(page)], ids=by_name)
def test_examples_run(page, extra, tmp_path, monkeypatch):
    code = "".join(block[2] for block in examples(page))
    modules = {module: extra(module) for word, module in EXTRAS.items() if word in code}
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SLURM_ARRAY_TASK_ID", "1")
    make_for(page.name)
    with ExitStack() as stack:
        if dask := modules.get("distributed"):
            local = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}
            cluster = dask.LocalCluster(n_workers=1, threads_per_worker=1, processes=False, **local)
            monkeypatch.setenv("SCHEDULER", stack.enter_context(cluster).scheduler_address)
        names = {"__name__": "__main__"}
        for block in examples(page):
            if block[1] == "sh":
                for line in block[2].replace("\\\n", " ").splitlines():
                    run_line(line)
            else:  # Each line keeps its number, for tracebacks.
                above = "\n" * block.string.count("\n", 0, block.start(2))
                exec(compile(above + block[2], str(page), "exec"), names)


def prose(page):
    return BLOCK.sub("", text(page))


def anchors(page):
    """Return the anchors that GitHub gives a page's headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    return [link for link in re.findall(r"\]\(([^)]+)\)", prose(page)) if "://" not in link]


def resolves(link, origin):
    name, _, anchor = link.partition("#")
    target = origin.parent / name if name else origin
    return target.exists() and (not anchor or anchor in anchors(target))


@pytest.mark.parametrize("page", PAGES, ids=by_name)
def test_links_resolve(page):
    assert [link for link in links(page) if not resolves(link, page)] == []


@pytest.mark.parametrize("page", PAGES, ids=by_name)
def test_tables_are_well_formed(page):
    for table in re.findall(r"(?:^\|.*\n)+", text(page), re.MULTILINE):
        rows = table.replace("\\|", "").splitlines()
        assert rows[1] == "|---" * (rows[0].count("|") - 1) + "|"
        assert {row.count("|") for row in rows} == {rows[0].count("|")}, table


def test_pages_that_the_source_cites_exist():
    folders = "spcrf", "spcrf_cli", "benchmarks", "recipe"
    sources = [path for folder in folders for path in (ROOT / folder).rglob("*.py")]
    citation = re.compile(r"(?:docs|spcrf)/[\w/-]+\.md(?:#[\w-]+)?")
    cited = {
        link for path in [ROOT / "Makefile", *sources] for link in citation.findall(text(path))
    }
    assert cited
    assert [link for link in cited if not resolves(link, ROOT / "README.md")] == []


def test_the_index_lists_every_page_and_every_picture_is_shown():
    index = ROOT / "docs/README.md"
    assert {page.name for page in MANUAL} - {index.name} <= set(links(index))
    shown = {Path(link).name for page in MANUAL for link in links(page)}
    assert {picture.name for picture in ROOT.glob("docs/*.jpg")} <= shown


def taught_names(page):
    """Return the dotted names that a page mentions or imports."""
    names = set(re.findall(r"(?<![\w/.])spcrf(?:\.\w+)+", text(page)))
    for module, imported in re.findall(r"from (spcrf[\w.]*) import (.*)", text(page)):
        names.update(f"{module}.{name}" for name in imported.split(", "))
    return names


def test_the_api_page_names_all_that_is_public_or_taught():
    names = {
        f"{module.__name__}.{name}" for module in (spcrf, spcrf.grid) for name in module.__all__
    }
    # Architecture is about the inside, which is no interface.
    names.update(*(taught_names(page) for page in MANUAL if page.name != "architecture.md"))
    listed = set(re.findall(r"\w+", " ".join(re.findall(r"`(.*?)`", prose(ROOT / "docs/api.md")))))
    assert sorted(name for name in names if not listed.issuperset(name.split("."))) == []


def options_of(command):
    found = {name for option in command.params for name in option.opts}
    if isinstance(command, click.Group):
        context = click.Context(command)
        for name in command.list_commands(context):
            found |= options_of(command.get_command(context, name))
    return found


@pytest.mark.parametrize("page", [*MANUAL, ROOT / "CHANGELOG.md"], ids=by_name)
def test_the_options_that_a_page_names_exist(page):
    named = set(re.findall(r"`(--[a-z][\w-]*)", prose(page)))
    assert named - options_of(cli) <= {"--help"}
