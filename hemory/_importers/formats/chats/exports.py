"""What the exports of chat services have in common: a long list of conversations, some bad."""

from collections.abc import Callable, Iterator
from typing import TypeVar

from hemory._importers.files.nodes import Node
from hemory._importers.files.source import Source
from hemory._importers.formats.agents.logs import MALFORMED
from hemory._values.errors import InvalidInputError

T = TypeVar("T")

_MOST_BAD = 1_000


def is_export_with(key: str, source: Source) -> bool:
    return any(item.has(key) for item in source.first_items)


def each_conversation(source: Source, read: Callable[[Node], T | None]) -> Iterator[T]:
    """Read them in turn, and warn of each that cannot be read. If none can, the file is refused."""
    problems, has_any = [], False
    for node in source.items() if source.first_items else source.json.required().items():
        try:
            if not isinstance(node.value, dict):
                raise node.error("an object")
            conversation, has_any = read(node), True
        except InvalidInputError as error:
            problems.append(str(error))
        except MALFORMED as error:
            where = node.path or "the top level"
            problems.append(f"{where}: its fields are not as expected ({error!r:.100})")
        else:
            yield from filter(None, [conversation])
        if len(problems) > _MOST_BAD:
            raise InvalidInputError(f"over {_MOST_BAD:,} items are bad, as {problems[0]}")
    if problems and not has_any:
        raise InvalidInputError(problems[0])
    source.warnings += [f"a conversation was left out: {problem}" for problem in problems]
