"""Parsing XML that anyone may have written. No entity is expanded, and nothing is fetched."""

from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from hemory._values.errors import InvalidInputError

MOST_XML_BYTES = 64 * 2**20
_MOST_DEPTH = 100
_MOST_ELEMENTS = 2_000_000


def require_small_xml(size: int) -> None:
    if size > MOST_XML_BYTES:
        raise InvalidInputError(f"its XML is past the limit of {MOST_XML_BYTES >> 20} MiB")


def parse_xml(document: str | bytes) -> Element:
    """Give the tree, with the prefixes taken off its tags and attributes."""
    require_small_xml(len(document))
    builder, parser, depth, count = TreeBuilder(), expat.ParserCreate(), 0, 0

    def start(tag: str, attributes: dict[str, str]) -> None:
        nonlocal depth, count
        depth, count = depth + 1, count + 1
        if depth > _MOST_DEPTH or count > _MOST_ELEMENTS:
            raise InvalidInputError(
                f"its XML is past the limit of {_MOST_DEPTH} levels or {_MOST_ELEMENTS:,} elements"
            )
        builder.start(_local(tag), {_local(name): value for name, value in attributes.items()})

    def end(tag: str) -> None:
        nonlocal depth
        depth -= 1
        builder.end(_local(tag))

    def refuse_entity(*_: object) -> None:
        raise InvalidInputError("its XML declares an entity, and those are never expanded")

    parser.StartElementHandler, parser.EndElementHandler = start, end
    parser.CharacterDataHandler, parser.EntityDeclHandler = builder.data, refuse_entity
    try:
        parser.Parse(document, True)
    except (expat.ExpatError, LookupError) as error:
        raise InvalidInputError(f"the XML is broken: {error}") from None
    return builder.close()


def _local(name: str) -> str:
    return name.rpartition(":")[2]
