"""`hemory setup`: registering `hemory mcp --sync` and `hemory hook` with a coding agent.

Each has an *entry* in one of the program's files of settings. Nothing else records what was added.
An entry is known as setup's own by how it starts hemory (`_LAUNCH`), so a later run can update it
after Python or the vault has moved, and an entry that the user wrote is never touched.
"""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from argparse import Namespace
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

from hemory._cli import opening, terminal
from hemory._cli.settings_files import Settings, SettingsFile, UneditableError, as_text
from hemory._core.errors import InvalidInputError
from hemory._importers.agents.programs import folder_named_by

_NAME = "hemory"  # of the server
# Agents start commands in the project's folder, from which Python would import without -P.
_LAUNCH = ["-P", "-m", "hemory"]
_SERVE = [*_LAUNCH, "mcp", "--sync"]
_HOOK = [*_LAUNCH, "hook"]
_HOOK_SECONDS = 10
_COMMAND_SECONDS = 60


class _Program(NamedTuple):
    """Where a coding agent keeps a user's servers and hooks, and how it spells them."""

    servers_file: Path
    hooks_file: Path
    servers_key: str = "mcpServers"
    prompt_event: str = "UserPromptSubmit"
    hook_timeout: int = _HOOK_SECONDS
    hooks_take_args: bool = False  # whether a hook can be started without a shell
    command: str | None = None  # the program's executable, if it has `mcp add` and `mcp remove`
    scope: Sequence[str] = ()  # the options with which those choose the user's settings
    passed_on: Sequence[str] = ()  # variables that a sync needs, but the program withholds
    advice: str = ""


def _claude_code() -> _Program:
    folder = folder_named_by("CLAUDE_CONFIG_DIR", Path.home() / ".claude")
    servers = folder_named_by("CLAUDE_CONFIG_DIR", Path.home()) / ".claude.json"
    hooks, scope = folder / "settings.json", ["--scope", "user"]
    return _Program(servers, hooks, hooks_take_args=True, command="claude", scope=scope)


def _codex() -> _Program:
    folder = folder_named_by("CODEX_HOME", Path.home() / ".codex")
    return _Program(
        folder / "config.toml",
        folder / "hooks.json",
        servers_key="mcp_servers",
        command="codex",
        passed_on=["CODEX_HOME"],
        advice="Codex runs the hooks only once you have trusted them, under /hooks.",
    )


def _gemini_cli() -> _Program:
    # `gemini mcp add` is not used. It rewrites the other servers with their variables expanded,
    # which would put the value of a `$TOKEN` into the file.
    file = folder_named_by("GEMINI_CLI_HOME", Path.home()) / ".gemini" / "settings.json"
    return _Program(
        file,
        file,
        prompt_event="BeforeAgent",
        hook_timeout=1000 * _HOOK_SECONDS,
        advice="Gemini CLI starts servers only in folders that you have trusted.",
    )


_PROGRAMS = {"claude-code": _claude_code, "codex": _codex, "gemini-cli": _gemini_cli}


# The entries.


def _server(vault: Sequence[str], passed_on: Sequence[str] = ()) -> Settings:
    env = {name: os.environ[name] for name in passed_on if os.environ.get(name)}
    return {"command": sys.executable, "args": [*_SERVE, *vault]} | ({"env": env} if env else {})


def _hook(program: _Program, vault: Sequence[str]) -> Settings:
    words = [sys.executable, *_HOOK, *vault]
    start: Settings
    if sys.platform != "win32":
        start = {"command": shlex.join(words)}
    elif program.hooks_take_args:  # its shell may be Git Bash or PowerShell
        start = {"command": words[0], "args": words[1:]}
    else:
        start = {"command": _for_powershell(words)}
    return {"type": "command", **start, "timeout": program.hook_timeout}


def _for_powershell(words: Sequence[str]) -> str:
    """Quote a command. PowerShell takes a quoted path for a string, unless `&` comes before it."""
    quoted = [
        word if re.fullmatch(r"[\w-]+", word) else "'" + re.sub("(['‘’])", r"\1\1", word) + "'"
        for word in words
    ]
    return " ".join(["&", *quoted])


def _is_own_server(entry: Any) -> bool:
    args = entry.get("args") if isinstance(entry, dict) else None
    return isinstance(args, list) and args[: len(_SERVE)] == _SERVE


def _is_own_hook(entry: Any) -> bool:
    if not isinstance(entry, dict):
        return False
    args = entry.get("args")
    is_in_args = isinstance(args, list) and args[: len(_HOOK)] == _HOOK
    return is_in_args or " ".join(_HOOK) in str(entry.get("command"))


# Each of these copies the settings with hemory's `entry` put in, or taken out if it is None.


def _with_server(settings: Settings, key: str, entry: Settings | None) -> Settings:
    servers = dict(_section(settings, key, dict))
    old = servers.get(_NAME)
    if old is not None and not _is_own_server(old):
        if entry is None:
            return settings
        raise UneditableError(f"it has a server named {_NAME} that setup did not add")
    if entry is None:
        servers.pop(_NAME, None)
    elif old is None:
        servers[_NAME] = entry
    else:  # keep what the user has added, such as `--without-tag private`
        added = old["args"][len(_SERVE) :]
        for option in ("--vault", "--vault-name"):
            while option in added:
                at = added.index(option)
                added = added[:at] + added[at + 2 :]
        env = {"env": old["env"] | entry["env"]} if "env" in old and "env" in entry else {}
        servers[_NAME] = old | entry | env | {"args": entry["args"] + added}
    return _with_section(settings, key, servers)


def _with_hooks(settings: Settings, events: Sequence[str], entry: Settings | None) -> Settings:
    """An event has a list of groups, and each group has a list of entries under `hooks`."""
    hooks = _section(settings, "hooks", dict)
    for event in events:
        groups, is_there = [], False
        for group in _section(hooks, event, list):
            entries = _section(group, "hooks", list) if isinstance(group, dict) else []
            if not any(map(_is_own_hook, entries)):
                groups.append(group)
            elif entry is not None:
                start = {name: entry[name] for name in entry.keys() & {"command", "args"}}
                updated = [each | start if _is_own_hook(each) else each for each in entries]
                groups.append(group | {"hooks": updated})
                is_there = True
            elif others := [each for each in entries if not _is_own_hook(each)]:
                groups.append(group | {"hooks": others})
        if entry is not None and not is_there:
            groups.append({"hooks": [entry]})
        hooks = _with_section(hooks, event, groups)
    return _with_section(settings, "hooks", hooks)


def _section(settings: Settings, key: str, kind: type) -> Any:
    section = settings.get(key, kind())
    if not isinstance(section, kind):
        raise UneditableError(f"its setting {key} has an unexpected form")
    return section


def _with_section(settings: Settings, key: str, section: Settings | list[Any]) -> Settings:
    """Set a section, or take it out if it has just become empty."""
    if section:
        return settings | {key: section}
    return {name: value for name, value in settings.items() if name != key or not value}


# The command.


class _Edit(NamedTuple):
    """The change to one file, which has the program's servers, its hooks or both."""

    path: Path
    program: _Program
    vault: Sequence[str]  # the arguments that name it

    def applied(self, settings: Settings, *, is_removal: bool) -> Settings:
        program = self.program
        if self.path == program.servers_file:
            server = None if is_removal else _server(self.vault, program.passed_on)
            settings = _with_server(settings, program.servers_key, server)
        if self.path == program.hooks_file:
            hook = None if is_removal else _hook(program, self.vault)
            settings = _with_hooks(settings, ["SessionStart", program.prompt_event], hook)
        return settings

    @property
    def lines(self) -> str:
        return as_text(self.applied({}, is_removal=False), self.path)


def run(options: Namespace) -> int:
    is_removal = options.remove
    vault = [] if is_removal else opening.as_arguments(options)
    if not (is_removal or find_spec("mcp")):
        terminal.remark("The server needs the extra 'mcp', which is not installed.")
    if options.program is None:
        if is_removal or not options.print:
            raise InvalidInputError(f"name one of {', '.join(_PROGRAMS)}, or pass only --print")
        print(json.dumps({"mcpServers": {_NAME: _server(vault)}}, indent=2))
        return 0
    program = _PROGRAMS[options.program]()
    paths = dict.fromkeys([program.servers_file, program.hooks_file])  # they may be one file
    edits = [_Edit(path, program, vault) for path in paths]
    if options.print:
        for edit in edits:
            _show(edit, is_removal=is_removal)
        return 0
    needed, refused = _sorted_out(edits, is_removal=is_removal)
    for edit in needed:
        _show(edit, is_removal=is_removal)
    if not is_removal and _sorted_out(needed, is_removal=True)[0]:
        terminal.say("This takes the place of what an earlier setup added.")
    if needed and not (options.yes or terminal.agrees("Every other setting stays as it is.")):
        terminal.remark("Nothing was changed.")
        return 1
    for edit in needed:
        try:
            _carry_out(edit, program, is_removal=is_removal)
            terminal.say(f"Changed {edit.path}.")
        except UneditableError as error:
            refused.append((edit, error))
    for edit, reason in refused:
        terminal.remark(f"{edit.path} was left as it is, since {reason}. Change it by hand.")
        _show(edit, is_removal=is_removal)
    if not (needed or refused):
        terminal.say("There is nothing to change.")
    elif not (refused or is_removal):
        terminal.say(f"The next session will sync your chats. {program.advice}".strip())
        terminal.remark("To keep a project out, run `hemory sync --skip FOLDER` before then.")
    return 1 if refused else 0


def _sorted_out(
    edits: Sequence[_Edit], *, is_removal: bool
) -> tuple[list[_Edit], list[tuple[_Edit, UneditableError]]]:
    """Find the edits that would change something, and those that cannot be made, with why."""
    needed, refused = [], []
    for edit in edits:
        try:
            file = SettingsFile(edit.path)
            if edit.applied(file.settings, is_removal=is_removal) != file.settings:
                needed.append(edit)
        except UneditableError as error:
            refused.append((edit, error))
    return needed, refused


def _show(edit: _Edit, *, is_removal: bool) -> None:
    """Print only hemory's entries. The lines around them may hold other servers' keys."""
    terminal.say(f"{'To take out of' if is_removal else 'To add to'} {edit.path}:\n{edit.lines}\n")


def _carry_out(edit: _Edit, program: _Program, *, is_removal: bool) -> None:
    file = SettingsFile(edit.path)  # read again, as it may have changed while the user thought
    wanted = edit.applied(file.settings, is_removal=is_removal)
    command = program.command and shutil.which(program.command)
    if not command or edit.path != program.servers_file:
        file.save(wanted)
    elif is_removal:
        _run_command([command, "mcp", "remove", *program.scope, _NAME])
    elif _NAME in file.settings.get(program.servers_key, ()):
        file.save(wanted)  # no program has a command that keeps the rest of an entry
    else:
        entry = wanted[program.servers_key][_NAME]
        env = [f"--env={name}={value}" for name, value in entry.get("env", {}).items()]
        start = [entry["command"], *entry["args"]]
        _run_command([command, "mcp", "add", *program.scope, _NAME, *env, "--", *start])


def _run_command(words: Sequence[str]) -> None:
    shown = " ".join([Path(words[0]).stem, *words[1:3]])
    try:
        done = subprocess.run(
            words, stdin=subprocess.DEVNULL, capture_output=True, timeout=_COMMAND_SECONDS
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise UneditableError(f"`{shown}` failed ({error})") from error
    if done.returncode:
        output = (done.stderr or done.stdout).decode(errors="replace").strip()
        raise UneditableError(f"`{shown}` failed ({output})")
