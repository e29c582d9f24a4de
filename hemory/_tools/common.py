"""Arguments that several tools take, and sentences that several descriptions need."""

from attrs import evolve, frozen

from hemory._tools.declaration import Argument
from hemory._values import arguments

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
