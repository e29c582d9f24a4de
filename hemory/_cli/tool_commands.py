"""The commands that are one tool each."""

import signal
from argparse import Namespace
from collections.abc import Callable
from typing import Any

from hemory import parse
from hemory._cli import terminal, vaults
from hemory._toolkit.tool import answer_to
from hemory._toolkit.toolkit import Toolkit
from hemory._tools import transcript_search
from hemory._tools.declaration import Declaration

DECLINED = "Nothing was changed. In a script, pass --yes."


def command_for(tool: Declaration) -> Callable[[Namespace], int]:
    if tool is transcript_search.DECLARATION:
        return _chats
    return _read if tool.read_only else _write


def _read(options: Namespace) -> int:
    """Print a page, or with --all every page."""
    arguments = _arguments(options)
    with vaults.existing(options, read_only=True) as vault:
        tool = Toolkit(vault)[options.tool.name]
        while not (result := tool.call(arguments)).is_error:
            terminal.say(result.text)
            cursor = (
                getattr(options, "all", False) and getattr(parse, tool.name)(result.text).cursor
            )
            if not cursor:
                return 0
            arguments["after"] = cursor
            arguments.pop("local_day", None)  # the cursor has the window, and midnight may pass
    terminal.remark(result.text)
    return 1


def _write(options: Namespace) -> int:
    arguments = _arguments(options)
    if options.tool.takes("confirm"):
        arguments["confirm"] = True  # with `approve`, this only asks for the question to be put
    with vaults.existing(options, read_only=False) as vault:
        toolkit = Toolkit(vault, approve=lambda impact: options.yes or terminal.agrees(impact))
        answer = answer_to(toolkit[options.tool.name], arguments)
    if answer.status == "ok":
        terminal.say(answer.text)
        return 0
    terminal.remark(answer.text if answer.status == "error" else DECLINED)
    return 1


def _chats(options: Namespace) -> int:
    """Search chats in any case and with no cap on --limit, or list them if there is no query."""
    with vaults.existing(options, read_only=True) as vault:
        if options.query is None:
            for id in vault.conversations.list():
                terminal.say(id)
            return 0
        most = max(options.limit or transcript_search.MAX_RESULTS, 1)
        toolkit = Toolkit(vault, max_results=most, unicode_case=True)
        result = toolkit.call(options.tool.name, _arguments(options))
    (terminal.remark if result.is_error else terminal.say)(result.text)
    return int(result.is_error)


def mcp(options: Namespace) -> int:
    from hemory.integrations.mcp import serve_stdio

    with vaults.existing(options, read_only=options.read_only) as vault:
        # The SDK reads its input in a thread, which KeyboardInterrupt would have to wait for.
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        compact = options.compact_descriptions
        serve_stdio(Toolkit(vault, read_only=options.read_only, compact_descriptions=compact))
    return 0


def _arguments(options: Namespace) -> dict[str, Any]:
    """Pick out the tool's arguments, which the parser has stored under their own names."""
    return {name: value for name, value in vars(options).items() if options.tool.takes(name)}
