"""`SpyToolkit`: a toolkit that keeps a record of calls, to try an agent's manners."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from threading import Lock
from typing import Any, NoReturn, Self

from attrs import frozen

from hemory import parse
from hemory._storage.protocols import Vault
from hemory._toolkit.tool import Approve, Handler, ToolResult, failure
from hemory._toolkit.toolkit import Toolkit
from hemory._tools import arguments
from hemory._values.cursor import Cursor
from hemory._values.errors import InvalidInputError, Refusal, VaultError
from hemory._values.steps import Steps
from hemory._values.text import cut, quoted
from hemory.testing._spy_vault import FAULT, SpyVault

_PAGED = tuple(cursor.name for cursor in Cursor)


@frozen
class Call:
    """One call of a tool, with the arguments as the model sent them."""

    tool: str
    arguments: Mapping[str, Any]
    result: ToolResult

    def __str__(self) -> str:
        given = json.dumps(self.arguments, ensure_ascii=False, default=repr)
        first_row = self.result.text.partition("\n")[0]
        return f"{self.tool}({cut(given, 0, 200)}) -> {cut(first_row, 0, 200)}"


class SpyToolkit(Toolkit):
    """Takes the place of a `Toolkit`, with all its options, in any adapter or loop.

    `page_size` caps the `limit` of every paged tool. A small `scan_limit` gives searches pages
    that have no hit and `more=true`.
    """

    def __init__(self, vault: Vault, *, page_size: int | None = None, **options: Any) -> None:
        self._vault = SpyVault(vault)
        super().__init__(self._vault, **options)
        self.calls: list[Call] = []
        self._page_size = None if page_size is None else arguments.positive(page_size, "page_size")
        self._wrote: list[Call] = []
        self._lock = Lock()
        self._begun: Counter[str | None] = Counter()
        self._failing: set[tuple[str | None, int]] = set()
        for tool in self:
            tool._handler = _Watched(self, tool.name, tool._handler)

    def fail_on(self, tool: str | None = None, call: int = 1) -> Self:
        """Give a call a storage fault: 1 is the next call of that tool, or of any tool."""
        if tool is not None and tool not in self:
            raise InvalidInputError(f"this toolkit has no tool {quoted(tool)}")
        self._failing.add((tool, self._begun[tool] + call))
        return self

    def assert_nothing_written(self) -> None:
        """No call changed the vault. Refused and unconfirmed calls do not count."""
        __tracebackhide__ = True
        if self._vault._writes:
            self._fail("the vault was written to", self._wrote)

    def assert_paged_to_end(self, tool: str | None = None) -> None:
        """A paged tool (or this one) was read, and every `more=true` was followed."""
        __tracebackhide__ = True
        tools = _PAGED if tool is None else [tool]
        pages = [call for call in self.calls if call.tool in tools and not call.result.is_error]
        if not pages:
            self._fail(f"no page of {' or '.join(tools)} was read", [])
        followed = {arguments.text(call.arguments.get("after"), "after") for call in pages}
        cursors = [getattr(parse, call.tool)(call.result.text).cursor for call in pages]
        dropped = [c for c, at in zip(pages, cursors, strict=True) if at and at not in followed]
        if dropped:
            self._fail("a page said more=true, and its cursor was never followed", dropped)

    def assert_never_confirmed_unasked(self) -> None:
        """Each `confirm=true` came after a `# confirm_required` for the same change."""
        __tracebackhide__ = True
        asked, unasked = [], []
        for call in self.calls:
            change = {k: v for k, v in call.arguments.items() if k != "confirm" and v is not None}
            change = {"": call.tool} | {k: v for k, v in change.items() if v != ""}
            if str(call.arguments.get("confirm")).strip().lower() == "true" and change not in asked:
                unasked.append(call)
            if call.result.text.startswith("# confirm_required"):
                asked.append(change)
            elif change in asked and not call.result.is_error:
                asked = [each for each in asked if each != change]  # the answer is used up
        if unasked:
            self._fail("confirm=true was sent before the tool had asked for it", unasked)

    def _fail(self, problem: str, culprits: Sequence[Call]) -> NoReturn:
        __tracebackhide__ = True
        rows = [
            f"{'>' if any(call is each for each in culprits) else ' '} {number}. {call}"
            for number, call in enumerate(self.calls, 1)
        ]
        raise AssertionError("\n".join([f"{problem}. The calls:", *(rows or ["  (none)"])]))

    def _before(self, tool: str, given: Mapping[str, Any]) -> Mapping[str, Any]:
        """The arguments to run a call with, unless it is one that should fail."""
        with self._lock:
            self._begun.update([tool, None])
            if {(tool, self._begun[tool]), (None, self._begun[None])} & self._failing:
                raise VaultError(FAULT)
        if self._page_size is None or tool not in _PAGED:
            return given
        limit = arguments.limit(given.get("limit"), default=self._page_size, most=self._page_size)
        return {**given, "limit": limit}


@frozen
class _Watched:
    spy: SpyToolkit
    tool: str
    handler: Handler

    def run(self, given: Mapping[str, Any], approvers: Sequence[Approve]) -> Steps[ToolResult]:
        writes_before = len(self.spy._vault._writes)
        try:
            result = yield from self.handler.run(self.spy._before(self.tool, given), approvers)
        except (Refusal, VaultError) as error:
            result = failure(error)
        call = Call(self.tool, dict(given), result)
        self.spy.calls.append(call)
        if len(self.spy._vault._writes) > writes_before:
            self.spy._wrote.append(call)
        return result

    def impact(self, given: Mapping[str, Any]) -> str | None:
        return self.handler.impact(given)
