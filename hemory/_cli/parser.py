"""Every command and option."""

from argparse import SUPPRESS, ArgumentParser, Namespace
from collections.abc import Callable
from pathlib import Path
from typing import Protocol

from hemory._cli import import_command, tool_commands, vault_commands
from hemory._tools.manage_speaker import ACTIONS
from hemory._tools.transcript_search import MAX_RESULTS
from hemory._values.version import __version__


class _AddCommand(Protocol):
    def __call__(
        self, name: str, run: Callable[[Namespace], int], help: str, tool: str | None = None
    ) -> ArgumentParser: ...


def build_parser() -> ArgumentParser:
    description = "Keep and search what was said: transcripts of speech, and chat logs."
    parser = ArgumentParser(prog="hemory", description=description, allow_abbrev=False)
    parser.add_argument("--version", action="version", version=f"hemory {__version__}")
    _vault_option(parser)
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)

    def add(
        name: str, run: Callable[[Namespace], int], help: str, tool: str | None = None
    ) -> ArgumentParser:
        command = commands.add_parser(name, help=help, description=help, allow_abbrev=False)
        command.set_defaults(run=run, tool=tool)
        _vault_option(command)
        return command

    for add_commands in (_importing, _reading, _writing, _upkeep):
        add_commands(add)
    return parser


def _importing(add: _AddCommand) -> None:
    command = add("import", import_command.run, "import files and folders, creating the vault")
    command.add_argument("paths", nargs="+", type=Path, metavar="PATH")
    command.add_argument("--started-at", metavar="TIME", help="when the recording began, ISO 8601")
    command.add_argument("--timezone", metavar="ZONE", help="of the recordings, and of a new vault")
    command.add_argument("--format", help="instead of telling it from the content")
    command.add_argument("--encoding", help="instead of telling it from the content")
    command.add_argument("--replace", action="store_true", help="store files that were edited")


def _reading(add: _AddCommand) -> None:
    read = tool_commands.read
    command = add("search", read, "find spoken lines", "search_memory")
    command.add_argument("keywords", nargs="*", metavar="KEYWORD", help="any one makes a hit")
    _window_options(command)
    command.add_argument("--speaker-id", metavar="ID", help="only this person's lines")
    command.add_argument("--recording-id", metavar="ID", help="only this recording's lines")
    command.add_argument("--newest-first", action="store_true")
    _paging_options(command)

    _paging_options(add("speakers", read, "list the known people", "list_speakers"))

    command = add("unidentified", read, "list the voices to name", "list_unidentified_speakers")
    _window_options(command)
    _paging_options(command)

    command = add("lines", read, "show a speaker's lines in each recording", "list_speaker_lines")
    _address_arguments(command)
    _paging_options(command)

    command = add("chats", tool_commands.chats, "search or list chat logs", "transcript_search")
    command.add_argument("query", nargs="?", metavar="QUERY", help="without it, list the ids")
    command.add_argument("--conversation-id", dest="conversationId", metavar="ID")
    command.add_argument("--limit", type=int, default=MAX_RESULTS, metavar="N")


def _writing(add: _AddCommand) -> None:
    write = tool_commands.write
    command = add("label", write, "say who a voice is", "label_speaker")
    _address_arguments(command)
    who = command.add_mutually_exclusive_group(required=True)
    who.add_argument("--name", dest="new_speaker_name", metavar="NAME", help="a new person")
    who.add_argument("--speaker-id", metavar="ID", help="a known person")
    _yes_option(command)

    command = add("dismiss", write, "set a voice aside", "dismiss_speaker")
    _address_arguments(command)
    command.add_argument("--restore", dest="dismissed", action="store_false", help="bring it back")

    command = add("manage", write, "create, update, merge or delete a person", "manage_speaker")
    command.add_argument("action", choices=list(ACTIONS))
    for name in dict.fromkeys(name for names in ACTIONS.values() for name in names):
        actions = ", ".join(action for action, names in ACTIONS.items() if name in names)
        metavar = "ID" if name.endswith("_id") else "TEXT"
        command.add_argument(f"--{name.replace('_', '-')}", metavar=metavar, help=f"for {actions}")
    _yes_option(command)


def _upkeep(add: _AddCommand) -> None:
    add("info", vault_commands.info, "show what the vault holds")

    command = add("timezone", vault_commands.timezone, "set the user's timezone")
    command.add_argument("zone", metavar="ZONE", help="an IANA name, such as Asia/Shanghai")

    command = add("delete", vault_commands.delete, "delete a recording or a conversation")
    command.add_argument("id", metavar="ID")
    command.add_argument("--chat", action="store_true", help="the id is a conversation's")
    command.add_argument("--compact", action="store_true", help="then erase it from the file")
    _yes_option(command)

    command = add("export", vault_commands.export, "write the whole vault as JSON Lines")
    command.add_argument(
        "file", nargs="?", default="-", metavar="FILE", help="else standard output"
    )

    command = add("restore", vault_commands.restore, "fill a new vault from an export")
    command.add_argument("file", metavar="FILE", help="- for standard input")

    command = add("check", vault_commands.check, "look for damage")
    command.add_argument("--reindex", action="store_true", help="rebuild the indexes first")

    command = add("mcp", tool_commands.mcp, "serve the tools to an MCP client over stdio")
    command.add_argument("--read-only", action="store_true", help="offer no tool that writes")
    command.add_argument(
        "--compact-descriptions", action="store_true", help="1,024 characters each"
    )


def _vault_option(parser: ArgumentParser) -> None:
    # No default, so that a command does not undo a --vault that came before it.
    parser.add_argument("--vault", default=SUPPRESS, metavar="PATH", help="else $HEMORY_VAULT")


def _window_options(command: ArgumentParser) -> None:
    command.add_argument("--started-at", metavar="TIME", help="ISO 8601 with Z or an offset")
    command.add_argument("--ended-at", metavar="TIME", help="likewise, and not included")
    command.add_argument("--local-day", metavar="DAY", help="YYYY-MM-DD, today or yesterday")


def _paging_options(command: ArgumentParser) -> None:
    command.add_argument("--limit", type=int, metavar="N", help="the size of a page")
    command.add_argument("--after", metavar="CURSOR", help="go on from a page's cursor")
    command.add_argument("--all", action="store_true", help="print every page")


def _address_arguments(command: ArgumentParser) -> None:
    command.add_argument("recording_id", metavar="RECORDING_ID")
    command.add_argument("speaker_label", metavar="LABEL")


def _yes_option(command: ArgumentParser) -> None:
    command.add_argument("-y", "--yes", action="store_true", help="do not ask first")
