"""How a writing tool runs: plan the change, then make it or ask for confirmation.

A tool reads its arguments into a `Request`. The request's `plan` fills in a `SpeakerChange`, and
describes it. A change that is hard to take back has an *impact*: a sentence for the user, which
says what would happen and to how much. Such a change is made only once it has been confirmed.

With no approval callback, the model's `confirm=true` is the confirmation. With a callback,
`confirm=true` only causes the callback to be asked. The change is planned once to learn its impact,
the callback is asked while no transaction is open, and the change is then planned again. It is made
only if its impact is still the same.

A framework may replay a call, as LangGraph does when it resumes or retries a node. If the
application gives the call an id, the call's answer is kept as a *receipt*, in the transaction that
makes the change. A replay then gets that answer, and changes nothing.
"""

from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, datetime
from operator import attrgetter
from typing import Any, ClassVar, cast

from attrs import evolve, frozen

from hemory._core.arguments import speaker_id_of
from hemory._core.errors import ConflictError, InvalidInputError, Refusal
from hemory._core.localizer import to_ms
from hemory._core.system import Steps, awaited_if_needed, logging_if_slow
from hemory._core.text import fold
from hemory._speakers.changes import SpeakerChange, apply_change
from hemory._speakers.journal import apply_and_record
from hemory._speakers.lookup import people_by_name
from hemory._storage.lines import Selection
from hemory._storage.protocols import VaultReader, VaultWriter
from hemory._storage.queries import find_one, hash_key
from hemory._storage.records import PersonRecord, ReceiptRecord, VoiceRecord
from hemory._storage.transactions import writing
from hemory._tools import formatters
from hemory._tools.declaration import (
    Answer,
    Approval,
    Approver,
    Caller,
    Declaration,
    Status,
    error_answer,
)
from hemory._vault import Vault

_ASK = "Put this to the user, and resend with confirm=true only if they say yes."
_DECLINED = "The user declined, so it is not approved; do not try again unless they ask for it."
_OUTDATED = "This is not the impact that the user approved; call again to have them asked anew."
_MOST_RECEIPTS = 1_000  # the oldest are dropped, so only recent calls are safe to replay


@frozen
class Plan:
    """What to say about a planned change."""

    done: str  # the words after `# ok:`
    impact: str | None = None  # None if the change needs no confirmation
    summary: str | None = None  # the text for the journal (the undo history), if not `done`
    aside: str = ""  # appended to the `# ok` row, and kept out of the journal
    context: str = ""  # appended to a `# confirm_required` row, for the model alone
    is_journalled: bool = True  # whether `undo_speaker_change` can take it back
    undoes: str | None = None  # the id of the change that this one takes back


@frozen
class Request:
    """A call of a writing tool, after its arguments have been read."""

    plan: Callable[[SpeakerChange], Plan]
    confirm: bool = False
    call_id: str | None = None


class CannotAsk(Exception):
    """Raised by an approver that cannot reach the person, which is not the same as a refusal."""


@frozen(kw_only=True)
class WritingDeclaration(Declaration):
    """A tool that changes speakers or summaries."""

    read_only: ClassVar[bool] = False

    request: Callable[..., Request]  # takes the tool's arguments, and raises if they are bad

    def run(
        self,
        vault: Vault,
        given: Mapping[str, Any],
        options: Mapping[str, Any],
        caller: Caller,
    ) -> Steps[Answer]:
        request = evolve(self.request(**self.checked(given)), call_id=caller.call_id)
        if request.call_id is None:
            return (yield from self._with_approval(vault, request, caller.approvers))
        with vault.read() as reader:
            if first := _receipt(reader, request):
                return first
        try:
            answer = yield from self._with_approval(vault, request, caller.approvers)
        except Refusal as refusal:
            answer = error_answer(refusal)
        # A failure needs a receipt too. Otherwise its replay might succeed, since the calls that
        # followed it have changed the vault.
        if answer.status != "ok":
            with writing(vault) as writer:
                return _receipt(writer, request) or _keep_receipt(writer, request, answer)
        return answer

    def _with_approval(
        self, vault: Vault, request: Request, approvers: Sequence[Approver]
    ) -> Steps[Answer]:
        """Run a request, and make a change with an impact only if every approver agrees.

        An approver is a callback to ask now, or an `Approval` that a person gave earlier.
        """
        if not (approvers and request.confirm):
            with logging_if_slow(self.name):
                return carry_out(vault, request)
        answered = [each for each in approvers if isinstance(each, Approval)]
        was_shown_tests = [each.use_up(vault) for each in answered]
        if not all(each.is_given for each in answered):
            return _unchanged(answered[0].shown or "The change was put to the user.", _DECLINED)
        answer = _attempt(vault, request, lambda _: False)  # makes only a change with no impact
        if (impact := answer.impact) is None:
            return answer
        if not all(was_shown(impact) for was_shown in was_shown_tests):
            return _unchanged(impact, _OUTDATED)
        for approve in (each for each in approvers if not isinstance(each, Approval)):
            try:
                verdict = yield from awaited_if_needed(approve(impact))
            except CannotAsk as reason:
                return _unchanged(impact, f"The user could not be asked, because {reason}.")
            if verdict is not True:  # the "no" that someone typed is truthy too
                return _unchanged(impact, _DECLINED)
        with logging_if_slow(self.name):  # the time that a person took does not count
            answer = _attempt(vault, request, lambda now: now == impact, was_approved=True)
        if answer.impact is not None:
            return _unchanged(answer.impact, _OUTDATED)
        return answer

    def needs_approval(self, given: Mapping[str, Any]) -> bool:
        return self.request(**self.checked(given)).confirm

    def impact(self, vault: Vault, given: Mapping[str, Any]) -> str | None:
        with vault.read() as reader:
            return self.request(**self.checked(given)).plan(SpeakerChange(reader)).impact


def carry_out(vault: Vault, request: Request) -> Answer:
    """Run a request with nobody to ask, so that `confirm=true` is taken at its word."""
    return _attempt(vault, request, lambda _: request.confirm)


def _attempt(
    vault: Vault,
    request: Request,
    is_confirmed: Callable[[str], bool],
    *,
    was_approved: bool = False,
) -> Answer:
    """Plan a change and make it, in one transaction, unless `is_confirmed` rejects its impact."""
    with writing(vault) as writer:
        if first := _receipt(writer, request):  # a concurrent replay of this call finished first
            return first
        change = SpeakerChange(writer)
        plan = request.plan(change)
        if plan.impact is not None and not is_confirmed(plan.impact):
            question = _unchanged(plan.impact, f"{_ASK} {plan.context}".strip())
            return evolve(question, undoes=plan.undoes)
        change_id = None
        if plan.is_journalled:
            change_id = apply_and_record(writer, change, plan.summary or plan.done)
        else:
            apply_change(writer, change)
        text = formatters.ok(plan.done, change_id) + plan.aside
        answer = Answer(text, was_approved=was_approved, undoes=plan.undoes)
        return _keep_receipt(writer, request, answer)


def _receipt(reader: VaultReader, request: Request) -> Answer | None:
    """Give the answer that this call got the first time, if it is a replay."""
    if request.call_id is None:
        return None
    if not (receipt := find_one(reader, ReceiptRecord, "number", hash_key(request.call_id))):
        return None
    if receipt.text:
        return Answer(receipt.text, cast(Status, receipt.status), None, receipt.was_approved)
    # An erasure blanks the text of receipts, since they may quote what was erased.
    if receipt.status == "ok":
        return Answer(
            formatters.ok("this was done earlier", None), "ok", None, receipt.was_approved
        )
    return error_answer(InvalidInputError("this call changed nothing earlier; make it anew"))


def _keep_receipt(writer: VaultWriter, request: Request, answer: Answer) -> Answer:
    """Store the answer for a replay of this call, if the call has an id, and return the answer."""
    if request.call_id is not None:
        kept = sorted(writer.all(ReceiptRecord), key=attrgetter("answered_ms"))
        writer.delete(kept[: 1 - _MOST_RECEIPTS])
        number, now = hash_key(request.call_id), to_ms(datetime.now(UTC))
        writer.put([ReceiptRecord(number, now, answer.status, answer.text, answer.was_approved)])
    return answer


def _unchanged(impact: str, advice: str) -> Answer:
    """Answer `# confirm_required`, with advice to the model on what to do next."""
    text = formatters.confirm_required(f"{impact} Nothing has changed. {advice}")
    return Answer(text, "confirm_required", impact)


def describe_extent(reader: VaultReader, people: int, voices: Sequence[VoiceRecord]) -> str:
    """Count what these voices have said, to tell the user how much a change touches.

    A voice is one speaker as recognised across recordings, whether named or not.
    """
    (tally,) = reader.tally_each([Selection(voices=frozenset(each.number for each in voices))])
    return formatters.extent(people, len(voices), tally)


def require_free_name(reader: VaultReader, name: str, owner: PersonRecord | None = None) -> None:
    """Refuse a name that someone other than its `owner` has already."""
    holder = people_by_name(reader, [name]).get(fold(name))
    if holder and holder != owner:
        raise ConflictError(
            f"that name belongs to {formatters.mention(holder)}; if this is the same person, use "
            f"speaker_id={speaker_id_of(holder.number)} and otherwise choose another name",
            "speaker_name_conflict",
        )
