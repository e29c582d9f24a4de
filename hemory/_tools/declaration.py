"""What a tool is: its `Declaration`, the `Answer` that it gives, and the `Caller` that it serves.

The toolkit takes a tool's schema and description from its `Declaration`, the command line builds
its command from it, and the spies in `hemory.testing` learn from it whether the tool has pages. So
a new tool needs only a function, a declaration, and an entry in `TOOL_NAMES` and in the parser.

A tool's function returns an `Answer`, or raises a `Refusal` to reject the call. `public_tool` wraps
it into the function that users call, which returns plain text. `Declaration.run` calls the
unwrapped function, so hemory never has to parse that text to learn a status or a cursor.

The *host* is the program that offers the tools to a model. An *impact* is a sentence that tells the
user what a change would do; `_tools/writing.py` explains how it is confirmed.
"""

from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from datetime import UTC, datetime
from functools import partial, wraps
from inspect import signature, unwrap
from operator import attrgetter
from typing import Any, ClassVar, Literal, ParamSpec

from attrs import evolve, frozen

from hemory._core import arguments
from hemory._core.arguments import require_known
from hemory._core.credentials import redacted
from hemory._core.errors import Refusal, VaultError
from hemory._core.localizer import to_ms
from hemory._core.system import Steps, logger, logging_if_slow
from hemory._core.text import clean, lazy_pattern
from hemory._storage.queries import hash_key
from hemory._storage.records import ApprovalRecord
from hemory._storage.transactions import writing
from hemory._tools import formatters
from hemory._tools.cursors import Cursor
from hemory._vault import Vault

# The most pending approvals that a vault keeps. Agent frameworks may not report that a person said
# no, so such records would pile up. The oldest are deleted.
_MOST_WAITING = 1_000


@frozen
class Approval:
    """A person's decision about a tool call, made while a framework's run was interrupted.

    Such a framework repeats the call once the person has decided, perhaps in another process, and
    tells the tool only "yes". The vault may have changed meanwhile. So `note_question` stores a
    hash of the call and its impact in the vault itself, and `use_up` removes that record. A yes
    thus holds for that impact, in that vault, once.
    """

    call: str  # a key that identifies the call
    is_given: bool = True  # False if the person said no
    shown: str | None = None  # the impact that the person saw, if the framework has kept it

    def use_up(self, vault: Vault) -> Callable[[str], bool]:
        """Remove the stored question. Return a test of whether an impact is the one approved."""
        with writing(vault) as writer:
            noted = writer.find(ApprovalRecord, "call", [hash_key(self.call)])
            if self.shown is not None:
                noted = [each for each in noted if each.number == hash_key(self.call, self.shown)]
            writer.delete(noted)
        # Require exactly one record. If two runs used the same call id, there may be several, and
        # nothing tells which impact this person saw.
        return lambda impact: [each.number for each in noted] == [hash_key(self.call, impact)]


def note_question(vault: Vault, call: str, impact: str) -> None:
    """Record that a person is being asked to approve this impact of this call."""
    asked = ApprovalRecord(hash_key(call, impact), hash_key(call), to_ms(datetime.now(UTC)))
    with writing(vault) as writer:
        waiting = sorted(writer.all(ApprovalRecord), key=attrgetter("asked_ms"))
        writer.delete(waiting[: 1 - _MOST_WAITING])
        writer.put([asked])


def is_noted(vault: Vault, call: str, impact: str) -> bool:
    """Whether `note_question` has recorded this question, and no `Approval` has used it up."""
    with vault.read() as reader:
        return bool(reader.find(ApprovalRecord, "number", [hash_key(call, impact)]))


Approve = Callable[[str], bool | Awaitable[bool]]  # the host's callback, given an impact
Approver = Approve | Approval
Status = Literal["ok", "confirm_required", "error"]
Record = dict[str, Any]  # a page's data: `attrs.asdict` of what `hemory.parse` returns for it


@frozen
class Answer:
    """The text that a tool gives, with the facts that the rest of hemory needs to know about it."""

    text: str
    status: Status = "ok"
    impact: str | None = None  # of a change that is waiting for confirmation
    was_approved: bool = False  # whether an approver was asked about the change and said yes
    undoes: str | None = None  # for an undo: the id of the change that it reverts, or would revert
    cursor: str | None = None  # the token of the next page, if there is one
    rows: Sequence[str] = ()  # of a page, header included: the text is these joined
    # Builds the page's data, or an error's `code` and `reason`. It is a function because most
    # callers want only the text, and should not pay for a datetime and a dict for each row.
    record: Callable[[], Record] = dict


def page_answer(
    cursor: Cursor | None,
    fields: Mapping[str, object],
    rows: Iterable[str],
    record: Callable[[Record], Record],
) -> Answer:
    """Make a page from the `fields` of its header, its other rows, and the next page's cursor.

    `record` takes a dict of `more` and `cursor`, and returns the page's data with those included.
    It is called after the transaction has ended, if at all, so it must not read the vault.
    """
    token = cursor.token() if cursor else None
    printed = [formatters.header(token, fields), *rows]
    paging = {"more": token is not None, "cursor": token}
    return Answer("\n".join(printed), cursor=token, rows=printed, record=partial(record, paging))


@frozen
class Caller:
    """What the host brings to one call, besides the model's arguments."""

    context: Any = None  # passed to the function that finds the vault, if the toolkit has one
    approvers: Sequence[Approver] = ()
    most_bytes: int | None = None  # of a page, in UTF-8
    call_id: str | None = None  # if set, a replayed write returns the answer of its first run


@frozen
class Argument:
    """One argument of a tool, as a model sees it and as the command line takes it.

    On the command line a required argument is positional, and any other is an option with the same
    name. `flag` gives another spelling, such as `--name`. A `flag` without a dash, such as
    `keywords`, makes the argument an optional positional.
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

    def described_as(self, description: str) -> "Argument":
        """Give a model other words for this argument, and keep the help for people."""
        return evolve(self, description=description, help=self.help or self.description)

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

    function: Callable[..., str]  # made by `public_tool`; it gives the tool its name
    description: str  # of at most 1,024 characters, which is all that some hosts take
    arguments: Sequence[Argument]
    exactly_one_of: Sequence[str] = ()  # names of arguments, of which a call must give one
    host_options: Sequence[str] = ()  # the options of `Toolkit` that the function takes too
    command: str  # its name on the command line
    command_help: str
    is_specified: bool = False  # whether it is one of the eight tools of docs/specification.md

    @property
    def name(self) -> str:
        return self.function.__name__

    def takes(self, name: str) -> bool:
        return any(argument.name == name for argument in self.arguments)

    def options_from(self, toolkit_options: Mapping[str, Any]) -> dict[str, Any]:
        """Pick the toolkit's options that this tool takes.

        The tools beyond the specified eight have small pages by default. A toolkit's `page_chars`
        can make those pages smaller, but not larger.
        """
        options = {name: toolkit_options[name] for name in self.host_options}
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
        """Refuse unknown arguments. A missing required one becomes None, for the tool to refuse."""
        require_known(given, [argument.name for argument in self.arguments], self.name)
        return {each.name: None for each in self.arguments if each.required} | dict(given)

    def run(
        self,
        vault: Vault,
        given: Mapping[str, Any],
        options: Mapping[str, Any],
        caller: Caller,
    ) -> Steps[Answer]:
        """Serve a model's call, with the host's options. A refusal is raised.

        `Steps` is a generator that yields whatever must be awaited, so that the same code serves
        both `call` and `acall`.
        """
        yield from ()  # this is a generator like every `run`, though it has nothing to await
        with logging_if_slow(self.name):
            answer: Answer = unwrap(self.function)(vault, **self.checked(given), **options)
        return answer

    def needs_approval(self, given: Mapping[str, Any]) -> bool:
        """Whether the call has `confirm=true`, so that any impact goes to the approvers."""
        return False

    def impact(self, vault: Vault, given: Mapping[str, Any]) -> str | None:
        """Return the impact that `run` would now ask the approvers about, if there is one."""
        return None


P = ParamSpec("P")

# A URL or a path, such as 'C:\data\v.db' or /srv/v.db. A third-party backend may put one into the
# reason of a `VaultError`, and a model must not learn where the vault is.
_LOCATION = lazy_pattern(r"""(['"])(?:[A-Za-z]:|~)?[/\\].*?\1|\S*[/\\]\S*[/\\.]\S*""")


def error_answer(error: Refusal | VaultError) -> Answer:
    """Turn an exception into `# error:` text. A storage fault's details go only to the log."""
    if isinstance(error, Refusal):
        code, reason = error.code, clean(str(error))
    else:
        logger.error("a tool's vault is unavailable: %s", redacted(str(error)))
        code, reason = "vault_unavailable", clean(redacted(_LOCATION.sub("…", error.reason)))
    text = formatters.error(code, reason)
    return Answer(text, "error", record=lambda: {"code": code, "reason": reason})


def public_tool(tool: Callable[P, Answer]) -> Callable[P, str]:
    """Make the function that users call: it returns the text of the answer, or of a refusal.

    A storage fault is no refusal, and still raises.
    """

    @wraps(tool)
    def as_text(*args: P.args, **kwargs: P.kwargs) -> str:
        try:
            with logging_if_slow(tool.__name__):
                return tool(*args, **kwargs).text
        except Refusal as refusal:
            return error_answer(refusal).text

    # `wraps` copies the return type too, which `help` and frameworks would then show.
    as_text.__annotations__ = tool.__annotations__ | {"return": str}
    vars(as_text)["__signature__"] = signature(tool).replace(return_annotation=str)
    return as_text


# Arguments that several tools take, and sentences that several descriptions need.

SAMPLE_ROW = "<time>\\t<recording_id>\\t<label>\\tctx=<from>~<to>\\t<text>"
MORE = "more= | cursor="
ABOUT_CTX = "To read around a row, give search_memory its ctx as bounds."
ABOUT_LABELS = "A label holds in its own recording only; never show it to users."
ABOUT_CONFIRMING = (
    "On '# confirm_required', ask the user; if they agreed, resend with confirm=true."
)

WINDOW = (
    Argument(
        "started_at", "string", "ISO, with offset.", metavar="TIME", help="From this time on."
    ),
    Argument("ended_at", "string", "Excluded.", metavar="TIME", help="Before this time."),
    Argument(
        "local_day",
        "string",
        "YYYY-MM-DD.",
        metavar="DAY",
        help="A day in your timezone: YYYY-MM-DD, today or yesterday.",
    ),
)
ADDRESS = (
    Argument(
        "recording_id",
        "string",
        "Of a line.",
        required=True,
        help="The recording of one of the speaker's lines.",
    ),
    Argument(
        "speaker_label",
        "string",
        "As speaker_2.",
        required=True,
        metavar="LABEL",
        help="That line's label, such as speaker_2.",
    ),
)
RECORDING_ID = Argument(
    "recording_id", "string", "Only this.", metavar="ID", help="Only this recording."
)
CONVERSATION_ID = Argument(
    "conversation_id", "string", "Only this.", metavar="ID", help="Only this chat."
)
ONE_TRANSCRIPT = (
    evolve(RECORDING_ID, description="The recording.", help=None),
    evolve(CONVERSATION_ID, description="Or the chat.", help=None),
)
CONFIRM = Argument("confirm", "boolean", "If user agreed.")
AFTER = Argument("after", "string", "The cursor.", metavar="CURSOR", help="The last page's cursor.")


@frozen
class PageSize:
    """How many items a tool puts on a page."""

    items: str  # a capitalised plural for the help, such as "Hits"
    default: int
    most: int

    @property
    def argument(self) -> Argument:
        help = f"{self.items} on a page: {self.default} by default, {self.most} at most."
        description = f"{self.items}, to {self.most}."
        return Argument("limit", "integer", description, metavar="N", help=help)

    def read(self, limit: object) -> int:
        """Read a `limit` argument. One above the maximum is clamped, and not refused."""
        return arguments.limit(limit, default=self.default, most=self.most)
