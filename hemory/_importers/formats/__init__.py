"""The formats. Each is a module with `recognises(source)` and `read(source)`.

The log of an agent is streamed, so its module has a `Reader` of single rows instead.
"""

from collections.abc import Callable, Iterable
from functools import partial

from hemory._importers.formats import (
    amazon,
    assemblyai,
    azure,
    chatgpt,
    claude_ai,
    claude_code,
    codex,
    copilot_cli,
    deepgram,
    elevenlabs,
    gemini_cli,
    google,
    limitless,
    messages,
    native,
    omi,
    pi,
    podcast_html,
    podcast_json,
    sbv,
    speechmatics,
    srt,
    table,
    text,
    ttml,
    vosk,
    vtt,
    whisper,
    whisper_cpp,
    youtube,
)
from hemory._importers.logs import LogReader, read_log, reader_for
from hemory._importers.replies import require_finished_job
from hemory._importers.source import Source
from hemory._importers.transcript import Chat, LogPart, NotATranscriptError, Transcript
from hemory._values.errors import InvalidInputError
from hemory._values.recording import Recording
from hemory._values.text import quoted

# A native recording comes with its place in the file.
Reading = Transcript | Chat | LogPart | tuple[str, Recording]
Read = Callable[[Source], Iterable[Reading]]

LOGS: dict[str, type[LogReader]] = {
    module.Reader.FORMAT: module.Reader
    for module in (codex, gemini_cli, pi, copilot_cli, claude_code)
}
# In the order in which they are tried: the more telling a format's marks, the earlier.
FORMATS: dict[str, tuple[Callable[[Source], bool], Read]] = {
    "jsonl": (native.recognises, native.read),
    "chatgpt": (chatgpt.recognises, chatgpt.read),
    "claude-ai": (claude_ai.recognises, claude_ai.read),
    "gemini-cli": (gemini_cli.recognises_document, gemini_cli.read_document),
    "limitless": (limitless.recognises, limitless.read),
    "omi": (omi.recognises, omi.read),
    "deepgram": (deepgram.recognises, deepgram.read),
    "aws-transcribe": (amazon.recognises, amazon.read),
    "assemblyai": (assemblyai.recognises, assemblyai.read),
    "elevenlabs": (elevenlabs.recognises, elevenlabs.read),
    "azure-speech": (azure.recognises, azure.read),
    "speechmatics": (speechmatics.recognises, speechmatics.read),
    "google-cloud": (google.recognises, google.read),
    "youtube-json3": (youtube.recognises, youtube.read),
    "podcast-json": (podcast_json.recognises, podcast_json.read),
    "whisper-cpp": (whisper_cpp.recognises, whisper_cpp.read),
    "messages": (messages.recognises, messages.read),
    "vosk": (vosk.recognises, vosk.read),
    "whisperx": (whisper.recognises_whisperx, whisper.read),
    "whisper": (whisper.recognises, whisper.read),
    "ttml": (ttml.recognises, ttml.read),
    "podcast-html": (podcast_html.recognises, podcast_html.read),
    "vtt": (vtt.recognises, vtt.read),
    "srt": (srt.recognises, srt.read),
    "sbv": (sbv.recognises, sbv.read),
    "csv": (table.recognises, table.read),
    "text": (text.recognises, text.read),
}
# Names that `format=` takes besides.
VARIANTS: dict[str, Read] = {
    "tsv": table.read,
    "csv-seconds": partial(table.read, unit="seconds"),
    "csv-milliseconds": partial(table.read, unit="milliseconds"),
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
    if log := reader_for(source, list(LOGS.values())):
        return log.FORMAT, partial(read_log, log)
    if not source.first_row:
        raise NotATranscriptError("the file is empty")
    if not native.recognises(source):  # which is streamed, and must not be read whole
        require_finished_job(source.json)
    for known, (recognises, read) in FORMATS.items():
        if recognises(source):
            return known, read
    lacks = _EXPECTED_BY_ENDING.get(source.path.suffix.lower(), "speakers or times in its text")
    if source.json:
        lacks = "segments, words or messages in its JSON"
    raise NotATranscriptError(
        f"line 1: this is no known kind of transcript or chat log; expected {lacks}, or format= "
        "to name one"
    )


def _named(source: Source, name: str) -> Read:
    if name in VARIANTS:
        return VARIANTS[name]
    if name in LOGS and (name not in FORMATS or reader_for(source, [LOGS[name]])):
        return partial(read_log, LOGS[name])
    if name not in FORMATS:
        known = ", ".join({**FORMATS, **LOGS, **VARIANTS})
        raise InvalidInputError(f"there is no format {quoted(name)}; the formats are {known}")
    return FORMATS[name][1]
