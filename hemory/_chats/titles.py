"""The title of a chat whose program gave it none.

It is the opening of the first prompt that says something. A prompt that only introduces a document,
such as a plan, gives that document's heading instead. A title always comes from a single message,
so that erasing the message can erase the title.
"""

from collections.abc import Iterable

from hemory._core.credentials import redacted
from hemory._core.text import clean, cut, lazy_pattern

_LENGTH = 80
_LOOKED_AT = 4_000  # code points, which hold the whole of a credential that begins in a title
_SLIGHT_BYTES = 12  # in UTF-8, where a character that is a whole word takes three
# A Markdown heading, either first or after a line that ends in a colon.
_HEADED = lazy_pattern(r"\s*(?:[^\n]{1,300}[:：]\s*\n)?#{1,6} +([^\n]+)")


def opening_of(prompt: str) -> str:
    # Once it has been cut, a credential could no longer be recognised and hidden.
    return cut(clean(redacted(prompt.lstrip()[:_LOOKED_AT])), 0, _LENGTH)


def is_slight(title: str) -> bool:
    """Whether a text is a word or two, like a greeting, and so tells no chat from another."""
    return len(title.split()) <= 2 and len(title.encode()) <= _SLIGHT_BYTES


def title_from(prompts: Iterable[str]) -> str:
    """Make a title of the first prompt that is not slight, or else of the first of all."""
    first = ""
    for prompt in prompts:
        if headed := _HEADED.match(prompt):
            # A heading such as `Plan` needs the text under it.
            prompt = prompt[headed.start(1) :] if is_slight(clean(headed[1])) else headed[1]
        if not is_slight(title := opening_of(prompt)):
            return title
        first = first or title
    return first
