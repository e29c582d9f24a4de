"""Every command and option of `hemory`.

The command of a tool is built from its `Declaration`, and the others are spelled out here. Each
command sets the option `run` to a name such as `vault_commands.info`, whose module `main` imports.
To keep the start quick, nothing is imported or built for a tool other than the one that was chosen.
"""

import os
from argparse import SUPPRESS, ArgumentParser, BooleanOptionalAction, RawDescriptionHelpFormatter
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

from hemory._version import __version__

if TYPE_CHECKING:
    from hemory._tools.declaration import Argument

# The commands by task, each with an example, as `--help` shows them.
TASKS = {
    "fill a vault": {"import": "~/meetings --tag work", "sync": "--watch"},
    "ask and read": {
        "find": 'when do the shelves ship --when "last week"',
        "list": "--present Mei",
        "show": "standup --digest",
        "view": 'shelves --when "last month"',
        "search": "budget --local-day today",
        "chats": "timeout",
        "verify": '"Mei ordered 25 shelves." --when "last week"',
    },
    "say who is speaking": {
        "review": "",
        "voiceprints": "--model campplus.onnx",
        "speakers": "--all",
        "unidentified": "--local-day yesterday",
        "suggest": "--speaker Mei",
        "lines": "standup speaker_2",
        "label": "standup speaker_2 --name Mei",
        "dismiss": "standup speaker_3",
        "manage": 'update --speaker-id spk_1 --name "Mei Lin"',
        "owner": "Mei",
        "changes": "--limit 5",
        "undo": "chg_3",
    },
    "correct and erase": {
        "edit": 'standup 2 --text "On Thursday."',
        "save-summary": '"Mei will order the shelves." --recording-id standup',
        "summaries": "standup",
        "forget": '--containing "door code" --dry-run',
        "delete": "standup",
    },
    "serve an agent": {"setup": "claude-code", "mcp": "--tag work", "hook": "--vault life.db"},
    "look after a vault": {
        "info": "--json",
        "timezone": "Europe/Berlin",
        "check": "--reindex",
        "export": "life.jsonl",
        "restore": "life.jsonl",
    },
}
EXAMPLES = {name: example for task in TASKS.values() for name, example in task.items()}

# The tool that each of these commands runs, so that it is found without loading the others.
_TOOL_OF = {
    "search": "search_memory",
    "speakers": "list_speakers",
    "unidentified": "list_unidentified_speakers",
    "lines": "list_speaker_lines",
    "label": "label_speaker",
    "dismiss": "dismiss_speaker",
    "manage": "manage_speaker",
    "chats": "transcript_search",
    "find": "find_passages",
    "list": "list_transcripts",
    "show": "read_transcript",
    "verify": "check_claims",
    "suggest": "suggest_speakers",
    "undo": "undo_speaker_change",
    "save-summary": "save_summary",
}


def overview(helps: Mapping[str, str]) -> str:
    """List the commands by task, for the end of `hemory --help`. `helps` describes each."""
    groups = (
        "\n".join([f"to {task}:", *(f"  {name:14}{helps[name]}" for name in names)])
        for task, names in TASKS.items()
    )
    return "\n\n".join([*groups, "`hemory COMMAND --help` has the options, and an example."])


_AddCommand = Callable[[str, str, str], ArgumentParser]  # takes a name, what to run, and help


def command_in(arguments: Sequence[str]) -> str | None:
    """Find the command that the arguments choose, if only the vault's options come before it."""
    words = iter(arguments)
    for word in words:
        option, equals, _ = word.partition("=")
        if option not in ("--vault", "--vault-name"):
            return word if word in EXAMPLES else None
        if not equals:
            next(words, None)  # the option's value
    return None


class _Parser(ArgumentParser):
    """Keeps a server's password out of an error that quotes a misplaced argument."""

    def error(self, message: str) -> NoReturn:
        from hemory._core.credentials import redacted

        super().error(redacted(message))


def build_parser(chosen: str | None = None) -> ArgumentParser:
    """Build the parser of every command, or more quickly one that parses the `chosen` command."""
    raw, helps = RawDescriptionHelpFormatter, dict[str, str]()
    description = "Keep and search what was said: transcripts of speech, and chat logs."
    parser = _Parser("hemory", None, description, formatter_class=raw, allow_abbrev=False)
    parser.add_argument("--version", action="version", version=f"hemory {__version__}")
    _vault_option(parser)
    commands = parser.add_subparsers(
        metavar="COMMAND", required=True, help="one of those below", prog="hemory"
    )

    def add(name: str, run: str, help: str) -> ArgumentParser:
        helps[name] = help
        example = f"example:\n  hemory {name} {EXAMPLES.get(name, '')}".rstrip()
        command = commands.add_parser(
            name, description=help, epilog=example, formatter_class=raw, allow_abbrev=False
        )
        command.set_defaults(run=run)
        _vault_option(command)
        return command

    if chosen is None:
        _add_import_commands(add)
        for tool_name in _TOOL_OF.values():
            _add_tool_command(add, tool_name)
        _add_view_command(add)
        _add_correcting_commands(add)
        _add_vault_commands(add)
        _add_agent_commands(add)
        parser.epilog = overview(helps)
    elif chosen == "view":
        _add_view_command(add)
    elif chosen in _TOOL_OF:
        _add_tool_command(add, _TOOL_OF[chosen])
    elif chosen in TASKS["fill a vault"]:
        _add_import_commands(add)
    elif chosen in ("setup", "hook"):
        _add_agent_commands(add)
    else:
        _add_correcting_commands(add)
        _add_vault_commands(add)
    return parser


def _add_import_commands(add: _AddCommand) -> None:
    command = add(
        "import", "import_commands.run_import", "import files and folders, creating the vault"
    )
    command.add_argument("paths", nargs="+", type=Path, metavar="PATH")
    command.add_argument("--started-at", metavar="TIME", help="when the recording began, ISO 8601")
    command.add_argument("--timezone", metavar="ZONE", help="of the recordings, and of a new vault")
    command.add_argument("--format", help="instead of telling it from the content")
    command.add_argument("--encoding", help="instead of telling it from the content")
    way = command.add_mutually_exclusive_group()
    way.add_argument("--replace", action="store_true", help="take the version of an edited file")
    way.add_argument("--as-new", action="store_true", help="store it beside what the vault has")
    command.add_argument("--title", help="of a file's one transcript")
    command.add_argument("--id", help="of a file's one transcript, so that nothing is guessed")
    _tags_option(command, "a tag for each transcript")
    command.add_argument("--dry-run", action="store_true", help="show how they would be read")
    command.add_argument("--verbose", action="store_true", help="list each file, however many")
    _redact_option(command)

    command = add(
        "sync", "import_commands.run_sync", "import what is new in agents' logs, or in folders"
    )
    command.set_defaults(is_sync=True)
    command.add_argument("folders", nargs="*", type=Path, metavar="FOLDER")
    command.add_argument("--watch", action="store_true", help="keep doing so until Ctrl-C")
    _tags_option(command, "a tag for each transcript, in later syncs too")
    help = "clear the remembered tags"
    command.add_argument("--no-tags", dest="tags", action="store_const", const=[], help=help)
    help = "one more project whose chats are left out, in later syncs too"
    command.add_argument("--skip", action="append", type=_folder, metavar="FOLDER", help=help)
    help = "stop skipping the projects that earlier syncs named"
    command.add_argument("--no-skip", action="store_true", help=help)
    help = "a remembered folder that is no longer to be synced"
    command.add_argument("--drop", action="append", type=Path, metavar="FOLDER", help=help)
    command.add_argument("--timezone", metavar="ZONE", help="of the recordings, and of a new vault")
    _redact_option(command)


def _add_tool_command(add: _AddCommand, tool_name: str) -> None:
    """Add a tool's command, with an option or a positional for each of its arguments."""
    from hemory._tools.declaration import AFTER, CONFIRM
    from hemory._tools.toolkit import declaration_of

    tool = declaration_of(tool_name)
    command = add(tool.command, "tool_commands.run", tool.command_help)
    command.set_defaults(tool=tool)
    one_of = command.add_mutually_exclusive_group(required=True) if tool.exactly_one_of else command
    if tool.command == "show":
        command.add_argument("id", nargs="?", metavar="ID", help="of a recording or a chat")
    if tool.command == "verify":
        help = "A file of notes, in plain text or Markdown; - for standard input."
        command.add_argument("--notes", action="append", default=[], metavar="FILE", help=help)
    for argument in tool.arguments:
        if argument is CONFIRM:  # the command asks the person itself
            _yes_option(command)
            continue
        flag, settings = _spelling(argument)
        if (tool.command, flag) == ("find", "query"):  # its words need no quotes
            settings["nargs"] = "+"
        (one_of if argument.name in tool.exactly_one_of else command).add_argument(flag, **settings)
        # `show` needs no --all, since it prints every page unless it is given a --limit.
        if argument is AFTER and tool.command != "show":
            command.add_argument("--all", action="store_true", help="Print every page.")
    if tool.read_only:
        _json_option(command)


def _add_view_command(add: _AddCommand) -> None:
    from hemory._tools.list_transcripts import LIST_TRANSCRIPTS

    command = add("view", "viewing.view", "browse and listen in a web browser")
    for argument in LIST_TRANSCRIPTS.arguments:
        if argument.name not in ("digest", "group_by", "limit", "after"):
            flag, settings = _spelling(argument)
            command.add_argument(flag, **settings)
    command.add_argument("--output", metavar="FILE", help="Write the page there, and open nothing.")


def _spelling(argument: "Argument") -> tuple[str, dict[str, Any]]:
    """Turn a tool's argument into the name and the keywords that `add_argument` takes."""
    usual = argument.name if argument.required else f"--{argument.name.replace('_', '-')}"
    flag = argument.flag or usual
    settings: dict[str, Any] = {"help": argument.help or argument.description}
    if flag.startswith("-"):
        settings["dest"] = argument.name
    elif argument.flag:  # a `flag` without a dash makes an optional positional
        settings["nargs"] = "*" if argument.type == "array" else "?"
    if argument.type == "array" and flag.startswith("-"):
        settings["action"] = "append"
    if argument.type == "boolean":
        settings["action"] = "store_false" if argument.on_by_default else "store_true"
    elif argument.choices:
        settings["choices"] = argument.choices
    else:
        settings["type"] = int if argument.type == "integer" else str
        if argument.name == "project":
            settings["type"] = _folder
        settings["metavar"] = argument.metavar or argument.name.upper()
    return flag, settings


def _add_correcting_commands(add: _AddCommand) -> None:
    add("review", "review.run", "go through the suggestions and the unidentified voices")

    command = add("voiceprints", "correcting_commands.voiceprints", "link voices by their sound")
    help = "a speaker model in sherpa-onnx's form"
    command.add_argument("--model", required=True, metavar="FILE", help=help)
    command.add_argument("--recording-id", metavar="ID", help="only this recording")
    command.add_argument("--threshold", type=float, metavar="COSINE", help="0.6 suits CAM++")

    command = add("changes", "correcting_commands.changes", "list the changes to speakers")
    command.add_argument("--limit", type=int, metavar="N", help="only the latest")
    _json_option(command)

    command = add("edit", "correcting_commands.edit", "change a transcript's details, or its lines")
    command.add_argument("id", nargs="?", metavar="ID", help="of a recording or a chat")
    help = "of a line, as `hemory show` prints it"
    command.add_argument("number", nargs="?", type=int, metavar="NUMBER", help=help)
    command.add_argument("--text", help="its new words")
    command.add_argument("--speaker", metavar="LABEL", help="its new speaker, or - for nobody")
    help = "correct these words in every recording, or in the one with ID"
    command.add_argument("--replace", nargs=2, metavar=("OLD", "NEW"), help=help)
    command.add_argument("--dry-run", action="store_true", help="only count what --replace finds")
    _yes_option(command)
    command.add_argument("--title", help="the transcript's; '' clears this and the next")
    _tags_option(command, "each of all the tags that it is to have")
    command.add_argument("--started-at", metavar="TIME", help="its start, which moves every line")
    command.add_argument("--timezone", metavar="ZONE", help="in which the recording was made")
    command.add_argument("--media", metavar="PATH", help="where the recording's sound is")
    _project_option(command, "which the chat is about")

    command = add("summaries", "correcting_commands.summaries", "list a transcript's summaries")
    command.add_argument("id", metavar="ID", help="of a recording or a chat")
    command.add_argument(
        "--delete", action="store_true", help="erase that of the whole, or of some lines"
    )
    command.add_argument("--first", type=int, metavar="N", help="the first of those lines")
    command.add_argument("--last", type=int, metavar="N", help="the last of them")
    _json_option(command)

    command = add("owner", "correcting_commands.owner", "say which person is the user")
    command.add_argument("who", metavar="WHO", help="an id or a name, or - for nobody")

    command = add("forget", "correcting_commands.run_forget", "erase what meets all the conditions")
    command.add_argument("--started-at", metavar="TIME", help="from this instant on")
    command.add_argument("--ended-at", metavar="TIME", help="up to, not including, this instant")
    command.add_argument("--speaker-id", metavar="ID", help="this person's speech")
    command.add_argument("--recording-id", metavar="ID", help="in this recording")
    command.add_argument("--conversation-id", metavar="ID", help="in this conversation")
    command.add_argument("--containing", metavar="TEXT", help="whatever holds this, in any case")
    command.add_argument("--tag", help="in the transcripts with this tag")
    _project_option(command, "in the chats of this folder")
    command.add_argument("--dry-run", action="store_true", help="only count")
    command.add_argument("--compact", action="store_true", help="then shrink the file")
    _yes_option(command)


def _add_vault_commands(add: _AddCommand) -> None:
    _json_option(add("info", "vault_commands.info", "show what the vault holds"))

    command = add("timezone", "vault_commands.timezone", "set the user's timezone")
    command.add_argument("zone", metavar="ZONE", help="an IANA name, such as Asia/Shanghai")

    command = add("delete", "vault_commands.delete", "delete a recording or a conversation")
    command.add_argument("id", metavar="ID")
    command.add_argument("--chat", action="store_true", help="the id is a conversation's")
    command.add_argument("--compact", action="store_true", help="then shrink the file")
    _yes_option(command)

    command = add("export", "vault_commands.export", "write the whole vault as JSON Lines")
    command.add_argument(
        "file", nargs="?", default="-", metavar="FILE", help="else standard output"
    )

    command = add("restore", "vault_commands.restore", "fill a new vault from an export")
    command.add_argument("file", metavar="FILE", help="- for standard input")

    command = add("check", "vault_commands.check", "look for damage")
    command.add_argument("--reindex", action="store_true", help="rebuild the indexes first")

    command = add("mcp", "vault_commands.run_mcp", "serve the tools to an MCP client over stdio")
    command.add_argument(
        "--tools",
        default="all",
        metavar="NAMES",
        help="all, questions, specified, or names with commas between",
    )
    fake = command.add_mutually_exclusive_group()
    fake.add_argument("--sync", action="store_true", help="create the vault, and keep it synced")
    fake.add_argument("--sample", action="store_true", help="serve the sample vault, in memory")
    fake.add_argument("--from", dest="export", metavar="EXPORT", help="serve an export, in memory")
    _tags_option(command, "serve only the transcripts with this tag, for reading")
    help = "serve none with this tag"
    command.add_argument("--without-tag", action="append", metavar="TAG", help=help)
    _project_option(command, "serve only the chats of this folder")
    command.add_argument("--read-only", action="store_true", help="offer no tool that writes")


def _add_agent_commands(add: _AddCommand) -> None:
    command = add("setup", "setup_command.run", "give a coding agent the server and the hooks")
    command.add_argument("program", nargs="?", choices=["claude-code", "codex", "gemini-cli"])
    help = "only show the settings; with no program, those for any MCP client"
    command.add_argument("--print", action="store_true", help=help)
    command.add_argument("--remove", action="store_true", help="take out what setup added")
    _yes_option(command)

    add("hook", "hook_command.run", "answer a coding agent's event, from standard input")


def _folder(given: str) -> str:
    """Resolve `.` and `../shop`. A bare `shop` stays a name, to match any folder of that name."""
    from hemory._core.arguments import is_relative_to_here

    return os.path.abspath(given) if is_relative_to_here(given) else given


def _vault_option(parser: ArgumentParser) -> None:
    # No default, so that a command does not undo a --vault that came before it.
    parser.add_argument(
        "--vault",
        default=SUPPRESS,
        metavar="PATH",
        help="a file or a postgresql:// URL; else $HEMORY_VAULT, else ~/.hemory/vault.db",
    )
    parser.add_argument("--vault-name", default=SUPPRESS, metavar="NAME", help="on that server")


def _tags_option(command: ArgumentParser, help: str) -> None:
    command.add_argument(
        "--tag", dest="tags", action="append", metavar="TAG", help=f"{help}; may be repeated"
    )


def _project_option(command: ArgumentParser, help: str) -> None:
    command.add_argument("--project", type=_folder, metavar="FOLDER", help=help)


def _redact_option(command: ArgumentParser) -> None:
    help = "take credentials out before storing"
    command.add_argument("--redact", action=BooleanOptionalAction, default=True, help=help)


def _yes_option(command: ArgumentParser) -> None:
    command.add_argument("-y", "--yes", action="store_true", help="do not ask first")


def _json_option(command: ArgumentParser) -> None:
    command.add_argument("--json", action="store_true", help="print JSON, a line for each page")
