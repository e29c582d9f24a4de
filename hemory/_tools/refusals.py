"""The one place where an exception becomes `# error:` text."""

from collections.abc import Callable
from functools import wraps
from typing import ParamSpec

from hemory._tools import output
from hemory._tools.declaration import Answer
from hemory._values.errors import Refusal, VaultError

P = ParamSpec("P")


def error_answer(error: Refusal | VaultError) -> Answer:
    code = error.code if isinstance(error, Refusal) else "vault_unavailable"
    return Answer(output.error(code, str(error)), "error")


def refusals_as_text(tool: Callable[P, str]) -> Callable[P, str]:
    """Make a tool return its refusals as text. A storage fault is no refusal, and still raises."""

    @wraps(tool)
    def answering(*args: P.args, **kwargs: P.kwargs) -> str:
        try:
            return tool(*args, **kwargs)
        except Refusal as refusal:
            return error_answer(refusal).text

    return answering
