"""The commands that are one tool each, such as `hemory find` and `hemory label`.

The parser has put the tool's `Declaration` in `options.tool`. Each command calls its tool through a
`Toolkit`, so a person gets the same answers as a model. A page of results is printed unchanged
to a pipe, formatted for reading on a terminal, or printed as JSON with `--json`.
"""

import re
import shutil
import sys
from argparse import Namespace
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

from hemory._cli import opening, terminal
from hemory._cli.ids import complete_ids
from hemory._core.arguments import TOOL_NAMES
from hemory._core.errors import InvalidInputError, NotFoundError, Refusal
from hemory._storage.records import RecordingRecord
from hemory._tools.declaration import Answer, error_answer
from hemory._tools.formatters import MAX_RESULTS
from hemory._tools.toolkit import Toolkit, answer_to, declaration_of, declarations
from hemory._transcripts.filtering import named_transcript
from hemory._vault import Vault

DECLINED = "Nothing was changed. In a script, pass --yes."
_ROOM_FOR_A_CLAIM = 1_500  # code points, so that the page of `verify` grows with the notes


def run(options: Namespace) -> int:
    special = {"transcript_search": _chats, "read_transcript": _show, "check_claims": _verify}
    command = special.get(options.tool.name, _read if options.tool.read_only else _write)
    if isinstance(getattr(options, "query", None), list):  # typed without quotes
        options.query = " ".join(options.query)
    try:
        return command(options)
    except NotFoundError as refusal:
        return _refuse(error_answer(refusal).text)


@contextmanager
def _opened(options: Namespace, *, read_only: bool) -> Iterator[Vault]:
    """Open the vault, and complete the ids in the options."""
    with opening.existing(options, read_only=read_only) as vault:
        complete_ids(options, vault)
        yield vault


def _read(options: Namespace) -> int:
    """Print a page, or with --all every page."""
    with _opened(options, read_only=True) as vault:
        arguments = with_offsets(_arguments(options), vault)
        return _print_pages(vault, options, arguments, getattr(options, "all", False))


def with_offsets(arguments: dict[str, Any], vault: Vault) -> dict[str, Any]:
    """Take a time that was typed without an offset to be in the user's zone."""
    bounds = [bound for bound in ("started_at", "ended_at") if arguments.get(bound)]
    return arguments | {bound: opening.with_offset(arguments[bound], vault) for bound in bounds}


def _verify(options: Namespace) -> int:
    """Check any number of claims, from the arguments and from files of notes, on one page."""
    from hemory._cli import notes
    from hemory._tools import check_claims

    files = [each for each in options.claims if notes.names_a_file(each)] + options.notes
    claims = [
        check_claims.read_claim(each, "a claim") for each in options.claims if each not in files
    ]
    claims += [note for name in files for note in notes.read_notes(name)]
    if not (claims or files):
        raise InvalidInputError("give some claims, or a file of notes")
    size = max(check_claims.PAGE_CHARS, _ROOM_FOR_A_CLAIM * len(claims))
    repeats = bool(files) or sys.stdout.isatty()
    with _opened(options, read_only=True) as vault:
        filters = with_offsets(_arguments(options), vault)
        try:
            answer = check_claims.claims_page(vault, claims, filters, size, repeats_claims=repeats)
        except Refusal as refusal:
            return _refuse(error_answer(refusal).text)
    return _print_answer(answer, options)


def _show(options: Namespace) -> int:
    """Print a recording or a chat to its end, or with --limit one page of it."""
    from hemory._tools.read_transcript import page_for_a_person

    with _opened(options, read_only=True) as vault:
        arguments = _arguments(options)
        if options.id is not None:
            if options.recording_id or options.conversation_id:
                raise InvalidInputError("give the id once, with an option or without")
            arguments |= id_argument(vault, options.id)
        if options.json or options.digest or not sys.stdout.isatty():
            return _print_pages(vault, options, arguments, options.limit is None)
        try:
            answer = page_for_a_person(vault, arguments)
        except Refusal as refusal:
            return _refuse(error_answer(refusal).text)
    terminal.page(_laid_out(answer.rows))  # only now, since an open vault would hold up an erasure
    return 0


def id_argument(vault: Vault, id: str) -> dict[str, Any]:
    """Give an id as `recording_id` or `conversation_id`. A recording wins if both exist."""
    with vault.read() as reader, suppress(NotFoundError):
        if not reader.find(RecordingRecord, "id", [id]) and named_transcript(reader, None, id):
            return {"conversation_id": id}
    return {"recording_id": id}


def _print_pages(vault: Vault, options: Namespace, arguments: dict[str, Any], every: bool) -> int:
    """Print the first page, or `every` page by following the cursors."""
    name = options.tool.name
    tool = Toolkit(vault, tools=[name])[name]
    keywords, question = arguments.get("keywords") or (), arguments.get("query") or ""
    while True:
        answer = answer_to(tool, arguments)
        status = _print_answer(answer, options, keywords, question)
        if status or not (every and answer.cursor):
            return status
        arguments["after"] = answer.cursor
        arguments.pop("local_day", None)  # the cursor has the window, and midnight may pass


def _print_answer(
    answer: Answer, options: Namespace, substrings: Sequence[str] = (), question: str = ""
) -> int:
    """Print a reading tool's answer as an error, as JSON or as a page, and return the status."""
    if answer.status == "error":
        return _refuse(answer.text)
    if options.json:
        terminal.say_json(answer.record())
    else:
        print_page(answer.text, substrings, question)
    return 0


def print_page(page: str, substrings: Sequence[str] = (), question: str = "") -> None:
    """Print a page. On a terminal, highlight the substrings and the words of the question."""
    if sys.stdout.isatty():
        print(_laid_out(page.split("\n"), substrings, question))
    else:
        terminal.say(page)


def _laid_out(rows: Sequence[str], substrings: Sequence[str] = (), question: str = "") -> str:
    from hemory._cli import layout  # a pipe needs none of it

    wanted = layout.Wanted.of(substrings, question) if terminal.has_colour() else layout.Wanted()
    highlight = partial(layout.highlighted, wanted=wanted)
    width = shutil.get_terminal_size().columns
    return layout.laid_out(map(terminal.visible, rows), width, highlight)


def _refuse(error: str) -> int:
    """Print a tool's error, and return the exit status.

    On a terminal, names of tools and arguments in the error are replaced by the CLI's commands and
    flags. Otherwise the error is printed unchanged.
    """
    if sys.stderr.isatty():
        # Any snake_case word, unless it is in quotes and so is the person's own input.
        error = re.sub(r"(?<!['\"\w])\w+_\w+(?!['\"\w])", lambda word: _in_a_shell(word[0]), error)
    terminal.remark(error)
    return 1


def _in_a_shell(name: str) -> str:
    """Respell a tool or an option, as `hemory list` or `--started-at`. Keep any other word."""
    if name in TOOL_NAMES:
        return f"`hemory {declaration_of(name).command}`"
    for tool in declarations():
        for argument in tool.arguments:
            if argument.name == name and not argument.required:
                return argument.flag or f"--{name.replace('_', '-')}"
    return name


def _write(options: Namespace) -> int:
    """Run a tool that writes. If the change needs confirmation, ask the person, unless --yes."""
    with _opened(options, read_only=False) as vault:
        arguments = _arguments(options)
        if options.tool.takes("confirm"):
            arguments["confirm"] = True  # the `approve` callback below still has to agree
        toolkit = Toolkit(vault, approve=lambda impact: options.yes or terminal.agrees(impact))
        answer = answer_to(toolkit[options.tool.name], arguments)
    if answer.status == "ok":
        print_page(answer.text)
        return 0
    return _refuse(answer.text if answer.status == "error" else DECLINED)


def _chats(options: Namespace) -> int:
    """Search chats, ignoring case and with no cap on --limit, or list them if given no query."""
    with _opened(options, read_only=True) as vault:
        if options.query is None:
            ids = vault.conversations.list()
            if options.json:
                terminal.say_json({"conversations": ids})
            elif ids:
                terminal.say("\n".join(ids))
            return 0
        most = max(options.limit or MAX_RESULTS, 1)
        toolkit = Toolkit(vault, max_results=most, tools=[options.tool.name])
        answer = answer_to(toolkit[options.tool.name], _arguments(options))
    return _print_answer(answer, options, [options.query])


def _arguments(options: Namespace) -> dict[str, Any]:
    """Pick out the tool's arguments, which the parser has stored under their own names."""
    return {name: value for name, value in vars(options).items() if options.tool.takes(name)}
