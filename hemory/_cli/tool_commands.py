"""The commands that are one tool each."""

import signal
from argparse import Namespace
from typing import Any

from hemory import parse
from hemory._cli import terminal, vaults
from hemory._toolkit.schemas import SCHEMAS
from hemory._toolkit.toolkit import Toolkit

DECLINED = "Nothing was changed. In a script, pass --yes."


def read(options: Namespace) -> int:
    """Print a page, or with --all every page."""
    arguments = _arguments(options)
    with vaults.existing(options, read_only=True) as vault:
        tool = Toolkit(vault)[options.tool]
        while not (result := tool.call(arguments)).is_error:
            terminal.say(result.text)
            cursor = options.all and getattr(parse, tool.name)(result.text).cursor
            if not cursor:
                return 0
            arguments["after"] = cursor
            arguments.pop("local_day", None)  # the cursor has it, and "today" may pass
    terminal.remark(result.text)
    return 1


def write(options: Namespace) -> int:
    arguments = _arguments(options)
    if "confirm" in SCHEMAS[options.tool]["properties"]:
        arguments["confirm"] = True
    with vaults.existing(options, read_only=False) as vault:
        toolkit = Toolkit(vault, approve=lambda impact: options.yes or terminal.agrees(impact))
        text = toolkit.call(options.tool, arguments).text
    status = parse.manage_speaker(text).status
    if status == "ok":
        terminal.say(text)
        return 0
    terminal.remark(text if status == "error" else DECLINED)
    return 1


def chats(options: Namespace) -> int:
    with vaults.existing(options, read_only=True) as vault:
        if options.query is None:
            for id in vault.conversations.list():
                terminal.say(id)
            return 0
        toolkit = Toolkit(vault, max_results=max(options.limit, 1), unicode_case=True)
        result = toolkit.call(options.tool, _arguments(options))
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
    """The options are stored under the names of the tool's arguments."""
    known = SCHEMAS[options.tool]["properties"]
    return {name: value for name, value in vars(options).items() if name in known}
