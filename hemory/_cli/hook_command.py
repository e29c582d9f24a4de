"""`hemory hook`: a coding agent's event on standard input, and context for its model on output.

Claude Code, Codex and Gemini CLI send the same fields and take the same answer. They differ only in
the name of the event for a prompt.
"""

import json
import sys
from argparse import Namespace
from pathlib import PureWindowsPath
from typing import Any

from hemory._chats.own_answers import without_hook_context
from hemory._cli import opening
from hemory._core.arguments import as_id
from hemory._core.system import logger
from hemory._tools.project_context import context_for

_PROMPT_EVENTS = ("UserPromptSubmit", "BeforeAgent")


def run(options: Namespace) -> int:
    try:
        # The bytes are UTF-8 whatever the locale, and so the answer keeps to ASCII.
        event = json.loads(getattr(sys.stdin, "buffer", sys.stdin).read())
        if context := _context(event, options):
            answer = {"hookEventName": event["hook_event_name"], "additionalContext": context}
            print(json.dumps({"hookSpecificOutput": answer}), flush=True)
    except Exception:  # an error would be shown at every prompt, or would even block the prompt
        logger.debug("the hook failed", exc_info=True)
    return 0


def _context(event: dict[str, Any], options: Namespace) -> str:
    if event["hook_event_name"] in _PROMPT_EVENTS:
        prompt = without_hook_context(event["prompt"])
    elif event["hook_event_name"] == "SessionStart":
        prompt = None
    else:
        return ""
    # A resumed session may have a new id, and still write to the log that is named after the old.
    # A Windows path takes either kind of slash.
    log = PureWindowsPath(event.get("transcript_path") or "")
    running = {as_id(event["session_id"]), log.stem}
    with opening.existing(options, read_only=True) as vault:
        return context_for(vault, event["cwd"], running, prompt)
