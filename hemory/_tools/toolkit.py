"""The tools as objects: `Tool` and `Toolkit`.

A `Tool` parses a model's arguments, passes them to its `Handler`, and turns exceptions into error
results. `OnVault` is the handler for a declared tool: it finds the vault (the store of
transcripts), adds the toolkit's options and approval callback, and hides credentials. A `Toolkit`
holds the tools of one vault by name. A change's *impact* is the sentence that describes it to the
person who must approve it.

The work of a call is written once, as `Steps`: a generator that yields whatever must be awaited.
`call` drives it with `run_sync`, and `acall` with `run_async`. The adapters in
`hemory.integrations` use `call_for` and `acall_for`, which take a whole `Caller`.
"""

import json
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping
from importlib import import_module
from inspect import Parameter, Signature
from typing import Any, Protocol

from attrs import evolve, frozen

from hemory._core import arguments
from hemory._core.arguments import TOOL_NAMES, positive
from hemory._core.credentials import redacted
from hemory._core.errors import InvalidInputError, ReadOnlyError, Refusal, VaultError
from hemory._core.results import Value
from hemory._core.system import Steps, awaited_if_needed, run_async, run_sync
from hemory._core.text import quoted
from hemory._tools.declaration import Answer, Approve, Caller, Declaration, error_answer
from hemory._tools.formatters import MAX_RESULTS, PAGE_CHARS, SCAN_LIMIT, SNIPPET_CHARS
from hemory._transcripts.redacting import RedactedVault
from hemory._vault import Vault

# The module of each tool that is not in a module of its own name.
_SHARED_MODULES = {
    "list_speakers": "speaker_lists",
    "list_unidentified_speakers": "speaker_lists",
    "list_speaker_lines": "speaker_lists",
    "label_speaker": "speaker_decisions",
    "dismiss_speaker": "speaker_decisions",
    "undo_speaker_change": "speaker_decisions",
}
QUESTION_TOOLS = ["find_passages", "list_transcripts", "read_transcript"]

Arguments = Mapping[str, Any] | str | None  # as a model sent them: parsed, or as JSON text


def declaration_of(name: str) -> Declaration:
    """Give the declaration of one of `TOOL_NAMES`: the constant of that name in capitals.

    The tool's module is imported only now, so a command does not pay for loading the other tools.
    """
    module = import_module(f"hemory._tools.{_SHARED_MODULES.get(name, name)}")
    declaration: Declaration = getattr(module, name.upper())
    return declaration


def declarations() -> list[Declaration]:
    """Give every tool's declaration, in the order in which a toolkit offers them."""
    return [declaration_of(name) for name in TOOL_NAMES]


@frozen
class ToolResult(Value):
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
        """Return the vault and the impact that the call would ask approval for, if any."""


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
        self.input_schema: dict[str, Any] = dict(input_schema)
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
            context: If the toolkit's `vault` is a function, the argument that it is called with.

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
        if found is None:
            return None
        _, impact = found
        return impact

    def __repr__(self) -> str:
        return f"<Tool {self.name}>"

    def _steps(self, arguments: Arguments, caller: Caller) -> Steps[Answer]:
        """Run the call. The spies in `hemory.testing` override this, to see every call."""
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
    """Do what `Tool.call` does, for an adapter that builds its own `Caller`."""
    return result_of(run_sync(tool._steps(arguments, caller)))


async def acall_for(tool: Tool, arguments: Arguments, caller: Caller) -> ToolResult:
    return result_of(await run_async(tool._steps(arguments, caller)))


def impact_in_vault(
    tool: Tool, arguments: Arguments, context: Any
) -> Steps[tuple[Vault, str] | None]:
    """Do what `Tool.impact` does, and return the vault too. A storage fault is raised."""
    try:
        return (yield from tool._handler.impact(as_mapping(arguments), context))
    except Refusal:
        return None


def as_mapping(arguments: object) -> Mapping[str, Any]:
    """Parse a call's arguments if they are JSON text. None and blank text mean no arguments."""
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


_TYPES: dict[str, Any] = {"string": str, "integer": int, "boolean": bool, "array": list[str]}


def as_function(tool: Tool, context: Any) -> Callable[..., str]:
    """Make a plain function whose signature and docstring say what the tool's schema says."""
    parameters, described = [], []
    for name, argument in tool.input_schema["properties"].items():
        parameter = Parameter(
            name, Parameter.POSITIONAL_OR_KEYWORD, annotation=_TYPES[argument["type"]]
        )
        if name not in tool.input_schema["required"]:
            parameter = parameter.replace(annotation=parameter.annotation | None, default=None)
        parameters.append(parameter)
        # Not every framework takes a `Literal`, so the choices are given in words.
        choices = f" One of {', '.join(argument['enum'])}." if "enum" in argument else ""
        described.append(f"    {name}: {argument['description']}{choices}")
    names = [each.name for each in parameters]

    def function(*in_order: Any, **named: Any) -> str:
        given = dict(zip(names[: len(in_order)], in_order, strict=True)) | named
        if callable(given.get("agent")):  # Strands fills a parameter of this name with its Agent
            del given["agent"]
        return tool.call(given, context=context).text

    function.__name__ = function.__qualname__ = tool.name
    function.__doc__ = "\n".join([tool.description, "", "Args:", *described])
    function.__annotations__ = {each.name: each.annotation for each in parameters} | {"return": str}
    vars(function)["__signature__"] = Signature(parameters, return_annotation=str)
    return function


VaultFor = Callable[[Any], Vault | Awaitable[Vault]]  # finds the vault from a call's context


@frozen
class OnVault:
    """The handler of a declared tool, with the vault and the options of one toolkit."""

    declared: Declaration
    vault: Vault | VaultFor
    options: Mapping[str, Any]
    approve: Approve | None
    hides_credentials: bool

    def run(self, given: Mapping[str, Any], caller: Caller) -> Steps[Answer]:
        vault, options = (yield from self._vault_of(caller.context)), self.options
        if self.approve is not None:
            caller = evolve(caller, approvers=[*caller.approvers, self.approve])
        if self.hides_credentials and self.declared.is_specified:
            # Only the eight tools of docs/specification.md need this. The others redact themselves.
            vault = RedactedVault(vault)
        while True:
            answer = yield from self.declared.run(vault, given, options, caller)
            if self.hides_credentials and not self.declared.read_only:
                # A write works on what is really stored, and its answer may quote that.
                return evolve(answer, text=redacted(answer.text))
            if not (caller.most_bytes and self.declared.takes("limit")):
                return answer
            if len(answer.text.encode("utf-8", "replace")) <= caller.most_bytes:
                return answer
            # Cutting the text would make the cursor skip rows, so ask for a page of half the size.
            rows = len(answer.rows[1:])
            limit = arguments.limit(given.get("limit"), default=rows, most=rows) // 2
            if options.get("page_chars", 0) * 4 > caller.most_bytes:  # up to 4 bytes a code point
                options = {**options, "page_chars": options["page_chars"] // 2}
            elif limit:
                given = {**given, "limit": limit}
            else:
                return answer

    def impact(self, given: Mapping[str, Any], context: Any) -> Steps[tuple[Vault, str] | None]:
        if not self.declared.needs_approval(given):
            return None
        vault = yield from self._vault_of(context)
        impact = self.declared.impact(vault, given)
        return None if impact is None else (vault, impact)

    def _vault_of(self, context: Any) -> Steps[Vault]:
        if not callable(self.vault):
            return self.vault
        # What went wrong may name a user, so it is for the log and not for the model.
        reason = "no vault was found for this call"
        try:
            found = yield from awaited_if_needed(self.vault(context))
        except Exception as error:
            raise VaultError(reason, where=f"the toolkit's function raised {error!r}") from error
        if not isinstance(found, Vault):
            raise VaultError(reason, where=f"the toolkit's function gave {type(found).__name__}")
        return found


class Toolkit:
    """The tools of one vault, to offer to a model.

    Iterate over it to get each `Tool`, take one with `toolkit[name]`, or pass a model's call to
    `call`. Every adapter in `hemory.integrations` takes a toolkit.

    Args:
        vault: The vault that the tools work on, or a function that finds it for each call. The
            function is given the call's `context`, and may be async under `acall`. If it raises,
            the call is answered with `vault_unavailable`.
        read_only: Whether to withhold the tools that write.
        approve: A callback that decides about each change that needs confirmation. It is given the
            impact as a sentence, and only True allows the change. Without one, a model's
            `confirm=true` is enough.
        scan_limit: The most lines that one page of `search_memory` examines.
        page_chars: The size of a page of `search_memory`, in code points. `find_passages`,
            `read_transcript` and `check_claims` use it if it is smaller than their own page size.
        max_results: The most rows of `transcript_search`.
        snippet_chars: The length of a snippet of `transcript_search`, in code points.
        unicode_case: Whether `transcript_search` ignores case in every script. It does by default,
            unless `tools` is `"specified"`.
        skip_own_calls: Whether `transcript_search` leaves out its own calls and their results. It
            does by default, unless `tools` is `"specified"`.
        tools: Which tools to offer: `"all"`, a list of names, `"questions"` for `find_passages`,
            `list_transcripts` and `read_transcript`, or `"specified"` for the eight tools of
            hemory's specification, exactly as specified. Only with `"specified"` do the tools show
            stored credentials, and earlier output of hemory's tools inside a saved chat.

    Raises:
        InvalidInputError: One of the sizes is not an integer of 1 or more, or a tool is unknown.
    """

    def __init__(
        self,
        vault: Vault | VaultFor,
        read_only: bool = False,
        approve: Approve | None = None,
        *,
        scan_limit: int = SCAN_LIMIT,
        page_chars: int = PAGE_CHARS,
        max_results: int = MAX_RESULTS,
        snippet_chars: int = SNIPPET_CHARS,
        unicode_case: bool | None = None,
        skip_own_calls: bool | None = None,
        tools: str | Iterable[str] | None = "all",
    ) -> None:
        is_improved = tools != "specified"  # "specified" follows the specification exactly
        options = {
            "scan_limit": positive(scan_limit, "scan_limit"),
            "page_chars": positive(page_chars, "page_chars"),
            "max_results": positive(max_results, "max_results"),
            "snippet_chars": positive(snippet_chars, "snippet_chars"),
            "unicode_case": is_improved if unicode_case is None else unicode_case,
            "skip_own_calls": is_improved if skip_own_calls is None else skip_own_calls,
        }
        self._tools: dict[str, Tool] = {}
        self._chosen = _chosen(tools)
        for name in self._chosen:
            declared = declaration_of(name)
            if declared.read_only or not read_only:
                self._tools[name] = Tool(
                    name,
                    declared.description,
                    declared.schema(),
                    declared.read_only,
                    OnVault(declared, vault, declared.options_from(options), approve, is_improved),
                )

    def __iter__(self) -> Iterator[Tool]:
        return iter(self._tools.values())

    def __len__(self) -> int:
        return len(self._tools)

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and name in self._tools

    def __getitem__(self, name: str) -> Tool:
        return self._tools[name]

    def call(self, name: str, arguments: Arguments = None, *, context: Any = None) -> ToolResult:
        """Run the tool that a model asked for.

        Args:
            name: The tool's name.
            arguments: What the model sent, as a mapping or as JSON text.
            context: If the toolkit's `vault` is a function, the argument that it is called with.

        Returns:
            The answer. An unknown name, a bad argument and a storage fault are all results with
            `is_error`, and never exceptions.

        Raises:
            TypeError: The `approve` callback is async, which needs `acall`.
        """
        if name not in self:
            return self._not_offered(name, arguments)
        return self[name].call(arguments, context=context)

    async def acall(
        self, name: str, arguments: Arguments = None, *, context: Any = None
    ) -> ToolResult:
        """Run a tool as `call` does, with its blocking work off the event loop.

        Args:
            name: The tool's name.
            arguments: What the model sent, as a mapping or as JSON text.
            context: As for `call`.

        Returns:
            The same answer as `call` gives.
        """
        if name not in self:
            return self._not_offered(name, arguments)
        return await self[name].acall(arguments, context=context)

    def functions(self, *, context: Any = None) -> list[Callable[..., str]]:
        """Give the tools as functions, for a framework that reads signatures and docstrings.

        Args:
            context: As for `call`. It holds for every call of these functions.

        Returns:
            A function for each tool. It does what `call` does, and returns the text.
        """
        return [as_function(tool, context) for tool in self]

    def _not_offered(self, name: object, sent: Arguments) -> ToolResult:
        """Answer a call of an unknown or withheld tool. Only `SpyToolkit` uses `sent`."""
        offered = f"the tools are {', '.join(self._tools)}"
        refusal: Refusal = InvalidInputError(f"there is no tool {quoted(name)}; {offered}")
        if isinstance(name, str) and name in self._chosen:
            refusal = ReadOnlyError(f"{name} is not offered, as nothing may change; {offered}")
        return result_of(error_answer(refusal))


def _chosen(tools: str | Iterable[str] | None) -> list[str]:
    """Read a toolkit's `tools` option into a list of names."""
    if tools == "specified":
        return [declared.name for declared in declarations() if declared.is_specified]
    if tools == "questions":
        return QUESTION_TOOLS
    if tools is None or tools == "all":
        return list(TOOL_NAMES)
    names = list(tools) if isinstance(tools, Iterable) and not isinstance(tools, str) else [tools]
    for name in names:
        if not (isinstance(name, str) and name in TOOL_NAMES):
            known = ", ".join(TOOL_NAMES)
            raise InvalidInputError(
                f"there is no tool {quoted(name)}; "
                f'give "all", "questions", "specified", or some of {known}'
            )
    return list(dict.fromkeys(names))
