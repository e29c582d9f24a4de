"""`SpyToolkit`: a toolkit that keeps a record of calls, to test how an agent behaves."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from threading import Lock
from typing import Any, NoReturn, Self

from attrs import frozen

from hemory import parse
from hemory._toolkit.tool import Handler, ToolResult, result_of
from hemory._toolkit.toolkit import Toolkit
from hemory._tools.catalogue import TOOLS
from hemory._tools.declaration import Answer, Approve
from hemory._tools.refusals import error_answer
from hemory._values import arguments
from hemory._values.awaiting import Steps
from hemory._values.errors import InvalidInputError, Refusal, VaultError
from hemory._values.text import cut, quoted
from hemory._vault import Vault
from hemory.testing._spy_vault import FAULT, SpyVault

_PAGED = tuple(name for name, declared in TOOLS.items() if declared.takes("after"))


@frozen
class Call:
    """One call of a tool that a `SpyToolkit` saw.

    Attributes:
        tool: The tool's name.
        arguments: The arguments as the model sent them.
        result: The answer that the model got.
    """

    tool: str
    arguments: Mapping[str, Any]
    result: ToolResult

    def __str__(self) -> str:
        given = json.dumps(self.arguments, ensure_ascii=False, default=repr)
        first_row = self.result.text.partition("\n")[0]
        return f"{self.tool}({cut(given, 0, 200)}) -> {cut(first_row, 0, 200)}"


class SpyToolkit(Toolkit):
    """A `Toolkit` that keeps a record of its calls. Use it in any adapter or loop, in place of one.

    Each `assert_…` method raises `AssertionError` with a list of the calls, in which those at fault
    are marked.

    Args:
        vault: The vault that the tools work on.
        page_size: A cap on the `limit` of every tool that has pages, to make an agent page.
        **options: Any option of `Toolkit`. A small `scan_limit` gives pages that have no hit and
            yet say `more=true`.

    Attributes:
        calls: Each `Call` so far, in order.

    Raises:
        InvalidInputError: One of the sizes is not an integer of 1 or more.
    """

    def __init__(self, vault: Vault, *, page_size: int | None = None, **options: Any) -> None:
        self._vault = SpyVault(vault)
        super().__init__(self._vault, **options)
        self.calls: list[Call] = []
        self._page_size = None if page_size is None else arguments.positive(page_size, "page_size")
        self._wrote: list[Call] = []
        self._unconfirmed: list[Call] = []
        self._lock = Lock()
        self._begun: Counter[str | None] = Counter()
        self._failing: set[tuple[str | None, int]] = set()
        for tool in self:
            tool._handler = _Watched(self, tool.name, tool._handler)

    def fail_on(self, tool: str | None = None, call: int = 1) -> Self:
        """Make a later call answer as if the storage had failed.

        Args:
            tool: The tool whose calls are counted. By default, the calls of every tool are.
            call: Which call fails: 1 is the next, and 2 the one after it.

        Returns:
            This toolkit.

        Raises:
            InvalidInputError: The toolkit has no such tool.
        """
        if tool is not None and tool not in self:
            raise InvalidInputError(f"this toolkit has no tool {quoted(tool)}")
        self._failing.add((tool, self._begun[tool] + call))
        return self

    def assert_nothing_written(self) -> None:
        """Assert that no call changed the vault. Refused and unconfirmed calls change nothing."""
        __tracebackhide__ = True
        if self._vault._writes:
            self._fail("the vault was written to", self._wrote)

    def assert_paged_to_end(self, tool: str | None = None) -> None:
        """Assert that some page was read, and that the cursor of every `more=true` was followed.

        Args:
            tool: Look only at this tool's pages. By default, look at every tool that has pages.
        """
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
        """Assert that each `confirm=true` followed a `# confirm_required` for the same change."""
        __tracebackhide__ = True
        asked, unasked = [], []
        for call in self.calls:
            given = {k: v for k, v in call.arguments.items() if v not in (None, "")}
            change = (call.tool, {k: v for k, v in given.items() if k != "confirm"})
            if str(call.arguments.get("confirm")).strip().lower() == "true" and change not in asked:
                unasked.append(call)
            if call in self._unconfirmed:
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
        """Raise if this call is one that should fail, and otherwise give the arguments to run."""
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

    def run(self, given: Mapping[str, Any], approvers: Sequence[Approve]) -> Steps[Answer]:
        writes_before = len(self.spy._vault._writes)
        try:
            answer = yield from self.handler.run(self.spy._before(self.tool, given), approvers)
        except (Refusal, VaultError) as error:
            answer = error_answer(error)
        call = Call(self.tool, dict(given), result_of(answer))
        self.spy.calls.append(call)
        if len(self.spy._vault._writes) > writes_before:
            self.spy._wrote.append(call)
        if answer.status == "confirm_required":
            self.spy._unconfirmed.append(call)
        return answer

    def impact(self, given: Mapping[str, Any]) -> str | None:
        return self.handler.impact(given)
