"""Cleaning, folding and cutting text. Every length and position counts code points."""

import re
import reprlib
import unicodedata
from bisect import bisect_right
from collections.abc import Callable
from itertools import accumulate, groupby, pairwise

# Raise the number whenever `fold` changes: stored indexes are rebuilt when this differs.
FOLD_VERSION = f"1/unicode-{unicodedata.unidata_version}"

_SURROGATE = re.compile("[\ud800-\udfff]")
# Control characters that `str.split` does not take for white space.
_CONTROL = re.compile("[\x00-\x08\x0e-\x1b\x7f-\x84\x86-\x9f]")
# What steers a terminal: control characters, and those that turn the direction of what follows.
STEERING = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_CODE_POINT = re.compile("[\ud800-\udbff][\udc00-\udfff]|.", re.DOTALL)

_AS_SPACES = bytes.maketrans(b"\t\n\v\f\r", b"     ")
_PIECE = 1_000  # code points, which normalise quickly whatever they are
# A long run that could be of combining marks. The ranges that it leaves out have none.
_RUN_OF_MARKS = re.compile(r"[^\x00-\u02ff\u3400-\ua66e\uac00-\ud7ff]{200,}")
# What never combines with the text before it: ASCII, and letters other than Hangul's and those two.
_STANDS_ALONE = re.compile(r"[\x00-\x7f]|[^\W\u1100-\u11ff\u3131-\u318e\uff9e-\U0010ffff]")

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
    """Clean each line of a text, at less cost than one by one."""
    text = text if text.isascii() else encodable(text)
    return list(map(" ".join, map(str.split, _CONTROL.sub("", text).split("\n"))))


def clean_lines(text: str) -> str:
    """Clean each line of the text and keep the breaks between them."""
    return "\n".join(map(clean, text.splitlines())).strip()


def fold(text: str) -> str:
    """Put text into the form in which keywords are matched and names are compared.

    Args:
        text: Any text.

    Returns:
        The text in NFKC, without case, and with straight apostrophes. Accents are kept, so
        `STRASSE` and `Straße` fold alike, but `creme` and `crème` do not.
    """
    if text.isascii():
        return text.lower()
    if len(text) > _PIECE:
        text = _RUN_OF_MARKS.sub(_with_marks_in_order, text)
    # NFKC would do this too, but it is far faster on Chinese text in which it finds nothing to do.
    for wide, narrow in zip("，？！：；（）", ",?!:;()", strict=True):
        text = text.replace(wide, narrow)
    text = unicodedata.normalize("NFKC", text)
    text = text.replace("İ", "i").replace("\u2018", "'").replace("\u2019", "'")
    return unicodedata.normalize("NFKC", text.casefold())


def _with_marks_in_order(run: re.Match[str]) -> str:
    """Sort combining marks as normalising would. Its own sort is quadratic in a run of them."""
    decomposed = "".join(unicodedata.normalize("NFKD", letter) for letter in run[0])
    groups = groupby(decomposed, key=lambda letter: unicodedata.combining(letter) > 0)
    return "".join("".join(sorted(group, key=unicodedata.combining)) for _, group in groups)


def find_folded(text: str, needle: str, fold: Callable[[str], str] = fold) -> int:
    """Find a folded needle in the text's fold, and give its place in the text itself, or -1."""
    if text.isascii():
        return fold(text).find(needle)
    # Folding changes lengths. It is done in pieces, so that only one has to be gone through again.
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
    longest_head = bisect_right(range(len(piece)), inside, key=lambda n: len(fold(piece[:n]))) - 1
    return starts[index] + longest_head


def fold_ascii(text: str) -> str:
    """Lower A to Z and nothing else, so that every position stays where it is."""
    if text.isascii():
        return text.lower()
    return text.encode("utf-8", "surrogatepass").lower().decode("utf-8", "surrogatepass")


def squeeze_ascii_space(text: str) -> str:
    # This is several times faster than a pattern, and takes less memory than a list of the words.
    encoded = text.encode("utf-8", "surrogatepass").translate(_AS_SPACES)
    while b"  " in encoded:
        encoded = encoded.replace(b"    ", b" ").replace(b"  ", b" ")
    return encoded.strip().decode("utf-8", "surrogatepass")


def cut(text: str, start: int, length: int) -> str:
    """Take `length` code points from `start`, moved to fit in the text. Mark each cut with `…`."""
    start = max(0, min(start, len(text) - length))
    stop = start + length
    return ("…" if start else "") + text[start:stop] + ("…" if stop < len(text) else "")


def quoted(value: object) -> str:
    """Show someone's input in an error message: short, escaped and on one line."""
    try:
        return _SHORT_REPR.repr(value)
    except ValueError:  # an integer with too many digits to print
        return f"a huge {type(value).__name__}"


def counted(count: int, noun: str, plural: str | None = None) -> str:
    return f"{count} {noun if count == 1 else plural or noun + 's'}"


def inert_json(text: str) -> str:
    """Escape whatever in some JSON could steer a terminal. It decodes as it did before."""
    return STEERING.sub(lambda code: f"\\u{ord(code[0]):04x}", text)
