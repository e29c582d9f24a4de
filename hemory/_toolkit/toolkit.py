"""`Toolkit`, the tools of one vault, and `transcript_search_tool` for any store of chats."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from hemory._chats.conversations import ConversationStore
from hemory._toolkit.functions import as_function
from hemory._toolkit.handlers import OnStore, OnVault, VaultFor
from hemory._toolkit.tool import Arguments, Tool, ToolResult, result_of
from hemory._tools import transcript_search
from hemory._tools.catalogue import QUESTION_TOOLS, TOOLS
from hemory._tools.declaration import Approve
from hemory._tools.pages import PAGE_CHARS
from hemory._tools.refusals import error_answer
from hemory._tools.search_memory import SCAN_LIMIT
from hemory._tools.transcript_search import (
    MAX_RESULTS,
    SNIPPET_CHARS,
    TRANSCRIPT_SEARCH_DESCRIPTION,
    Search,
    conversation_store,
)
from hemory._values.arguments import positive
from hemory._values.errors import InvalidInputError, ReadOnlyError, Refusal
from hemory._values.text import quoted
from hemory._vault import Vault


class Toolkit:
    """The tools of one vault, to offer to a model.

    Iterate over it to get each `Tool`, take one with `toolkit[name]`, or pass a model's call to
    `call`. Every adapter in `hemory.integrations` takes a toolkit.

    Args:
        vault: The vault that the tools work on, or a function that finds it for each call. That
            is given the call's `context`, and may be async under `acall`. If it raises, the call is
            answered with `vault_unavailable`.
        read_only: Whether to withhold the tools that write.
        approve: A callback that decides about each change that needs confirmation. It is given the
            impact as a sentence, and only True allows the change. Without one, a model's
            `confirm=true` is enough.
        scan_limit: The most lines that one page of `search_memory` examines.
        page_chars: The size of a page of `search_memory`, in code points. `find_passages` and
            `read_transcript` use it if it is below their own.
        max_results: The most rows of `transcript_search`.
        snippet_chars: The length of a snippet of `transcript_search`, in code points.
        unicode_case: Whether `transcript_search` ignores case in every script. It does by default,
            unless `tools` is `"specified"`.
        skip_own_calls: Whether `transcript_search` leaves out its own calls and their results. The
            default is likewise.
        tools: Which tools to offer: `"all"`, a list of names, `"questions"` for the three that
            answer questions, or `"specified"` for the specification's eight, just as it has them.
            Only those show stored credentials, and hemory's own answers in a saved chat.

    Raises:
        InvalidInputError: One of the sizes is not an integer of 1 or more, or a tool is unknown.
    """

    def __init__(
        self,
        vault: Vault | VaultFor,
        read_only: bool = False,
        approve: Approve | None = None,
        *,
        scan_limit: int = SCAN_LIMIT,
        page_chars: int = PAGE_CHARS,
        max_results: int = MAX_RESULTS,
        snippet_chars: int = SNIPPET_CHARS,
        unicode_case: bool | None = None,
        skip_own_calls: bool | None = None,
        tools: str | Iterable[str] | None = "all",
    ) -> None:
        is_improved = tools != "specified"
        options = {
            "scan_limit": positive(scan_limit, "scan_limit"),
            "page_chars": positive(page_chars, "page_chars"),
            "max_results": positive(max_results, "max_results"),
            "snippet_chars": positive(snippet_chars, "snippet_chars"),
            "unicode_case": is_improved if unicode_case is None else unicode_case,
            "skip_own_calls": is_improved if skip_own_calls is None else skip_own_calls,
        }
        self._tools: dict[str, Tool] = {}
        self._chosen = _chosen(tools)
        for name in self._chosen:
            declared = TOOLS[name]
            if declared.read_only or not read_only:
                self._tools[name] = Tool(
                    name,
                    declared.description,
                    declared.schema(),
                    declared.read_only,
                    OnVault(declared, vault, declared.options_from(options), approve, is_improved),
                )

    def __iter__(self) -> Iterator[Tool]:
        return iter(self._tools.values())

    def __len__(self) -> int:
        return len(self._tools)

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and name in self._tools

    def __getitem__(self, name: str) -> Tool:
        return self._tools[name]

    def call(self, name: str, arguments: Arguments = None, *, context: Any = None) -> ToolResult:
        """Run the tool that a model asked for.

        Args:
            name: The tool's name.
            arguments: What the model sent, as a mapping or as JSON text.
            context: What the toolkit's function is given to find the vault, if it has one.

        Returns:
            The answer. An unknown name, a bad argument and a storage fault are all results with
            `is_error`, and never exceptions.

        Raises:
            TypeError: The `approve` callback is async, which needs `acall`.
        """
        if name not in self:
            return self._not_offered(name, arguments)
        return self[name].call(arguments, context=context)

    async def acall(
        self, name: str, arguments: Arguments = None, *, context: Any = None
    ) -> ToolResult:
        """Run a tool as `call` does, with its blocking work off the event loop.

        Args:
            name: The tool's name.
            arguments: What the model sent, as a mapping or as JSON text.
            context: As for `call`.

        Returns:
            The same answer as `call` gives.
        """
        if name not in self:
            return self._not_offered(name, arguments)
        return await self[name].acall(arguments, context=context)

    def functions(self, *, context: Any = None) -> list[Callable[..., str]]:
        """Give the tools as functions, for a framework that reads signatures and docstrings.

        Args:
            context: As for `call`. It holds for every call of these functions.

        Returns:
            A function for each tool. It does what `call` does, and returns the text.
        """
        return [as_function(tool, context) for tool in self]

    def _not_offered(self, name: object, sent: Arguments) -> ToolResult:
        """What was `sent` is of use only to a spy."""
        offered = f"the tools are {', '.join(self._tools)}"
        refusal: Refusal = InvalidInputError(f"there is no tool {quoted(name)}; {offered}")
        if isinstance(name, str) and name in self._chosen:
            refusal = ReadOnlyError(f"{name} is not offered, as nothing may change; {offered}")
        return result_of(error_answer(refusal))


def _chosen(tools: str | Iterable[str] | None) -> list[str]:
    if tools == "specified":
        return [name for name, declared in TOOLS.items() if declared.is_specified]
    if tools == "questions":
        return QUESTION_TOOLS
    if tools is None or tools == "all":
        return list(TOOLS)
    names = list(tools) if isinstance(tools, Iterable) and not isinstance(tools, str) else [tools]
    for name in names:
        if not (isinstance(name, str) and name in TOOLS):
            known = ", ".join(TOOLS)
            raise InvalidInputError(
                f"there is no tool {quoted(name)}; "
                f'give "all", "questions", "specified", or some of {known}'
            )
    return list(dict.fromkeys(names))


def transcript_search_tool(
    store: ConversationStore | Vault,
    *,
    max_results: int = MAX_RESULTS,
    snippet_chars: int = SNIPPET_CHARS,
    name: str = transcript_search.NAME,
    unicode_case: bool = False,
    skip_own_calls: bool = False,
    description: str = TRANSCRIPT_SEARCH_DESCRIPTION,
) -> Tool:
    """Build `transcript_search` as a `Tool` of its own, over any store of chats.

    It reads its arguments as strictly as the tool's other ports do, so a `limit` of null or "5" is
    an error here, though not in a `Toolkit`.

    Args:
        store: A vault, or any `ConversationStore`. An async store needs the tool's `acall`.
        max_results: The most rows that any call returns.
        snippet_chars: How many code points of a long message to show around the match.
        name: What the model calls the tool.
        unicode_case: Whether to ignore case in every script, and not only from A to Z.
        skip_own_calls: Whether to leave out the tool's own earlier calls and their results.
        description: What the model is told about the tool.

    Returns:
        A read-only tool.

    Raises:
        InvalidInputError: One of the sizes is not an integer of 1 or more.
        ValueError: The store has no `list` and `get`.
    """
    search = Search(
        conversation_store(store),
        max_results,
        snippet_chars,
        unicode_case,
        skip_own_calls,
        name=name,
    )
    return Tool(name, description, transcript_search.DECLARATION.schema(), True, OnStore(search))
