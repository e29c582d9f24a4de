"""Every exception that hemory raises on purpose."""


class HemoryError(Exception):
    """The base of every error that hemory raises on purpose."""


class Refusal(HemoryError):
    """A request that cannot be met. Tools print it as `# error: <code> — <reason>`."""

    code = "invalid_arguments"

    def __init__(self, reason: str, code: str | None = None) -> None:
        super().__init__(reason)
        if code is not None:
            self.code = code


class InvalidInputError(Refusal, ValueError):
    """A value, an argument or a file is malformed, or past a limit. It is a `ValueError` too."""


class NotFoundError(Refusal, LookupError):
    """The vault has no such recording, label, voice or person. It is a `LookupError` too."""

    code = "not_found"


class ConflictError(Refusal):
    """The request contradicts what the vault holds, such as other content under the same id."""

    code = "conflict"


class VaultError(HemoryError):
    """The storage failed: it is missing, damaged, full, busy, closed or not a vault.

    Args:
        reason: What went wrong. A model may be told this.
        where: The file or the server. It is in the message, but is never told to a model.
    """

    def __init__(self, reason: object = "", *, where: object = None) -> None:
        super().__init__(f"{where}: {reason}" if where else reason)
        self.reason = str(reason)


class ReadOnlyError(Refusal, VaultError):
    """A write was asked of a vault that is open for reading only."""

    code = "vault_read_only"
