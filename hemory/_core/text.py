"""Cleaning, folding and cutting text. Every length and position counts code points.

*Cleaning* makes text safe to store and print: one line, single spaces, no control characters.
*Folding* makes text comparable: it removes differences of case and of Unicode form. Folded text is
only matched against, never shown, and it may be longer or shorter than the original.

Folded text is stored, so it must not depend on the version of Python. A character is *known* if
Unicode 14, which Python 3.11 has, had assigned it. Unicode never changes how an assigned character
is normalised or case-folded, so `fold` works on the known characters and leaves the others alone.
"""

import re
import reprlib
import unicodedata
from bisect import bisect_right
from collections.abc import Callable, Iterable
from functools import cache
from itertools import accumulate, groupby, pairwise
from pathlib import Path
from typing import Any, TypeVar, cast

Bound = TypeVar("Bound", int, str)


class _LazyPattern:
    """Stands in for a `re.Pattern`, and compiles it when one of its attributes is first needed."""

    def __init__(self, pattern: str, flags: int) -> None:
        self.pattern = pattern
        self._flags = flags

    def __getattr__(self, name: str) -> Any:
        value = getattr(re.compile(self.pattern, self._flags), name)
        setattr(self, name, value)  # so the next use finds it without coming here
        return value


def lazy_pattern(pattern: str, flags: int = 0) -> re.Pattern[str]:
    """Like `re.compile`, but put off until first use, so that importing hemory stays quick.

    Call the result's own methods. It cannot be passed to functions such as `re.sub`.
    """
    return cast(re.Pattern[str], _LazyPattern(pattern, flags))


# Raise the number whenever `fold` changes: stored indexes are rebuilt when this differs. It is
# the same on every Python.
FOLD_VERSION = "1/unicode-14.0.0"

_SURROGATE = lazy_pattern("[\ud800-\udfff]")
# Control characters that `str.split` does not take for white space.
_CONTROL = lazy_pattern("[\x00-\x08\x0e-\x1b\x7f-\x84\x86-\x9f]")
# What can alter a terminal's display: control characters other than tab and newline, and the
# bidirectional overrides, which reverse the text after them.
STEERING = lazy_pattern("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_CODE_POINT = lazy_pattern("[\ud800-\udbff][\udc00-\udfff]|.", re.DOTALL)

_AS_SPACES = bytes.maketrans(b"\t\n\v\f\r", b"     ")
_PIECE = 1_000  # code points. Text this short normalises quickly, whatever is in it
# A long run that may consist of combining marks. The ranges that it leaves out have no such marks.
_RUN_OF_MARKS = lazy_pattern(r"[^\x00-\u02ff\u3400-\ua66e\uac00-\ud7ff]{200,}")
# A character that never combines with the one before it, so text can be cut there and folded in
# pieces: ASCII, or a letter below U+FF9E (the halfwidth voicing marks) that is not Hangul jamo.
_STANDS_ALONE = lazy_pattern(r"[\x00-\x7f]|[^\W\u1100-\u11ff\u3131-\u318e\uff9e-\U0010ffff]")
_NARROW_PUNCTUATION = tuple(zip("，？！：；（）", ",?!:;()", strict=True))
# A run of Latin, Cyrillic, Chinese, the usual punctuation and common emoji, all of it known. Most
# text is such a run, and then `_unknown_character` need not be compiled.
_ORDINARY = lazy_pattern(
    "[\x00-\u0377\u0400-\u052f\u1e00-\u1eff\u2000-\u2064\u20a0-\u20c0\u2190-\u2426\u2460-\u2b73"
    "\u3000-\u303f\u4e00-\u9fff\ufe00-\ufe0f\uff01-\uff9f"
    "\U0001f300-\U0001f6d7\U0001f900-\U0001f9ff]*+"
)
_PYTHON_KNOWS_MORE = unicodedata.unidata_version != "14.0.0"

_SHORT_REPR = reprlib.Repr()
_SHORT_REPR.maxstring = _SHORT_REPR.maxother = 80


def code_point_strings(text: str) -> list[str]:
    """Split text into its code points.

    Args:
        text: Any text.

    Returns:
        A string for each code point. The two halves of a surrogate pair stay in one string.
    """
    return _CODE_POINT.findall(text)


def encodable(text: str) -> str:
    """Replace what UTF-8 cannot hold, the lone surrogates, with U+FFFD."""
    return _SURROGATE.sub("\ufffd", text)


def clean(text: str) -> str:
    """Make text fit one column of one row: single spaces and no control characters."""
    if text.isprintable() and "  " not in text:
        return text.strip()
    text = " ".join(text.split())
    return text if text.isprintable() else " ".join(encodable(_CONTROL.sub("", text)).split())


def cleaned_lines(text: str) -> list[str]:
    """Split text at newlines and clean each line, at less cost than calling `clean` on each."""
    text = text if text.isascii() else encodable(text)
    return [" ".join(line.split()) for line in _CONTROL.sub("", text).split("\n")]


def clean_lines(text: str) -> str:
    """Clean each line of the text and keep the breaks between them."""
    return "\n".join(map(clean, text.splitlines())).strip()


@cache
def _unknown_character() -> re.Pattern[str]:
    """Compile the pattern of one unknown character, in a group so that `split` keeps it."""
    table = Path(__file__).with_name("unassigned.txt").read_text("ascii")
    bounds = re.findall(r"([0-9A-F]+)-([0-9A-F]+)", table)
    unassigned = [(int(first, 16), int(last, 16)) for first, last in bounds]
    # A class is one look-up below U+10000, but its ranges above that are tried one by one. So the
    # class takes all of those, and only a character that it matches is compared with the assigned
    # ranges. Emoji and rare Chinese are near the end of Unicode, so the last range is tried first.
    low = [f"{chr(first)}-{chr(last)}" for first, last in unassigned if first <= 0xFFFF]
    assigned_high = [
        f"{chr(last + 1)}-{chr(first - 1)}"
        for (_, last), (first, _) in pairwise(unassigned)
        if first > 0xFFFF
    ]
    candidate = f"[{''.join(low)}\U00010000-\U0010ffff]"
    return re.compile(f"({candidate})(?<![{''.join(reversed(assigned_high))}])")


def _has_unknown(text: str) -> bool:
    return not _ORDINARY.fullmatch(text) and bool(_unknown_character().search(text))


def is_known(character: str) -> bool:
    """Whether Unicode 14 had assigned the character, so that every supported Python knows it."""
    return not _has_unknown(character)


def without_unknown(text: str) -> str:
    """Replace each character that Unicode 14 had not assigned with a space."""
    if text.isascii() or not _has_unknown(text):
        return text
    return _unknown_character().sub(" ", text)


def fold(text: str) -> str:
    """Put text into the form in which keywords are matched and names are compared.

    Args:
        text: Any text.

    Returns:
        The text in NFKC, without case, and with straight apostrophes. Accents are kept, so
        `STRASSE` and `Straße` fold alike, but `creme` and `crème` do not. A character that
        is newer than Unicode 14 stays as it is, so every version of Python gives the same result.
    """
    if text.isascii():
        return text.lower()
    folded = _fold_as_python_does(text)
    # If nothing has changed, no unknown character has. That is quicker to see than to find one.
    if not (_PYTHON_KNOWS_MORE and folded != text and _has_unknown(text)):
        return folded
    pieces = _unknown_character().split(text)  # known text and unknown characters, by turns
    pieces[::2] = [_fold_as_python_does(known) for known in pieces[::2]]
    return "".join(pieces)


def _fold_as_python_does(text: str) -> str:
    """Fold by the version of Unicode that this Python has."""
    if len(text) > _PIECE:
        text = _RUN_OF_MARKS.sub(_with_marks_in_order, text)
    # NFKC would do this too, but it is far faster on Chinese text in which it finds nothing to do.
    for wide, narrow in _NARROW_PUNCTUATION:
        text = text.replace(wide, narrow)
    normal = unicodedata.normalize("NFKC", text)
    caseless = normal.replace("İ", "i").replace("\u2018", "'").replace("\u2019", "'").casefold()
    return normal if caseless == normal else unicodedata.normalize("NFKC", caseless)


def _with_marks_in_order(run: re.Match[str]) -> str:
    """Decompose a run and sort its combining marks, just as normalising would.

    `unicodedata` sorts them in quadratic time, so a huge run of accents would stall `fold`.
    """
    decomposed = "".join(unicodedata.normalize("NFKD", letter) for letter in run[0])
    groups = groupby(decomposed, key=lambda letter: unicodedata.combining(letter) > 0)
    return "".join("".join(sorted(group, key=unicodedata.combining)) for _, group in groups)


def find_folded(text: str, needle: str, fold: Callable[[str], str] = fold) -> int:
    """Return the index in `text` at which a folded needle matches, or -1.

    Folding changes lengths, so an index into the folded text is not one into the original:
    `find_folded("Straße 5", "5")` is 7, though the 5 is at 8 in "strasse 5".
    """
    if text.isascii():
        return fold(text).find(needle)
    # Fold in pieces, so that only the piece with the match is folded again to map the index back.
    starts = [0]
    while following := _STANDS_ALONE.search(text, starts[-1] + _PIECE):
        starts.append(following.start())
    pieces = [text[start:stop] for start, stop in pairwise([*starts, len(text)])]
    folded = list(map(fold, pieces))
    if (found := "".join(folded).find(needle)) < 0:
        return -1
    folded_starts = [0, *accumulate(map(len, folded))]
    index = bisect_right(folded_starts, found) - 1
    piece, inside = pieces[index], found - folded_starts[index]
    # The length of the longest prefix of the piece whose fold ends at or before the match.
    longest_head = bisect_right(range(len(piece)), inside, key=lambda n: len(fold(piece[:n]))) - 1
    return starts[index] + longest_head


def fold_ascii(text: str) -> str:
    """Lower A to Z and nothing else, so that every position stays where it is."""
    if text.isascii():
        return text.lower()
    return text.encode("utf-8", "surrogatepass").lower().decode("utf-8", "surrogatepass")


def squeeze_ascii_space(text: str) -> str:
    """Turn each run of ASCII white space into one space, and strip the ends.

    Working on bytes is several times faster than a pattern, and takes less memory than `split`.
    """
    encoded = text.encode("utf-8", "surrogatepass").translate(_AS_SPACES)
    while b"  " in encoded:
        encoded = encoded.replace(b"    ", b" ").replace(b"  ", b" ")
    return encoded.strip().decode("utf-8", "surrogatepass")


def cut(text: str, start: int, length: int) -> str:
    """Take `length` code points from `start`, shifting `start` so they fit. Mark cuts with `…`."""
    start = max(0, min(start, len(text) - length))
    stop = start + length
    return ("…" if start else "") + text[start:stop] + ("…" if stop < len(text) else "")


def merged_ranges(ranges: Iterable[tuple[Bound, Bound]]) -> list[tuple[Bound, Bound]]:
    """Sort ranges of offsets or of words, and join those that touch or overlap."""
    joined: list[tuple[Bound, Bound]] = []
    for start, stop in sorted(ranges):
        if joined and start <= joined[-1][1]:
            joined[-1] = joined[-1][0], max(stop, joined[-1][1])
        else:
            joined.append((start, stop))
    return joined


def quoted(value: object) -> str:
    """Show someone's input in an error message: short, escaped and on one line."""
    try:
        return _SHORT_REPR.repr(value)
    except ValueError:  # an integer with too many digits to print
        return f"a huge {type(value).__name__}"


def counted(count: int, noun: str, plural: str | None = None) -> str:
    """Write a count with its noun: `1 line`, `2 lines`, or `2 people` if that plural is passed."""
    return f"{count} {noun if count == 1 else plural or noun + 's'}"


def inert_json(text: str) -> str:
    """Escape the characters in JSON text that could steer a terminal. Its value stays the same."""
    return STEERING.sub(lambda code: f"\\u{ord(code[0]):04x}", text)
