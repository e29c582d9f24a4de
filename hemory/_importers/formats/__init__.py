"""The readers of file formats, and the choice of a reader for a file.

A reader turns a `Source` (an open file) into the values of `parsed.py`, and knows nothing of a
vault. It is a pair of functions. `recognises(source)` says whether a file is in its format, and
`read(source)` yields the recordings or chats in it. `choose` tries the readers in a fixed order.

A reader skips a broken row, and reports it through the `Source`. A file is refused if none of its
rows can be read.

Read `native.py` first, as the smallest reader, and then `captions.py` as a typical one.

    captions, cues                         subtitles and podcasts' transcripts
    recognisers, recogniser_layouts        the JSON of speech recognisers
    wearables                              Limitless and Omi
    chat_exports                           ChatGPT, Claude.ai and plain lists of messages
    csv_tables                             CSV and TSV
    plain_text, text_*                     text, Markdown and Word

The readers of coding agents' chats, which can resume where they stopped, are in `../agents`.
"""

from collections.abc import Mapping
from functools import partial

from hemory._core.errors import InvalidInputError, import_advice, option
from hemory._core.text import quoted
from hemory._importers.agents import PROGRAMS
from hemory._importers.agents.logs import read_log, reader_for
from hemory._importers.agents.programs import SIGNATURE, Format, Program, Read, tables_in
from hemory._importers.formats import (
    captions,
    chat_exports,
    csv_tables,
    native,
    plain_text,
    recognisers,
    wearables,
)
from hemory._importers.formats.recogniser_layouts import LAYOUTS
from hemory._importers.formats.recognisers import require_finished_job
from hemory._importers.parsed import NotATranscriptError
from hemory._importers.source import Source

# Files in these formats may have any size, so they are tried before anything reads a whole file.
STREAMED: dict[str, Format] = {
    "jsonl": (native.recognises, native.read),
    "chatgpt": (chat_exports.recognises_chatgpt, chat_exports.read_chatgpt),
    "claude-ai": (chat_exports.recognises_claude_ai, chat_exports.read_claude_ai),
}
# In the order in which they are tried: the more distinctive a format, the earlier.
FORMATS: dict[str, Format] = {
    **STREAMED,
    "limitless": (wearables.recognises_limitless, wearables.read_limitless),
    "omi": (wearables.recognises_omi, wearables.read_omi),
    "google-cloud": (recognisers.recognises_google, recognisers.read_google),
    "youtube-json3": (captions.recognises_youtube, captions.read_youtube),
    "podcast-json": (captions.recognises_podcast_json, captions.read_podcast_json),
    "messages": (chat_exports.recognises_messages, chat_exports.read_messages),
    **{
        each.format: (
            partial(recognisers.recognises_reply, each.format),
            partial(recognisers.read_reply, each.format),
        )
        for each in LAYOUTS
    },
    "ass": (captions.recognises_ass, captions.read_ass),
    "ttml": (captions.recognises_ttml, captions.read_ttml),
    "podcast-html": (captions.recognises_podcast_html, captions.read_podcast_html),
    "vtt": (captions.recognises_vtt, captions.read_vtt),
    "srt": (captions.recognises_srt, captions.read_srt),
    "sbv": (captions.recognises_sbv, captions.read_sbv),
    "csv": (csv_tables.recognises, csv_tables.read),
    "text": (plain_text.recognises, plain_text.read),
}
# Further names that `format=` accepts. They are never detected.
VARIANTS: dict[str, Read] = {
    "tsv": csv_tables.read,
    "csv-seconds": partial(csv_tables.read, unit="seconds"),
    "csv-milliseconds": partial(csv_tables.read, unit="milliseconds"),
}
# For the error about an unknown file: what a file with that extension should have had.
_EXPECTED_BY_ENDING = {
    **dict.fromkeys([".json", ".jsonl"], "JSON, with nothing before it"),
    **dict.fromkeys([".csv", ".tsv"], "a header with a text column and a time or a speaker"),
    **dict.fromkeys([".vtt", ".srt"], "cues such as 00:00:01.000 --> 00:00:02.000"),
}


def choose(source: Source, name: str | None) -> tuple[str, Read]:
    """Return the name of the file's format and its reader. A given `name` skips detection.

    The checks that need only the start of the file come first, since a log or an export may be too
    large to load.
    """
    if name is not None:
        return name, _named(source, name)
    if found := _database_or_log(source, PROGRAMS):
        return found
    for known, (recognises, read) in STREAMED.items():
        if recognises(source):
            return known, read
    if not source.first_row:
        raise NotATranscriptError("the file is empty")
    if found := _document(source, PROGRAMS):
        return found
    require_finished_job(source.json)
    for known, (recognises, read) in FORMATS.items():
        if recognises(source):
            return known, read
    lacks = _EXPECTED_BY_ENDING.get(source.path.suffix.lower(), "speakers or times in its text")
    if source.json:
        lacks = "segments, words or messages in its JSON"
    advice = import_advice(f"{option('format')} names one")
    raise NotATranscriptError(
        f"line 1: this is no known kind of transcript or chat log; expected {lacks}; {advice}"
    )


def _database_or_log(source: Source, programs: Mapping[str, Program]) -> tuple[str, Read] | None:
    """Recognise a coding agent's SQLite database by its tables, or its log by the first rows."""
    if source.head.startswith(SIGNATURE):
        tables = tables_in(source)
        for name, program in programs.items():
            if program.database and not tables.isdisjoint(program.database.tables):
                return name, program.database.read
        raise NotATranscriptError("this database holds the chats of no known program")
    logs = {name: program.log for name, program in programs.items() if program.log}
    found = reader_for(source, logs)
    return None if found is None else (found, partial(read_log, logs[found]))


def _document(source: Source, programs: Mapping[str, Program]) -> tuple[str, Read] | None:
    """Recognise a coding agent's chat that has to be read whole."""
    for name, program in programs.items():
        for recognises, read in program.documents:
            if recognises(source):
                return name, read
    return None


def _named(source: Source, name: str) -> Read:
    """Return the reader for `format=name`. One coding agent may have several kinds of file."""
    if name in VARIANTS:
        return VARIANTS[name]
    if program := PROGRAMS.get(name):
        if found := _database_or_log(source, {name: program}) or _document(source, {name: program}):
            _, read = found
            return read
        if program.log:
            return partial(read_log, program.log)
        raise InvalidInputError(f"this is not a file of {name}")
    if name not in FORMATS:
        known = ", ".join({**FORMATS, **PROGRAMS, **VARIANTS})
        raise InvalidInputError(f"there is no format {quoted(name)}; the formats are {known}")
    _, read = FORMATS[name]
    return read
