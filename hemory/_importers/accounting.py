"""Holding what a reader found against the text of its file, so that no word is lost unnoticed.

This knows no format. The file is cut into *pieces*: the strings of JSON, the cells of a table, or
else lines. A piece was kept if its pairs of neighbouring words are among those that are stored. So
markup, repeated captions and a recogniser's several copies of one text are no loss.
"""

import html
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, groupby, pairwise

from hemory._importers.files.source import Source
from hemory._importers.transcript import Transcript
from hemory._search.words import UNSPACED
from hemory._values.errors import InvalidInputError
from hemory._values.text import counted, quoted

# Tags, and whatever has a digit or the marks of a link or a setting.
_NO_SPEECH = re.compile(
    r"</?[\w:.]{1,40}>|<[^<>]{0,40}[=/][^<>]{0,999}>|\{\\[^{}]{0,999}\}"
    r"|\d\d? (?:hour|minute|second)s?\b"
    r"|(?<![!-;=?-~])(?=[!-;=?-~]*?(?:[\d=/_\\]|:\w))[!-;=?-~]+"
)
_WORD = re.compile(rf"{UNSPACED}|[^\W\d_{UNSPACED[1:]}{{2,}}")
_SHORTEST_PIECE, _LONG_RUN, _FEWEST_TO_REFUSE = 3, 12, 20  # words
_MOSTLY = 3  # times as many words lost as kept


def account_for_text(source: Source, transcripts: Sequence[Transcript]) -> None:
    """Report what was left out, and refuse a file that was mostly not understood."""
    said = [utterance for each in transcripts for utterance in each.said]
    is_timed = any(each.start is not None or each.date for each in said)
    source.warn_of(source.broken_times, "was kept without its time", has_others=is_timed)
    around = [[each.title or "", *(note.text for note in each.summaries)] for each in transcripts]
    texts = [*(each.text for each in said), *chain(*around)]
    names = set(_words(" ".join({each.speaker or "" for each in said}), set()))
    kept = _words(" ".join(texts), names)
    pairs, whole = set(pairwise(kept)), set(map(str.strip, texts))
    pieces = ((where, text) for where, text in _pieces(source) if text.strip() not in whole)
    suspects = [
        (where, text, words)
        for where, text in pieces
        if _count_lost(words := _words(text, names), pairs)
    ]
    # What comes again with every turn is a part of the layout, such as `From … to Everyone`.
    times = Counter(chain.from_iterable({*words} for *_, words in suspects))
    layout = {word for word, count in times.items() if count >= max(2, len(said) / 2)}
    layout = layout.difference(kept) if len(said) > 1 else set()
    lost = [
        (where, text, count)
        for where, text, words in suspects
        if (count := _count_lost([word for word in words if word not in layout], pairs))
    ]
    total = sum(count for *_, count in lost)
    if total >= max(_FEWEST_TO_REFUSE, _MOSTLY * len(kept)) and not source.has_named_format:
        where, text, _ = lost[0]
        raise InvalidInputError(
            f"{where}: most of the file's words could not be placed in a transcript, from "
            f"{quoted(text.strip())} on; format= imports the rest without them"
        )
    if untold := [each for each in lost if each[0] not in source.reported]:
        (where, text, _), total = untold[0], sum(count for *_, count in untold)
        source.skipped.append(
            f"about {counted(total, 'word')} outside the speech, the first at {where}: "
            f"{quoted(text.strip())}"
        )


def _pieces(source: Source) -> Iterable[tuple[str, str]]:
    if source.pieces is not None:
        return source.pieces
    if source.json_if_read:
        return _strings(source.json_if_read.value, "")
    lines = ((f"line {number}", line) for number, line in enumerate(source.lines, 1))
    return (each for each in lines if not source.reported.get(each[0]))


def _strings(value: object, path: str) -> Iterator[tuple[str, str]]:
    items = (
        value.items()
        if isinstance(value, dict)
        else enumerate(value if isinstance(value, list) else ())
    )
    for key, item in items:
        is_text = isinstance(item, str) and (" " in item or not item.isascii())
        if is_text or isinstance(item, dict | list):
            inner = f"{path}[{key}]" if isinstance(key, int) else f"{path}.{key}".lstrip(".")
            yield from [(inner, item)] if isinstance(item, str) else _strings(item, inner)


def _words(text: str, names: set[str]) -> list[str]:
    found = _WORD.findall(_NO_SPEECH.sub(" ", html.unescape(text)).casefold())
    return [word for word in found if word not in names]


def _count_lost(words: list[str], pairs: set[tuple[str, str]]) -> int:
    """Count the words of a piece that is mostly missing, or else those of its long missing runs.

    Short runs do not count, since a copy may spell its numbers out, or a caption have markup.
    """
    runs = groupby(map(pairs.__contains__, pairwise(words)))
    missing = [len(list(run)) for is_kept, run in runs if not is_kept]
    is_mostly_lost = len(words) >= _SHORTEST_PIECE and 3 * sum(missing) > 2 * (len(words) - 1)
    return len(words) if is_mostly_lost else sum(each for each in missing if each >= _LONG_RUN)
