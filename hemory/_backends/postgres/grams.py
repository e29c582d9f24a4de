"""Asking the substring index, whose terms `schema` describes."""

from collections.abc import Collection, Sequence

from hemory._backends.matching import distinct_words, trigrams_of
from hemory._chats.messages import searched_texts
from hemory._storage.records import MessageRecord
from hemory._values.text import encodable

BLOCK_GRAMS = "hemory.grams(vault, coalesce(folded, lower(text)), voices)"
MESSAGE_GRAMS = "hemory.grams(vault, searched, NULL)"


def any_keyword(vault: int, needles: Sequence[str]) -> str:
    """Write a `tsquery` for the rows that may hold any of the needles."""
    choices = [f"{vault}all"]
    for needle in (storable(each).encode().decode("latin-1") for each in needles):
        terms = [f"{vault}x{each.encode('latin-1').hex()}" for each in trigrams_of(needle)]
        # One that is too short is looked up as the trigrams that begin with it.
        choices.append(
            " & ".join(terms) or f"{vault}x{needle[:2].rstrip(' ').encode('latin-1').hex()}:*"
        )
    return f"({' | '.join(choices)})"


def any_of_voices(vault: int, voices: Collection[int]) -> str:
    return f"({' | '.join(f'{vault}v{voice:d}' for voice in voices)})"


def searched_words(message: MessageRecord) -> str:
    return distinct_words(storable(" ".join(searched_texts(message))).encode()).decode()


def storable(text: str) -> str:
    """Texts and needles lose alike what PostgreSQL cannot hold, so that no match is lost."""
    return encodable(text).replace("\0", " ")
