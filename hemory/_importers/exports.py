"""What the exports of chat services have in common: a list of conversations, some of them bad."""

from collections.abc import Callable
from typing import TypeVar

from hemory._importers.logs import MALFORMED
from hemory._importers.nodes import Node
from hemory._importers.source import Source
from hemory._values.errors import InvalidInputError

T = TypeVar("T")


def each_conversation(source: Source, read: Callable[[Node], T | None]) -> list[T]:
    """Read them all, and warn of each that cannot be read. If none can, the file is refused."""
    nodes = source.json.required().items()
    found, problems = [], []
    for node in nodes:
        try:
            if not isinstance(node.value, dict):
                raise node.error("an object")
            if conversation := read(node):
                found.append(conversation)
        except InvalidInputError as error:
            problems.append(str(error))
        except MALFORMED as error:
            where = node.path or "the top level"
            problems.append(f"{where}: its fields are not as expected ({error!r:.100})")
    if problems and len(problems) == len(nodes):
        raise InvalidInputError(problems[0])
    source.warnings += [f"a conversation was left out: {problem}" for problem in problems]
    return found
