"""The one place where an exception becomes `# error:` text."""

from collections.abc import Callable
from functools import wraps
from typing import ParamSpec

from hemory._values import output
from hemory._values.errors import Refusal, VaultError

P = ParamSpec("P")


def error_text(error: Refusal | VaultError) -> str:
    code = error.code if isinstance(error, Refusal) else "vault_unavailable"
    return output.error(code, str(error))


def refusals_as_text(tool: Callable[P, str]) -> Callable[P, str]:
    """A storage fault is no refusal, and still raises."""

    @wraps(tool)
    def answering(*args: P.args, **kwargs: P.kwargs) -> str:
        try:
            return tool(*args, **kwargs)
        except Refusal as refusal:
            return error_text(refusal)

    return answering
