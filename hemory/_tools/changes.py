"""How every writing tool runs: plan the change from what is stored, then apply it or ask.

A plan only reads, so a refusal or an unconfirmed change cannot leave anything behind.
"""

from collections.abc import Callable, Sequence

from attrs import frozen

from hemory._storage.protocols import Vault, VaultReader
from hemory._storage.speakers import people_by_name
from hemory._values import output
from hemory._values.errors import ConflictError
from hemory._values.lines import Selection
from hemory._values.names import speaker_id_of
from hemory._values.records import PersonRecord, Record, VoiceRecord
from hemory._values.text import fold


@frozen
class Change:
    """Records to write, and what to say afterwards. One with an `impact` needs confirmation."""

    done: str
    put: Sequence[Record] = ()
    delete: Sequence[Record] = ()
    impact: str | None = None


@frozen
class Request:
    """A call whose arguments have been read."""

    plan: Callable[[VaultReader], Change]
    confirm: bool = False


def attempt(vault: Vault, request: Request, allow: Callable[[str], bool]) -> tuple[str, str | None]:
    """The tool's answer, and the impact of the change if `allow` held it back."""
    with vault.write() as writer:
        change = request.plan(writer)
        if change.impact is not None and not allow(change.impact):
            advice = "Put this to the user, and resend with confirm=true only if they say yes."
            return unchanged(change.impact, advice), change.impact
        writer.delete(change.delete)
        writer.put(change.put)
    return output.ok(change.done), None


def carry_out(vault: Vault, request: Request) -> str:
    """The two-step flow, in which `confirm=true` is taken at its word."""
    return attempt(vault, request, lambda _: request.confirm)[0]


def unchanged(impact: str, advice: str) -> str:
    return output.confirm_required(f"{impact} Nothing has changed. {advice}")


def reach(reader: VaultReader, people: int, voices: Sequence[VoiceRecord]) -> str:
    tally = reader.tally(Selection(voices=frozenset(voice.number for voice in voices)))
    return output.reach(people, len(voices), tally)


def require_free_name(reader: VaultReader, name: str, owner: PersonRecord | None = None) -> None:
    holder = people_by_name(reader).get(fold(name))
    if holder and holder != owner:
        raise ConflictError(
            f"that name belongs to {output.mention(holder)}; if this is the same person, use "
            f"speaker_id={speaker_id_of(holder.number)} and otherwise choose another name",
            "speaker_name_conflict",
        )
