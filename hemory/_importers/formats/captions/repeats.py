"""Captions that show the same words in several cues, though they were said once.

Whether a file does that is told from all its cues. In any other file, what comes twice was said
twice.
"""

import re
from itertools import pairwise

from hemory._importers.files.source import Source
from hemory._importers.formats.captions.cues import WORD_TIME, Cue, plain
from hemory._values.text import counted

_HIGHLIGHT = re.compile(r"<(?:u|b|font|span|c\.)[^<>]{0,100}>", re.IGNORECASE)
_LONGEST_GAP = 1.0  # seconds between two cues that highlight one line
_MOST_ROWS = 8  # on the screen at once


def without_repeats(source: Source, cues: list[Cue]) -> list[Cue]:
    """Take the markup out of the cues, and then whatever they show again."""
    kept = _without_highlights(cues)
    dropped = len(cues) - len(kept)
    for cue in kept:
        cue.lines = [text for text in map(plain, cue.lines) if text]
    if _is_rolling(source, kept):
        shown: list[str] = []
        for cue in kept:
            repeated = _overlap(shown, cue.lines)
            shown, cue.lines, dropped = cue.lines, cue.lines[repeated:], dropped + repeated
    if dropped:
        source.skipped.append(f"{counted(dropped, 'line')} that the captions repeat")
    return kept


def _without_highlights(cues: list[Cue]) -> list[Cue]:
    """Join the cues through which a highlight moves. If it starts again, so did the speaker."""
    kept: list[Cue] = []
    shown, reached = "", -1
    for cue in cues:
        markup = " ".join(cue.lines)
        tag, text = _HIGHLIGHT.search(markup), plain(markup)
        place = len(plain(markup[: tag.start()])) if tag else -1
        moves_on = place > reached or (place < 0 <= reached)
        if kept and text == shown and moves_on and cue.start - kept[-1].end <= _LONGEST_GAP:
            kept[-1].end, reached = cue.end, max(place, reached)
        else:
            kept.append(cue)
            shown, reached = text, place
    return kept


def _is_rolling(source: Source, cues: list[Cue]) -> bool:
    """Whether lines scroll up, so that a cue begins with the end of the one before it."""
    marks = "Kind: captions" in source.text[:500], bool(WORD_TIME.search(source.text))
    pairs = [(a.lines, b.lines) for a, b in pairwise(cues) if len(b.lines) > 1]
    rolls = sum(0 < _overlap(before, lines) < len(lines) for before, lines in pairs)
    is_habit = (
        2 * rolls > len(pairs) and 4 * rolls >= len(cues) and (rolls > 1 or len(pairs[0][1]) > 2)
    )
    return all(marks) or (any(marks) and rolls > 0) or is_habit


def _overlap(shown: list[str], lines: list[str]) -> int:
    most = min(len(shown), len(lines), _MOST_ROWS)
    if most > 1 and shown == lines and len(set(lines)) == 1:  # the same line was said once more
        return most - 1
    return next((count for count in range(most, 0, -1) if shown[-count:] == lines[:count]), 0)
