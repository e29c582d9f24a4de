"""Keeping the tables of `hemory._backends.summaries`, and `totals`, which adds up each voice."""

from collections.abc import Sequence
from sqlite3 import Connection

from hemory._backends.summaries import LONGEST, Talk
from hemory._storage.lines import StoredLine

SCHEMA = """
DROP TABLE IF EXISTS talk;
CREATE TABLE talk (
    voice INTEGER NOT NULL, period INTEGER NOT NULL, recording INTEGER NOT NULL,
    line_count INTEGER NOT NULL, first_ms INTEGER NOT NULL, last_ms INTEGER NOT NULL,
    PRIMARY KEY (voice, period, recording)) WITHOUT ROWID;
CREATE INDEX talk_by_period ON talk (period, first_ms, last_ms, line_count);
CREATE INDEX talk_by_recording ON talk (recording);
CREATE INDEX talk_by_voice ON talk (voice, last_ms, recording);
DROP TABLE IF EXISTS samples;
CREATE TABLE samples (
    voice INTEGER NOT NULL, period INTEGER NOT NULL, recording INTEGER NOT NULL,
    position INTEGER NOT NULL, length INTEGER NOT NULL, spoken_ms INTEGER NOT NULL,
    PRIMARY KEY (period, recording, voice, position)) WITHOUT ROWID;
CREATE INDEX samples_by_recording ON samples (recording);
CREATE INDEX samples_by_length ON samples (voice, length DESC, spoken_ms);
DROP TABLE IF EXISTS totals;
CREATE TABLE totals (
    voice INTEGER PRIMARY KEY, line_count INTEGER NOT NULL, recordings INTEGER NOT NULL,
    last_ms INTEGER NOT NULL, last_recording INTEGER NOT NULL);
"""


def add(
    db: Connection,
    rows: Sequence[Talk],
    samples: Sequence[tuple[int, StoredLine]],
    has_earlier: bool,
) -> None:
    names = ("voice", "period", "recording", "lines", "first", "last")
    talk = [dict(zip(names, row, strict=True)) for row in rows]
    one_of_each = {each["voice"]: each for each in talk}  # so that the recording counts once
    db.executemany(
        "INSERT INTO totals VALUES (:voice, :lines, :counts AND NOT EXISTS (SELECT 1 FROM talk"
        " INDEXED BY talk_by_recording WHERE recording = :recording AND voice = :voice), :last,"
        " :recording)"
        " ON CONFLICT (voice) DO UPDATE SET line_count = line_count + :lines,"
        " recordings = recordings + excluded.recordings, last_ms = max(last_ms, :last),"
        " last_recording ="
        " iif((:last, :recording) > (last_ms, last_recording), :recording, last_recording)",
        [each | {"counts": one_of_each[each["voice"]] is each} for each in talk],
    )
    db.executemany(
        "INSERT INTO talk VALUES (:voice, :period, :recording, :lines, :first, :last)"
        " ON CONFLICT (voice, period, recording) DO UPDATE SET line_count = line_count + :lines,"
        " first_ms = min(first_ms, :first), last_ms = max(last_ms, :last)",
        talk,
    )
    db.executemany(
        "INSERT INTO samples VALUES (?, ?, ?, ?, ?, ?)",
        [sample_row(*each) for each in samples],
    )
    same_talk = "voice = :voice AND period = :period AND recording = :recording"
    db.executemany(
        f"DELETE FROM samples WHERE {same_talk} AND position NOT IN"
        f" (SELECT position FROM samples WHERE {same_talk} {LONGEST})",
        talk if has_earlier else [],
    )


def sample_row(period: int, line: StoredLine) -> tuple[int | None, ...]:
    return line.voice, period, line.recording, line.position, len(line.text), line.spoken_ms


def remove(db: Connection, recording: int, voice: int | None = None) -> None:
    """Take out all that is summed up for a recording, or for just one voice in it."""
    chosen = f"recording = {recording:d}" + ("" if voice is None else f" AND +voice = {voice:d}")
    said = f"SELECT sum(line_count), voice FROM talk WHERE {chosen} GROUP BY +voice"
    leaving = db.execute(said).fetchall()
    db.execute(f"DELETE FROM talk WHERE {chosen}")
    db.execute(f"DELETE FROM samples WHERE {chosen}")
    for line_count, each in leaving:
        last = db.execute(
            "SELECT last_ms, recording FROM talk WHERE voice = ?"
            " ORDER BY last_ms DESC, recording DESC LIMIT 1",
            [each],
        ).fetchone()
        if last is None:
            db.execute("DELETE FROM totals WHERE voice = ?", [each])
        else:
            db.execute(
                "UPDATE totals SET line_count = line_count - ?, recordings = recordings - 1,"
                " last_ms = ?, last_recording = ? WHERE voice = ?",
                [line_count, *last, each],
            )
