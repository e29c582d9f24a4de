"""The stated limits on input. Lengths are in code points."""

from hemory._values.errors import InvalidInputError

NAME_LENGTH = 200  # ids, labels, tags and voice keys too
TITLE_LENGTH = 1_000  # project folders too
MEDIA_LENGTH = 4_000
TAG_COUNT = 50
QUESTION_LENGTH = 1_000
LINE_LENGTH = 20_000
NOTES_LENGTH = 10_000
SUMMARY_LENGTH, SUMMARY_COUNT = 4_000, 200  # the second is for one transcript
KEYWORD_COUNT = 50
KEYWORDS_LENGTH = 1_000
VECTOR_LENGTH = 8_192
MESSAGE_DEPTH = 100
FIRST_YEAR, LAST_YEAR = 1900, 2999


def within_length(text: str, limit: int, what: str) -> str:
    if len(text) > limit:
        raise InvalidInputError(f"{what} has {len(text):,} code points; the limit is {limit:,}")
    return text
