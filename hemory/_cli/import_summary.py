"""Telling a person what imports did: file by file, or for many files on one screen."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from datetime import timedelta

from hemory._chats.messages import message_text
from hemory._cli import terminal
from hemory._importers.folders import NotImported
from hemory._recordings.reading import get_recording
from hemory._tools.pages import localizer
from hemory._values.instants import to_ms
from hemory._values.reports import ImportReport
from hemory._values.text import counted, cut
from hemory._vault import Vault

_MOST_NOTES = 6  # of one kind, in a brief summary
_PREVIEWED_LINES, _PREVIEWED_SPEAKERS, _PREVIEWED_ITEMS = 3, 12, 3


class Summary:
    def __init__(self, *, is_brief: bool) -> None:
        self._is_brief = is_brief
        self.verdicts: Counter[str] = Counter()
        self._formats: Counter[str] = Counter()
        self._added: Counter[str] = Counter()
        self._held_back: defaultdict[str, list[str]] = defaultdict(list)

    def add(self, outcome: ImportReport | NotImported, scratch: Vault | None) -> None:
        """`scratch` is the vault of a dry run, which holds just this file."""
        if isinstance(outcome, NotImported):
            self.verdicts[outcome.verdict] += 1
            if outcome.verdict == "failed" or not self._is_brief:
                self._note("failure", f"{outcome.verdict}: {outcome.reason}")
            return
        changes = changes_of(outcome)
        self._added += changes
        self._formats[outcome.format] += 1
        self.verdicts[("readable" if scratch else "imported") if changes else "unchanged"] += 1
        if changes and not self._is_brief:
            terminal.say(terminal.one_line(_headline(outcome, changes)))
            for row in _preview(scratch, outcome) if scratch else ():
                terminal.say(terminal.one_line(f"  {row}"))
        for warning in outcome.warnings:
            self._note("warning", f"{outcome.path}: warning: {warning}")
        for note in _notes(outcome) if changes and not self._is_brief else ():
            self._note("note", f"{outcome.path}: {note}")

    def close(self) -> None:
        for kind, notes in self._held_back.items():
            remark_on_some(kind, notes, "; --verbose lists them")
        if self._is_brief and self._formats:
            formats = (f"{count} {format}" for format, count in self._formats.most_common())
            terminal.say(f"Formats: {', '.join(formats)}.")
        tally = ", ".join(f"{count} {verdict}" for verdict, count in self.verdicts.items())
        summary = f"{counted(self.verdicts.total(), 'file')}: {tally or 'nothing to do'}."
        terminal.say(f"{summary} {listed(self._added)}." if self._added else summary)

    def _note(self, kind: str, note: str) -> None:
        if self._is_brief:
            self._held_back[kind].append(note)
        else:
            terminal.remark(terminal.with_flags(note))


def remark_on_some(kind: str, notes: Sequence[str], advice: str = "") -> None:
    for note in notes[:_MOST_NOTES]:
        terminal.remark(terminal.with_flags(note))
    if len(notes) > _MOST_NOTES:
        terminal.remark(f"and {counted(len(notes) - _MOST_NOTES, f'more {kind}')}{advice}")


def changes_of(report: ImportReport) -> Counter[str]:
    """Count what an import stored, by the noun under which it is printed."""
    changed = [each for each in report.recordings if each.status != "unchanged"]
    counts = {
        "recording": len(changed),
        "line": sum(each.lines_added for each in changed),
        "conversation": sum(status != "unchanged" for status in report.conversations.values()),
        "redacted credential": sum(report.redacted.values()),
    }
    return Counter({noun: count for noun, count in counts.items() if count})


def listed(changes: Counter[str]) -> str:
    return ", ".join(counted(count, noun) for noun, count in changes.items())


def _headline(report: ImportReport, changes: Counter[str]) -> str:
    stored = {each.recording_id: each.status for each in report.recordings}
    stored |= report.conversations
    only = "".join(f" ({status}: {id})" for id, status in stored.items() if len(stored) == 1)
    return f"{report.path}: {report.format}, {listed(changes)}{only}"


def _notes(report: ImportReport) -> Iterator[str]:
    yield from (f"guessed {note}" for note in report.guessed)
    yield from (f"skipped {note}" for note in report.skipped)
    for each in report.recordings:
        for label, name in each.names_not_applied.items():
            yield f"{name} was not applied to {label}, whose voice has been decided on"
        for label in each.voices_reset:
            yield f"{label} speaks at other times now, so is a new voice"


def _preview(vault: Vault, report: ImportReport) -> Iterator[str]:
    with vault.read() as reader:
        clock = localizer(reader)
    for each in report.recordings[:_PREVIEWED_ITEMS]:
        recording = get_recording(vault, each.recording_id)
        who = [recording.names.get(ln.speaker or "", ln.speaker or "-") for ln in recording.lines]
        speakers = [f"{name} ({count})" for name, count in Counter(who).most_common()]
        more = len(speakers) - _PREVIEWED_SPEAKERS
        yield f"title: {recording.title or '-'}"
        yield f"start: {clock.local_time(to_ms(recording.started_at), recording.timezone)}"
        others = f" and {more} more" if more > 0 else ""
        yield f"speakers: {', '.join(speakers[:_PREVIEWED_SPEAKERS])}{others}"
        for line, name in zip(recording.lines[:_PREVIEWED_LINES], who, strict=False):
            yield f"{timedelta(seconds=int(line.start))} {name}: {cut(line.text, 0, 80)}"
    for id in list(report.conversations)[:_PREVIEWED_ITEMS]:
        yield f"chat: {id}"
        for message in (vault.conversations.get(id) or [])[:_PREVIEWED_LINES]:
            yield cut(message_text(message), 0, 80)
