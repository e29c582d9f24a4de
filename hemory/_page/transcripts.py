"""One transcript as HTML.

An `<article>` has a header and then *turns*: consecutive lines of one speaker within one minute.
Turns are grouped into *sheets*, which a browser lays out only when they are scrolled into view.
That is what lets a very long transcript open at once.

A line's anchor joins its transcript's kind and id with its own number, as in
`#recording-standup:12`.
"""

import os
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from datetime import date, datetime
from html import escape
from itertools import groupby
from pathlib import Path
from typing import NamedTuple, Self
from urllib.parse import quote

from attrs import define, field

from hemory._core.text import clean, counted, cut
from hemory._page.markup import (
    Speaker,
    day_name,
    direction_of,
    isolated,
    marked,
    prose,
    share_bar,
    shell_command,
)
from hemory._search.entries import Entry, entries_from, entry_of_line
from hemory._storage.details import files_written, is_outdated, numbers_of, summaries_of, tags_of
from hemory._storage.protocols import NO_LIMIT, VaultReader
from hemory._storage.records import RecordingRecord, SummaryRecord, TranscriptRecord
from hemory._tools.formatters import localizer, shown_name
from hemory._tools.message_parts import Part, parts_of
from hemory._tools.transcript_rows import (
    Speakers,
    foreign_zone,
    kind_of,
    local_time,
    number_of,
    voices_of,
    zone_of,
)
from hemory._transcripts.filtering import shown_id

_SHEET = 100  # lines or messages
_MOST_COMMANDS = 6  # for naming voices. More are folded away
_PREVIEW = 120  # code points of a folded call or result
_ROLES = {"user": Speaker("User", 0), "assistant": Speaker("Assistant", 2)}
_NOBODY = Speaker("")


@define
class Rendered:
    """A transcript's HTML, and what the overview needs to know of it."""

    anchor: str
    title: str
    kind: str
    started: datetime | None
    zone: str | None  # unless it is the user's own
    size: int
    html: str = ""
    about: Sequence[str] = ()  # its speakers or its project
    shares: Counter[Speaker] = field(factory=Counter)  # code points of speech
    lines_by_day: Counter[date] = field(factory=Counter)
    first_of_day: dict[date, str] = field(factory=dict)  # anchors of lines

    @property
    def extent(self) -> str:
        return counted(self.size, "line" if self.kind == "recording" else "message")


class _Turn(NamedTuple):
    """What the lines of one turn have in common."""

    speaker: Speaker
    minute: int | None  # since 1970
    direction: str  # of writing

    @classmethod
    def of(cls, speaker: Speaker, entry: Entry) -> Self:
        minute = None if entry.ms is None else entry.ms // 60_000
        return cls(speaker, minute, "ltr" if entry.is_tool_use else direction_of(entry.text))


class Renderer:
    """Renders the transcripts of one page, on which each speaker keeps one name and colour."""

    def __init__(
        self, reader: VaultReader, keywords: Sequence[str], vault_options: Sequence[str]
    ) -> None:
        self._reader, self._clock = reader, localizer(reader)
        self._keywords, self._vault_options = keywords, vault_options
        self._speakers: dict[Hashable, Speaker] = {}
        self._unnamed = 0

    def render(self, transcript: TranscriptRecord) -> Rendered:
        kind = kind_of(transcript)
        rendered = Rendered(
            anchor=f"{kind}-{quote(transcript.id, safe='')}",
            title=transcript.title or shown_id(transcript),
            kind=kind,
            started=local_time(transcript.started_ms, transcript, self._clock),
            zone=foreign_zone(transcript, self._clock) if zone_of(transcript) else None,
            size=transcript.size - transcript.gap_count,
        )
        sound = ""
        if isinstance(transcript, RecordingRecord):
            (lines,) = self._reader.line_ranges([(transcript.number, 0, NO_LIMIT)])
            entries = list(map(entry_of_line, sorted(lines)))
            speakers, details = self._speakers_of(transcript, entries)
            for speaker, entry in zip(speakers, entries, strict=True):
                rendered.shares[speaker] += len(entry.text)
            del rendered.shares[_NOBODY]
            rendered.about = [who.name for who, _ in rendered.shares.most_common()]
            if address := _local_sound(transcript.media):
                sound = f' data-sound="{escape(address)}"'
                details += '<p class="hint">Click a line to hear it.</p>'
            elif transcript.media:
                details += '<p class="hint">Its sound is not a file on this computer.</p>'
            details = share_bar(rendered.shares) + details if rendered.shares else details
        else:
            entries = list(entries_from(self._reader, transcript, 0))
            speakers, details = list(map(_role, entries)), self._files(transcript)
            rendered.about = [transcript.project] if transcript.project else []
        summaries = summaries_of(self._reader, transcript.number)
        sheets = "".join(self._sheets(transcript, rendered, entries, speakers))
        rendered.html = (
            f'<article id="{rendered.anchor}" class="{kind}" tabindex="-1"{sound}><header>'
            f"<h2>{isolated(rendered.title, self._keywords)}</h2>"
            f'<ul class="facts">{self._facts(transcript, rendered)}</ul>{details}'
            f"{''.join(self._summary(each, transcript, rendered.anchor) for each in summaries)}"
            f"</header>{sheets}</article>"
        )
        return rendered

    def _facts(self, transcript: TranscriptRecord, rendered: Rendered) -> str:
        facts: list[str | None] = []
        if started := rendered.started:
            zone = self._clock.zone_shown(zone_of(transcript))
            facts += [f"{day_name(started.date())}, {started:%H:%M}", zone]
        facts.append(rendered.extent)
        if not isinstance(transcript, RecordingRecord):
            facts += [transcript.agent, transcript.project, transcript.branch]
        plain = "".join(f"<li>{isolated(each)}</li>" for each in facts if each)
        tags = "".join(f'<li class="tag">{isolated(tag)}</li>' for tag in tags_of(transcript))
        return f"{plain}<li><code>{isolated(shown_id(transcript))}</code></li>{tags}"

    def _files(self, chat: TranscriptRecord) -> str:
        if not (paths := files_written(chat)):
            return ""
        listed = marked("\n".join(paths), self._keywords)
        summary = f"<summary>Wrote {counted(len(paths), 'file')}</summary>"
        return f"<details>{summary}<pre>{listed}</pre></details>"

    def _summary(self, summary: SummaryRecord, transcript: TranscriptRecord, anchor: str) -> str:
        first, last = numbers_of(summary)
        of = "" if summary.is_whole else f' of <a href="#{anchor}:{first}">{first}–{last}</a>'
        state = " (outdated)" if is_outdated(summary, transcript) else ""
        text = marked(summary.text, self._keywords)
        return f'<aside><h3>Summary{of}{state}</h3><p dir="auto">{text}</p></aside>'

    def _speakers_of(
        self, recording: RecordingRecord, entries: Sequence[Entry]
    ) -> tuple[list[Speaker], str]:
        """Give each line's speaker, and the HTML of the commands that name unidentified voices."""
        known = Speakers(self._reader, voices_of(entries))
        labels = [entry.line.label if entry.line else None for entry in entries]
        by_label: dict[str | None, Speaker] = {None: _NOBODY}
        commands: dict[Speaker, str] = {}
        for label, entry in zip(labels, entries, strict=True):
            if label is None or label in by_label:
                continue
            voice = entry.line and entry.line.voice
            if person := known.person_of(entry):
                by_label[label] = self._coloured(("person", person.number), shown_name(person))
            elif not voice:  # without a voiceprint it cannot be named
                by_label[label] = Speaker(label)
            elif known.record(entry)["dismissed"]:
                by_label[label] = Speaker("Dismissed voice")
            else:
                by_label[label] = self._coloured(("voice", voice), None)
                commands[by_label[label]] = self._naming(recording.id, label)
        asked = "".join(
            f'<div class="unnamed {who.colour}"><span>Who is <b>{who.name}</b>?</span>'
            f"<code>{marked(command)}</code><button>Copy</button></div>"
            for who, command in commands.items()
        )
        if len(commands) > _MOST_COMMANDS:
            asked = f"<details><summary>Name {len(commands)} voices</summary>{asked}</details>"
        return [by_label[label] for label in labels], asked

    def _coloured(self, key: Hashable, name: str | None) -> Speaker:
        if key not in self._speakers:
            if name is None:
                self._unnamed += 1
            self._speakers[key] = Speaker(name or f"Voice {self._unnamed}", len(self._speakers))
        return self._speakers[key]

    def _naming(self, id: str, label: str) -> str:
        """Give `hemory label` for a voice, or `hemory review` if no shell can take its id."""
        options = [*self._vault_options, "--name", "NAME"]
        if id.startswith("-") or label.startswith("-"):
            words = [*options, "--", id, label]
        else:
            words = [id, label, *options]
        return (
            shell_command(["hemory", "label", *words])
            or shell_command(["hemory", "review", *self._vault_options])
            or "hemory review"
        )

    def _sheets(
        self,
        transcript: TranscriptRecord,
        rendered: Rendered,
        entries: Sequence[Entry],
        speakers: Sequence[Speaker],
    ) -> Iterator[str]:
        """Render the lines or messages, and count in `rendered` how many each day has."""
        spoken = list(zip(map(_Turn.of, speakers, entries), entries, strict=True))
        day = rendered.started and rendered.started.date()
        for start in range(0, len(spoken), _SHEET):
            yield '<div class="sheet">'
            sheet = spoken[start : start + _SHEET]
            for (who, _, direction), pairs in groupby(sheet, lambda pair: pair[0]):
                turn, clock = [entry for _, entry in pairs], ""
                if moment := local_time(turn[0].ms, transcript, self._clock):
                    if moment.date() != day:
                        day = moment.date()
                        yield f'<h3 class="day">{day_name(day)}</h3>'
                    rendered.lines_by_day[day] += len(turn)
                    rendered.first_of_day.setdefault(day, f"{rendered.anchor}:{number_of(turn[0])}")
                    clock = f"<time>{moment.hour:02}:{moment.minute:02}</time>"
                mirrored = ' dir="rtl"' if direction == "rtl" else ""
                yield f'<section class="{who.colour}"{mirrored}><h4>{marked(who.name)}{clock}</h4>'
                yield from (self._line(entry, transcript, rendered.anchor) for entry in turn)
                yield "</section>\n"
            yield "</div>"

    def _line(self, entry: Entry, transcript: TranscriptRecord, anchor: str) -> str:
        number = number_of(entry)
        link = f'<a href="#{anchor}:{number}">{number}</a>'
        if entry.line is None:
            parts = "".join(map(self._part, parts_of(entry.message)))
            return f'<div id="{anchor}:{number}">{link}<div>{parts}</div></div>'
        seconds = (entry.line.spoken_ms - (transcript.started_ms or 0)) / 1000
        text = marked(entry.text, self._keywords)
        return f'<div id="{anchor}:{number}" data-at="{seconds}">{link}<p>{text}</p></div>'

    def _part(self, part: Part) -> str:
        if part.kind == "words":
            return prose(part.text, self._keywords)
        preview = marked(cut(clean(part.text[: 4 * _PREVIEW]), 0, _PREVIEW))
        name, text = (marked(each, self._keywords) for each in (part.tool or "Result", part.text))
        summary = f"<summary><b>{name}</b> <bdi>{preview}</bdi></summary>"
        return f"<details>{summary}<pre>{text}</pre></details>"


def _role(entry: Entry) -> Speaker:
    """A tool's result belongs to the assistant's turn, in which it was called."""
    role = "assistant" if entry.role in ("tool", "function") else entry.role
    return _ROLES.get(role) or Speaker(role.capitalize())


def _local_sound(media: str | None) -> str | None:
    """Give the `file:` address of a sound, if it is a file on this computer."""
    path = os.path.expanduser(media or "")
    # On Windows, even looking for `\\host\share` would be a request. A URL is no file's path.
    if path.replace("\\", "/").startswith("//") or not os.path.isfile(path):
        return None
    return Path(path).absolute().as_uri()
