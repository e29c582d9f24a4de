"""What the caption formats share: splitting a file into cues, and turning cues into speech.

A cue is a piece of text with the times at which it is shown. It may have an id above its times:

    7
    00:00:01,000 --> 00:00:03,500
    <i>Ana: Shall we start?</i>

A reader calls `read_cues` to split the file, `without_repeats` to remove markup and text that is
shown more than once, and `utterances_of` to find who speaks.
"""

import html
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise

from attrs import define

from hemory._core.text import counted, lazy_pattern, quoted
from hemory._importers.dates import ARROW, CLOCK, clock_seconds
from hemory._importers.parsed import Utterance
from hemory._importers.source import Source
from hemory._importers.speech import (
    NamingStyle,
    Prefix,
    is_sentence,
    joined,
    looks_like_name,
    prefix_of,
)

_TIME = rf"{CLOCK}|\d{{1,6}}[.,]\d{{1,3}}"  # the minutes may be missing
TIMING = lazy_pattern(rf"\s*({_TIME}){ARROW}({_TIME})(?:\s.*)?")
# The time of a single word, inside the text of a cue.
_WORD_TIME = lazy_pattern(rf"<{CLOCK}>")

# A line that was meant as a cue's times: it has the arrow, with a colon on either side.
_BROKEN_TIMING = lazy_pattern(r"\S{0,20}\d:\S{1,20}\s*-->|\S{0,20}\s*-->\s*\S{0,20}:\d")
_CUT_TIMING = lazy_pattern(r"\s*\d\d:[\d:,. >-]*")
_CLASSES, _ATTRIBUTES = r"(?:\.[^\s<>]{1,100})?", r"(?:\s+[\w:-]{1,30}\s*=[^<>]{0,300})?\s*"
# The tags that captions use, ruby text, word times, and ASS overrides such as `{\an8}`. Other text
# in angle brackets is speech: `<I never told her>` is no `<i>` tag, since only `<v>` and `<lang>`
# hold bare words.
_TAG = lazy_pattern(
    rf"<rt{_CLASSES}>[^<]*|</?(?:[biusvc]|em|strong|font|span|ruby|rt|lang){_CLASSES}{_ATTRIBUTES}>"
    rf"|(?-i:<(?:v|lang){_CLASSES}\s[^<>]{{0,300}}>)|<{CLOCK}>|\{{\\[^{{}}]{{0,100}}\}}",
    re.IGNORECASE,
)
# The start of a tag, at the very end of a file.
_CUT_TAG = lazy_pattern(
    r"(?<!\s)</?$|</?(?:[biuvc](?:\.\S{0,60})?|(?:v|font) [^<>]{0,60}|[\d:.]{2,12})$"
)
_BREAK = lazy_pattern(r"<br\s*/?>", re.IGNORECASE)
_ENTITY = lazy_pattern(r"&#?\w{1,32};")
_NEW_SPEAKER = (">>", "- ")  # how captions mark a change to someone whom they do not name
_SOUND = lazy_pattern(r"\([^()]*\)|\[[^\[\]]*\]|[♪♫\s]+")  # such as `[applause]`, which nobody says


@define
class Cue:
    """Some lines of text, and the seconds between which they are shown."""

    start: float
    end: float
    lines: list[str]
    number: int  # for reports: its text's first line number (in XML or JSON, the cue's ordinal)
    speaker: str | None = None  # only in a format that has a field for it


def read_cues(
    source: Source, lines: Sequence[str], *, named_ids: bool, timing: re.Pattern[str] = TIMING
) -> tuple[list[str], list[Cue]]:
    """Split a file into the lines before its first cue, and its cues.

    Each line of times opens a cue, so a missing or an extra blank line loses nothing. A cue's id
    stands above its times, so it is first read as text of the cue before, and then taken out again.
    An id is a number or, with `named_ids`, any line. A cue with broken times is left out with a
    warning. If all are broken, the file is refused.
    """
    timings = list(map(timing.fullmatch, lines))
    seconds = _time_parser([time for match in timings if match for time in match.groups()])
    preamble: list[str] = []
    cues: list[Cue] = []
    broken: list[str] = []
    text = preamble  # where the lines that are not times go
    expected_index: int | None = 1
    for number, (line, times) in enumerate(zip(lines, timings, strict=True), 1):
        if not (times or (":" in line and _is_broken_timing(line, text))):
            text.append(line)
            continue
        at = _find_id(text, named_ids, expected_index, is_preamble=text is preamble)
        index = None if at is None else _as_index(text.pop(at))
        expected_index, text = index + 1 if index else None, []
        start, end = map(seconds, times.groups()) if times else (None, None)
        if start is None or end is None:
            broken.append(f"line {number}: the times of a cue are broken: {quoted(line)}")
        else:
            cues.append(Cue(start, end, text, number + 1))
    if text and text is not preamble:  # a file that is still being written may end inside a tag
        text[-1] = _CUT_TAG.sub("", text[-1])
    source.warn_of(broken, "was left out", has_others=bool(cues))
    return preamble, cues


def _time_parser(times: Sequence[str]) -> Callable[[str], float | None]:
    """Return a function that converts this file's times to seconds.

    Teams once wrote times without leading zeros, so that in `0:4:6.80` the 80 is milliseconds. A
    file is taken to be like that if some field has one digit and no fraction begins with 0.
    """
    written = " ".join(times)
    is_unpadded = re.search(r":\d[.:]", written) and not re.search(r"[.,]0\d", written)

    def seconds(time: str) -> float | None:
        if is_unpadded:
            whole, _, fraction = time.replace(",", ".").partition(".")
            time = f"{whole}.{fraction:0>3}"
        return clock_seconds(time) if ":" in time else float(time.replace(",", "."))

    return seconds


def _is_broken_timing(line: str, body: list[str]) -> bool:
    """Whether the line has a cue's arrow, or follows its number and has only a start: `00:01:`."""
    if "-->" in line and _BROKEN_TIMING.match(line.strip()):
        return True
    after_index = len(body) > 1 and body[-1].strip().isdigit() and not body[-2].strip()
    return after_index and bool(_CUT_TIMING.fullmatch(line))


def _find_id(
    text: list[str], named_ids: bool, expected_index: int | None, *, is_preamble: bool
) -> int | None:
    """Return the index of the next cue's id in `text`, the lines above that cue's times, or None.

    The last line that is not blank is either that id or the end of the previous cue's speech.
    """
    filled = [at for at, line in enumerate(text) if line.strip()]
    if not filled:
        return None
    at = filled[-1]
    index = _as_index(text[at])
    touches_times = at == len(text) - 1
    follows_blank = not text[at - 1].strip() if at else is_preamble
    if index is not None and index == expected_index:
        # An id normally has a blank line above it and the times right below. For `expected_index`,
        # either is enough. But if the number is the previous cue's only text, the times must be
        # right below, since someone may be counting aloud.
        is_id = touches_times or (follows_blank and (is_preamble or len(filled) > 1))
    else:
        # Some cues' text begins with a line of spaces. The line after that is speech, not a name
        # that serves as the next cue's id.
        could_be_name = named_ids and (is_preamble or at > 1 or not text[0])
        is_id = touches_times and follows_blank and (index is not None or could_be_name)
    return at if is_id else None


def _as_index(line: str) -> int | None:
    """Read a line as a cue's sequence number. Ten digits or more are likelier to be speech."""
    digits = line.strip()
    return int(digits) if digits.isascii() and digits.isdigit() and len(digits) < 10 else None


def _without_markup(markup: str) -> str:
    """Remove tags and then decode entities, in that order, so that `&lt;i&gt;` stays text."""
    text = _TAG.sub("", _BREAK.sub(" ", markup)) if "<" in markup or "{" in markup else markup
    if "&" in text:
        text = _ENTITY.sub(lambda entity: html.unescape(entity[0]), text)
    return text.strip()


def utterances_of(
    source: Source, cues: Sequence[Cue], *, always_carry: bool = True
) -> Iterator[Utterance]:
    """Split cues, whose markup has been removed, into utterances with their speakers.

    Some files name the speaker in every cue (`Ana: Hello`), and a cue without a name then has no
    speaker. Others name a speaker only at a change, so the name is carried forward to later cues.
    Names are carried if under a third of the cues have one, or if `always_carry` is true.
    """
    cues = [cue for cue in cues if cue.lines]
    style = NamingStyle([cue.lines[0] for cue in cues])
    if not style.is_dense and _have_name_lines(cues):
        yield from (
            Utterance(joined(cue.lines[1:]), cue.start, cue.end, cue.lines[0]) for cue in cues
        )
        return
    carry = always_carry or 3 * style.turns < len(cues)
    speaker = None
    for cue in cues:
        if _SOUND.fullmatch(" ".join(cue.lines)) and not prefix_of(cue.lines[0]):
            yield Utterance(joined(cue.lines), cue.start, cue.end)
            continue
        if not carry:
            speaker = None
        turn: list[str] = []
        for index, line in enumerate(cue.lines):
            verdict = style.judge_inside(line) if index else style.judge(line)
            if verdict or (speaker and line.startswith(_NEW_SPEAKER)):
                if turn:
                    yield Utterance(joined(turn), cue.start, cue.end, speaker)
                speaker, turn = None, []
            if isinstance(verdict, Prefix):
                speaker, line = verdict.speaker, verdict.rest
            elif verdict:  # the prefix may not be a name, so the line gets no speaker
                source.doubt(cue.number + index, line)
            turn.append(line)
        yield Utterance(joined(turn), cue.start, cue.end, speaker)


def _have_name_lines(cues: Sequence[Cue]) -> bool:
    """Whether each cue's first line is its speaker's name and nothing else, as Teams once wrote.

    Any two-line subtitle has that shape. So there must be few distinct first lines, they must look
    like names, and three quarters of the cues must have speech below such a name.
    """
    firsts = Counter(cue.lines[0] for cue in cues)
    names = {name for name in firsts if name[-1] not in ".,!?。，！？" and not is_sentence(name)}
    is_sure = any(looks_like_name(name) and (firsts[name] > 1 or name.istitle()) for name in names)
    have_both = sum(len(cue.lines) > 1 and cue.lines[0] in names for cue in cues)
    are_full_names = len(firsts) > 1 and all(" " in name and name.istitle() for name in firsts)
    recurs = len(firsts) < len(cues) or are_full_names
    are_few = 2 * len(firsts) <= len(cues) + 6
    return is_sure and recurs and are_few and have_both >= 0.75 * len(cues)


# Captions that show the same words in several cues, though they were said once.

_HIGHLIGHT = lazy_pattern(r"<(?:u|b|font|span|c\.)[^<>]{0,100}>", re.IGNORECASE)
_LONGEST_PAUSE = 1.0  # seconds between two cues that highlight one line
_MOST_ROWS = 8  # on the screen at once


def without_repeats(source: Source, cues: list[Cue]) -> list[Cue]:
    """Remove the cues' markup, and then any text that is only shown again.

    Karaoke captions repeat a line while a highlight moves through its words. Rolling captions
    scroll, so each cue opens with the last lines of the one before. In other files, text that comes
    twice was said twice, and is kept.
    """
    has_highlights = any(_HIGHLIGHT.search(" ".join(cue.lines)) for cue in cues)
    kept = _without_highlights(cues) if has_highlights else cues
    dropped = len(cues) - len(kept)
    for cue in kept:
        cue.lines = [text for text in map(_without_markup, cue.lines) if text]
    if _is_rolling(source, kept):
        shown: list[str] = []
        for cue in kept:
            repeated = _overlap(shown, cue.lines)
            shown, cue.lines = cue.lines, cue.lines[repeated:]
            dropped += repeated
    if dropped:
        source.skipped.append(f"{counted(dropped, 'line')} that the captions repeat")
    return kept


def _without_highlights(cues: list[Cue]) -> list[Cue]:
    """Join the cues in which a highlight moves through the same text.

    If the highlight goes back to the start, the speaker said the words again, and a new cue begins.
    """
    kept: list[Cue] = []
    shown, reached = "", -1  # the last kept text, and its highlight's offset or -1 for none
    for cue in cues:
        markup = " ".join(cue.lines)
        tag, text = _HIGHLIGHT.search(markup), _without_markup(markup)
        offset = len(_without_markup(markup[: tag.start()])) if tag else -1
        moves_on = offset > reached or (offset < 0 <= reached)
        if kept and text == shown and moves_on and cue.start - kept[-1].end <= _LONGEST_PAUSE:
            kept[-1].end, reached = cue.end, max(offset, reached)
        else:
            kept.append(cue)
            shown, reached = text, offset
    return kept


def _is_rolling(source: Source, cues: list[Cue]) -> bool:
    """Whether lines scroll up, so that a cue begins with the end of the one before it.

    YouTube's automatic captions do, and have two signs: a `Kind: captions` header and word times.
    With one sign, one overlap is enough. With neither, most cues of several lines must overlap.
    """
    signs = "Kind: captions" in source.text[:500], bool(_WORD_TIME.search(source.text))
    pairs = [(a.lines, b.lines) for a, b in pairwise(cues) if len(b.lines) > 1]
    rolls = sum(0 < _overlap(before, lines) < len(lines) for before, lines in pairs)
    is_habit = (
        2 * rolls > len(pairs) and 4 * rolls >= len(cues) and (rolls > 1 or len(pairs[0][1]) > 2)
    )
    return all(signs) or (any(signs) and rolls > 0) or is_habit


def _overlap(shown: list[str], lines: list[str]) -> int:
    """Count the lines at the start of `lines` that repeat the end of `shown`."""
    most = min(len(shown), len(lines), _MOST_ROWS)
    if most > 1 and shown == lines and len(set(lines)) == 1:  # the same line was said once more
        return most - 1
    return next((count for count in range(most, 0, -1) if shown[-count:] == lines[:count]), 0)
