"""The docs and the examples run, and say what is true.

The `python` blocks of a page share their names. A `text` block right after one is its output. In a
`console` block, `$ ` opens a command, and what follows it is its output.
"""

import os
import re
import shlex
import shutil
import subprocess
import sys

import pytest

from tests import reference
from tests.helpers import main
from tests.internals import FORMATS, PROGRAMS
from tests.shared import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
FRAMEWORKS = {"with_openai_agents": "agents", "with_pydantic_ai": "pydantic_ai"}
FRAMEWORKS |= {"with_langchain": "langchain", "with_mcp": "mcp"}


def text_of(name):
    return (ROOT / name).read_text(encoding="utf-8")


def blocks(page, language):
    """Each block of code, with the output that is shown for it."""
    pattern = rf"^```{language}\n((?:(?!```).*\n)*)```\n(?:\n```text\n((?:(?!```).*\n)*)```)?"
    return re.findall(pattern, text_of(page), re.MULTILINE)


def pages_with(language):
    pages = [page for page in PAGES if blocks(page, language)]
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


@pytest.fixture
def in_a_clone(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples", copy_function=shutil.copy)
    monkeypatch.chdir(tmp_path)


@pages_with("python")
def test_commands_and_then_code_print_what_is_shown(page, in_a_clone, capsys, monkeypatch):
    for session, _ in blocks(page, "console"):
        for command, shown in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", session, re.MULTILINE):
            program, *arguments = shlex.split(command)
            if program == "export":
                monkeypatch.setenv(*arguments[0].split("="))
            else:
                assert (main(arguments), capsys.readouterr().out.replace(os.sep, "/")) == (0, shown)
    names = {}
    for code, shown in blocks(page, "python"):
        try:
            exec(compile(code, page.name, "exec"), names)
        except ImportError as error:
            if "needs the extra" not in str(error):
                raise
        assert capsys.readouterr().out == shown


def test_the_tests_in_the_docs_pass(pytester):
    for page in PAGES:
        code = [
            code for code, _ in blocks(page, "python") if re.search("def test_|class Test", code)
        ]
        pytester.makepyfile(**{f"test_{page.stem.replace('-', '_')}": "\n".join(code)})
    outcomes = pytester.runpytest_subprocess().parseoutcomes()
    assert outcomes.keys() == {"passed"}
    assert outcomes["passed"] > 15


@pytest.mark.parametrize("example", sorted((ROOT / "examples").glob("*.py")), ids=lambda p: p.stem)
def test_examples_run(example, tmp_path, request):
    arguments = [request.getfixturevalue("server").url()] if example.stem == "service" else []
    if example.stem in FRAMEWORKS:
        pytest.importorskip(FRAMEWORKS[example.stem])
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}  # as for a pipe on Windows
    printed = subprocess.check_output(
        [sys.executable, example, *arguments], cwd=tmp_path, env=environment
    )
    expected = dict.fromkeys(FRAMEWORKS, b"# ok: renamed Lena") | {
        "with_langchain": b"assistant: That was Lena",
        "with_pydantic_ai": b"assistant: That was Lena",
        "custom_backend": b"\tNoor:speaker_",
        "custom_tools": b"\tNoor:speaker_",
        "dreaming": b"doubt: number (40)",
        "live": b"Bo Chen: The shelves",
        "summaries": b"# summary 2-2: Mei promised",
    }
    assert expected.get(example.stem, b"\tMei:speaker_") in printed


@pytest.mark.parametrize("name", reference.PAGES)
def test_the_reference_is_what_the_code_gives(name):
    try:
        assert text_of(name) == reference.page(name)
    except ImportError:
        pytest.skip("some extras are not installed")


def test_every_format_is_documented():
    pages = text_of("docs/importing.md") + text_of("docs/chats.md")
    assert [name for name in FORMATS | PROGRAMS if f"`{name}`" not in pages] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\(([^)#]*)(?:#([^)]+))?\)", text_of(page)):
        linked = (page.parent / (target or page.name)).read_text("utf-8", "replace")  # or a picture
        headings = re.findall(r"^#+ (.*)", linked, re.MULTILINE)
        anchors = [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]
        assert anchor in ["", *anchors], target
    assert page.name == "README.md" or f"docs/{page.name}" in text_of("README.md")
