"""How a writing tool runs: plan the change, then make it or ask for confirmation.

A tool reads its arguments into a `Request`. The request's `plan` fills in a `SpeakerChange`, and
describes it. A change that is hard to take back has an *impact*: a sentence for the user, which
says what would happen and to how much. Such a change is made only once it has been confirmed.

With no approval callback, the model's `confirm=true` is the confirmation. With one, it is only a
request. The change is planned once to learn its impact, the callback is asked while no transaction
is open, and the change is then planned again. It is made only if its impact is still the same.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar

from attrs import evolve, frozen

from hemory._speakers.changes import SpeakerChange, apply_change
from hemory._speakers.journal import apply_and_record
from hemory._speakers.lookup import people_by_name
from hemory._storage.lines import Selection
from hemory._storage.protocols import VaultReader
from hemory._storage.records import PersonRecord, VoiceRecord
from hemory._storage.writing import writing
from hemory._tools import output
from hemory._tools.approvals import Approval
from hemory._tools.declaration import Answer, Approver, Declaration
from hemory._values.awaiting import Steps, awaited_if_needed
from hemory._values.errors import ConflictError
from hemory._values.log import logging_if_slow
from hemory._values.names import speaker_id_of
from hemory._values.text import fold
from hemory._vault import Vault

_ASK = "Put this to the user, and resend with confirm=true only if they say yes."
_DECLINED = "The user declined, so it is not approved; do not try again unless they ask for it."
_OUTDATED = "This is not the impact that the user approved; call again to have them asked anew."


@frozen
class Plan:
    """What to say about a planned change."""

    done: str  # the words after `# ok:`
    impact: str | None = None
    summary: str | None = None  # for the journal, where it would word `done` another way
    aside: str = ""  # what ends the `# ok`, and stays out of the journal
    context: str = ""  # what the model is told besides the impact
    is_journalled: bool = True


@frozen
class Request:
    """A call of a writing tool, after its arguments have been read."""

    plan: Callable[[SpeakerChange], Plan]
    confirm: bool = False


class CannotAsk(Exception):
    """Raised by an approver that cannot reach the person, which is not the same as their no."""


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
        approvers: Sequence[Approver],
    ) -> Steps[Answer]:
        request = self.request(**self.checked(given))
        if not (approvers and request.confirm):
            with logging_if_slow(self.name):
                return carry_out(vault, request)
        answered = [each for each in approvers if isinstance(each, Approval)]
        tests = [each.use_up(vault) for each in answered]
        if not all(each.is_given for each in answered):
            return _unchanged(answered[0].shown or "The change was put to the user.", _DECLINED)
        answer = _attempt(vault, request, lambda _: False)
        if (impact := answer.impact) is None:
            return answer
        if not all(was_shown(impact) for was_shown in tests):
            return _unchanged(impact, _OUTDATED)
        for approve in (each for each in approvers if not isinstance(each, Approval)):
            try:
                verdict = yield from awaited_if_needed(approve(impact))
            except CannotAsk as reason:
                return _unchanged(impact, f"The user could not be asked, because {reason}.")
            if verdict is not True:  # the "no" that someone typed is truthy too
                return _unchanged(impact, _DECLINED)
        with logging_if_slow(self.name):  # the time that a person took does not count
            answer = _attempt(vault, request, impact.__eq__)
        if answer.impact is not None:
            return _unchanged(answer.impact, _OUTDATED)
        return evolve(answer, was_approved=True)

    def needs_approval(self, given: Mapping[str, Any]) -> bool:
        return self.request(**self.checked(given)).confirm

    def impact(self, vault: Vault, given: Mapping[str, Any]) -> str | None:
        with vault.read() as reader:
            return self.request(**self.checked(given)).plan(SpeakerChange(reader)).impact


def carry_out(vault: Vault, request: Request) -> Answer:
    """Run a request with nobody to ask, so that `confirm=true` is taken at its word."""
    return _attempt(vault, request, lambda _: request.confirm)


def _attempt(vault: Vault, request: Request, is_confirmed: Callable[[str], bool]) -> Answer:
    with writing(vault) as writer:
        change = SpeakerChange(writer)
        plan = request.plan(change)
        if plan.impact is not None and not is_confirmed(plan.impact):
            return _unchanged(plan.impact, f"{_ASK} {plan.context}".strip())
        change_id = None
        if plan.is_journalled:
            change_id = apply_and_record(writer, change, plan.summary or plan.done)
        else:
            apply_change(writer, change)
    return Answer(output.ok(plan.done, change_id) + plan.aside)


def _unchanged(impact: str, advice: str) -> Answer:
    text = output.confirm_required(f"{impact} Nothing has changed. {advice}")
    return Answer(text, "confirm_required", impact)


def describe_extent(reader: VaultReader, people: int, voices: Sequence[VoiceRecord]) -> str:
    """Count what these voices have said, to tell the user how much a change touches."""
    (tally,) = reader.tally_each([Selection(voices=frozenset(each.number for each in voices))])
    return output.extent(people, len(voices), tally)


def require_free_name(reader: VaultReader, name: str, owner: PersonRecord | None = None) -> None:
    """Refuse a name that someone other than its `owner` has already."""
    holder = people_by_name(reader, [name]).get(fold(name))
    if holder and holder != owner:
        raise ConflictError(
            f"that name belongs to {output.mention(holder)}; if this is the same person, use "
            f"speaker_id={speaker_id_of(holder.number)} and otherwise choose another name",
            "speaker_name_conflict",
        )
