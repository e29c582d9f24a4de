"""Cleaning, folding and cutting text. Every length and position counts code points."""

import re
import reprlib
import unicodedata

# Raise the number whenever `fold` changes: stored indexes are rebuilt when this differs.
FOLD_VERSION = f"1/unicode-{unicodedata.unidata_version}"

_SURROGATE = re.compile("[\ud800-\udfff]")
# Control characters that `str.split` does not take for white space.
_CONTROL = re.compile("[\x00-\x08\x0e-\x1b\x7f-\x84\x86-\x9f]")
_ASCII_SPACE = re.compile("[ \t\n\r\f\v]+")
_CODE_POINT = re.compile("[\ud800-\udbff][\udc00-\udfff]|.", re.DOTALL)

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
    return " ".join(encodable(_CONTROL.sub("", text)).split())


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
    text = unicodedata.normalize("NFKC", text)
    text = text.replace("İ", "i").replace("\u2018", "'").replace("\u2019", "'")
    return unicodedata.normalize("NFKC", text.casefold())


def fold_ascii(text: str) -> str:
    """Lower A to Z and nothing else, so that every position stays where it is."""
    if text.isascii():
        return text.lower()
    return text.encode("utf-8", "surrogatepass").lower().decode("utf-8", "surrogatepass")


def squeeze_ascii_space(text: str) -> str:
    return _ASCII_SPACE.sub(" ", text).strip(" ")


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
