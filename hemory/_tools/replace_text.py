"""`replace_text`: correcting a misheard word wherever it was said.

It is for programs and the command line, and no model is offered it. It lies among the tools because
it takes their filters.
"""

import re
import unicodedata
from collections.abc import Iterator
from typing import Unpack

from hemory._core import arguments
from hemory._core.errors import LINE_LENGTH, InvalidInputError, within_length
from hemory._core.results import ReplaceReport
from hemory._core.text import clean, fold, quoted
from hemory._index.words import is_unspaced
from hemory._storage.lines import Selection, StoredLine, lines_in
from hemory._storage.protocols import NO_LIMIT, VaultReader
from hemory._storage.queries import by_number
from hemory._storage.records import RecordingRecord
from hemory._storage.transactions import writing
from hemory._tools.filters import Filters
from hemory._tools.retrieval import LineFilters
from hemory._transcripts.editing import replace_line
from hemory._vault import Vault

_APOSTROPHE = "['’]"


class ReplaceFilters(LineFilters, total=False):
    """The keyword arguments of `replace_text`."""

    title: str | None


def replace_text(
    vault: Vault, old: str, new: str, *, dry_run: bool = False, **filters: Unpack[ReplaceFilters]
) -> ReplaceReport:
    """Correct a word or a phrase in every spoken line, in one transaction, as `edit_line` would.

    Chats, titles, summaries and people's names are left as they are.

    Args:
        vault: The vault to change.
        old: Whole words within one line, in any case. In a script without spaces, any characters.
        new: What to write instead, exactly. Where that stands already, it is not replaced again:
            `Mei` to `Mei Lin` leaves "Mei Lin" alone.
        dry_run: Whether only to count.
        **filters: Any filter of `find_passages`, such as `recording_id`, `when` or `speaker`, or
            the `title` of `list_transcripts`.

    Returns:
        How many lines were changed, or would be, and in which recordings.

    Raises:
        InvalidInputError: A text is blank, a filter is unknown, blank or malformed, or a line would
            become too long.
        NotFoundError: There is no such person or recording.
        VaultError: The storage failed, or is read-only.
    """
    arguments.require_known(filters, ReplaceFilters.__annotations__, "replace_text")
    arguments.require_no_blanks(filters)
    correction = _Correction(_read_words(old, "old"), _read_words(new, "new"))
    if dry_run:
        with vault.read() as reader:
            return _report(_edits(reader, correction, Filters.given(reader, filters)))
    with writing(vault) as writer:
        edits = _edits(writer, correction, Filters.given(writer, filters))
        for stored, line, text in edits:
            replace_line(writer, stored, line, line._replace(text=text))
    return _report(edits)


def _read_words(value: object, what: str) -> str:
    if not isinstance(value, str) or not (words := clean(value)):
        raise InvalidInputError(f"{what} must be one or more words; got {quoted(value)}")
    return within_length(words, LINE_LENGTH, what)


class _Correction:
    """Replaces whole words in a text. `keyword` is in the fold of every text that has them."""

    def __init__(self, old: str, new: str) -> None:
        self._old, self._new = _pattern_of(old), new
        self._correct = _pattern_of(new) if len(new) > len(old) else None
        self.keyword = max(re.split(_APOSTROPHE, fold(old)), key=len) or old

    def applied_to(self, text: str) -> str:
        correct = list(_whole_words(self._correct, text)) if self._correct else []
        pieces, done = [], 0
        for start, end in _whole_words(self._old, text):
            if not any(first <= start and end <= last for first, last in correct):
                pieces += [text[done:start], self._new]
                done = end
        return "".join([*pieces, text[done:]])


def _pattern_of(words: str) -> re.Pattern[str]:
    """Match in any case, with either apostrophe, and with accents composed or not."""
    forms = [words, unicodedata.normalize("NFC", words), unicodedata.normalize("NFD", words)]
    either = "|".join(map(re.escape, dict.fromkeys(forms)))
    return re.compile(re.sub(_APOSTROPHE, _APOSTROPHE, either), re.IGNORECASE)


def _whole_words(pattern: re.Pattern[str], text: str) -> Iterator[tuple[int, int]]:
    position = 0
    while match := pattern.search(text, position):
        if _is_inside_a_word(text, match.start()) or _is_inside_a_word(text, match.end()):
            position = match.start() + 1
        else:
            yield match.span()
            position = match.end()


# "Don" is not a word of "don't", nor "Neil" of "O'Neil". But "Don" is one of "Don's".
_AT_AN_INNER_APOSTROPHE = re.compile(
    rf"(?<=n)(?={_APOSTROPHE}t\b)|(?<=\bO{_APOSTROPHE})|(?<=\w{_APOSTROPHE})(?=(?:[stdm]|ll|re|ve)\b)",
    re.IGNORECASE,
)
# "5" is not a word of "5.5", "5,000" or "5:30", nor "C" of "C++" or "C#".
_INSIDE_A_TERM = re.compile(r"(?<=\d)(?=[.,:]\d)|(?<=\d[.,:])(?=\d)|(?<=\w)(?=(?:\+\+|#)(?!\w))")


def _is_inside_a_word(text: str, index: int) -> bool:
    """Whether a cut before `text[index]` would split a word."""
    if not 0 < index < len(text):
        return False
    # Letters, the marks on them, and digits make up words.
    around = text[index - 1 : index + 1]
    is_joined = all(unicodedata.category(c)[0] in "LMN" and not is_unspaced(c) for c in around)
    return is_joined or bool(
        _AT_AN_INNER_APOSTROPHE.match(text, index) or _INSIDE_A_TERM.match(text, index)
    )


_Edit = tuple[RecordingRecord, StoredLine, str]  # a line with its recording, and its new text


def _edits(reader: VaultReader, correction: _Correction, filters: Filters) -> list[_Edit]:
    window = lines_in(filters.window)
    selection = Selection(window.start, window.stop, filters.transcript, filters.voices(reader))
    lines = list(reader.scan(selection, [correction.keyword], False, NO_LIMIT))
    recordings = by_number(reader, RecordingRecord, (line.recording for line in lines))
    kept = {each.number for each in filters.choice(reader).kept(reader, recordings.values())}
    edits = []
    for line in lines:
        if line.recording in kept and (text := correction.applied_to(line.text)) != line.text:
            stored = recordings[line.recording]
            within_length(text, LINE_LENGTH, f"line {line.position + 1} of {stored.id}, corrected,")
            edits.append((stored, line, text))
    return edits


def _report(edits: list[_Edit]) -> ReplaceReport:
    ids = dict.fromkeys(stored.id for stored, _, _ in edits)
    return ReplaceReport(lines=len(edits), recordings=tuple(ids))
