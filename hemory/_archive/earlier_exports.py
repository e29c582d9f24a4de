"""Putting the rows of an export of version 1 or 2 into the current version."""

from hemory._archive.fields import Row, field_in


def as_current(row: Row) -> Row:
    """Those versions kept marks of a file's words, and those are dropped."""
    current = dict(row)
    if source := field_in(row, "source", dict | None):
        current["source"] = source | {"path_hash": source.get("place") or source.get("path")}
    if row["type"] == "conversation":
        marks = enumerate(field_in(row, "marks", list | None) or ())
        current["ids"] = [[mark, position] for position, each in marks for mark in each]
    elif row["type"] == "correction":
        source = {"start_is_guess": row.get("started_ms") is None}
        ids = [[mark, None] for mark in field_in(row, "marks", list)]
        current |= {"correction": dict(row), "source": source, "ids": ids, "started_ms": None}
    return current
