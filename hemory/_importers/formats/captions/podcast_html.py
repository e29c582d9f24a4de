"""The HTML of Podcasting 2.0: a `<cite>` and a `<time>` above the paragraphs of each turn."""

import re
from collections.abc import Iterator
from html.parser import HTMLParser

from hemory._importers.files.nodes import Node
from hemory._importers.files.source import Source
from hemory._importers.speech.clock import clock_seconds
from hemory._importers.transcript import Note, Transcript, Utterance
from hemory._values.errors import InvalidInputError
from hemory._values.text import counted

_TURN = re.compile(r"</(?:cite|time)>\s*<(?:time|p)[\s>]", re.IGNORECASE)
_PARTS = ("title", "cite", "time", "p")


def recognises(source: Source) -> bool:
    return source.first_row.startswith("<") and bool(_TURN.search(source.text))


def read(source: Source) -> Iterator[Transcript]:
    parser, said, title, notes = _Parts(), list[Utterance](), None, list[Note]()
    try:
        parser.feed(source.text)
        parser.close()
    except AssertionError as error:  # how the parser refuses a broken declaration
        raise InvalidInputError(f"the HTML is broken: {error}") from None
    speaker, start, has_begun = None, None, False
    for tag, pieces in parser.parts:
        text = " ".join("".join(pieces).split())
        if tag == "title":
            title = Node(text).title()
        elif tag == "cite":
            speaker, has_begun = text.rstrip(":： "), True
        elif tag == "time":
            start, has_begun = clock_seconds(text), has_begun or clock_seconds(text) is not None
        elif has_begun:
            said.append(Utterance(text, start, None, speaker))
            start = None
        elif text:
            notes.append(Note(text))
    source.pieces = parser.texts
    if notes:
        above = f"{counted(len(notes), 'paragraph')} above the transcript"
        source.skipped.append(f"{above}, kept as its summary")
    yield Transcript(said, title=title, summaries=notes)


class _Parts(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.parts: list[tuple[str, list[str]]] = []
        self.texts: list[tuple[str, str]] = []  # all that a browser would show, with its place
        self._is_inside = False

    def handle_starttag(self, tag: str, attrs: object) -> None:
        if tag in _PARTS:
            self.parts.append((tag, []))
        self._is_inside = tag in _PARTS or (self._is_inside and tag not in ("script", "style"))
        if tag == "br":
            self.handle_data(" ")

    def handle_endtag(self, tag: str) -> None:
        self._is_inside &= tag not in _PARTS

    def handle_data(self, data: str) -> None:
        if self.lasttag not in ("script", "style"):
            self.texts.append((f"line {self.getpos()[0]}", data))
        if self._is_inside:
            self.parts[-1][1].append(data)
