"""`Tool`: one tool as a framework calls it."""

import json
from collections.abc import Mapping
from copy import deepcopy
from typing import Any, Protocol

from attrs import frozen

from hemory._tools.declaration import Answer, Approve, Caller
from hemory._tools.refusals import error_answer
from hemory._values.awaiting import Steps, run_async, run_sync
from hemory._values.errors import InvalidInputError, Refusal, VaultError
from hemory._values.text import quoted
from hemory._vault import Vault

Arguments = Mapping[str, Any] | str | None


@frozen
class ToolResult:
    """A tool's answer to one call.

    Attributes:
        text: What to give to the model.
        is_error: Whether the call failed. An answer that asks for confirmation is no error.
    """

    text: str
    is_error: bool = False


class Handler(Protocol):
    """What a tool does with its arguments, once they are a mapping."""

    def run(self, given: Mapping[str, Any], caller: Caller) -> Steps[Answer]: ...

    def impact(self, given: Mapping[str, Any], context: Any) -> Steps[tuple[Vault, str] | None]:
        """Give what the call would ask about, and the vault in which that is so."""


class Tool:
    """One tool, ready to be offered to a model.

    Get one from a `Toolkit` or from `transcript_search_tool`. The constructor is not public.

    Attributes:
        name: What the model calls it.
        description: What the model is told about it.
        input_schema: The JSON Schema of its arguments.
        read_only: Whether it never changes the vault.
    """

    def __init__(
        self,
        name: str,
        description: str,
        input_schema: Mapping[str, Any],
        read_only: bool,
        handler: Handler,
    ) -> None:
        self.name = name
        self.description = description
        self.input_schema: dict[str, Any] = deepcopy(dict(input_schema))
        self.read_only = read_only
        self._handler = handler

    def call(
        self, arguments: Arguments = None, *, approve: Approve | None = None, context: Any = None
    ) -> ToolResult:
        """Run the tool.

        Args:
            arguments: What the model sent, as a mapping or as JSON text.
            approve: A callback that is given the impact of a change that needs confirmation, and
                returns True to allow it. If the toolkit has its own, both must agree.
            context: What the toolkit's function is given to find the vault, if it has one.

        Returns:
            The answer. Bad arguments and storage faults are results with `is_error` too.

        Raises:
            TypeError: The store or a callback is async, which needs `acall`.
        """
        return call_for(self, arguments, Caller(context, [] if approve is None else [approve]))

    async def acall(
        self, arguments: Arguments = None, *, approve: Approve | None = None, context: Any = None
    ) -> ToolResult:
        """Run the tool as `call` does, with its blocking work off the event loop.

        Args:
            arguments: What the model sent, as a mapping or as JSON text.
            approve: As for `call`, except that it may be async.
            context: As for `call`.

        Returns:
            The answer. Bad arguments and storage faults are results with `is_error` too.
        """
        return await acall_for(
            self, arguments, Caller(context, [] if approve is None else [approve])
        )

    def impact(self, arguments: Arguments = None, *, context: Any = None) -> str | None:
        """Say what `call` would ask `approve` about, if it were called now. This changes nothing.

        Args:
            arguments: What the model sent, as a mapping or as JSON text.
            context: As for `call`.

        Returns:
            A sentence to show to the user. It is None if the call would ask nothing: it needs no
            confirmation, does not have `confirm=true`, or would fail.
        """
        try:
            found = run_sync(impact_in_vault(self, arguments, context))
        except VaultError:
            return None
        return found[1] if found else None

    def __repr__(self) -> str:
        return f"<Tool {self.name}>"

    def _steps(self, arguments: Arguments, caller: Caller) -> Steps[Answer]:
        try:
            return (yield from self._handler.run(as_mapping(arguments), caller))
        except (Refusal, VaultError) as error:
            return error_answer(error)


def result_of(answer: Answer) -> ToolResult:
    return ToolResult(answer.text, is_error=answer.status == "error")


def answer_to(tool: Tool, arguments: Arguments) -> Answer:
    """Call a tool for hemory's own code, which wants more than a `ToolResult` holds."""
    return run_sync(tool._steps(arguments, Caller()))


def call_for(tool: Tool, arguments: Arguments, caller: Caller) -> ToolResult:
    return result_of(run_sync(tool._steps(arguments, caller)))


async def acall_for(tool: Tool, arguments: Arguments, caller: Caller) -> ToolResult:
    return result_of(await run_async(tool._steps(arguments, caller)))


def impact_in_vault(
    tool: Tool, arguments: Arguments, context: Any
) -> Steps[tuple[Vault, str] | None]:
    try:
        return (yield from tool._handler.impact(as_mapping(arguments), context))
    except Refusal:
        return None


def as_mapping(arguments: object) -> Mapping[str, Any]:
    if isinstance(arguments, str | bytes):
        try:
            arguments = json.loads(arguments) if arguments.strip() else None
        except (ValueError, RecursionError) as error:
            raise InvalidInputError(f"the arguments are not valid JSON: {error}") from None
    if arguments is None:
        return {}
    if not isinstance(arguments, Mapping):
        raise InvalidInputError(f"the arguments must be a JSON object; got {quoted(arguments)}")
    return arguments
