"""From a file to its *steps*, each of which is one recording, one chat or a part of a log.

All that can be done without the vault is done here, so that no lock is held meanwhile: unpacking,
parsing, finding the start time and redacting credentials. A format's reader yields *readings* (see
`parsed`), and each is made into steps. A step keeps its file's text, but not the bytes or the JSON.

`Options` holds the checked arguments of an import, and `FileReader` makes the steps.
"""

import os
import re
from collections import Counter
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack, suppress
from datetime import UTC, datetime, tzinfo
from functools import lru_cache
from itertools import chain, islice
from pathlib import Path
from typing import Any, Self, TypeVar, cast

from attrs import evolve, field, frozen

from hemory._chats.messages import encode_messages
from hemory._chats.providers import converted, made_searchable
from hemory._core.arguments import (
    as_id,
    read_conversation_id,
    read_folder,
    read_media,
    read_tags,
    read_title,
)
from hemory._core.credentials import names_a_secret, redacted, without_credentials
from hemory._core.errors import (
    FIRST_YEAR,
    LAST_YEAR,
    SUMMARY_LENGTH,
    InvalidInputError,
    import_advice,
    option,
)
from hemory._core.localizer import (
    SPOKEN_MS,
    iso_utc,
    load_zone,
    read_local,
    read_zone_name,
    to_ms,
    zone_names,
)
from hemory._core.recording import Line, Recording
from hemory._core.text import clean, counted, quoted
from hemory._importers.contents import Content, content_at, contents_of, opened_if_word
from hemory._importers.dates import readings_of
from hemory._importers.origins import Origin
from hemory._importers.parsed import (
    Bookmark,
    Chat,
    LogPart,
    Native,
    NotATranscriptError,
    Reading,
    Transcript,
    Utterance,
)
from hemory._importers.skipping import SkipFilter
from hemory._importers.source import Notes, Source
from hemory._importers.speech import assemble
from hemory._importers.start_time import (
    Start,
    inferred_start,
    offsets_from_dates,
    offsets_from_times_of_day,
    start_in_name,
)
from hemory._importers.store import Incoming
from hemory._reconciling.verdict import Intent
from hemory._storage.queries import hash_key, read_settings
from hemory._vault import Vault


@frozen
class Options:
    """The arguments of `import_file`, `import_data` or `sync`, checked."""

    start: datetime | None
    timezone: str | None
    local_zone: tzinfo | None  # in which a time without an offset is read
    format: str | None
    encoding: str | None
    intent: Intent
    redact: bool
    title: str | None
    tags: tuple[str, ...]
    skip: tuple[str, ...]  # the folders of projects whose chats are left out
    id: str | None

    @classmethod
    def read(
        cls,
        vault: Vault,
        started_at: str | datetime | None = None,
        timezone: str | None = None,
        format: str | None = None,
        encoding: str | None = None,
        replace: bool = False,
        redact: bool | None = True,
        as_new: bool = False,
        is_sync: bool = False,
        local_clock: tzinfo | None = None,
        title: str | None = None,
        tags: Iterable[str] | None = (),
        skip: Iterable[str | os.PathLike[str]] | None = (),
        id: str | None = None,
    ) -> Self:
        """Check the arguments, and choose the zone for times that have no offset.

        That zone is `timezone`, or else the one in the vault's settings, or else `local_clock`.
        """
        timezone = read_zone_name(timezone)
        with vault.read() as reader:
            zone_name = timezone or read_settings(reader).timezone
        local_zone = load_zone(zone_name) if zone_name in zone_names() else local_clock
        start = None if started_at is None else read_local(started_at, "started_at", local_zone)
        if start and to_ms(start) not in SPOKEN_MS:
            raise InvalidInputError(f"started_at must lie in the years {FIRST_YEAR} to {LAST_YEAR}")
        if replace and as_new:
            raise InvalidInputError(
                f"give {option('replace', True)} or {option('as_new', True)}, and not both"
            )
        intent = Intent(replace, as_new, is_sync)
        folders = [skip] if isinstance(skip, str | os.PathLike) else skip or ()
        if not isinstance(folders, Iterable):
            raise InvalidInputError(f"skip must be a list of folders; got {quoted(skip)}")
        return cls(
            start,
            timezone,
            local_zone,
            format,
            encoding,
            intent,
            redact is not False,
            read_title(title),
            read_tags(tags),
            tuple(read_folder(each, "each of skip") for each in folders),
            None if id is None else read_conversation_id(id),
        )

    def key_for(self, path: str) -> int:
        """Return the hash key of a synced file's record.

        The tags and skipped folders are part of the key, so a sync with different tags or skipped
        folders reads the file again.
        """
        return _key_for(path, self.tags, self.skip)


@lru_cache(maxsize=20_000)  # a process that syncs again and again hashes each path once
def _key_for(path: str, tags: tuple[str, ...], skip: tuple[str, ...]) -> int:
    return hash_key(path, *tags, *[f"\0{folder}" for folder in skip])


# Steps.

# JSON in which some value is a chat role, as in `"role": "user"`.
_CHAT_IN_JSON = re.compile(rb'(?is)\W{0,5}[\[{].*?:\s*"(?:user|human|assistant)"')
_MOST_TURNS = 1_000  # in one step, so that a sync's transactions stay short
_Said = TypeVar("_Said", Line, Utterance)


@frozen
class Step:
    """One piece of a file that is ready to store, with what the report will need to say of it."""

    content: Incoming | Chat | LogPart | Bookmark
    origin: Origin
    notes: Notes  # shared by all the steps of its file
    where: str = ""  # its position in the file, as the opening of an error message
    redactions: Counter[str] = field(factory=Counter)  # the credentials taken out, by kind
    guesses: Notes = field(factory=Notes)  # reported only if the recording turns out to be new


class FileReader:
    """Turns a file into steps. Its attributes describe the file, and fill in as steps are read."""

    def __init__(self, file: Path | Content, options: Options) -> None:
        self._file, self._options = file, options
        self.format = self.encoding = ""
        # By the name of a member of a zip. None stands for the file itself.
        self.notes: dict[str | None, Notes] = {None: Notes()}
        self.is_empty = True
        self.looks_like_a_chat = False  # if so, and its format is unknown, a sync warns of it
        self.must_read_again = False  # whether it has a chat that waits. See `skipping`

    def steps(self, bookmark: tuple[str, Any] | None = None) -> Generator[Step, None, None]:
        """Yield the steps of the file, or of every transcript in it if it is a zip.

        `bookmark` is the name of a format and the state of the last `Bookmark` that its reader
        yielded. If the file still has that format, reading resumes there.
        """
        with ExitStack() as stack:
            file = self._file if isinstance(self._file, Content) else content_at(self._file)
            contents, others = contents_of(file, stack)
            try:
                if contents and contents[0].member is None:
                    yield from self._steps_of(contents[0], bookmark)
                else:
                    yield from self._steps_of_archive(contents, others, stack)
            except MemoryError:
                raise InvalidInputError("there is not enough memory to read it") from None

    def _steps_of_archive(
        self, contents: list[Content], others: int, stack: ExitStack
    ) -> Iterator[Step]:
        """Yield the steps of a zip's members. `others` counts the members already left out.

        A member that cannot be read is only a warning, unless no member gave anything.
        """
        problems = []
        for content in contents:
            try:
                yield from self._steps_of(opened_if_word(content, stack), None)
            except NotATranscriptError:
                others += 1
            except InvalidInputError as error:
                problems.append(f"{content.member}: {error}")
        if problems and self.is_empty:
            raise InvalidInputError(problems[0])
        if not self.format:
            raise NotATranscriptError("this zip holds no transcript or chat log")
        self.notes[None].warnings.extend(problems)
        if others:
            self.notes[None].skipped.append(f"{counted(others, 'other file')} in the zip")

    def _steps_of(self, content: Content, bookmark: tuple[str, Any] | None) -> Iterator[Step]:
        """Choose the reader for one unpacked file, and prepare all that it yields."""
        # Imported here, since a sync that finds nothing new needs no reader.
        from hemory._importers import formats
        from hemory._importers.formats.recognisers import has_more_pages, with_what_it_names
        from hemory._importers.lost_words import report_lost_words

        notes = self.notes.setdefault(content.member, Notes())
        source = Source(content, self._options.encoding, notes)
        source.has_named_format = self._options.format is not None
        self.looks_like_a_chat |= bool(_CHAT_IN_JSON.match(source.head))
        name, read = formats.choose(source, self._options.format)
        if bookmark and bookmark[0] == name:
            source.bookmark, self.is_empty = bookmark[1], False
        readings = iter(read(source))
        # The first two readings show whether the file holds speech or chats, and whether it holds
        # several. The rest of a log is streamed. Speech is read whole, so that `report_lost_words`
        # can look for text of the file that the reader missed.
        ahead = list(islice(readings, 2))
        first = ahead[0] if ahead else None
        if isinstance(first, Transcript):
            top, every = source.json_if_read, cast(Iterable[Transcript], chain(ahead, readings))
            transcripts = [with_what_it_names(each, top) for each in every]
            report_lost_words(source, transcripts)
            ahead = list(transcripts)
        self.format, self.encoding = self.format or name, self.encoding or source.encoding
        if self._options.start and len(ahead) > 1 and isinstance(first, Transcript | Native):
            raise InvalidInputError("started_at is for one recording, and this file has several")
        text = ""
        if isinstance(first, Transcript | Chat):
            text = source.text_if_read
            if has_more_pages(source.json_if_read):
                notes.warnings.append(
                    "this is one page of a longer reply; fetch and import the rest"
                )
        origin = Origin(source.path.stem, source.real_path, content.inode, text, 0, len(ahead) == 1)
        skipping = SkipFilter(self._options.skip, source, name, read)
        for ordinal, reading in enumerate(chain(ahead, readings)):
            if isinstance(reading, LogPart):
                reading = evolve(reading, agent=name)
            if isinstance(reading, LogPart) and not skipping.admits(reading):
                self.is_empty &= not reading.turns
                self.must_read_again |= skipping.must_read_again
            elif not (isinstance(reading, Bookmark) and self.must_read_again):
                yield from self._prepared(reading, source, evolve(origin, ordinal=ordinal), notes)
        notes.warnings.extend(skipping.warnings())

    def _prepared(
        self, reading: Reading, source: Source, origin: Origin, notes: Notes
    ) -> Iterable[Step]:
        """Apply the options to one reading, and return its steps.

        A log's turns are not redacted here. Most have been seen before, so a turn is redacted
        only when it is stored.
        """
        options, found = self._options, Counter[str]()
        match reading:
            case Bookmark():
                return [Step(reading, origin, notes)]
            case LogPart():
                self.is_empty &= not reading.turns
                tagged = evolve(reading, tags=[*reading.tags, *options.tags])
                return (Step(part, origin, notes) for part in _in_parts(tagged))
            case Chat(messages, title):
                messages = converted(map(made_searchable, messages))
                self.is_empty = False
                if options.redact:
                    encode_messages(messages)  # refuses nesting that is too deep to redact
                    messages, title = without_credentials([messages, title], found)
                start = options.start or start_in_name(source.path.name, options.local_zone or UTC)
                is_undated = all(ms is None for ms in reading.times)
                default_ms = to_ms(start) if start and is_undated else None
                chat = Chat(messages, title, reading.times, options.tags, default_ms)
                return [Step(chat, origin, notes, "", found)]
            case Native(where, recording):
                start = options.start or recording.started_at
                zone = recording.timezone or options.timezone
                if (start, zone) != (recording.started_at, recording.timezone):
                    recording = evolve(recording, started_at=start, timezone=zone)
                if options.redact and (lines := _without_secrets(recording.lines, found)):
                    recording = evolve(recording, lines=lines)
                if (
                    origin.is_alone
                    and not recording.media
                    and (media := media_beside(source.content))
                ):
                    recording = evolve(recording, media=media)
                incoming, guesses, where = Incoming(recording, has_id=True), Notes(), f"{where}: "
            case Transcript():
                if options.redact and (said := _without_secrets(reading.said, found)):
                    reading = evolve(reading, said=said)
                # The sound at hand is of more use than the address that a recogniser was given.
                if origin.is_alone and (media := media_beside(source.content)):
                    reading = evolve(reading, media=media)
                incoming, guesses = _incoming_recording(reading, source, options)
                where = ""
                if not incoming.recording.lines:
                    if reading.id:
                        notes.skipped.append(f"{reading.id}, which has no speech")
                    return []
        self.is_empty = False
        if options.tags:
            tags = [*incoming.recording.tags, *options.tags]
            incoming = evolve(incoming, recording=evolve(incoming.recording, tags=tags))
        if options.redact:
            summaries = [
                each._replace(text=redacted(each.text, found)) for each in incoming.summaries
            ]
            incoming = evolve(
                incoming,
                recording=_details_redacted(incoming.recording, found),
                summaries=summaries,
            )
        return [Step(incoming, origin, notes, where, found, guesses)]


# Sound comes before video, which takes longer to read.
_MEDIA_ENDINGS = (
    ".wav .flac .m4a .mp3 .opus .ogg .oga .aac .aiff .aif .caf .wma .amr "
    ".mp4 .m4v .mov .mkv .webm .avi .wmv .3gp"
).split()


def media_beside(content: Content) -> str | None:
    """Find the sound or video that has a transcript's name: `talk.mp3` for `talk.vtt`.

    Some programs add their ending to the whole name, as in `talk.mp3.vtt`.
    """
    if not content.has_neighbours:
        return None
    stem, _ = os.path.splitext(content.path.absolute())
    paths = [stem + each for ending in _MEDIA_ENDINGS for each in (ending, ending.upper())]
    if os.path.splitext(stem)[1].lower() in _MEDIA_ENDINGS:
        paths.insert(0, stem)
    with suppress(InvalidInputError):  # a path that cannot be stored is no reason to refuse a file
        return read_media(next(filter(os.path.isfile, paths), None))
    return None


def _in_parts(part: LogPart) -> Iterator[LogPart]:
    """Cut a long part into several, unless it `is_whole`: storing needs all those turns at once."""
    size = max(_MOST_TURNS, len(part.turns)) if part.is_whole else _MOST_TURNS
    for start in range(0, max(1, len(part.turns)), size):  # a part with no turns may have a title
        yield evolve(part, turns=part.turns[start : start + size])


def _incoming_recording(
    parsed: Transcript, source: Source, options: Options
) -> tuple[Incoming, Notes]:
    """Make a recording of a reader's transcript, and return it with notes on what was guessed."""
    zone = options.local_zone or UTC
    in_name = start_in_name(source.path.name, zone)
    transcript, start = _timed(parsed, source, options.start, in_name, zone)
    id, title = as_id(transcript.id or "new"), transcript.title or source.path.stem
    incoming = Incoming(
        assemble(transcript, id, start.at, options.timezone, title),
        has_id=bool(transcript.id) and start.source == "stated",
        start_is_guess=start.is_guess,
        start_was_given=bool(options.start),
        summaries=transcript.summaries,
        start_in_name_ms=to_ms(in_name) if in_name and start.source != "stated" else None,
    )
    return incoming, _guesses(transcript, start)


def _timed(
    transcript: Transcript,
    source: Source,
    callers_start: datetime | None,
    in_name: datetime | None,
    zone: tzinfo,
) -> tuple[Transcript, Start]:
    """Find the start, and make every time an offset from it. `in_name` is the file name's date."""
    stated = callers_start or transcript.started_at
    if dated := offsets_from_dates(transcript.said, zone, stated, in_name):
        said, started_at = dated
        written = next((each.date for each in transcript.said if each.date), "")
        if any(each.tzinfo is zone for each in readings_of(written, zone).possible):
            advice = import_advice(f"{option('timezone')} names another")
            source.guessed.append(f"the zone of its times, {zone}; {advice}")
        impossible = [
            f"there is no such date as {quoted(before.date)}"
            for before, after in zip(transcript.said, said, strict=True)
            if before.date and after.start is None
        ]
        source.warn_of(impossible, "was kept without its time", has_others=True)
        return evolve(transcript, said=said), Start(started_at, "stated")
    if stated:
        start = Start(stated, "stated")
    else:
        start = inferred_start(source.content, transcript.dated, zone)
    if transcript.has_times_of_day:
        said, start = offsets_from_times_of_day(transcript.said, start, zone)
        transcript = evolve(transcript, said=said)
    return transcript, start


def _guesses(transcript: Transcript, start: Start) -> Notes:
    """Word the report's notes on a start or times that the file did not state."""
    notes = Notes()
    if start.source == "modified":
        what = (
            "its day was taken from its modification time"
            if transcript.has_times_of_day
            else "its modification time was taken"
        )
        advice = import_advice(f"{option('started_at')} with {option('replace', True)} corrects it")
        notes.warnings.append(
            f"no start time in the file or its name, so {what}, "
            f"{iso_utc(to_ms(start.at))}; {advice}"
        )
    elif start.source != "stated":
        notes.guessed.append(f"the start, {start.at.isoformat()}, from {start.source}")
    if sum(len(each.text) for each in transcript.summaries if each.start is None) > SUMMARY_LENGTH:
        notes.warnings.append(f"its summary was cut at {SUMMARY_LENGTH:,} code points")
    if transcript.has_times_of_day:
        notes.guessed.append("that its times are times of day")
    if untimed := sum(said.start is None for said in transcript.said if said.text.strip()):
        lines = counted(untimed, "line")
        notes.guessed.append(f"times for {lines} without one, just after what came before")
    return notes


def _without_secrets(said: Sequence[_Said], found: Counter[str]) -> list[_Said] | None:
    """Redact the speech as one text, since a credential may run over several cues or rows.

    Redaction never removes a tab, so tabs show where to cut the text apart again. Returns None if
    there is no credential, and otherwise counts the credentials in `found`, by kind.
    """
    # In a row such as `Password: …`, a reader may have taken the secret's name for a speaker.
    speakers = {each.speaker for each in said}
    labels = {name: f"{clean(name)}: " for name in speakers if name and names_a_secret(name)}
    texts = [clean(each.text) for each in said]
    rows = [
        labels.get(each.speaker or "", "") + text for each, text in zip(said, texts, strict=True)
    ]
    whole = "\n\t".join(rows)
    if (safe := redacted(whole, found)) == whole:
        return None
    result = []
    for each, old, new in zip(said, rows, safe.split("\n\t"), strict=True):
        if new != old:
            each = evolve(each, text=new.removeprefix(labels.get(each.speaker or "", "")))
        result.append(each)
    return result


def _details_redacted(recording: Recording, found: Counter[str]) -> Recording:
    """Redact the title and the media's address, which may be a signed URL."""
    title = recording.title and redacted(recording.title, found)
    media = recording.media and redacted(recording.media, found)
    return evolve(recording, title=title, media=media) if found else recording
