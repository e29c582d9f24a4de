"""A tool call that may have to wait for a person's approval. The framework adapters share it.

A framework stops its run to ask, and makes the call again later, perhaps in another process. The
vault may have changed by then. So an adapter takes two steps:

1. `ask` works out the *impact*, the sentence that says what the call would change, and notes a hash
   of the call and its impact in the vault.
2. When the run goes on, the adapter passes `answered(…)` to the tool. The change is made only if
   its impact is still the one that was noted. `hemory._tools.declaration` has that check.
"""

import json
from contextlib import suppress
from typing import Any

from attrs import frozen

from hemory._core.errors import InvalidInputError, VaultError
from hemory._core.system import Steps
from hemory._tools.declaration import Approval, Caller, is_noted, note_question
from hemory._tools.toolkit import Arguments, Tool, as_mapping, impact_in_vault


@frozen
class WaitingCall:
    """One call of a writing tool. The toolkit uses `context` to look up the vault."""

    tool: Tool
    id: str | None  # the framework's id for the call, which is the same when the run resumes
    arguments: Arguments
    context: Any

    def ask(self) -> Steps[str | None]:
        """Return the impact to show, and note it. None means that the call need not wait."""
        with suppress(VaultError):  # running the tool will report the error
            found = yield from impact_in_vault(self.tool, self.arguments, self.context)
            if found:
                vault, impact = found
                note_question(vault, self._key, impact)
                return impact
        return None

    def impact_asked_about(self) -> Steps[str | None]:
        """Return the impact that `ask` noted, or None if the call would now do something else."""
        found = yield from impact_in_vault(self.tool, self.arguments, self.context)
        if not found:
            return None
        vault, impact = found
        return impact if is_noted(vault, self._key, impact) else None

    def answered(self, is_approved: bool, shown: str | None = None) -> Caller:
        """Wrap the person's answer for the tool. `shown` is the impact they saw, if known."""
        return Caller(self.context, [Approval(self._key, is_approved, shown)])

    def unasked(self) -> Caller:
        """Return a `Caller` with which the call runs only if it needs no confirmation.

        Its approval has an empty key, which matches nothing that `ask` noted. So the model cannot
        force the change by sending `confirm=true`.
        """
        return Caller(self.context, [Approval("")])

    @property
    def _key(self) -> str:
        """Identify the call, whether its arguments come as JSON text or as a mapping."""
        with suppress(InvalidInputError):
            given = dict(as_mapping(self.arguments))
            return json.dumps([self.tool.name, self.id, given], sort_keys=True, default=repr)
        return ""
