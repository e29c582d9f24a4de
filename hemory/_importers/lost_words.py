"""Checking what a format's reader parsed against the file's text, so no word is lost unnoticed.

The check knows no format. The file is cut into *pieces*: the strings of JSON, the cells of a table,
or else lines. A piece counts as kept if its pairs of neighbouring words are among the pairs in what
the reader found. So markup does not count as lost, nor does text that the file repeats, as captions
and the output of speech recognisers often do.

Words can also be kept while their speakers or times are not. That shows as names or times which
recur in the stored lines, and gets a warning.
"""

import html
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, pairwise
from typing import NamedTuple

from hemory._core.errors import InvalidInputError, import_advice, option
from hemory._core.text import counted, lazy_pattern, quoted
from hemory._importers.parsed import Transcript, Utterance
from hemory._importers.source import Source
from hemory._importers.speech import is_heading, is_sentence
from hemory._index.words import UNSPACED

_NO_SPEECH = lazy_pattern(
    r"</?[\w:.]{1,40}>|<[^<>]{0,40}[=/][^<>]{0,999}>|\{\\[^{}]{0,999}\}"  # markup's tags
    r"|\d\d? (?:hour|minute|second)s?\b"  # a time that is spelled out
    # A run of ASCII with a digit in it, or with the punctuation of a link or a setting.
    r"|(?<![!-;=?-~])(?=[!-;=?-~]*?(?:[\d=/_\\]|:\w))[!-;=?-~]+"
)
# One character of a script without spaces, or two or more letters of any other.
_WORD = lazy_pattern(rf"{UNSPACED}|[^\W\d_{UNSPACED[1:]}{{2,}}")
# What may stand around a name: digits, punctuation, and the tag of WebVTT's `<v Ana>`.
_NO_WORD = r"<v |[\d\W][\d\s:.,>\]-]*"
_MOST_NAMES = 100  # that are looked for at the start of a piece
_REACH = 2_000  # how many characters past the last piece the next one is sought
_SHORTEST_PIECE = 3  # words. A shorter piece never counts as lost
_LONG_RUN = 12  # missing pairs in a row, which count even in a piece that was mostly kept
# A file is refused if it loses at least 20 words, and at least 3 times as many as it keeps.
_FEWEST_TO_REFUSE, _LOST_TO_KEPT = 20, 3

# What may be a name: up to four words that open a line, set off by a mark that sentences lack.
_NAME_LIKE = lazy_pattern(
    r"[\W\d_]{0,30}(?P<name>[^\W\d_][\w.'’]{0,30}(?: [\w.'’]{1,30}){0,3}?)"
    r"(?:(?: ?[^\w\s.,!?'’\"“”…。，、！？-]| -|_| \d+[:.]\d).*\w|(?<!\.)$)"
)
# Or a first word with nothing to set it off, as in `ANA Hello` or `Ana. Hello`.
_FIRST_WORD = lazy_pattern(r"(?P<name>[^\W\d_]{2,30})\.? \w")
# `0:15`, `00.00.15`, `1m15s`, `1分15秒` or `75s`, but not after a word as in `at 10:30`.
_TIME_LIKE = lazy_pattern(r"\d{1,4}(?:(?:[:：.'hm时時分] ?\d{1,3}){1,3}|(?=m?s\b|秒))")
_IN_A_SENTENCE = lazy_pattern(r"(?:\b[a-z]+ |[$€£])$")
_LINES_TO_JUDGE_BY = 2_000


class _Loss(NamedTuple):
    where: str  # such as "line 7"
    text: str  # the whole piece
    word_count: int


def report_lost_words(source: Source, transcripts: Sequence[Transcript]) -> None:
    """Note what the reader left out, and refuse a file that was mostly not understood."""
    said = [utterance for each in transcripts for utterance in each.said]
    is_timed = any(each.start is not None or each.date for each in said)
    source.warn_of(source.broken_times, "was kept without its time", has_others=is_timed)
    _warn_of_unread_openings(source, said[:_LINES_TO_JUDGE_BY])

    texts = [each.text for each in said]
    for transcript in transcripts:
        texts += [transcript.title or "", *(note.text for note in transcript.summaries)]
    names = set(_words(" ".join({each.speaker or "" for each in said}), set()))
    changed = (
        (where, text, _words(text, names)) for where, text in _not_verbatim(source, said, texts)
    )
    suspects = [
        (where, text, words) for where, text, words in changed if len(words) >= _SHORTEST_PIECE
    ]
    if not suspects:
        return
    kept = _words(" ".join(texts), names)
    kept_pairs = set(pairwise(kept))
    suspects = [each for each in suspects if _count_lost(each[-1], kept_pairs)]
    # Words that recur with most turns are part of the layout, such as `From … to Everyone`.
    layout: set[str] = set()
    if len(said) > 1:
        uses = Counter(word for _, _, words in suspects for word in set(words))
        layout = {word for word, count in uses.items() if count >= max(2, len(said) / 2)}
        layout.difference_update(kept)
    losses = []
    for where, text, words in suspects:
        if count := _count_lost([word for word in words if word not in layout], kept_pairs):
            losses.append(_Loss(where, text, count))

    total = sum(each.word_count for each in losses)
    if total >= max(_FEWEST_TO_REFUSE, _LOST_TO_KEPT * len(kept)) and not source.has_named_format:
        first = losses[0]
        advice = import_advice(f"{option('format')} imports the rest without them")
        raise InvalidInputError(
            f"{first.where}: most of the file's words could not be placed in a transcript, from "
            f"{quoted(first.text.strip())} on; {advice}"
        )
    if unreported := [each for each in losses if each.where not in source.reported]:
        first, total = unreported[0], sum(each.word_count for each in unreported)
        source.skipped.append(
            f"about {counted(total, 'word')} outside the speech, the first at {first.where}: "
            f"{quoted(first.text.strip())}"
        )


def _warn_of_unread_openings(source: Source, said: Sequence[Utterance]) -> None:
    """Warn if most lines are nobody's, though they repeat names or times in some unknown layout."""
    unnamed = [each for each in said if not (each.speaker or each.voice_key) and each.text.strip()]
    if 2 * len(unnamed) <= len(said):
        return
    found = {
        "names": _with_names([each.text.strip() for each in unnamed]),
        "times": _with_times(
            [each.text for each in unnamed if each.start is None and not each.date]
        ),
    }
    if unread := {what: texts for what, texts in found.items() if 10 * len(texts) >= len(unnamed)}:
        texts = max(unread.values(), key=len)
        source.warnings.append(
            f"the speech was given to nobody, though it seems to have {' and '.join(unread)} "
            f"in a layout that could not be read: {quoted(texts[0].strip())}"
        )


def _with_names(texts: list[str]) -> list[str]:
    """Return the texts that open with a recurring name, or none if that looks like chance."""
    for pattern, least_share in ((_NAME_LIKE, 0.2), (_FIRST_WORD, 0.9)):
        found = [(match["name"], text) for text in texts if (match := pattern.match(text[:200]))]
        counts = Counter(name for name, _ in found)
        names = {
            name
            for name, count in counts.items()
            if count > 1 and not (is_sentence(name) or is_heading(name))
        }
        if pattern is _FIRST_WORD:
            names = {name for name in names if name[0].isupper()}
            names = names if len(names) > 1 else set()
        elif 2 * len(found) < len(texts):  # a tag such as `{laughs}` opens only some lines
            names = {name for name in names if not name.islower()}
        turns = [text for name, text in found if name in names]
        if len(turns) >= max(3, least_share * len(texts)):
            return turns
    return []


def _with_times(texts: list[str]) -> list[str]:
    """Return the texts with a time near either end, if there are several and the times rise."""
    found = []
    for text in texts:
        edges = text if len(text) <= 80 else f"{text[:60]} {text[-20:]}"
        time = _TIME_LIKE.search(edges)
        if time and not _IN_A_SENTENCE.search(edges, 0, time.start()):
            parts = [int(part) for part in re.findall(r"\d+", time[0])]
            found.append(((len(parts), parts), text))
    rises = sum(before < after for (before, _), (after, _) in pairwise(found))
    return [text for _, text in found] if rises >= max(2, 0.8 * (len(found) - 1)) else []


def _not_verbatim(
    source: Source, said: Sequence[Utterance], texts: list[str]
) -> Iterator[tuple[str, str]]:
    """Yield the pieces that are not in `texts` just as they stand, after any time and name.

    Most pieces are, which is far quicker to see than to compare their words. They also come in the
    same order, so each is sought just after the last.
    """
    speakers = Counter(each.speaker for each in said if each.speaker).most_common(_MOST_NAMES)
    names = sorted((re.escape(name) for name, _ in speakers), key=len, reverse=True)
    opening = re.compile(rf"(?:{'|'.join([*names, _NO_WORD])})*+")
    whole, exact = " ".join(texts), {text.strip() for text in texts}
    position = 0
    for where, text in _pieces(source):
        speech = opening.sub("", text, 1).removesuffix("</v>").rstrip()
        if not speech:
            continue
        found = whole.find(speech, position, position + len(speech) + _REACH)
        if found >= 0:
            position = found + len(speech)
        elif text.strip() not in exact:
            yield where, text


def _pieces(source: Source) -> Iterable[tuple[str, str]]:
    """Return each piece's position and text, except lines reported as surely not speech."""
    if source.pieces is not None:
        return source.pieces
    if source.json_if_read:
        return _strings(source.json_if_read.value, "")
    lines = ((f"line {number}", line) for number, line in enumerate(source.lines, 1) if line)
    return ((where, line) for where, line in lines if not source.reported.get(where))


def _strings(value: object, path: str) -> Iterator[tuple[str, str]]:
    """Yield the path and text of each string in a JSON value that could be several words."""
    items: Iterable[tuple[object, object]] = ()
    if isinstance(value, dict):
        items = value.items()
    elif isinstance(value, list):
        items = enumerate(value)
    for key, item in items:
        is_text = type(item) is str and (" " in item or not item.isascii())
        if is_text or type(item) in (dict, list):
            inner = f"{path}[{key}]" if isinstance(key, int) else f"{path}.{key}".lstrip(".")
            if isinstance(item, str):
                yield inner, item
            else:
                yield from _strings(item, inner)


def _words(text: str, names: set[str]) -> list[str]:
    """Return the case-folded words of a text, without markup, times and speakers' `names`."""
    found = _WORD.findall(_NO_SPEECH.sub(" ", html.unescape(text)).casefold())
    return [word for word in found if word not in names]


def _count_lost(words: list[str], kept_pairs: set[tuple[str, str]]) -> int:
    """Count the lost words of a piece: all of them if over two thirds of its pairs are missing.

    Otherwise only long runs of missing pairs count. Short runs are ignored: they arise where the
    file repeats a text with its numbers spelled out, or where a caption has markup.
    """
    runs = groupby([pair in kept_pairs for pair in pairwise(words)])
    missing = [len(list(run)) for is_kept, run in runs if not is_kept]
    is_mostly_lost = len(words) >= _SHORTEST_PIECE and 3 * sum(missing) > 2 * (len(words) - 1)
    return len(words) if is_mostly_lost else sum(each for each in missing if each >= _LONG_RUN)
