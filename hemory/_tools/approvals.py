"""Holding a person's yes to what they were shown, while a framework's run is stopped.

Such a framework makes the call again once the person has decided, perhaps in another process, and
tells the tool only "yes". The vault may have changed meanwhile. So the question is noted in the
vault itself, as a hash of the call and its impact, and answering it removes the note. A yes thus
holds for that impact, in that vault, once.
"""

from collections.abc import Callable
from datetime import UTC, datetime
from operator import attrgetter

from attrs import frozen

from hemory._storage.marks import mark_of
from hemory._storage.records import ApprovalRecord
from hemory._storage.writing import writing
from hemory._values.instants import to_ms
from hemory._vault import Vault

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
            noted = writer.find(ApprovalRecord, "call", [mark_of(self.call)])
            if self.shown is not None:
                noted = [each for each in noted if each.number == mark_of(self.call, self.shown)]
            writer.delete(noted)
        # If two runs gave their calls one id, nothing tells which impact this person saw.
        return lambda impact: [each.number for each in noted] == [mark_of(self.call, impact)]


def note_question(vault: Vault, call: str, impact: str) -> None:
    asked = ApprovalRecord(mark_of(call, impact), mark_of(call), to_ms(datetime.now(UTC)))
    with writing(vault) as writer:
        waiting = sorted(writer.all(ApprovalRecord), key=attrgetter("asked_ms"))
        writer.delete(waiting[: 1 - _MOST_WAITING])
        writer.put([asked])


def is_noted(vault: Vault, call: str, impact: str) -> bool:
    with vault.read() as reader:
        return bool(reader.find(ApprovalRecord, "number", [mark_of(call, impact)]))
