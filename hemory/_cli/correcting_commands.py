"""The commands that correct a vault, or show its corrections.

They are `hemory changes`, `edit`, `voiceprints`, `summaries`, `owner` and `forget`.
"""

import os
from argparse import Namespace

from attrs import asdict

from hemory._cli import opening, terminal
from hemory._cli.ids import complete_ids
from hemory._cli.tool_commands import DECLINED, id_argument, print_page
from hemory._cli.viewing import remove_page
from hemory._core.arguments import NO_SPEAKER
from hemory._core.errors import InvalidInputError
from hemory._core.localizer import to_ms
from hemory._core.results import ForgetReport, ReplaceReport
from hemory._core.system import run_sync
from hemory._core.text import counted, quoted
from hemory._speakers.journal import get_changes, set_owner
from hemory._speakers.lookup import chosen_owner
from hemory._tools.declaration import Caller
from hemory._tools.formatters import localizer, mention
from hemory._tools.read_transcript import READ_TRANSCRIPT
from hemory._tools.replace_text import replace_text
from hemory._transcripts.editing import edit_line, edit_transcript
from hemory._transcripts.forgetting import forget
from hemory._transcripts.redacting import RedactedVault
from hemory._transcripts.summaries import delete_summary, get_summaries

_MOST_SKIPPED = 5  # that `voiceprints` names. Most recordings of a vault may have no sound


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
    """Change a transcript's details, or a line that is then printed, or words in all lines."""
    names = ("title", "tags", "started_at", "timezone", "media", "project")
    details = {name: getattr(options, name) for name in names if getattr(options, name) is not None}
    is_for_a_line = options.text is not None or options.speaker is not None
    has_number = options.number is not None
    if options.replace:
        if details or is_for_a_line or has_number:
            raise InvalidInputError("--replace goes only with an ID, --dry-run and --yes")
        return _replace_everywhere(options)
    if options.id is None or options.dry_run:
        raise InvalidInputError(
            "give an ID and what to change, or --replace, which has a --dry-run"
        )
    if options.media and os.path.isfile(options.media):  # to be found from any folder
        details["media"] = os.path.abspath(options.media)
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


def _replace_everywhere(options: Namespace) -> int:
    """Count the lines that have the words, ask the user to confirm, and then correct them."""
    old, new = options.replace
    with opening.existing(options, read_only=options.dry_run) as vault:
        complete_ids(options, vault, needs_whole=options.yes)
        report = replace_text(vault, old, new, dry_run=True, recording_id=options.id)
        if not report.lines:
            terminal.say("No line needs that correction.")
            return 0
        terminal.say(f"This would change {_lines_in(report)}.")
        if options.dry_run:
            return 0
        if not (options.yes or terminal.agrees(f"{quoted(old)} becomes {quoted(new)}.")):
            terminal.remark(DECLINED)
            return 1
        report = replace_text(vault, old, new, recording_id=options.id)
    terminal.say(f"Changed {_lines_in(report)}.")
    return 0


def _lines_in(report: ForgetReport | ReplaceReport) -> str:
    return f"{counted(report.lines, 'line')} in {counted(len(report.recordings), 'recording')}"


def voiceprints(options: Namespace) -> int:
    from hemory.voices import compute_voiceprints  # it needs an extra

    def show_progress(done: int, total: int) -> None:
        terminal.progress(f"Listening to recording {done + 1:,} of {total:,}")

    with opening.existing(options, read_only=False) as vault:
        complete_ids(options, vault)
        try:
            report = compute_voiceprints(
                vault,
                options.model,
                recording_id=options.recording_id,
                threshold=options.threshold,
                progress=show_progress,
            )
        finally:
            terminal.progress("")
    for sentence in report.skipped[:_MOST_SKIPPED]:
        terminal.remark(f"skipped {sentence}")
    for sentence in report.failures:
        terminal.remark(f"failed {sentence}")
    terminal.say(
        f"Added voiceprints to {counted(len(report.recordings), 'recording')}; "
        f"{len(report.skipped):,} skipped, {len(report.failures):,} failed."
    )
    return 1 if report.failures else 0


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
    chats = counted(len(report.conversations), "conversation")
    extent = f"{_lines_in(report)} and {counted(report.messages, 'message')} in {chats}"
    if report.summaries:
        extent += f", with {counted(report.summaries, 'summary', 'summaries')}"
    if report.people:
        extent += f", and notes on {counted(len(report.people), 'person', 'people')}"
    return extent
