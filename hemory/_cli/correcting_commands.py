"""`hemory changes`, `edit`, `owner` and `forget`."""

from argparse import Namespace

from attrs import asdict

from hemory._cli import terminal, vaults
from hemory._cli.tool_commands import DECLINED, id_argument
from hemory._recordings.editing import edit_line
from hemory._speakers.journal import get_changes
from hemory._speakers.lookup import chosen_owner
from hemory._speakers.owner import set_owner
from hemory._tools.output import mention
from hemory._tools.pages import localizer
from hemory._tools.questions.read_transcript import read_transcript
from hemory._transcripts.editing import edit_transcript
from hemory._transcripts.forgetting import forget as erase
from hemory._transcripts.redacted import RedactedVault
from hemory._transcripts.summaries import delete_summary, get_summaries
from hemory._values.errors import InvalidInputError
from hemory._values.instants import to_ms
from hemory._values.names import NO_SPEAKER
from hemory._values.reports import ForgetReport
from hemory._values.text import counted


def changes(options: Namespace) -> int:
    with vaults.existing(options, read_only=True) as vault:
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
    with vaults.existing(options, read_only=False) as vault:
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
    with vaults.existing(options, read_only=not options.delete) as vault:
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
    with vaults.existing(options, read_only=False) as vault:
        set_owner(vault, None if options.who == NO_SPEAKER else options.who)
        with vault.read() as reader:
            person = chosen_owner(reader)
    terminal.say(f"The user is {mention(person)}." if person else "The vault has no owner.")
    return 0


def forget(options: Namespace) -> int:
    names = ("speaker_id", "recording_id", "conversation_id", "containing", "tag", "project")
    conditions = {name: getattr(options, name) for name in names}
    with vaults.existing(options, read_only=options.dry_run) as vault:
        for bound in ("started_at", "ended_at"):
            time = getattr(options, bound)
            conditions[bound] = time and vaults.with_offset(time, vault)
        report = erase(vault, **conditions, dry_run=True)
        if report.recordings or report.conversations or report.people:
            impact = f"This would erase {_extent(report)} for good."
            if options.dry_run:
                terminal.say(impact)
                return 0
            if not (options.yes or terminal.agrees(impact)):
                terminal.remark(DECLINED)
                return 1
            terminal.say(f"Erased {_extent(erase(vault, **conditions))}.")
        else:
            if not options.dry_run:
                erase(vault, **conditions)  # which finishes an erasure that could not be wiped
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
