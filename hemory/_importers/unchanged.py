"""Recognising a file that was imported before, so that it need not be read again.

After an import, the vault keeps one hash of all that decides what importing the file again would
do: the file's bytes, any sound beside it, the options, hemory's version, and the records of the
stored recording. While that hash holds, the answer is `unchanged`. An erasure or an edit clears the
hash, as it clears what a sync knows of its files, and the file is then read and compared as usual.

This applies to a file with one recording and no id of its own. Only such a recording has a
`SourceRecord`, whose `digest` shows that no line has been replaced or erased.
"""

import json
from hashlib import file_digest
from pathlib import Path
from typing import Any, cast

from attrs import evolve

from hemory._core.results import ImportReport, LoadReport
from hemory._importers.contents import Content, content_at
from hemory._importers.preparing import Options, media_beside
from hemory._storage.protocols import VaultReader, VaultWriter
from hemory._storage.queries import find_one, hash_key, hex_hash
from hemory._storage.records import FeedRecord, RecordingRecord, SourceRecord, SyncedFileRecord
from hemory._version import __version__


class KnownFile:
    """What the vault remembers of the file at one path. Make it before the file is read."""

    def __init__(self, file: Path | Content, options: Options) -> None:
        self._content = file if isinstance(file, Content) else content_at(file)
        self._options = options
        path = self._content.path
        # Both paths count: the name may give the start, and a link may lead to another file.
        place = f"{path.absolute()}\0{path.resolve()}" if self._content.is_on_disk else str(path)
        self._key = hash_key("\0import", place)

    def report_if_unchanged(self, reader: VaultReader, shown: str) -> ImportReport | None:
        """Return the report for a file that has nothing new, or None if it has to be read."""
        record = find_one(reader, SyncedFileRecord, "number", self._key)
        if not (record and record.bookmark):
            return None
        format, encoding, number = json.loads(record.bookmark)
        stored = find_one(reader, RecordingRecord, "number", number)
        if not stored or record.stamp != self._stamp(reader, stored):
            return None
        recordings = (
            LoadReport(recording_id=stored.id, status="unchanged", line_count=stored.size),
        )
        return ImportReport(path=shown, format=format, encoding=encoding, recordings=recordings)

    def remember(self, writer: VaultWriter, report: ImportReport) -> None:
        """Note the file, if all that a second import could report is that it is unchanged."""
        intent = self._options.intent
        if len(report.recordings) != 1 or report.conversations or report.held_back:
            return
        stored = find_one(writer, RecordingRecord, "id", report.recordings[0].recording_id)
        if intent.replace or intent.as_new or not stored:
            return
        stamp = self._stamp(writer, stored)
        if stamp and not self._was_written_meanwhile():
            bookmark = json.dumps([report.format, report.encoding, stored.number])
            link = hash_key(str(self._key), str(stored.number))
            writer.put([SyncedFileRecord(self._key, stamp, bookmark)])
            writer.put([FeedRecord(link, stored.number, self._key)])

    def _stamp(self, reader: VaultReader, stored: RecordingRecord) -> str | None:
        source = find_one(reader, SourceRecord, "number", stored.number)
        if not (source and source.digest):
            return None
        with self._content.open() as stream:
            digest = file_digest(cast(Any, stream), "sha256").hexdigest()
        media = media_beside(self._content)
        facts = __version__, self._options, stored, evolve(source, is_marked=False), digest, media
        # With a letter last, an erasure cannot take any of the stamp for a time that it may keep.
        return f"{hex_hash(repr(facts))}h"

    def _was_written_meanwhile(self) -> bool:
        before = self._content
        now = content_at(before.path) if before.is_on_disk else before
        return (now.size, now.modified, now.inode) != (before.size, before.modified, before.inode)
