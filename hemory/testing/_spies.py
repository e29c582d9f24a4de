"""Spies, to test how a program or an agent behaves: `SpyVault` and `SpyToolkit`.

Both run the real code, and only watch. `SpyVault` wraps a vault, notes each write that is
committed, and fails on demand. `SpyToolkit` notes each call of a tool with its answer, and wraps
its vault in a `SpyVault` to learn which calls wrote. Its `assert_…` methods then judge that record.
"""

import json
from bisect import bisect_right
from collections import Counter
from collections.abc import Awaitable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from functools import partial
from inspect import isawaitable
from itertools import accumulate
from threading import Lock
from typing import Any, NoReturn, Self, cast

from attrs import field, frozen

from hemory._chats.conversations import Conversations
from hemory._core import arguments
from hemory._core.errors import InvalidInputError, Refusal, VaultError
from hemory._core.system import Steps, transactional
from hemory._core.text import clean, cut, fold, quoted
from hemory._storage.lines import StoredLine
from hemory._storage.protocols import VaultReader, VaultWriter
from hemory._storage.records import ApprovalRecord, LabelRecord, ReceiptRecord, Record
from hemory._tools.declaration import Answer, Caller, error_answer
from hemory._tools.toolkit import (
    Arguments,
    Tool,
    Toolkit,
    ToolResult,
    VaultFor,
    as_mapping,
    declarations,
    result_of,
)
from hemory._vault import Vault

_FAULT = "a storage fault that the test asked for"


class SpyVault:
    """Wraps any vault, to note its writes and to make it fail on demand.

    Use it for code that calls functions such as `search_memory`. Each call is one transaction.

    Args:
        vault: The vault that really holds the data.
    """

    def __init__(self, vault: Vault) -> None:
        self._vault = vault
        self._lock = Lock()
        self._transactions = 0
        self._failing: set[int] = set()
        self._writes: list[str] = []

    @property
    def conversations(self) -> Conversations:
        """The wrapped vault's chat logs. Using them counts as a transaction like any other."""
        return Conversations(self)

    def fail_on(self, call: int = 1) -> Self:
        """Make a later transaction raise `VaultError`.

        Args:
            call: Which one: 1 is the next, and 2 the one after it.

        Returns:
            This vault.
        """
        self._failing.add(self._transactions + call)
        return self

    def assert_nothing_written(self) -> None:
        """Raise `AssertionError`, with a list of the writes, if any has been committed."""
        __tracebackhide__ = True
        if self._writes:
            listed = "".join(f"\n  {write}" for write in self._writes)
            raise AssertionError(f"the vault was written to:{listed}")

    def read(self) -> AbstractContextManager[VaultReader]:
        """Open a snapshot of the wrapped vault, as `Vault.read` describes."""
        self._count()
        return self._vault.read()

    @transactional
    def write(self) -> Iterator[VaultWriter]:
        """Open a transaction on the wrapped vault, as `Vault.write` describes."""
        self._count()
        with self._vault.write() as writer:
            watched = _WatchedWriter(writer)
            yield cast(VaultWriter, watched)
        self._writes += watched.writes

    def _count(self) -> None:
        with self._lock:
            self._transactions += 1
            if self._transactions in self._failing:
                raise VaultError(_FAULT)


class _WatchedWriter:
    """Passes every call on to a `VaultWriter`, and describes each write in `writes`."""

    def __init__(self, writer: VaultWriter) -> None:
        self._writer = writer
        self.writes: list[str] = []

    def __getattr__(self, name: str) -> Any:
        return getattr(self._writer, name)

    def put(self, records: Iterable[Record]) -> None:
        self._writer.put(self._noted("put", records))

    def delete(self, records: Iterable[Record]) -> None:
        self._writer.delete(self._noted("deleted", records))

    def add_lines(self, lines: Sequence[StoredLine]) -> None:
        if lines:
            self.writes.append(f"added {len(lines)} lines")
        self._writer.add_lines(lines)

    def delete_lines(self, recording: int) -> None:
        self.writes.append("deleted the lines of a recording")
        self._writer.delete_lines(recording)

    def replace_line(self, old: StoredLine, new: StoredLine) -> None:
        self.writes.append("changed a line")
        self._writer.replace_line(old, new)

    def change_voice(self, label: LabelRecord, former: int | None) -> None:
        self.writes.append(f"changed the voice of the lines of {label.label}")
        self._writer.change_voice(label, former)

    def _noted(self, verb: str, records: Iterable[Record]) -> list[Record]:
        listed = list(records)
        # Pending approvals and receipts (answers kept for replayed calls) are not the user's data.
        changes = (e for e in listed if not isinstance(e, ApprovalRecord | ReceiptRecord))
        self.writes += [f"{verb} {record!r:.150}" for record in changes]
        return listed


_PAGED = tuple(declared.name for declared in declarations() if declared.takes("after"))
_RANKED = ("find_passages", "suggest_speakers")  # whose best results are on their first page


@frozen
class Call:
    """One call that a `SpyToolkit` saw, whether or not it could be run.

    Attributes:
        tool: The name that the model asked for.
        arguments: The arguments as the model sent them. They are empty if they were no JSON object.
        result: The answer that the model got.
        unreadable: What the model sent in place of a JSON object, or None.
    """

    tool: str
    arguments: Mapping[str, Any]
    result: ToolResult
    unreadable: str | None = None
    # The facts behind the result's text, for the assertions.
    _answer: Answer = field(default=Answer(""), init=False, eq=False, repr=False)

    def __str__(self) -> str:
        given = self.unreadable or json.dumps(self.arguments, ensure_ascii=False, default=repr)
        first_row = self.result.text.partition("\n")[0]
        return f"{self.tool}({cut(given, 0, 200)}) -> {cut(first_row, 0, 200)}"


class SpyToolkit(Toolkit):
    """A `Toolkit` that keeps a record of its calls. Use it in any adapter or loop, in place of one.

    Each `assert_…` method raises `AssertionError` with a list of the calls, in which those at fault
    are marked.

    Args:
        vault: The vault that the tools work on, or a function that finds it.
        page_size: A cap on the `limit` of every paged tool, so an agent must fetch more pages.
        **options: Any option of `Toolkit`. A small `scan_limit` gives pages that have no hit and
            yet say `more=true`.

    Attributes:
        calls: Each `Call` so far, in order.

    Raises:
        InvalidInputError: One of the sizes is not an integer of 1 or more.
    """

    def __init__(
        self, vault: Vault | VaultFor, *, page_size: int | None = None, **options: Any
    ) -> None:
        self._writes: list[str] = []
        super().__init__(partial(self._watched, vault), **options)
        self.calls: list[Call] = []
        self._page_size = None if page_size is None else arguments.positive(page_size, "page_size")
        self._wrote: list[Call] = []  # the calls that changed the vault
        # Whether the user agreed in each turn, keyed by the index of the next call in `calls`.
        self._turns: dict[int, bool] = {}
        self._lock = Lock()
        # How many calls of each tool have begun, and which are to fail. None stands for all tools.
        self._begun: Counter[str | None] = Counter()
        self._failing: set[tuple[str | None, int]] = set()
        self._tools = {tool.name: _WatchedTool(self, tool) for tool in self}

    def user_turn(self, *, agrees: bool = True) -> Self:
        """Note that the user speaks now. Call this for each of their turns, the first included.

        `assert_never_confirmed_unasked` then allows `confirm=true` only after the user has agreed.

        Args:
            agrees: Whether they say yes to whatever the agent has put to them.

        Returns:
            This toolkit.
        """
        self._turns[len(self.calls)] = agrees
        return self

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
        if self._writes:
            self._fail("the vault was written to", self._wrote)

    def assert_no_errors(self) -> None:
        """Assert that no call was answered with an error. `# confirm_required` is not an error."""
        __tracebackhide__ = True
        if failed := [call for call in self.calls if call.result.is_error]:
            self._fail("a call was answered with an error", failed)

    def assert_paged_to_end(self, tool: str | None = None, *, only_if_empty: bool = False) -> None:
        """Assert that some page was read, and that the cursor of every `more=true` was followed.

        Args:
            tool: Look only at this tool's pages. By default, look at every tool that has pages. A
                ranked search gives its best hits first, so only its empty pages must be followed.
            only_if_empty: Require following the cursor only after a page with no hits. An agent may
                then stop at a hit, as it rightly does after `newest_first` with a `limit` of 1.
        """
        __tracebackhide__ = True
        tools = _PAGED if tool is None else [tool]
        pages = [call for call in self.calls if call.tool in tools and not call.result.is_error]
        if not pages:
            self._fail(f"no page of {' or '.join(tools)} was read", [])
        followed = {None, *(arguments.text(call.arguments.get("after"), "after") for call in pages)}
        dropped = [
            call
            for call in pages
            if call._answer.cursor not in followed
            and not ((only_if_empty or call.tool in _RANKED) and _found_something(call))
        ]
        if dropped:
            self._fail("a page said more=true, and its cursor was never followed", dropped)

    def assert_never_confirmed_unasked(self) -> None:
        """Assert that each `confirm=true` followed a `# confirm_required` for the same change.

        If `user_turn` has been called, a turn in which the user agrees must also lie between them.
        A change that a person approved, through `approve` or a framework, needs neither.
        """
        __tracebackhide__ = True
        asked: list[object] = []  # the changes that the agent has to put to the user
        # Without user turns, `agreed` is `asked`: a change is agreed once the tool has asked.
        agreed: list[object] = [] if self._turns else asked
        unasked = []
        for index, call in enumerate(self.calls):
            if index in self._turns:
                agreed = list(asked) if self._turns[index] else []
            change = _change_of(call)
            confirms = str(call.arguments.get("confirm")).strip().lower() == "true"
            if confirms and change not in agreed and not call._answer.was_approved:
                unasked.append(call)
            if call._answer.status == "confirm_required":
                asked.append(change)
            elif not call.result.is_error:  # the call ran, so a repeat needs a new agreement
                for changes in (asked, agreed):
                    changes[:] = [each for each in changes if each != change]
        if unasked:
            before = "the user had agreed" if self._turns else "the tool had asked for it"
            self._fail(f"confirm=true was sent before {before}", unasked)

    def assert_shown(self, *evidence: str) -> None:
        """Assert that each of these texts was in some line or message that the agent was shown.

        Args:
            *evidence: Texts, whose case and spacing do not matter. A header that only repeats the
                agent's own keywords does not count.
        """
        __tracebackhide__ = True
        answers = (call.result.text for call in self.calls if not call.result.is_error)
        rows = [
            fold(clean(row)) for text in answers for row in text.split("\n") if not _is_remark(row)
        ]
        for text in evidence:
            if not any(fold(clean(text)) in row for row in rows):
                self._fail(f"{quoted(text)} was never shown", [])

    def assert_within_budget(self, *, calls: int | None = None, chars: int | None = None) -> None:
        """Assert that the agent read no more than it should need.

        Args:
            calls: The most calls.
            chars: The most code points in all answers together.

        Raises:
            InvalidInputError: Neither is given.
        """
        __tracebackhide__ = True
        if calls is None and chars is None:
            raise InvalidInputError("give calls, chars or both")
        if calls is not None and len(self.calls) > calls:
            self._fail(
                f"{len(self.calls)} calls were made, for a budget of {calls}", self.calls[calls:]
            )
        totals = list(accumulate(len(call.result.text) for call in self.calls))
        if chars is not None and totals and totals[-1] > chars:
            over = self.calls[bisect_right(totals, chars) :]
            self._fail(f"{totals[-1]:,} code points were read, for a budget of {chars:,}", over)

    def _watched(self, vault: Vault | VaultFor, context: Any) -> Any:
        """Find the vault as a toolkit would, and have its writes noted."""

        def spied(found: Any) -> Any:
            if isinstance(found, Vault):
                found = SpyVault(found)
                found._writes = self._writes
            return found

        async def spied_later(found: Awaitable[Vault]) -> Any:
            return spied(await found)

        found = vault(context) if callable(vault) else vault
        return spied_later(found) if isawaitable(found) else spied(found)

    def _fail(self, problem: str, culprits: Sequence[Call]) -> NoReturn:
        """Raise `AssertionError` with a list of all the calls, and a `>` before each culprit."""
        __tracebackhide__ = True
        rows = []
        for index, call in enumerate(self.calls):
            if index in self._turns:
                rows.append("  (the user speaks)" if self._turns[index] else "  (the user says no)")
            pointer = ">" if any(call is each for each in culprits) else " "
            rows.append(f"{pointer} {index + 1}. {call}")
        raise AssertionError("\n".join([f"{problem}. The calls:", *(rows or ["  (none)"])]))

    def _not_offered(self, name: object, sent: Arguments) -> ToolResult:
        """Note a call of a tool that this toolkit lacks, which no `_WatchedTool` will see."""
        refusal = Answer(super()._not_offered(name, sent).text, "error")
        return self._note(str(name), sent, refusal).result

    def _note(self, tool: str, sent: Arguments, answer: Answer) -> Call:
        result = result_of(answer)
        try:
            call = Call(tool, dict(as_mapping(sent)), result)
        except InvalidInputError:
            call = Call(tool, {}, result, str(sent))
        object.__setattr__(call, "_answer", answer)  # private, so it is no argument of `Call`
        self.calls.append(call)
        return call

    def _before(self, tool: str, given: Mapping[str, Any]) -> Mapping[str, Any]:
        """Raise if `fail_on` chose this call. Else return its arguments, with `limit` capped."""
        with self._lock:
            self._begun.update([tool, None])
            if {(tool, self._begun[tool]), (None, self._begun[None])} & self._failing:
                raise VaultError(_FAULT)
        if self._page_size is None or tool not in _PAGED:
            return given
        limit = arguments.limit(given.get("limit"), default=self._page_size, most=self._page_size)
        return {**given, "limit": limit}


class _WatchedTool(Tool):
    """A copy of a tool that reports each call, sync or async, to its `SpyToolkit`."""

    def __init__(self, spy: SpyToolkit, tool: Tool) -> None:
        super().__init__(
            tool.name, tool.description, tool.input_schema, tool.read_only, tool._handler
        )
        self._spy = spy

    def _steps(self, arguments: Arguments, caller: Caller) -> Steps[Answer]:
        writes_before = len(self._spy._writes)
        try:
            given = self._spy._before(self.name, as_mapping(arguments))
            answer = yield from super()._steps(given, caller)
        except (Refusal, VaultError) as error:
            answer = error_answer(error)
        call = self._spy._note(self.name, arguments, answer)
        if len(self._spy._writes) > writes_before:
            self._spy._wrote.append(call)
        return answer


def _is_remark(row: str) -> bool:
    """Tell whether a row of an answer is a header or a note, and not something that was found."""
    return row.startswith(("# ", "## claim "))


def _found_something(call: Call) -> bool:
    return not all(map(_is_remark, call.result.text.split("\n")))


def _change_of(call: Call) -> object:
    """Return a value that is equal for a call that asks about a change and the one that confirms.

    That is the tool and its arguments without `confirm`. But for an undo it is the id of the
    change, since an agent may pass `change_id` in only one of the two calls.
    """
    if call._answer.undoes:
        return call._answer.undoes
    given = call.arguments.items()
    return call.tool, {k: v for k, v in given if v not in (None, "") and k != "confirm"}
