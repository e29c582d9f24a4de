"""A call that may have to wait for a person, as every framework's adapter makes it.

`hemory._tools.declaration` explains how their yes is held to what they were shown.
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
    tool: Tool
    id: str | None  # by which the framework knows the call again when its run goes on
    arguments: Arguments
    context: Any

    def ask(self) -> Steps[str | None]:
        """Give the impact to show, and note it. None means that the call need not wait."""
        with suppress(VaultError):  # which the call itself then reports
            if found := (yield from impact_in_vault(self.tool, self.arguments, self.context)):
                note_question(found[0], self._key, found[1])
                return found[1]
        return None

    def impact_asked_about(self) -> Steps[str | None]:
        """Give the impact that `ask` noted, or None if it is another by now."""
        found = yield from impact_in_vault(self.tool, self.arguments, self.context)
        return found[1] if found and is_noted(found[0], self._key, found[1]) else None

    def answered(self, is_approved: bool, shown: str | None = None) -> Caller:
        return Caller(self.context, [Approval(self._key, is_approved, shown)])

    def unasked(self) -> Caller:
        """Let the call run only as long as it needs no confirmation."""
        return Caller(self.context, [Approval("")])

    @property
    def _key(self) -> str:
        """The arguments may come as JSON text one time, and as a mapping the next."""
        with suppress(InvalidInputError):
            given = dict(as_mapping(self.arguments))
            return json.dumps([self.tool.name, self.id, given], sort_keys=True, default=repr)
        return ""
