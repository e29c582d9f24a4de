"""The table that holds the index of `hemory._backends.index`."""

from collections.abc import Collection, Mapping

from hemory._backends.index.reading import CATALOGUE
from hemory._backends.postgres.session import Session


class TableShelf:
    def __init__(self, session: Session, vault: int, catalogue: bytes | None) -> None:
        """The catalogue is read as the transaction begins, which saves a round trip."""
        self._session, self._vault, self._catalogue = session, vault, catalogue

    def fetch(self, numbers: Collection[int]) -> dict[int, bytes]:
        if list(numbers) == [CATALOGUE]:
            return {CATALOGUE: self._catalogue} if self._catalogue else {}
        query = (
            "SELECT r.* FROM unnest(?::bigint[]) wanted, LATERAL (SELECT number, body"
            " FROM hemory.shelf WHERE vault = ? AND number = wanted OFFSET 0) r"
        )
        return dict(self._session.ask(query, numbers, self._vault))

    def store(self, rows: Mapping[int, bytes]) -> None:
        if rows:
            values = self._session.rows((self._vault, *row) for row in rows.items())
            self._session.later(
                f"INSERT INTO hemory.shelf VALUES {values}"
                " ON CONFLICT (vault, number) DO UPDATE SET body = excluded.body"
            )

    def discard(self, first: int, last: int) -> None:
        statement = "DELETE FROM hemory.shelf WHERE vault = ? AND number BETWEEN ? AND ?"
        self._session.later(self._session.sql(statement, self._vault, first, last))
