"""Every tool's declaration, by name. Each is in the module that has the tool's name."""

from importlib import import_module

from hemory._tools.declaration import Declaration
from hemory._values.names import TOOL_NAMES

QUESTION_TOOLS = ["find_passages", "list_transcripts", "read_transcript"]


def _declaration(name: str) -> Declaration:
    package = "hemory._tools.questions" if name in QUESTION_TOOLS else "hemory._tools"
    declaration: Declaration = import_module(f"{package}.{name}").DECLARATION
    return declaration


TOOLS = {name: _declaration(name) for name in TOOL_NAMES}
