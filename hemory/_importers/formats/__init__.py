"""The readers, which turn a `Source` into the values of `transcript`, and know nothing of a vault.

A reader is a module with two functions. `recognises(source)` says whether a file is of its format,
and `read(source)` gives what is in it, one recording, chat or part of a log after another.

A reader of something that grows or is rewritten also gives a `Bookmark` now and then. At the next
sync it finds that in `source.bookmark`, and need give only what is new since. How it knows is its
own business: an offset in a log, or the last row that it saw in a database. It may always give
more, since nothing is stored twice. For logs of JSON Lines, `agents.logs` does all this, and a
program's module has only a `Reader` of single rows.
"""

from collections.abc import Mapping
from functools import partial

from hemory._core.errors import InvalidInputError, option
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

# These may have any size, so they are tried before a file is read whole.
STREAMED: dict[str, Format] = {
    "jsonl": (native.recognises, native.read),
    "chatgpt": (chat_exports.recognises_chatgpt, chat_exports.read_chatgpt),
    "claude-ai": (chat_exports.recognises_claude_ai, chat_exports.read_claude_ai),
}
# In the order in which they are tried: the more telling a format's marks, the earlier.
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
            partial(recognisers.recognises_reading, each.format),
            partial(recognisers.read_reading, each.format),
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
# Names that `format=` takes besides.
VARIANTS: dict[str, Read] = {
    "tsv": csv_tables.read,
    "csv-seconds": partial(csv_tables.read, unit="seconds"),
    "csv-milliseconds": partial(csv_tables.read, unit="milliseconds"),
}
# Only for saying what an unknown file lacks.
_EXPECTED_BY_ENDING = {
    **dict.fromkeys([".json", ".jsonl"], "JSON, with nothing before it"),
    **dict.fromkeys([".csv", ".tsv"], "a header with a text column and a time or a speaker"),
    **dict.fromkeys([".vtt", ".srt"], "cues such as 00:00:01.000 --> 00:00:02.000"),
}


def choose(source: Source, name: str | None) -> tuple[str, Read]:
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
    raise NotATranscriptError(
        f"line 1: this is no known kind of transcript or chat log; expected {lacks}; {option('format')} "
        "names one"
    )


def _database_or_log(source: Source, programs: Mapping[str, Program]) -> tuple[str, Read] | None:
    if source.head.startswith(SIGNATURE):
        tables = tables_in(source)
        for name, program in programs.items():
            if program.database and program.database[0] in tables:
                return name, program.database[1]
        raise NotATranscriptError("this database holds the chats of no known program")
    logs = {name: program.log for name, program in programs.items() if program.log}
    found = reader_for(source, logs)
    return None if found is None else (found, partial(read_log, logs[found]))


def _document(source: Source, programs: Mapping[str, Program]) -> tuple[str, Read] | None:
    kinds = [(name, each) for name, program in programs.items() for each in program.documents]
    return next(((name, read) for name, (recognises, read) in kinds if recognises(source)), None)


def _named(source: Source, name: str) -> Read:
    if name in VARIANTS:
        return VARIANTS[name]
    if program := PROGRAMS.get(name):
        if found := _database_or_log(source, {name: program}) or _document(source, {name: program}):
            return found[1]
        if program.log:
            return partial(read_log, program.log)
        raise InvalidInputError(f"this is not a file of {name}")
    if name not in FORMATS:
        known = ", ".join({**FORMATS, **PROGRAMS, **VARIANTS})
        raise InvalidInputError(f"there is no format {quoted(name)}; the formats are {known}")
    return FORMATS[name][1]
