"""Where coding agents keep their logs."""

import os
from collections.abc import Iterator
from pathlib import Path


def agent_folders() -> Iterator[tuple[str, Path]]:
    """Give each program's format with a folder that may hold its logs. Many will not exist."""
    home = Path.home()

    def named_by(variable: str, default: Path) -> Path:
        return Path(os.path.expanduser(os.environ.get(variable) or default))

    yield "claude-code", named_by("CLAUDE_CONFIG_DIR", home / ".claude") / "projects"
    for name in ("sessions", "archived_sessions"):
        yield "codex", named_by("CODEX_HOME", home / ".codex") / name
    gemini = named_by("GEMINI_CLI_HOME", home) / ".gemini" / "tmp"
    yield from (("gemini-cli", chats) for chats in sorted(gemini.glob("*/chats")))
    pi = named_by("PI_CODING_AGENT_DIR", home / ".pi" / "agent")
    yield "pi", named_by("PI_CODING_AGENT_SESSION_DIR", pi / "sessions")
    yield "copilot-cli", named_by("COPILOT_HOME", home / ".copilot") / "session-state"
