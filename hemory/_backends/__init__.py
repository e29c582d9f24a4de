"""The three backends. They store, index, count and transact, and know nothing of any tool.

Every rule lives above this package, which only implements the protocols in `_storage.protocols`,
so all three backends give the same answers. Read `memory_vault` first: it is the plainest
implementation. Then read `blocks` and `database`, before either database's own modules.

The two databases store the same things, and differ mainly in their SQL:

- **Records** are rows, in one table for each kind (`tables`).
- **Lines** are packed into blocks of up to 32 (`blocks`).
- **Derived data** keeps a page's cost from growing with the vault: running counts of lines, a
  rollup of each voice, and the index of words (`hemory._index`). All of it can be rebuilt from the
  records and lines.

`database.DatabaseTransaction` keeps those in step, and each database subclasses it:

| Subject | SQLite | PostgreSQL |
| --- | --- | --- |
| The public class | `sqlite_vault` | `postgres_vault` |
| Tables and migrations | `sqlite_schema` | `postgres_schema` |
| The subclass, and records | `sqlite_transaction` | `postgres_transaction`, `postgres_records` |
| Its base, for blocks, counts and rollups | `sqlite_lines` | `postgres_lines` |
| Connections | `sqlite_connections`, `sqlite_file` | `postgres_session` |
| Finding damage | `sqlite_check` | |
"""
