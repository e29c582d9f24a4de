"""The three ways in which a `Tool` runs: reading speech, changing speakers, searching chats."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from attrs import frozen

from hemory._storage.protocols import Vault
from hemory._toolkit.schemas import SCHEMAS
from hemory._toolkit.tool import Approve, ToolResult
from hemory._tools.changes import Request, attempt, carry_out, unchanged
from hemory._tools.transcript_search import Search, as_models_mean_it
from hemory._values.errors import InvalidInputError
from hemory._values.output import ERROR_PREFIX
from hemory._values.steps import Steps, settled
from hemory._values.text import quoted


def refused(impact: str) -> ToolResult:
    advice = "The user declined, so it is not approved; do not try again unless they ask for it."
    return ToolResult(unchanged(impact, advice))


def outdated(impact: str) -> ToolResult:
    advice = "This is not the impact that the user approved; call again to have them asked anew."
    return ToolResult(unchanged(impact, advice))


def _checked(name: str, given: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments, with None for a required one that is missing, which the tool then names."""
    schema = SCHEMAS[name]
    for argument in given:
        if argument not in schema["properties"]:
            raise InvalidInputError(
                f"{name} has no argument {quoted(argument)}; it takes "
                + ", ".join(schema["properties"])
            )
    return {**dict.fromkeys(schema["required"]), **given}


@frozen
class Reading:
    name: str
    function: Callable[..., str]

    def run(self, given: Mapping[str, Any], approvers: Sequence[Approve]) -> Steps[ToolResult]:
        yield from ()  # there is nothing to await
        text = self.function(**_checked(self.name, given))
        return ToolResult(text, is_error=text.startswith(ERROR_PREFIX))

    def impact(self, given: Mapping[str, Any]) -> None:
        return None


@frozen
class Writing:
    name: str
    vault: Vault
    read_request: Callable[..., Request]
    approve: Approve | None

    def run(self, given: Mapping[str, Any], approvers: Sequence[Approve]) -> Steps[ToolResult]:
        request = self.read_request(**_checked(self.name, given))
        approvers = [each for each in (*approvers, self.approve) if each is not None]
        if not (approvers and request.confirm):
            return ToolResult(carry_out(self.vault, request))

        answer, impact = attempt(self.vault, request, allow=lambda _: False)
        if impact is None:
            return ToolResult(answer)
        for approve in approvers:  # between two transactions, so no lock is held
            # Only True approves: the "no" that someone typed is truthy too.
            if (yield from settled(approve(impact))) is not True:
                return refused(impact)
        answer, new_impact = attempt(self.vault, request, allow=lambda now: now == impact)
        return ToolResult(answer) if new_impact is None else outdated(new_impact)

    def impact(self, given: Mapping[str, Any]) -> str | None:
        request = self.read_request(**_checked(self.name, given))
        if not request.confirm:
            return None
        with self.vault.read() as reader:
            return request.plan(reader).impact


@frozen
class Searching:
    search: Search
    lenient: bool  # read arguments as the other tools do, not as the tool's other ports do

    def run(self, given: Mapping[str, Any], approvers: Sequence[Approve]) -> Steps[ToolResult]:
        if self.lenient:
            given = as_models_mean_it(_checked("transcript_search", given))
        return ToolResult(*(yield from self.search.run(given)))

    def impact(self, given: Mapping[str, Any]) -> None:
        return None
