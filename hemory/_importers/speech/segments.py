"""Words into lines, and long speech into sentences."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

from attrs import evolve

from hemory._importers.transcript import Utterance

MONOLOGUE_LENGTH = 2_000  # longer speech is split
_LONG_LINE = 500  # split sooner, if there are word times to split by
_SENTENCES_FROM = 200
_PAUSE_SECONDS = 1.5
_ALIGN_REACH = 60

# Chinese, Japanese and Thai, and their punctuation. Korean has spaces.
_UNSPACED = (
    "[\u0e00-\u0e7f\u3001-\u30ff\u3400-\u9fff\uf900-\ufaff\uff01-\uff9f\U00020000-\U0003ffff]"
)
_IS_UNSPACED = re.compile(_UNSPACED)
_NEEDLESS_SPACE = re.compile(f"(?<={_UNSPACED}) (?={_UNSPACED})")
_SENTENCE_END = re.compile(r"""[.!?…]["'”’)\]]*(?:\s+|$)|[。！？][”’」』）]*\s*""")
_COLOUR = re.compile(
    r"\x1b\[[\d;:?]{0,60}[A-Za-z]|\x1b\][^\x07\x1b\n]{0,2000}(?:\x07|\x1b\\)|\x1b\(B"
)
_CLOSING = re.compile(r"[.,!?;:…%)\]]+$")


def joined(pieces: Iterable[str]) -> str:
    """Pieces of speech with spaces between them, except in scripts that have none."""
    parts = [part for part in map(str.strip, pieces) if part]
    return "".join(part + _gap(part, after) for part, after in pairwise([*parts, ""]))


def tightened(text: str) -> str:
    """Undo a recogniser's spaces between Chinese or Japanese words."""
    return _NEEDLESS_SPACE.sub("", text)


def without_colours(text: str) -> str:
    """Recognisers colour their words by confidence, and people save what the terminal showed."""
    return _COLOUR.sub("", text) if "\x1b" in text else text


def ends_sentence(text: str) -> bool:
    tail = text[-8:]
    return any(match.end() == len(tail) for match in _SENTENCE_END.finditer(tail))


def _gap(before: str, after: str) -> str:
    unspaced = _IS_UNSPACED.match(before[-1:]) or _IS_UNSPACED.match(after[:1])
    return "" if unspaced or not after or _CLOSING.match(after) else " "


def with_spaces(words: Iterable[Utterance]) -> list[Utterance]:
    """Bare words, each with the space that follows it."""
    bare = [evolve(word, text=word.text.strip()) for word in words if word.text.strip()]
    pairs = pairwise([*bare, Utterance("")])
    return [evolve(word, text=word.text + _gap(word.text, after.text)) for word, after in pairs]


def lines_of_words(words: Iterable[Utterance]) -> Iterator[Utterance]:
    """Words that carry their own spacing, grouped by speaker, pause and sentence."""
    line: Utterance | None = None
    for word in words:
        if line and _parts(line, word):
            yield line
            line = None
        if line is None:
            line = word
        else:
            line = Utterance(
                line.text + word.text,
                word.start if line.start is None else line.start,
                word.end or line.end,
                line.speaker or word.speaker,
            )
    if line:
        yield line


def _parts(line: Utterance, word: Utterance) -> bool:
    """A word without a time or a speaker is one that an aligner missed, and goes with the rest."""
    is_placed = [each.start is not None or each.speaker is not None for each in (line, word)]
    if all(is_placed) and word.speaker != line.speaker:
        return True
    if word.start is None:
        return len(line.text) > MONOLOGUE_LENGTH
    pause = word.start - (word.start if line.end is None else line.end)
    longest = _SENTENCES_FROM if ends_sentence(line.text) else _LONG_LINE
    return pause > _PAUSE_SECONDS or len(line.text) >= longest


def lines_of_segment(segment: Utterance, words: Sequence[Utterance]) -> list[Utterance]:
    """A segment whole, or cut where its words change speaker or where it runs long."""
    speakers = list(dict.fromkeys(word.speaker for word in words if word.speaker))
    segment = evolve(
        segment,
        speaker=segment.speaker or next(iter(speakers), None),
        start=next((each.start for each in (segment, *words) if each.start is not None), None),
    )
    if len(speakers) <= 1 and len(segment.text) <= _LONG_LINE:
        return [segment]
    lines = list(lines_of_words(aligned(segment.text, words)))
    if len(lines) <= 1:
        return [segment]
    if len(speakers) <= 1:
        return [evolve(line, speaker=segment.speaker) for line in lines]
    return lines


def aligned(text: str, words: Sequence[Utterance]) -> list[Utterance]:
    """The text cut at its words. It has the punctuation, and may have words that they lack."""
    if not text.strip():
        return with_spaces(words)
    lowered = "".join(letter.lower()[0] for letter in text)  # the same length as the text
    found: list[tuple[int, Utterance]] = []
    position = 0
    for word in words:
        spelled = word.text.strip().lower()
        at = lowered.find(spelled, position, position + _ALIGN_REACH + len(spelled))
        if spelled and at >= 0:
            found.append((at if found else 0, word))
            position = at + len(spelled)
    ends = [at for at, _ in found[1:]] + [len(text)]
    pieces = [evolve(word, text=text[at:end]) for (at, word), end in zip(found, ends, strict=False)]
    return pieces or [Utterance(text)]


def split_monologue(said: Utterance) -> Iterator[Utterance]:
    """Pieces that end at sentences where they can. Their times are shared out by length."""
    text, start = said.text, 0
    if len(text) <= MONOLOGUE_LENGTH:
        yield said
        return
    while start < len(text):
        stop = _next_cut(text, start)
        piece = evolve(said, text=text[start:stop])
        if said.start is not None and said.end is not None and said.end > said.start:
            pace = (said.end - said.start) / len(text)
            piece = evolve(piece, start=said.start + start * pace, end=said.start + stop * pace)
        yield piece
        start = stop


def _next_cut(text: str, start: int) -> int:
    limit = start + MONOLOGUE_LENGTH
    sentence = _SENTENCE_END.search(text, start + _SENTENCES_FROM, limit)
    if sentence and sentence.end() < limit:
        return sentence.end()
    if limit >= len(text):
        return len(text)
    return max(text.rfind(mark, start + _SENTENCES_FROM, limit) for mark in " ，、") + 1 or limit
