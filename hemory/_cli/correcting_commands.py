"""`hemory changes`, `edit`, `owner` and `forget`."""

from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from attrs import asdict

from hemory import parse
from hemory._cli import opening, terminal
from hemory._cli.tool_commands import DECLINED, id_argument
from hemory._core.arguments import NO_SPEAKER, speaker_id_of
from hemory._core.errors import InvalidInputError, NotFoundError
from hemory._core.localizer import to_ms
from hemory._core.results import ForgetReport
from hemory._core.text import counted, cut
from hemory._speakers.journal import get_changes, set_owner
from hemory._speakers.lookup import chosen_owner, person_meant
from hemory._tools.formatters import localizer, mention
from hemory._tools.read_transcript import read_transcript
from hemory._tools.toolkit import Toolkit
from hemory._transcripts.editing import edit_line, edit_transcript
from hemory._transcripts.forgetting import forget
from hemory._transcripts.redacting import RedactedVault
from hemory._transcripts.summaries import delete_summary, get_summaries
from hemory._vault import Vault


def changes(options: Namespace) -> int:
    with opening.existing(options, read_only=True) as vault:
        journal = get_changes(RedactedVault(vault), options.limit)
        with vault.read() as reader:
            clock = localizer(reader)
    if options.json:
        terminal.say_json({"changes": list(map(asdict, journal))})
    for each in () if options.json else journal:
        when = clock.local_minute(to_ms(each.at), None)
        state = "undone" if each.undone else "stands"
        terminal.say(f"{each.change_id}\t{when}\t{state}\t{each.summary}")
    return 0


def edit(options: Namespace) -> int:
    names = ("title", "tags", "started_at", "timezone", "media", "project")
    details = {name: getattr(options, name) for name in names if getattr(options, name) is not None}
    is_for_a_line = options.text is not None or options.speaker is not None
    if details if options.number is not None else is_for_a_line:
        raise InvalidInputError("--text and --speaker go with a NUMBER, and the others without")
    with opening.existing(options, read_only=False) as vault:
        if options.number is None:
            details |= {"tags": list(filter(None, options.tags))} if options.tags else {}
            edit_transcript(vault, **id_argument(vault, options.id), **details)
            terminal.say(f"Changed {options.id}.")
            return 0
        edit_line(vault, options.id, options.number, text=options.text, speaker=options.speaker)
        page = read_transcript(vault, recording_id=options.id, at=options.number, limit=1)
    terminal.say(page.rpartition("\n")[2])
    return 0


def summaries(options: Namespace) -> int:
    if not options.delete and (options.first, options.last) != (None, None):
        raise InvalidInputError("--first and --last go with --delete")
    with opening.existing(options, read_only=not options.delete) as vault:
        where = id_argument(vault, options.id)
        if options.delete:
            delete_summary(vault, **where, first=options.first, last=options.last)
        found = get_summaries(vault, **where)
    if options.json:
        terminal.say_json({"summaries": list(map(asdict, found))})
    for each in () if options.json else found:
        lines = "all" if each.first is None else f"{each.first}-{each.last}"
        terminal.say(f"{lines}\t{'outdated' if each.outdated else 'current'}\t{each.text}")
    return 0


def owner(options: Namespace) -> int:
    with opening.existing(options, read_only=False) as vault:
        set_owner(vault, None if options.who == NO_SPEAKER else options.who)
        with vault.read() as reader:
            person = chosen_owner(reader)
    terminal.say(f"The user is {mention(person)}." if person else "The vault has no owner.")
    return 0


def run_forget(options: Namespace) -> int:
    names = ("speaker_id", "recording_id", "conversation_id", "containing", "tag", "project")
    conditions = {name: getattr(options, name) for name in names}
    with opening.existing(options, read_only=options.dry_run) as vault:
        for bound in ("started_at", "ended_at"):
            time = getattr(options, bound)
            conditions[bound] = time and opening.with_offset(time, vault)
        report = forget(vault, **conditions, dry_run=True)
        if report.recordings or report.conversations or report.people:
            impact = f"This would erase {_extent(report)} for good."
            if options.dry_run:
                terminal.say(impact)
                return 0
            if not (options.yes or terminal.agrees(impact)):
                terminal.remark(DECLINED)
                return 1
            terminal.say(f"Erased {_extent(forget(vault, **conditions))}.")
        else:
            if not options.dry_run:
                forget(vault, **conditions)  # which finishes an erasure that could not be wiped
            terminal.say("Nothing meets those conditions.")
        if options.compact and not options.dry_run:
            with terminal.working("Compacting"):
                vault.compact()
    return 0


def _extent(report: ForgetReport) -> str:
    lines = f"{counted(report.lines, 'line')} in {counted(len(report.recordings), 'recording')}"
    chats = counted(len(report.conversations), "conversation")
    notes = f", and notes on {counted(len(report.people), 'person', 'people')}" * bool(
        report.people
    )
    summed_up = f", with {counted(report.summaries, 'summary', 'summaries')}" * bool(
        report.summaries
    )
    return f"{lines} and {counted(report.messages, 'message')} in {chats}{summed_up}{notes}"


# `hemory review`: a person settles the suggestions, and then names the voices that are left.


class _Quit(Exception):
    pass


def run_review(options: Namespace) -> int:
    with opening.existing(options, read_only=False) as vault:
        review = _Review(vault)
        with suppress(_Quit):
            review.suggestions()
            review.voices()
    advice = " `hemory undo` takes one back." if review.changes else ""
    terminal.say(f"{counted(review.changes, 'change')}.{advice}")
    return 0


class _Review:
    def __init__(self, vault: Vault) -> None:
        self._vault = vault
        self._toolkit = Toolkit(vault)
        self.changes = 0

    def suggestions(self) -> None:
        for suggestion in self._unseen("suggest_speakers", "suggestions", repr):
            terminal.say(f"\n{suggestion.evidence}")
            for _, given in suggestion.calls:
                self._show_samples(given)
            if _answer("Are they the same? [y/N/q]").lower() not in ("y", "yes"):
                continue
            if suggestion.kind == "name":
                name = _answer("Who is it? A name, or nothing to skip:")
                for _, given in suggestion.calls if name else ():
                    self._name(given["recording_id"], given["speaker_label"], name)
            else:
                tool, given = suggestion.calls[0]
                self._call(tool, **given, confirm=True)

    def voices(self) -> None:
        voices = self._unseen("list_unidentified_speakers", "voices", lambda each: each.samples[0])
        for voice in voices:
            lines, recordings = counted(voice.lines, "line"), counted(voice.recordings, "recording")
            terminal.say(f"\nA voice with {lines} in {recordings}:")
            _show(voice.samples)
            id, label = voice.samples[0].recording_id, voice.samples[0].label
            answer = _answer("Who is it? A name, - to dismiss, q to quit, or nothing to skip:")
            if answer == "-":
                self._call("dismiss_speaker", recording_id=id, speaker_label=label)
            elif answer:
                self._name(id, label, answer)

    def _unseen(self, tool: str, items: str, key: Callable[[Any], object]) -> Iterator[Any]:
        """Go through a tool's pages, and start again after each change, since that alters them."""
        seen, cursor = set(), None
        while True:
            page = getattr(parse, tool)(self._toolkit.call(tool, {"after": cursor}).text)
            changes = self.changes
            for item in getattr(page, items):
                if changes == self.changes and key(item) not in seen:
                    seen.add(key(item))
                    yield item
            cursor = page.cursor if changes == self.changes else None
            if changes == self.changes and not cursor:
                return

    def _show_samples(self, given: dict[str, Any]) -> None:
        if "recording_id" in given:
            address = {name: given[name] for name in ("recording_id", "speaker_label")}
            text = self._toolkit.call("list_speaker_lines", address | {"limit": 1}).text
            _show(parse.list_speaker_lines(text).recordings[0].samples)

    def _name(self, id: str, label: str, name: str) -> None:
        """A whole name that someone has means that person. A first name may be someone new."""
        try:
            with self._vault.read() as reader:
                who = {"speaker_id": speaker_id_of(person_meant(reader, name, whole=True).number)}
        except NotFoundError:
            who = {"new_speaker_name": name}
        self._call("label_speaker", recording_id=id, speaker_label=label, **who)

    def _call(self, tool: str, **given: object) -> None:
        result = self._toolkit.call(tool, given)
        terminal.say(result.text)
        self.changes += not result.is_error


def _show(samples: list[parse.Sample]) -> None:
    for each in samples:
        terminal.say(f"  {each.spoken_at:%F %R}  {each.recording_id}  {cut(each.text, 0, 200)}")


def _answer(question: str) -> str:
    answer = terminal.ask(question)
    if answer is None or answer.lower() == "q":
        raise _Quit
    return answer
