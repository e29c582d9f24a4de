"""The word index that `hemory._search.index` describes.

`stretches` has the words of each stretch, under an inverted index. A stretch may have several rows,
so lines that are appended to it only add one. `vocabulary` counts the lines that hold each word.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence

from hemory._backends.postgres.session import Session
from hemory._search.index import ALL_LINES, prefix_range, words_by_stretch
from hemory._search.words import is_listed
from hemory._storage.lines import StoredLine
from hemory._storage.marks import digest_of
from hemory._storage.records import MessageRecord

_LONGEST_TERM = 200  # code points. An index entry has room for only about 2,700 bytes
_MOST_WAITING = 50_000  # words whose counts have changed

Indexed = StoredLine | MessageRecord


class Words:
    def __init__(self, session: Session, vault: int, all_lines: int) -> None:
        self._session = session
        self._vault = vault
        self._all_lines = all_lines
        self._counts: Counter[str] = Counter()  # the changes that have not been sent

    def add(self, items: Iterable[Indexed]) -> None:
        stretches = words_by_stretch(items, self._counts).items()
        if rows := [(self._vault, id, " ".join(_terms(words))) for id, words in stretches if words]:
            self._session.later(f"INSERT INTO hemory.stretches VALUES {self._session.rows(rows)}")
        if len(self._counts) > _MOST_WAITING:
            self.flush()

    def remove(self, items: Iterable[Indexed]) -> None:
        """Take whole stretches out of the index."""
        gone: Counter[str] = Counter()
        if stretches := list(words_by_stretch(items, gone)):
            statement = "DELETE FROM hemory.stretches WHERE vault = ? AND stretch = ANY(?)"
            self._session.later(self._session.sql(statement, self._vault, stretches))
        self._counts.subtract(gone)

    def flush(self) -> None:
        changes = {word: n for word, n in sorted(self._counts.items()) if n and is_listed(word)}
        self._all_lines += changes.get(ALL_LINES, 0)
        self._counts, sql = Counter(), self._session.sql
        if changes:
            adding = (
                "INSERT INTO hemory.vocabulary AS v SELECT ?, * FROM unnest(?::text[], ?::bigint[])"
                " ON CONFLICT (vault, word) DO UPDATE SET lines = v.lines + excluded.lines"
            )
            self._session.later(sql(adding, self._vault, _array(changes), changes.values()))
        if fewer := [word for word, change in changes.items() if change < 0]:
            statement = (
                "DELETE FROM hemory.vocabulary WHERE vault = ? AND word = ANY(?) AND lines = 0"
            )
            self._session.later(sql(statement, self._vault, _array(fewer)))

    def word_counts(self, prefixes: Sequence[str]) -> dict[str, int]:
        self.flush()
        counts = {ALL_LINES: self._all_lines} if self._all_lines else {}
        if prefixes:
            # Joined into two texts, since a row for each word takes several times as long.
            ((words, lines),) = self._session.ask(
                "SELECT string_agg(word, ' '), string_agg(lines::text, ' ')"
                " FROM unnest(?::text[], ?::text[]) p (low, high),"
                " LATERAL (SELECT * FROM hemory.vocabulary WHERE vault = ? AND word >= low"
                " AND word < high OFFSET 0) v",
                *zip(*map(prefix_range, set(prefixes)), strict=True),
                self._vault,
            )
            if lines:
                counts.update(zip(words.split(" "), map(int, lines.split(" ")), strict=True))
        return counts

    def stretches_with(self, choices: Sequence[Collection[str]]) -> list[list[int]]:
        query = (
            "SELECT array_agg(stretch) FROM hemory.stretches"
            " WHERE hemory.terms(vault, words) && ?::text[]"
        )
        asked = [[f"{self._vault}:{term}" for term in _terms(words)] for words in choices]
        results = self._session.ask_all([self._session.sql(query, terms) for terms in asked])
        return [stretches or [] for ((stretches,),) in results]


def _terms(words: Collection[str]) -> Iterable[str]:
    if max(map(len, words), default=0) <= _LONGEST_TERM:
        return words
    return (word if len(word) <= _LONGEST_TERM else f"#{digest_of(word)}" for word in words)


def _array(words: Iterable[str]) -> str:
    """Write an array at once. A word has only letters, marks and digits, so none needs escaping."""
    return '{"' + '","'.join(words) + '"}'
