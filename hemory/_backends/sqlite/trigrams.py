"""The substring index: FTS5 trigrams over the UTF-8 bytes of folded text.

The index keeps no text and no positions. It only says which rows may hold a keyword, and the caller
checks those. Bytes are indexed as if they were Latin-1, so a single Chinese character is a trigram
already. A keyword of one or two bytes is looked up as the indexed trigrams that begin with it.

Most of the time of loading goes into this index, so each distinct word of a row is indexed only
once. That loses the trigrams that span a space, such as "e b" in "the budget", and so a query
never asks for those.
"""

import sqlite3
from collections.abc import Iterable, Sequence
from contextlib import closing
from functools import cache
from sqlite3 import Connection

from attrs import frozen

from hemory._backends.blocks import Block
from hemory._backends.matching import distinct_words, trigrams_of
from hemory._backends.sqlite.full_text import Documents, FullTextTable, term
from hemory._chats.messages import searched_texts
from hemory._storage.records import MessageRecord
from hemory._values.errors import VaultError

_OPTIONS = "text, content='', detail=none, columnsize=0, tokenize='trigram case_sensitive 1'"
_END = "\n\n"  # so that the last two bytes begin trigrams too
_MOST_COMPLETIONS = 24  # of a short one; one with more is common enough to find by reading
_MOST_WAITING = 5_000_000  # code points
_NEVER = "\x01\u0100\x01"  # a trigram that no document has


@cache
def require_support() -> None:
    with closing(sqlite3.connect(":memory:")) as db:
        try:
            db.execute(f"CREATE VIRTUAL TABLE probe USING fts5({_OPTIONS})")
        except sqlite3.OperationalError as error:
            raise VaultError(
                "SQLiteVault needs SQLite 3.34 or later with FTS5 and its trigram tokenizer, and "
                f"this Python's SQLite {sqlite3.sqlite_version} says: {error}. MemoryVault works "
                "without them"
            ) from error


@frozen
class TrigramIndex(FullTextTable):
    options: str = _OPTIONS

    def query(self, db: Connection, needles: Sequence[str]) -> str | None:
        """A MATCH for the rows that may hold any needle. None if no row can be ruled out."""
        choices = []
        for needle in (_encoded(each).decode("latin-1") for each in needles):
            if trigrams := trigrams_of(needle):
                choices.append(f"({' AND '.join(map(term, trigrams))})")
            elif (completions := self._completions(db, needle[:2].rstrip())) is not None:
                choices.extend(map(term, completions))
            else:
                return None
        return f"({' OR '.join(choices or [term(_NEVER)])})"

    def _completions(self, db: Connection, prefix: str) -> list[str] | None:
        found: list[str] = []
        while len(found) <= _MOST_COMPLETIONS:
            trigram = self.next_trigram(db, found[-1] if found else prefix)
            if trigram is None or not trigram.startswith(prefix):
                return found
            found.append(trigram)
        return None

    def next_trigram(self, db: Connection, after: str) -> str | None:
        rows = db.execute(
            f"SELECT term FROM {self.table}_terms WHERE term >= ? LIMIT 1", [after + "\x01"]
        ).fetchall()
        return rows[0][0] if rows else None


LINE_INDEX = TrigramIndex("line_index")
MESSAGE_INDEX = TrigramIndex("message_index")


class MessageWriter:
    """The changes of one transaction to the message index. They wait, as blocks do, for `flush`."""

    def __init__(self, db: Connection) -> None:
        self._db = db
        self._waiting: dict[int, str] = {}
        self._size = 0

    def add(self, messages: Iterable[MessageRecord]) -> None:
        for number, document in message_documents(messages):
            self._waiting[number] = document
            self._size += len(document)
            if self._size > _MOST_WAITING:
                self.flush()

    def remove(self, messages: Iterable[MessageRecord]) -> None:
        indexed = [each for each in messages if self._waiting.pop(each.number, None) is None]
        MESSAGE_INDEX.remove(self._db, message_documents(indexed))

    def flush(self) -> None:
        if self._waiting:
            MESSAGE_INDEX.add(self._db, sorted(self._waiting.items()))
        self._waiting, self._size = {}, 0


def any_voice(voices: Iterable[int]) -> str:
    """A MATCH for the blocks in which one of the voices speaks."""
    return f"({' OR '.join(term(_voice_trigram(voice)) for voice in voices) or term(_NEVER)})"


def block_documents(blocks: Iterable[Block]) -> Documents:
    for block in blocks:
        text, tags = distinct_words(block.folded_bytes()), sorted(block.voice_tags())
        yield block.id, text.decode("latin-1") + _END + "".join(map(_voice_trigram, tags))


def message_documents(messages: Iterable[MessageRecord]) -> Documents:
    for message in messages:
        words = distinct_words(_encoded(" ".join(searched_texts(message))))
        yield message.number, words.decode("latin-1") + _END


def _encoded(text: str) -> bytes:
    # A NUL would end the text for FTS5.
    return text.encode("utf-8", "surrogatepass").replace(b"\0", b" ")


def _voice_trigram(voice: int) -> str:
    """Three letters from beyond Latin-1, each from a range of its own, so no text spells them."""
    return "".join(chr(0x400 * (place + 1) + (voice >> 10 * place) % 0x400) for place in range(3))
