"""`Tool`: one tool as a framework calls it."""

import json
from collections.abc import Awaitable, Callable, Mapping, Sequence
from copy import deepcopy
from typing import Any, Protocol

from attrs import frozen

from hemory._tools.refusals import error_text
from hemory._values.errors import InvalidInputError, Refusal, VaultError
from hemory._values.steps import Steps, run_async, run_sync
from hemory._values.text import quoted

Arguments = Mapping[str, Any] | str | None
Approve = Callable[[str], bool | Awaitable[bool]]


@frozen
class ToolResult:
    """A tool's answer. `# confirm_required` is not an error."""

    text: str
    is_error: bool = False


class Handler(Protocol):
    """What a tool does with its arguments, once they are a mapping."""

    def run(self, given: Mapping[str, Any], approvers: Sequence[Approve]) -> Steps[ToolResult]: ...

    def impact(self, given: Mapping[str, Any]) -> str | None: ...


class Tool:
    """A name, a description and a JSON Schema for a model, and the calls that serve them."""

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

    def call(self, arguments: Arguments = None, *, approve: Approve | None = None) -> ToolResult:
        """Run the tool on a mapping or on JSON text. Bad input and storage faults are results.

        `approve` must agree to a change that needs confirmation, as must the toolkit's own.
        """
        try:
            return run_sync(self._steps(arguments, approve))
        except (Refusal, VaultError) as error:
            return failure(error)

    async def acall(
        self, arguments: Arguments = None, *, approve: Approve | None = None
    ) -> ToolResult:
        """`call`, with the blocking work off the event loop. Callbacks may be async."""
        try:
            return await run_async(self._steps(arguments, approve))
        except (Refusal, VaultError) as error:
            return failure(error)

    def impact(self, arguments: Arguments = None) -> str | None:
        """What `call` would ask `approve` about now, or None if it would not ask. Only reads."""
        try:
            return self._handler.impact(_as_mapping(arguments))
        except (Refusal, VaultError):
            return None

    def __repr__(self) -> str:
        return f"<Tool {self.name}>"

    def _steps(self, arguments: Arguments, approve: Approve | None) -> Steps[ToolResult]:
        return (
            yield from self._handler.run(
                _as_mapping(arguments), [] if approve is None else [approve]
            )
        )


def failure(error: Refusal | VaultError) -> ToolResult:
    return ToolResult(error_text(error), is_error=True)


def _as_mapping(arguments: object) -> Mapping[str, Any]:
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
