"""The one place where an exception becomes `# error:` text."""

import re
from collections.abc import Callable
from functools import wraps
from typing import ParamSpec

from hemory._tools import output
from hemory._tools.declaration import Answer
from hemory._values.credentials import redacted
from hemory._values.errors import Refusal, VaultError
from hemory._values.log import logger, logging_if_slow

P = ParamSpec("P")


# Another backend's reason may name a URL or a path, as in 'C:\data\v.db' or /srv/v.db.
_PLACE = re.compile(r"""(['"])(?:[A-Za-z]:|~)?[/\\].*?\1|\S*[/\\]\S*[/\\.]\S*""")


def error_answer(error: Refusal | VaultError) -> Answer:
    if isinstance(error, Refusal):
        return Answer(output.error(error.code, str(error)), "error")
    logger.error("a tool's vault is unavailable: %s", redacted(str(error)))
    reason = redacted(_PLACE.sub("…", error.reason))
    return Answer(output.error("vault_unavailable", reason), "error")


def refusals_as_text(tool: Callable[P, str]) -> Callable[P, str]:
    """Make a tool return its refusals as text. A storage fault is no refusal, and still raises."""

    @wraps(tool)
    def answering(*args: P.args, **kwargs: P.kwargs) -> str:
        try:
            with logging_if_slow(tool.__name__):
                return tool(*args, **kwargs)
        except Refusal as refusal:
            return error_answer(refusal).text

    return answering
