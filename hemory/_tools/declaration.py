"""All that hemory knows about a tool, in one value.

The toolkit takes a tool's schema and description from its `Declaration`, the command line builds
its command from it, and the spies learn from it whether the tool has pages. So a new tool
needs only its own module and its name in `TOOL_NAMES`.
"""

import re
from collections.abc import Awaitable, Callable, Mapping, Sequence
from datetime import UTC, datetime
from functools import wraps
from inspect import signature
from operator import attrgetter
from typing import Any, ClassVar, Literal, ParamSpec

from attrs import evolve, frozen

from hemory._core import arguments
from hemory._core.arguments import require_known
from hemory._core.credentials import redacted
from hemory._core.errors import Refusal, VaultError
from hemory._core.localizer import to_ms
from hemory._core.system import Steps, logger, logging_if_slow
from hemory._storage.queries import hash_key
from hemory._storage.records import ApprovalRecord
from hemory._storage.transactions import writing
from hemory._tools import formatters
from hemory._tools.formatters import ERROR_PREFIX
from hemory._vault import Vault

# Holding a person's yes to what they were shown, while a framework's run is stopped.
#
# Such a framework makes the call again once the person has decided, perhaps in another process, and
# tells the tool only "yes". The vault may have changed meanwhile. So the question is noted in the
# vault itself, as a hash of the call and its impact, and answering it removes the note. A yes thus
# holds for that impact, in that vault, once.

_MOST_WAITING = 1_000  # a framework does not report a no, so the oldest questions have to go


@frozen
class Approval:
    """A person's answer about the call with this key.

    `shown` is the impact that they saw, if the framework has kept it.
    """

    call: str
    is_given: bool = True
    shown: str | None = None

    def use_up(self, vault: Vault) -> Callable[[str], bool]:
        """Remove the question, and give a test of whether an impact is the one that it had."""
        with writing(vault) as writer:
            noted = writer.find(ApprovalRecord, "call", [hash_key(self.call)])
            if self.shown is not None:
                noted = [each for each in noted if each.number == hash_key(self.call, self.shown)]
            writer.delete(noted)
        # If two runs gave their calls one id, nothing tells which impact this person saw.
        return lambda impact: [each.number for each in noted] == [hash_key(self.call, impact)]


def note_question(vault: Vault, call: str, impact: str) -> None:
    asked = ApprovalRecord(hash_key(call, impact), hash_key(call), to_ms(datetime.now(UTC)))
    with writing(vault) as writer:
        waiting = sorted(writer.all(ApprovalRecord), key=attrgetter("asked_ms"))
        writer.delete(waiting[: 1 - _MOST_WAITING])
        writer.put([asked])


def is_noted(vault: Vault, call: str, impact: str) -> bool:
    with vault.read() as reader:
        return bool(reader.find(ApprovalRecord, "number", [hash_key(call, impact)]))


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


# The one place where an exception becomes `# error:` text.

P = ParamSpec("P")


# Another backend's reason may name a URL or a path, as in 'C:\data\v.db' or /srv/v.db.
_PLACE = re.compile(r"""(['"])(?:[A-Za-z]:|~)?[/\\].*?\1|\S*[/\\]\S*[/\\.]\S*""")


def error_answer(error: Refusal | VaultError) -> Answer:
    if isinstance(error, Refusal):
        return Answer(formatters.error(error.code, str(error)), "error")
    logger.error("a tool's vault is unavailable: %s", redacted(str(error)))
    reason = redacted(_PLACE.sub("…", error.reason))
    return Answer(formatters.error("vault_unavailable", reason), "error")


def refusals_as_text(tool: Callable[P, str]) -> Callable[P, str]:
    """Make a tool return its refusals as text. A storage fault is no refusal, and still raises."""

    @wraps(tool)
    def answering(*args: P.args, **kwargs: P.kwargs) -> str:
        try:
            with logging_if_slow(tool.__name__):
                return tool(*args, **kwargs)
        except Refusal as refusal:
            return error_answer(refusal).text

    return answering


# Arguments that several tools take, and sentences that several descriptions need.

SAMPLE_ROW = "<time>\\t<recording_id>\\t<label>\\tctx=<from>~<to>\\t<text>"
MORE = "more=<bool> [| cursor=…]"
ABOUT_CTX = "To read around a row, give search_memory its ctx as started_at and ended_at."
ABOUT_LABELS = "A label holds in its own recording only; never show one to the user."
ABOUT_CONFIRMING = (
    "'# confirm_required: <impact>' changed nothing: tell the user, and resend with confirm=true "
    "only once they have agreed."
)
ANSWERS = "Answers '# ok: …' or '# error: <code> — <reason>'."

WINDOW = (
    Argument(
        "started_at", "string", "ISO 8601 with offset.", metavar="TIME", help="From this time on."
    ),
    Argument("ended_at", "string", "Likewise; excluded.", metavar="TIME", help="Before this time."),
    Argument(
        "local_day",
        "string",
        "YYYY-MM-DD or today.",
        metavar="DAY",
        help="A day in your timezone: YYYY-MM-DD, today or yesterday.",
    ),
)
ADDRESS = (
    Argument(
        "recording_id",
        "string",
        "Of one of its lines.",
        required=True,
        help="The recording of one of the speaker's lines.",
    ),
    Argument(
        "speaker_label",
        "string",
        "Such as speaker_2.",
        required=True,
        metavar="LABEL",
        help="That line's label, such as speaker_2.",
    ),
)
RECORDING_ID = Argument("recording_id", "string", "Only this recording.", metavar="ID")
CONVERSATION_ID = Argument("conversation_id", "string", "Only this chat.", metavar="ID")
ONE_TRANSCRIPT = (
    evolve(RECORDING_ID, description="The recording."),
    evolve(CONVERSATION_ID, description="Or the chat."),
)
CONFIRM = Argument("confirm", "boolean", "Only if the user agreed.")
AFTER = Argument("after", "string", "The last page's cursor.", metavar="CURSOR")


@frozen
class PageSize:
    """How many items a tool puts on a page."""

    items: str
    default: int
    most: int

    @property
    def argument(self) -> Argument:
        help = f"{self.items} on a page: {self.default} by default, {self.most} at most."
        description = f"{self.items}, to {self.most}."
        return Argument("limit", "integer", description, metavar="N", help=help)

    def read(self, limit: object) -> int:
        return arguments.limit(limit, default=self.default, most=self.most)
