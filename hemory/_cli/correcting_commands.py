"""The commands that correct a vault, or show its corrections.

They are `hemory changes`, `edit`, `summaries`, `owner`, `forget` and `review`. `review` is
interactive: it asks the user who the speakers are, and calls the speaker tools to store the
answers. A *label*, such as `speaker_1`, is a speaker within one recording. A *voice* is the set of
labels that belong to one speaker across recordings.
"""

from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from attrs import asdict

from hemory._cli import opening, terminal
from hemory._cli.ids import complete_ids
from hemory._cli.tool_commands import DECLINED, id_argument, print_page
from hemory._cli.viewing import remove_page
from hemory._core.arguments import NO_SPEAKER, speaker_id_of
from hemory._core.errors import HemoryError, InvalidInputError, NotFoundError
from hemory._core.localizer import to_ms
from hemory._core.results import ForgetReport
from hemory._core.system import run_sync
from hemory._core.text import counted, cut
from hemory._speakers.journal import get_changes, set_owner
from hemory._speakers.lookup import chosen_owner, person_meant
from hemory._tools.declaration import Answer, Caller, Record
from hemory._tools.formatters import localizer, mention
from hemory._tools.read_transcript import READ_TRANSCRIPT
from hemory._tools.toolkit import Toolkit, answer_to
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
        return 0
    for each in journal:
        when = clock.local_minute(to_ms(each.at), None)
        state = "undone" if each.undone else "stands"
        print_page(f"{each.change_id}\t{when}\t{state}\t{each.summary}")
    return 0


def edit(options: Namespace) -> int:
    """Change a transcript's details or, given a line's number, change that line and print it."""
    names = ("title", "tags", "started_at", "timezone", "media", "project")
    details = {name: getattr(options, name) for name in names if getattr(options, name) is not None}
    is_for_a_line = options.text is not None or options.speaker is not None
    has_number = options.number is not None
    if (has_number and details) or (is_for_a_line and not has_number):
        raise InvalidInputError("--text and --speaker go with a NUMBER, and the others without")
    with opening.existing(options, read_only=False) as vault:
        complete_ids(options, vault)
        if options.number is None:
            if options.tags:  # `--tag ''` clears them
                details["tags"] = [tag for tag in options.tags if tag]
            edit_transcript(vault, **id_argument(vault, options.id), **details)
            terminal.say(f"Changed {options.id}.")
            return 0
        edit_line(vault, options.id, options.number, text=options.text, speaker=options.speaker)
        given = {"recording_id": options.id, "at": options.number, "limit": 1}
        page = run_sync(READ_TRANSCRIPT.run(vault, given, {}, Caller()))
    terminal.say(page.rows[-1])  # the line, without the header, time and summaries above it
    return 0


def summaries(options: Namespace) -> int:
    if not options.delete and (options.first, options.last) != (None, None):
        raise InvalidInputError("--first and --last go with --delete")
    with opening.existing(options, read_only=not options.delete) as vault:
        complete_ids(options, vault)
        where = id_argument(vault, options.id)
        if options.delete:
            remove_page()
            delete_summary(vault, **where, first=options.first, last=options.last)
        found = get_summaries(vault, **where)
    if options.json:
        terminal.say_json({"summaries": list(map(asdict, found))})
        return 0
    for each in found:
        lines = "all" if each.first is None else f"{each.first}-{each.last}"
        print_page(f"{lines}\t{'outdated' if each.outdated else 'current'}\t{each.text}")
    return 0


def owner(options: Namespace) -> int:
    with opening.existing(options, read_only=False) as vault:
        set_owner(vault, None if options.who == NO_SPEAKER else options.who)
        with vault.read() as reader:
            person = chosen_owner(reader)
    terminal.say(f"The user is {mention(person)}." if person else "The vault has no owner.")
    return 0


def run_forget(options: Namespace) -> int:
    """Count what matches the conditions, ask the user to confirm, and then erase it."""
    names = ("speaker_id", "recording_id", "conversation_id", "containing", "tag", "project")
    with opening.existing(options, read_only=options.dry_run) as vault:
        complete_ids(options, vault, needs_whole=options.yes)
        conditions = {name: getattr(options, name) for name in names}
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
            remove_page()
            terminal.say(f"Erased {_extent(forget(vault, **conditions))}.")
        else:
            if not options.dry_run:
                remove_page()
                # An earlier erasure may have left its bytes in the files. This call removes them.
                forget(vault, **conditions)
            terminal.say("Nothing meets those conditions.")
        if options.compact and not options.dry_run:
            with terminal.working("Compacting"):
                vault.compact()
    return 0


def _extent(report: ForgetReport) -> str:
    """Describe what an erasure removes, as in `3 lines in 1 recording and 0 messages in …`."""
    lines = f"{counted(report.lines, 'line')} in {counted(len(report.recordings), 'recording')}"
    chats = counted(len(report.conversations), "conversation")
    extent = f"{lines} and {counted(report.messages, 'message')} in {chats}"
    if report.summaries:
        extent += f", with {counted(report.summaries, 'summary', 'summaries')}"
    if report.people:
        extent += f", and notes on {counted(len(report.people), 'person', 'people')}"
    return extent


# `hemory review`: the user accepts or skips suggested matches, then names the remaining voices.


class _Quit(Exception):
    """The person has typed q, or their input has ended."""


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
    """One session of `hemory review`, which counts the changes that it makes."""

    def __init__(self, vault: Vault) -> None:
        self._vault = vault
        self._toolkit = Toolkit(vault)
        self.changes = 0

    def suggestions(self) -> None:
        """Ask if each pair from `suggest_speakers` is one person. If so, merge or label them."""
        for suggestion in self._unseen("suggest_speakers", "suggestions", repr):
            calls = suggestion["calls"]
            terminal.say(f"\n{suggestion['evidence']}")
            for _, given in calls:
                self._show_samples(given)
            if _answer("Are they the same? [y/N/q]").lower() not in ("y", "yes"):
                continue
            if suggestion["kind"] != "name":
                tool, given = calls[0]
                self._call(tool, **given, confirm=True)
            elif name := _answer("Who is it? A name, or nothing to skip:"):
                for _, given in calls:
                    self._name(given["recording_id"], given["speaker_label"], name)

    def voices(self) -> None:
        """Ask who each unidentified voice is. A voice has no id, so its first sample is its key."""
        for voice in self._unseen(
            "list_unidentified_speakers", "voices", lambda each: repr(each["samples"][0])
        ):
            lines = counted(voice["lines"], "line")
            terminal.say(f"\nA voice with {lines} in {counted(voice['recordings'], 'recording')}:")
            _show(voice["samples"])
            id, label = voice["samples"][0]["recording_id"], voice["samples"][0]["label"]
            answer = _answer("Who is it? A name, - to dismiss, q to quit, or nothing to skip:")
            if answer == "-":
                self._call("dismiss_speaker", recording_id=id, speaker_label=label)
            elif answer:
                self._name(id, label, answer)

    def _unseen(self, tool: str, items: str, key: Callable[[Record], str]) -> Iterator[Record]:
        """Yield each of the `items` on a tool's pages once, telling them apart by their `key`.

        A change alters the pages, so after each change this starts again from the first page.
        """
        seen, cursor = set(), None
        while True:
            page, changes = self._page(tool, {"after": cursor}), self.changes
            for item in page.record()[items]:
                if changes == self.changes and key(item) not in seen:
                    seen.add(key(item))
                    yield item
            if changes != self.changes:
                cursor = None
            elif page.cursor:
                cursor = page.cursor
            else:
                return

    def _show_samples(self, given: dict[str, Any]) -> None:
        """Show some lines of the voice that a suggested call would label. A merge has none."""
        if "recording_id" in given:
            address = {name: given[name] for name in ("recording_id", "speaker_label")}
            page = self._page("list_speaker_lines", address | {"limit": 1})
            _show(page.record()["recordings"][0]["samples"])

    def _name(self, id: str, label: str, name: str) -> None:
        """Label a voice as the person whose whole name this is, or else as a new person.

        A part of a name is not enough: `Mei` may be someone other than the known `Mei Lin`.
        """
        try:
            with self._vault.read() as reader:
                who = {"speaker_id": speaker_id_of(person_meant(reader, name, whole=True).number)}
        except NotFoundError:
            who = {"new_speaker_name": name}
        self._call("label_speaker", recording_id=id, speaker_label=label, **who)

    def _page(self, tool: str, given: dict[str, Any]) -> Answer:
        """Call a tool that reads. An error ends the review."""
        answer = answer_to(self._toolkit[tool], given)
        if answer.status == "error":
            error = answer.record()
            raise HemoryError(f"{error['code']}: {error['reason']}")
        return answer

    def _call(self, tool: str, **given: object) -> None:
        result = self._toolkit.call(tool, given)
        terminal.say(result.text)
        if not result.is_error:
            self.changes += 1


def _show(samples: list[Record]) -> None:
    for each in samples:
        said = cut(each["text"], 0, 200)
        terminal.say(f"  {each['spoken_at']:%F %R}  {each['recording_id']}  {said}")


def _answer(question: str) -> str:
    """Ask the person, and raise `_Quit` if they want to stop."""
    answer = terminal.ask(question)
    if answer is None or answer.lower() == "q":
        raise _Quit
    return answer
