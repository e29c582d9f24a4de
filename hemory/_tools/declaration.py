"""All that hemory knows about a tool, in one value.

The toolkit takes a tool's schema and description from its `Declaration`, the command line builds
its command from it, and the spies learn from it whether the tool has pages. So a new tool
needs only its own module and its name in `TOOL_NAMES`.
"""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from inspect import signature
from typing import Any, ClassVar, Literal

from attrs import frozen

from hemory._tools.approvals import Approval
from hemory._tools.output import ERROR_PREFIX
from hemory._values.arguments import require_known
from hemory._values.awaiting import Steps
from hemory._vault import Vault

Approve = Callable[[str], bool | Awaitable[bool]]
Approver = Approve | Approval
Status = Literal["ok", "confirm_required", "error"]


@frozen
class Answer:
    """The text that a tool gives, with what the rest of hemory needs to know about it."""

    text: str
    status: Status = "ok"
    impact: str | None = None  # of a change that is waiting for confirmation
    was_approved: bool = False  # whether it is a change to which someone was asked and said yes


@frozen
class Caller:
    """What the host brings to one call, besides the model's arguments."""

    context: Any = None  # from which a toolkit's function finds the vault
    approvers: Sequence[Approver] = ()
    most_bytes: int | None = None  # of a page, in UTF-8
    call_id: str | None = None  # with this, a write that is replayed gets its first answer again


@frozen
class Argument:
    """One argument of a tool, as a model sees it and as the command line takes it.

    On the command line a required argument is positional, and any other is an option with the same
    name. `flag` gives another spelling. One without a dash is a positional that may be left out.
    """

    name: str
    type: Literal["string", "integer", "boolean", "array"]
    description: str
    required: bool = False
    choices: Sequence[str] = ()
    minimum: int = 1  # for an integer
    on_by_default: bool = False  # for a boolean, whose flag then switches it off
    flag: str | None = None
    metavar: str | None = None
    help: str | None = None  # for people, where the description would only suit a model

    def schema(self) -> dict[str, Any]:
        """Describe the argument in the subset of JSON Schema that every provider takes."""
        schema: dict[str, Any] = {"type": self.type}
        if self.type == "integer":  # with no maximum, or a host would refuse what we merely clamp
            schema["minimum"] = self.minimum
        if self.type == "array":
            schema["items"] = {"type": "string"}
        schema["description"] = self.description
        if self.choices:
            schema["enum"] = list(self.choices)
        return schema


@frozen(kw_only=True)
class Declaration:
    """A tool that only reads. A tool that writes has a `WritingDeclaration`."""

    read_only: ClassVar[bool] = True

    function: Callable[..., str]  # the public function, which gives the tool its name
    description: str  # of at most 1,024 characters, which is all that some hosts take
    arguments: Sequence[Argument]
    exactly_one_of: Sequence[str] = ()
    host_options: Sequence[str] = ()  # the options of `Toolkit` that the function takes too
    command: str
    command_help: str
    is_specified: bool = False  # whether it is one of the eight of the specification

    @property
    def name(self) -> str:
        return self.function.__name__

    def takes(self, name: str) -> bool:
        return any(argument.name == name for argument in self.arguments)

    def options_from(self, toolkits: Mapping[str, Any]) -> dict[str, Any]:
        """Pick the toolkit's options that this tool takes.

        A tool beyond the specified ones has small pages by default. A toolkit's `page_chars` can
        make those smaller, but not larger.
        """
        options = {name: toolkits[name] for name in self.host_options}
        if not self.is_specified and "page_chars" in options:
            usual = signature(self.function).parameters["page_chars"].default
            options["page_chars"] = min(options["page_chars"], usual)
        return options

    def schema(self) -> dict[str, Any]:
        return {
            "type": "object",
            "properties": {argument.name: argument.schema() for argument in self.arguments},
            "required": [argument.name for argument in self.arguments if argument.required],
        }

    def checked(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """Refuse an unknown argument. A missing one becomes None, and the tool then names it."""
        require_known(given, [argument.name for argument in self.arguments], self.name)
        return {each.name: None for each in self.arguments if each.required} | dict(given)

    def run(
        self,
        vault: Vault,
        given: Mapping[str, Any],
        options: Mapping[str, Any],
        caller: Caller,
    ) -> Steps[Answer]:
        """Serve a model's call, with the host's options and the callbacks that must approve."""
        yield from ()  # this is a generator like every `run`, though it has nothing to await
        text = self.function(vault, **self.checked(given), **options)
        return Answer(text, "error" if text.startswith(ERROR_PREFIX) else "ok")

    def needs_approval(self, given: Mapping[str, Any]) -> bool:
        """Whether the call asks to confirm a change, if there turns out to be one."""
        return False

    def impact(self, vault: Vault, given: Mapping[str, Any]) -> str | None:
        """Say what `run` would ask the approvers about now, if anything."""
        return None
