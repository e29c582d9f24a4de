"""A service with a vault for each user, over one pool of connections and one toolkit.

Run it with the URL of a database: `python examples/service.py postgresql://localhost/hemory`. It
asks for the extra `postgres`.
"""

import sys

from psycopg_pool import ConnectionPool

import hemory
from hemory.postgres import PostgresVault, drop_vault

UPLOADS = {"mei": "Mei: The shelves ship on Thursday.", "noor": "Noor: The shelves are oak."}

with ConnectionPool(sys.argv[1], open=True) as pool:

    def vault_for(user):  # take `user` from your own authentication, never from a model
        return PostgresVault(pool, f"example/{user}")  # cheap enough for each call

    toolkit = hemory.Toolkit(vault_for, tools="questions")  # give this to any adapter

    for user, upload in UPLOADS.items():
        hemory.import_data(vault_for(user), upload, name="note.txt", id="note")

    for user in UPLOADS:
        for passage in hemory.get_passages(vault_for(user), "shelves"):  # for a page of results
            print(passage.transcript.title, [line.text for line in passage.lines])
        print(hemory.recall(vault_for(user), "What about the shelves?"))  # for a prompt
        print(toolkit.call("find_passages", {"query": "shelves"}, context=user).text)  # for a model
        drop_vault(pool, f"example/{user}")  # when the account is closed
