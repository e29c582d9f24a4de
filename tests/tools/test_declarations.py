"""A tool is declared once, and everything else follows from that."""

import inspect

import pytest

import hemory
from hemory._cli.main import main
from hemory._tools.declaration import Argument, Declaration
from hemory._tools.toolkit import TOOLS
from hemory.testing import SpyToolkit
from tests.helpers import is_required


@pytest.mark.parametrize("name", TOOLS)
def test_a_declaration_agrees_with_its_function(name):
    declared = TOOLS[name]
    _, *parameters = inspect.signature(getattr(hemory, name)).parameters.values()
    offered = {each.name.replace("Id", "_id"): each.required for each in declared.arguments}
    assert offered | dict.fromkeys(declared.host_options, False) == {
        each.name: is_required(name, each) for each in parameters
    }


def test_a_new_declaration_reaches_the_toolkit_the_spy_and_the_command_line(
    monkeypatch, new_sqlite_vault, capsys
):
    def repeat_word(vault, word, *, times=None, in_capitals=None):
        return (word.upper() if in_capitals else word) * (times or 1)

    declared = Declaration(
        function=repeat_word,
        description="Say it again.",
        arguments=[
            Argument("word", "string", "What to say.", required=True),
            Argument("times", "integer", "How often."),
            Argument("in_capitals", "boolean", "Whether to shout."),
        ],
        command="repeat",
        command_help="say it again",
    )
    monkeypatch.setitem(TOOLS, declared.name, declared)
    spy = SpyToolkit(vault := new_sqlite_vault())
    assert spy.call("repeat_word", {"word": "ho", "times": 2}).text == "hoho"
    assert (spy.calls[0].tool, spy["repeat_word"].input_schema["required"]) == (
        "repeat_word",
        ["word"],
    )
    assert main(["repeat", "ho", "--times", "3", "--in-capitals", "--vault", str(vault.path)]) == 0
    assert capsys.readouterr().out == "HOHOHO\n"
