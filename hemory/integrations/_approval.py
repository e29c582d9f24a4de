"""Remembering what a person was shown, for frameworks that stop a run to ask them.

Such a framework makes the call again once the person has decided, and tells the tool only "yes".
The vault may have changed meanwhile. So the adapter notes here the impact that was shown, and
passes it back as an `Approval`, which holds for that impact and no other.
"""

import json
from collections.abc import Hashable
from threading import Lock
from typing import Any
from weakref import WeakKeyDictionary

from hemory._chats.messages import compact_json
from hemory._toolkit.tool import Tool

_MOST_PENDING = 1_000  # for each tool; a rejected call is never made again, so it would stay


class ShownImpacts:
    """The impact that was shown for each call that is waiting for a decision."""

    def __init__(self) -> None:
        self._lock = Lock()
        self._by_tool: WeakKeyDictionary[Tool, dict[Hashable, str]] = WeakKeyDictionary()

    def note(self, tool: Tool, call: Hashable, impact: str) -> None:
        with self._lock:
            pending = self._by_tool.setdefault(tool, {})
            pending[call] = impact
            if len(pending) > _MOST_PENDING:
                del pending[next(iter(pending))]

    def get(self, tool: Tool, call: Hashable) -> str | None:
        with self._lock:
            return self._by_tool.get(tool, {}).get(call)

    def take(self, tool: Tool, call: Hashable) -> str | None:
        with self._lock:
            return self._by_tool.get(tool, {}).pop(call, None)


def call_key(call_id: str | None, arguments: Any) -> tuple[str | None, str]:
    """Identify a call by its id and its arguments, in whatever spelling those come."""
    try:
        return call_id, compact_json(
            json.loads(arguments) if isinstance(arguments, str) else arguments
        )
    except (ValueError, RecursionError):
        return call_id, ""
