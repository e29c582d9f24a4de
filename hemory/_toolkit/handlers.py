"""What stands between a `Tool` and its function: finding the vault, and the host's options."""

from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from attrs import evolve, frozen

from hemory._tools.declaration import Answer, Approve, Caller, Declaration
from hemory._tools.transcript_search import Search
from hemory._transcripts.redacted import RedactedVault
from hemory._values import arguments
from hemory._values.awaiting import Steps, awaited_if_needed
from hemory._values.credentials import redacted
from hemory._values.errors import VaultError
from hemory._vault import Vault

VaultFor = Callable[[Any], Vault | Awaitable[Vault]]


@frozen
class OnVault:
    """A declared tool, with the vault and the options of one toolkit."""

    declared: Declaration
    vault: Vault | VaultFor
    options: Mapping[str, Any]
    approve: Approve | None
    hides_credentials: bool

    def run(self, given: Mapping[str, Any], caller: Caller) -> Steps[Answer]:
        vault, options = (yield from self._vault_of(caller.context)), self.options
        if self.approve is not None:
            caller = evolve(caller, approvers=[*caller.approvers, self.approve])
        if self.hides_credentials and self.declared.is_specified:
            vault = RedactedVault(vault)  # as the further tools do for themselves
        while True:
            answer = yield from self.declared.run(vault, given, options, caller)
            if self.hides_credentials and not self.declared.read_only:
                # A write works on what is really stored, and its answer may quote that.
                return evolve(answer, text=redacted(answer.text))
            size = len(answer.text.encode("utf-8", "replace"))
            if size <= (caller.most_bytes or size) or not self.declared.takes("limit"):
                return answer
            # The page is asked for again at half its size, so that its cursor is right.
            rows = answer.text.count("\n")
            limit = arguments.limit(given.get("limit"), default=rows, most=rows) // 2
            if options.get("page_chars", 0) * 4 > (caller.most_bytes or 0):
                options = {**options, "page_chars": options["page_chars"] // 2}
            elif limit:
                given = {**given, "limit": limit}
            else:
                return answer

    def impact(self, given: Mapping[str, Any], context: Any) -> Steps[tuple[Vault, str] | None]:
        if not self.declared.needs_approval(given):
            return None
        vault = yield from self._vault_of(context)
        impact = self.declared.impact(vault, given)
        return None if impact is None else (vault, impact)

    def _vault_of(self, context: Any) -> Steps[Vault]:
        if not callable(self.vault):
            return self.vault
        # What went wrong may name a user, so it is for the log and not for the model.
        reason = "no vault was found for this call"
        try:
            found = yield from awaited_if_needed(self.vault(context))
        except Exception as error:
            raise VaultError(reason, where=f"the toolkit's function raised {error!r}") from error
        if not isinstance(found, Vault):
            raise VaultError(reason, where=f"the toolkit's function gave {type(found).__name__}")
        return found


@frozen
class OnStore:
    """`transcript_search` over any store of chats."""

    search: Search

    def run(self, given: Mapping[str, Any], caller: Caller) -> Steps[Answer]:
        return self.search.run(given)

    def impact(self, given: Mapping[str, Any], context: Any) -> Steps[None]:
        yield from ()
