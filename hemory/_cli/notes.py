"""Reading a file of notes for `hemory verify`: plain text with a note on each line, or Markdown.

A list item, a paragraph or a table's row is one note. Headings, code, comments and front matter
state nothing, and are skipped.
"""

import os
import re
import sys
import textwrap
from collections.abc import Iterator
from pathlib import Path

from hemory._core.errors import InvalidInputError
from hemory._importers.parsed import NotATranscriptError
from hemory._importers.source import SAMPLE_BYTES, encoding_of
from hemory._tools.check_claims import CLAIM_LENGTH

_NOT_NOTES = re.compile(
    r"\A---\n(?:[\w-]+:.*\n)(?:.*\n)*?---$"  # front matter
    r"|^[ \t]*(```|~~~)(?s:.*?)(?:^[ \t]*\1.*|\Z)"  # a block of code
    r"|<!--(?s:.*?)-->"
    r"|^ {0,3}#{1,6}(?:[ \t].*)?$"  # a heading
    r"|^(?![-*+] ).+\n(?:===+|---+)[ \t]*$"  # an underlined heading
    r"|^.*\|.*\n[ |:]*-[-: ]*\|[-|: ]*$",  # a table's header
    re.MULTILINE,
)
_BULLET = re.compile(r"(?:[-*+]\s+|[•·]\s*|\d{1,3}(?:[.)]\s+|、))(?:\[[ xX]\]\s+)?")
_LINK = re.compile(r"!?\[([^\[\]]*)\]\([^()]*\)")
_EMPHASIS = re.compile(r"\*\*|`|(?<!\w)[*_](?=\w[^*_]*[*_](?!\w))|(?<=[^\s_])[*_](?!\w)")
_SHORTEST_WRAPPED = 50  # code points. A shorter line ends where its writer meant it to
_SENTENCE_END = re.compile(r"(?<=[.?!])\s+|(?<=[。？！])")


def names_a_file(argument: str) -> bool:
    """Whether an argument is a file of notes, and no claim. A missing `notes.md` is an error."""
    return bool(re.fullmatch(r"-|[!-~]+\.(?:md|txt)", argument)) or os.path.isfile(argument)


def read_notes(name: str) -> list[str]:
    """Read the notes in a file of any encoding, or in standard input if the name is `-`."""
    data = sys.stdin.buffer.read() if name == "-" else Path(name).read_bytes()
    try:
        text = data.decode(encoding_of(data[:SAMPLE_BYTES]), "replace")
    except NotATranscriptError:
        raise InvalidInputError(f"{name} is not a text file") from None
    notes: list[str] = []
    for block in _blocks("\n".join(text.removeprefix("\ufeff").splitlines())):
        note = _EMPHASIS.sub("", _LINK.sub(r"\1", block)).strip("| ")
        # A note that ends in a colon only introduces a list.
        if any(map(str.isalnum, note)) and not note.endswith((":", "：")):
            notes += _short_enough(note)
    return notes


def _blocks(text: str) -> list[str]:
    """Give each item or paragraph without its bullet, and with its wrapped lines joined."""
    blocks = [""]
    for line in _NOT_NOTES.sub("", text).split("\n"):
        words = line.lstrip("> \t").rstrip()
        bullet = _BULLET.match(words)
        is_mid_sentence = words[:1].islower() and len(blocks[-1]) > _SHORTEST_WRAPPED
        is_wrapped = line[:1].isspace() or (is_mid_sentence and blocks[-1][-1] not in ".?!")
        if words and blocks[-1] and is_wrapped and not bullet:
            blocks[-1] += f" {words}"
        else:
            blocks.append(words[bullet.end() :] if bullet else words)
    return blocks


def _short_enough(note: str) -> Iterator[str]:
    """Split a note that is too long for a claim into its sentences."""
    for part in [note] if len(note) <= CLAIM_LENGTH else _SENTENCE_END.split(note):
        yield from textwrap.wrap(part, CLAIM_LENGTH)
