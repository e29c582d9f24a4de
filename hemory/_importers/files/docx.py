"""The text of a Word file, with a line for each paragraph. It is then read as any text is."""

from collections.abc import Iterator
from xml.etree.ElementTree import Element

from hemory._importers.files.xml_trees import parse_xml

DOCUMENT = "word/document.xml"

_SPACES = {"br": "\n", "cr": "\n", "tab": "\t", "noBreakHyphen": "-"}
_NOT_TEXT = ("pPr", "del", "moveFrom", "Fallback", "drawing", "pict")


def text_of_document(xml: bytes) -> str:
    return "".join(_pieces(parse_xml(xml)))


def _pieces(element: Element) -> Iterator[str]:
    if element.tag == "t":
        yield element.text or ""
    elif element.tag in _SPACES:
        yield _SPACES[element.tag]
    elif element.tag == "tr":
        yield "\t".join(" ".join("".join(_pieces(cell)).split()) for cell in element.findall("tc"))
        yield "\n"
    elif element.tag not in _NOT_TEXT:
        style = element.find("pPr/pStyle")
        if style is not None and style.get("val", "").startswith(("Heading", "Title")):
            yield "# "
        for child in element:
            yield from _pieces(child)
        if element.tag == "p":
            yield "\n"
