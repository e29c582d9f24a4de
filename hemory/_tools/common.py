"""Arguments that several tools take, and sentences that several descriptions need."""

from attrs import frozen

from hemory._tools.declaration import Argument
from hemory._values import arguments

SAMPLE_ROW = "<local time>\\t<recording_id>\\t<local_label>\\tctx=<from>~<to>\\t<text>"
ABOUT_CTX = (
    "To hear the conversation around a sample, call search_memory with no keywords and the two "
    "halves of its ctx as started_at and ended_at. Add its recording_id to keep other "
    "recordings out."
)
ABOUT_PAGING = "While more=true, get the next page by sending the header's cursor as `after`."
ABOUT_LABELS = "A label holds in its own recording only; never show one to the user."
ABOUT_CONFIRMING = (
    "'# confirm_required: <impact>' means that nothing changed: tell the user the impact, and "
    "repeat the call with confirm=true only once they have clearly agreed in this conversation."
)

WINDOW = (
    Argument(
        "started_at",
        "string",
        "From this instant on: ISO 8601 with Z or an offset.",
        metavar="TIME",
    ),
    Argument(
        "ended_at",
        "string",
        "Up to, not including, this instant: ISO 8601 with Z or an offset.",
        metavar="TIME",
    ),
    Argument(
        "local_day",
        "string",
        "A day in the user's timezone: YYYY-MM-DD, 'today' or 'yesterday'. Ignored if started_at "
        "or ended_at is given.",
        metavar="DAY",
    ),
)
ADDRESS = (
    Argument(
        "recording_id", "string", "The recording of one of the speaker's lines.", required=True
    ),
    Argument(
        "speaker_label",
        "string",
        "That line's local label, such as speaker_2.",
        required=True,
        metavar="LABEL",
    ),
)
CONFIRM = Argument(
    "confirm",
    "boolean",
    "True only after the user has agreed to the impact that this tool reported.",
)
AFTER = Argument(
    "after", "string", "The cursor in the header of the page before.", metavar="CURSOR"
)


@frozen
class PageSize:
    """How many items a tool puts on a page."""

    items: str
    default: int
    most: int

    @property
    def argument(self) -> Argument:
        description = f"{self.items} on a page: {self.default} by default, {self.most} at most."
        return Argument("limit", "integer", description, metavar="N")

    def read(self, limit: object) -> int:
        return arguments.limit(limit, default=self.default, most=self.most)
