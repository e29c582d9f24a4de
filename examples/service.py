"""A service that gives each of its users a toolkit of their own, over one pool of connections.

Run it with the URL of a database: `python examples/service.py postgresql://localhost/hemory`. It
asks for the extra `postgres`.
"""

import sys
from concurrent.futures import ThreadPoolExecutor

from psycopg_pool import ConnectionPool

from hemory import Line, Recording, Toolkit, add_recording
from hemory.postgres import PostgresVault, drop_vault


class Service:
    """Take `user` from your own authentication, and never from a model or a request's body."""

    def __init__(self, pool: ConnectionPool) -> None:
        self._pool = pool

    def upload(self, user: str, recording: Recording) -> None:
        add_recording(self._vault_of(user), recording)

    def toolkit_of(self, user: str) -> Toolkit:
        return Toolkit(self._vault_of(user))

    def close_account(self, user: str) -> None:
        drop_vault(self._pool, f"example/{user}")

    def _vault_of(self, user: str) -> PostgresVault:
        return PostgresVault(self._pool, f"example/{user}")  # cheap enough for each request


def main(url: str) -> None:
    said = {"mei": "The shelves ship on Thursday.", "noor": "The shelves are oak."}
    with ConnectionPool(url, max_size=4, min_size=1, open=True) as pool:
        service = Service(pool)

        def request(user: str) -> str:
            lines = [Line(0, 2, user.title(), said[user])]
            service.upload(user, Recording.from_names("note", "2026-06-05T09:00Z", lines=lines))
            return service.toolkit_of(user).call("find_passages", {"query": "shelves"}).text

        with ThreadPoolExecutor() as threads:
            print(*threads.map(request, said), sep="\n")
        for user in said:
            service.close_account(user)


if __name__ == "__main__":
    main(sys.argv[1])
