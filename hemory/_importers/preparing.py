"""From a file to its *steps*, each of which is one recording, one chat or a part of a log.

All that can be done without the vault is done here, so that no lock is held meanwhile: unpacking,
reading, finding a start and taking credentials out. A step keeps nothing of its file but the text.
"""

import html
import os
import re
from collections import Counter
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack
from datetime import UTC, datetime, tzinfo
from itertools import chain, groupby, islice, pairwise
from pathlib import Path
from typing import Any, Self, TypeVar, cast

from attrs import evolve, field, frozen

from hemory._chats.messages import encode_messages
from hemory._chats.providers import converted, made_searchable
from hemory._core.arguments import (
    as_id,
    is_meant_by,
    read_conversation_id,
    read_folder,
    read_tags,
    read_title,
)
from hemory._core.credentials import names_a_secret, redacted, without_credentials
from hemory._core.errors import SUMMARY_LENGTH, InvalidInputError, option
from hemory._core.localizer import iso_utc, load_zone, read_local, read_zone_name, to_ms, zone_names
from hemory._core.recording import Line, Recording
from hemory._core.text import clean, counted, quoted
from hemory._importers import formats
from hemory._importers.contents import Content, content_at, contents_of, opened_if_word
from hemory._importers.dates import readings_of
from hemory._importers.formats.recognisers import has_more_pages, with_what_it_names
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
from hemory._importers.source import Notes, Source
from hemory._importers.speech import assemble
from hemory._importers.start_time import (
    Start,
    as_offsets,
    by_their_dates,
    inferred_start,
    start_in_name,
)
from hemory._importers.store import Arrival
from hemory._reconciling.verdict import Intent
from hemory._search.words import UNSPACED
from hemory._storage.queries import hash_key, read_settings
from hemory._vault import Vault

# Holding what a reader found against the text of its file, so that no word is lost unnoticed.
#
# This knows no format. The file is cut into *pieces*: the strings of JSON, the cells of a table, or
# else lines. A piece was kept if its pairs of neighbouring words are among those that are stored.
# So markup, repeated captions and a recogniser's several copies of one text are no loss.

# Tags, and whatever has a digit or the marks of a link or a setting.
_NO_SPEECH = re.compile(
    r"</?[\w:.]{1,40}>|<[^<>]{0,40}[=/][^<>]{0,999}>|\{\\[^{}]{0,999}\}"
    r"|\d\d? (?:hour|minute|second)s?\b"
    r"|(?<![!-;=?-~])(?=[!-;=?-~]*?(?:[\d=/_\\]|:\w))[!-;=?-~]+"
)
_WORD = re.compile(rf"{UNSPACED}|[^\W\d_{UNSPACED[1:]}{{2,}}")
_SHORTEST_PIECE, _LONG_RUN, _FEWEST_TO_REFUSE = 3, 12, 20  # words
_MOSTLY = 3  # times as many words lost as kept


def account_for_text(source: Source, transcripts: Sequence[Transcript]) -> None:
    """Report what was left out, and refuse a file that was mostly not understood."""
    said = [utterance for each in transcripts for utterance in each.said]
    is_timed = any(each.start is not None or each.date for each in said)
    source.warn_of(source.broken_times, "was kept without its time", has_others=is_timed)
    around = [[each.title or "", *(note.text for note in each.summaries)] for each in transcripts]
    texts = [*(each.text for each in said), *chain(*around)]
    names = set(_words(" ".join({each.speaker or "" for each in said}), set()))
    kept = _words(" ".join(texts), names)
    pairs, whole = set(pairwise(kept)), set(map(str.strip, texts))
    pieces = ((where, text) for where, text in _pieces(source) if text.strip() not in whole)
    suspects = [
        (where, text, words)
        for where, text in pieces
        if _count_lost(words := _words(text, names), pairs)
    ]
    # What comes again with every turn is a part of the layout, such as `From … to Everyone`.
    times = Counter(chain.from_iterable({*words} for *_, words in suspects))
    layout = {word for word, count in times.items() if count >= max(2, len(said) / 2)}
    layout = layout.difference(kept) if len(said) > 1 else set()
    lost = [
        (where, text, count)
        for where, text, words in suspects
        if (count := _count_lost([word for word in words if word not in layout], pairs))
    ]
    total = sum(count for *_, count in lost)
    if total >= max(_FEWEST_TO_REFUSE, _MOSTLY * len(kept)) and not source.has_named_format:
        where, text, _ = lost[0]
        raise InvalidInputError(
            f"{where}: most of the file's words could not be placed in a transcript, from "
            f"{quoted(text.strip())} on; {option('format')} imports the rest without them"
        )
    if untold := [each for each in lost if each[0] not in source.reported]:
        (where, text, _), total = untold[0], sum(count for *_, count in untold)
        source.skipped.append(
            f"about {counted(total, 'word')} outside the speech, the first at {where}: "
            f"{quoted(text.strip())}"
        )


def _pieces(source: Source) -> Iterable[tuple[str, str]]:
    if source.pieces is not None:
        return source.pieces
    if source.json_if_read:
        return _strings(source.json_if_read.value, "")
    lines = ((f"line {number}", line) for number, line in enumerate(source.lines, 1))
    return (each for each in lines if not source.reported.get(each[0]))


def _strings(value: object, path: str) -> Iterator[tuple[str, str]]:
    items = (
        value.items()
        if isinstance(value, dict)
        else enumerate(value if isinstance(value, list) else ())
    )
    for key, item in items:
        is_text = isinstance(item, str) and (" " in item or not item.isascii())
        if is_text or isinstance(item, dict | list):
            inner = f"{path}[{key}]" if isinstance(key, int) else f"{path}.{key}".lstrip(".")
            yield from [(inner, item)] if isinstance(item, str) else _strings(item, inner)


def _words(text: str, names: set[str]) -> list[str]:
    found = _WORD.findall(_NO_SPEECH.sub(" ", html.unescape(text)).casefold())
    return [word for word in found if word not in names]


def _count_lost(words: list[str], pairs: set[tuple[str, str]]) -> int:
    """Count the words of a piece that is mostly missing, or else those of its long missing runs.

    Short runs do not count, since a copy may spell its numbers out, or a caption have markup.
    """
    runs = groupby(map(pairs.__contains__, pairwise(words)))
    missing = [len(list(run)) for is_kept, run in runs if not is_kept]
    is_mostly_lost = len(words) >= _SHORTEST_PIECE and 3 * sum(missing) > 2 * (len(words) - 1)
    return len(words) if is_mostly_lost else sum(each for each in missing if each >= _LONG_RUN)


# The arguments of an import.


@frozen
class Options:
    """The arguments of `import_file`, checked."""

    start: datetime | None
    timezone: str | None
    local_zone: tzinfo | None  # in which a time without an offset is read
    format: str | None
    encoding: str | None
    intent: Intent
    redact: bool
    title: str | None
    tags: tuple[str, ...]
    skip: tuple[str, ...]  # the folders of projects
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
        """Times are read by `local_clock` if no zone has been named."""
        timezone = read_zone_name(timezone)
        with vault.read() as reader:
            zone_name = timezone or read_settings(reader).timezone
        local_zone = load_zone(zone_name) if zone_name in zone_names() else local_clock
        start = None if started_at is None else read_local(started_at, "started_at", local_zone)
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

    def skips(self, project: str | None) -> bool:
        return any(is_meant_by(project, folder) for folder in self.skip)

    def key_for(self, path: str) -> int:
        """Name a synced file. With other tags or skipped folders, it is read again."""
        return hash_key(path, *self.tags, *(f"\0{folder}" for folder in self.skip))


_CHAT_IN_JSON = re.compile(rb'(?is)\W{0,5}[\[{].*?:\s*"(?:user|human|assistant)"')
_MOST_TURNS = 1_000  # of one step
_Said = TypeVar("_Said", Line, Utterance)


@frozen
class Step:
    content: Arrival | Chat | LogPart | Bookmark
    origin: Origin
    notes: Notes  # those of its file
    where: str = ""  # in that file, for an error
    redactions: Counter[str] = field(factory=Counter)
    guesses: Notes = field(factory=Notes)  # which are worth telling only if it is new


class FileReader:
    def __init__(self, file: Path | Content, options: Options) -> None:
        self._file, self._options = file, options
        self.format = self.encoding = ""
        self.notes: dict[str | None, Notes] = {None: Notes()}  # by the name of a file in a zip
        self.is_empty = True
        self.looks_like_a_chat = False  # which matters if it is of no known format

    def steps(self, bookmark: tuple[str, Any] | None = None) -> Generator[Step, None, None]:
        """`bookmark` is a format, with the state of the last `Bookmark` that its reader gave."""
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
        """A file in a zip that cannot be read costs only itself, unless none can be."""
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
        notes = self.notes.setdefault(content.member, Notes())
        source = Source(content, self._options.encoding, notes)
        source.has_named_format = self._options.format is not None
        self.looks_like_a_chat |= bool(_CHAT_IN_JSON.match(source.head))
        name, read = formats.choose(source, self._options.format)
        if bookmark and bookmark[0] == name:
            source.bookmark, self.is_empty = bookmark[1], False
        readings = iter(read(source))
        first = list(islice(readings, 2))
        if first and isinstance(first[0], Transcript):
            top, every = source.json_if_read, cast(Iterable[Transcript], chain(first, readings))
            transcripts = [with_what_it_names(each, top) for each in every]
            account_for_text(source, transcripts)
            first = list(transcripts)
        self.format, self.encoding = self.format or name, self.encoding or source.encoding
        if self._options.start and len(first) > 1 and isinstance(first[0], Transcript | Native):
            raise InvalidInputError("started_at is for one recording, and this file has several")
        if (
            first
            and isinstance(first[0], Transcript | Chat)
            and has_more_pages(source.json_if_read)
        ):
            notes.warnings.append("this is one page of a longer reply; fetch and import the rest")
        text = source.text_if_read if first and isinstance(first[0], Transcript | Chat) else ""
        origin = Origin(source.path.stem, source.real_path, content.inode, text, 0, len(first) == 1)
        for ordinal, reading in enumerate(chain(first, readings)):
            yield from self._prepared(reading, source, evolve(origin, ordinal=ordinal), notes)

    def _prepared(
        self, reading: Reading, source: Source, origin: Origin, notes: Notes
    ) -> Iterable[Step]:
        options, found = self._options, Counter[str]()
        match reading:
            case Bookmark():
                return [Step(reading, origin, notes)]
            case LogPart():
                self.is_empty &= not reading.turns
                tagged = evolve(reading, tags=[*reading.tags, *options.tags])
                parts = () if options.skips(reading.project) else _in_parts(tagged)
                return (Step(part, origin, notes) for part in parts)
            case Chat(messages, title):
                messages, self.is_empty = converted(map(made_searchable, messages)), False
                if options.redact:
                    encode_messages(messages)  # which refuses what is too deep to go through
                    messages, title = without_credentials([messages, title], found)
                chat = Chat(messages, title, reading.times, options.tags)
                return [Step(chat, origin, notes, "", found)]
            case Native(where, recording):
                start, zone = (
                    options.start or recording.started_at,
                    recording.timezone or options.timezone,
                )
                if (start, zone) != (recording.started_at, recording.timezone):
                    recording = evolve(recording, started_at=start, timezone=zone)
                if options.redact and (lines := _without_secrets(recording.lines, found)):
                    recording = evolve(recording, lines=lines)
                arrival, guesses, where = Arrival(recording, has_id=True), Notes(), f"{where}: "
            case Transcript():
                if options.redact and (said := _without_secrets(reading.said, found)):
                    reading = evolve(reading, said=said)
                (arrival, guesses), where = _arrival_of(reading, source, options), ""
                if not arrival.recording.lines:
                    notes.skipped.extend([f"{reading.id}, which has no speech"] * bool(reading.id))
                    return []
        self.is_empty = False
        if options.tags:
            tags = [*arrival.recording.tags, *options.tags]
            arrival = evolve(arrival, recording=evolve(arrival.recording, tags=tags))
        if options.redact:
            summaries = [
                each._replace(text=redacted(each.text, found)) for each in arrival.summaries
            ]
            arrival = evolve(
                arrival, recording=_details_redacted(arrival.recording, found), summaries=summaries
            )
        return [Step(arrival, origin, notes, where, found, guesses)]


def _in_parts(part: LogPart) -> Iterator[LogPart]:
    size = max(_MOST_TURNS, len(part.turns) * part.is_whole)
    for start in range(0, max(1, len(part.turns)), size):
        yield evolve(part, turns=part.turns[start : start + size])


def _arrival_of(given: Transcript, source: Source, options: Options) -> tuple[Arrival, Notes]:
    zone = options.local_zone or UTC
    in_name = start_in_name(source.path.name, zone)
    transcript, start = _timed(given, source, options.start, in_name, zone)
    id, title = as_id(transcript.id or "new"), transcript.title or source.path.stem
    arrival = Arrival(
        assemble(transcript, id, start.at, options.timezone, title),
        has_id=bool(transcript.id) and start.source == "stated",
        start_is_guess=start.is_guess,
        start_was_given=bool(options.start),
        summaries=transcript.summaries,
        start_in_name_ms=to_ms(in_name) if in_name and start.source != "stated" else None,
    )
    return arrival, _guesses(transcript, start)


def _timed(
    transcript: Transcript,
    source: Source,
    given: datetime | None,
    in_name: datetime | None,
    zone: tzinfo,
) -> tuple[Transcript, Start]:
    """Find the start, and make every time an offset from it."""
    stated = given or transcript.started_at
    if dated := by_their_dates(transcript.said, zone, stated, in_name):
        written = next((each.date for each in transcript.said if each.date), "")
        if any(each.tzinfo is zone for each in readings_of(written, zone).possible):
            source.guessed.append(
                f"the zone of its times, {zone}; {option('timezone')} names another"
            )
        pairs = zip(transcript.said, dated[0], strict=True)
        lost = [
            f"there is no such date as {quoted(a.date)}"
            for a, b in pairs
            if a.date and b.start is None
        ]
        source.warn_of(lost, "was kept without its time", has_others=True)
        return evolve(transcript, said=dated[0]), Start(dated[1], "stated")
    if stated:
        start = Start(stated, "stated")
    else:
        start = inferred_start(source.content, transcript.dated, zone)
    if transcript.has_times_of_day:
        said, start = as_offsets(transcript.said, start, zone)
        transcript = evolve(transcript, said=said)
    return transcript, start


def _guesses(transcript: Transcript, start: Start) -> Notes:
    notes = Notes()
    if start.source == "modified":
        what = (
            "its day was taken from its modification time"
            if transcript.has_times_of_day
            else "its modification time was taken"
        )
        notes.warnings.append(
            f"no start time in the file or its name, so {what}, "
            f"{iso_utc(to_ms(start.at))}; {option('started_at')} with {option('replace', True)} corrects it"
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

    Redaction never removes a tab, so tabs mark where to cut the text apart again. Gives None if
    there is no credential.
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
    return [
        each
        if new == old
        else evolve(each, text=new.removeprefix(labels.get(each.speaker or "", "")))
        for each, old, new in zip(said, rows, safe.split("\n\t"), strict=True)
    ]


def _details_redacted(recording: Recording, found: Counter[str]) -> Recording:
    title = recording.title and redacted(recording.title, found)
    media = recording.media and redacted(recording.media, found)
    return evolve(recording, title=title, media=media) if found else recording
