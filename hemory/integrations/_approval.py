"""Approval that outlasts a call: the run stops, a person decides, and the call is made again."""

from collections.abc import Hashable
from threading import Lock
from weakref import WeakKeyDictionary

from hemory._toolkit.handlers import outdated
from hemory._toolkit.tool import Arguments, Tool, ToolResult

_MOST_PENDING = 1_000  # for each tool; a rejected call never comes back to be forgotten


class Verdict:
    """An `approve` callback for a decision already made: yes to this impact, and to no other."""

    def __init__(self, approved_impact: str | None) -> None:
        self._approved = approved_impact
        self._asked: str | None = None

    def __call__(self, impact: str) -> bool:
        self._asked = impact
        return impact == self._approved

    def explain(self, result: ToolResult) -> ToolResult:
        """If the impact was not the one shown, the model is told to ask again, not to give up."""
        return result if self._asked in (None, self._approved) else outdated(self._asked or "")


async def call_approved(
    tool: Tool, arguments: Arguments, approved_impact: str | None
) -> ToolResult:
    verdict = Verdict(approved_impact)
    return verdict.explain(await tool.acall(arguments, approve=verdict))


class ShownImpacts:
    """The impact shown for each pending call, for frameworks that resume with a bare yes."""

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
