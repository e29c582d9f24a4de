"""`Toolkit`, the eight tools of one vault, and `transcript_search_tool` for any store."""

from collections.abc import Callable, Iterator
from functools import partial

from hemory._storage.protocols import ConversationStore, Vault
from hemory._toolkit import descriptions
from hemory._toolkit.handlers import Reading, Searching, Writing
from hemory._toolkit.schemas import SCHEMAS
from hemory._toolkit.tool import Approve, Arguments, Handler, Tool, ToolResult, failure
from hemory._tools import dismiss_speaker, label_speaker, manage_speaker, transcript_search
from hemory._tools.arguments import positive
from hemory._tools.changes import Request
from hemory._tools.list_speaker_lines import list_speaker_lines
from hemory._tools.list_speakers import list_speakers
from hemory._tools.list_unidentified_speakers import list_unidentified_speakers
from hemory._tools.pages import PAGE_CHARS
from hemory._tools.search_memory import SCAN_LIMIT, search_memory
from hemory._tools.transcript_search import MAX_RESULTS, SNIPPET_CHARS, Search, conversation_store
from hemory._values.errors import InvalidInputError, ReadOnlyError
from hemory._values.text import quoted

WRITING_TOOLS: dict[str, Callable[..., Request]] = {
    "label_speaker": label_speaker.request,
    "dismiss_speaker": dismiss_speaker.request,
    "manage_speaker": manage_speaker.request,
}


class Toolkit:
    """The tools of a vault: iterate over them, take one by name, or dispatch a model's call.

    With `read_only` the three writing tools are not offered. With `approve`, a model's
    `confirm=true` is only a request, and `approve(impact)` decides. `compact_descriptions` keeps
    each description within 1,024 characters. The other options are those of the plain functions.
    """

    def __init__(
        self,
        vault: Vault,
        read_only: bool = False,
        approve: Approve | None = None,
        *,
        scan_limit: int = SCAN_LIMIT,
        page_chars: int = PAGE_CHARS,
        max_results: int = MAX_RESULTS,
        snippet_chars: int = SNIPPET_CHARS,
        unicode_case: bool = False,
        skip_own_calls: bool = False,
        compact_descriptions: bool = False,
    ) -> None:
        search = partial(
            search_memory,
            vault,
            scan_limit=positive(scan_limit, "scan_limit"),
            page_chars=positive(page_chars, "page_chars"),
        )
        handlers: dict[str, Handler] = {"search_memory": Reading("search_memory", search)}
        for lister in (list_speakers, list_unidentified_speakers, list_speaker_lines):
            handlers[lister.__name__] = Reading(lister.__name__, partial(lister, vault))
        if not read_only:
            for name, read_request in WRITING_TOOLS.items():
                handlers[name] = Writing(name, vault, read_request, approve)
        chats = Search(
            vault.conversations, max_results, snippet_chars, unicode_case, skip_own_calls
        )
        handlers[chats.name] = Searching(chats, lenient=True)

        described = descriptions.COMPACT if compact_descriptions else descriptions.FULL
        self._tools = {
            name: Tool(name, described[name], SCHEMAS[name], name not in WRITING_TOOLS, handler)
            for name, handler in handlers.items()
        }

    def __iter__(self) -> Iterator[Tool]:
        return iter(self._tools.values())

    def __len__(self) -> int:
        return len(self._tools)

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and name in self._tools

    def __getitem__(self, name: str) -> Tool:
        return self._tools[name]

    def call(self, name: str, arguments: Arguments = None) -> ToolResult:
        """Run the tool that a model asked for. An unknown name is a result too."""
        return self[name].call(arguments) if name in self else self._not_offered(name)

    async def acall(self, name: str, arguments: Arguments = None) -> ToolResult:
        """`call`, with the blocking work off the event loop."""
        return await self[name].acall(arguments) if name in self else self._not_offered(name)

    def _not_offered(self, name: object) -> ToolResult:
        offered = f"the tools are {', '.join(self._tools)}"
        if isinstance(name, str) and name in WRITING_TOOLS:
            return failure(
                ReadOnlyError(f"{name} is not offered, as nothing may change; {offered}")
            )
        return failure(InvalidInputError(f"there is no tool {quoted(name)}; {offered}"))


def transcript_search_tool(
    store: ConversationStore | Vault,
    *,
    max_results: int = MAX_RESULTS,
    snippet_chars: int = SNIPPET_CHARS,
    name: str = transcript_search.NAME,
    unicode_case: bool = False,
    skip_own_calls: bool = False,
    description: str = descriptions.TRANSCRIPT_SEARCH_DESCRIPTION,
) -> Tool:
    """`transcript_search` as a `Tool` over a vault, or over any store with `list` and `get`."""
    search = Search(
        conversation_store(store), max_results, snippet_chars, unicode_case, skip_own_calls, name
    )
    schema = SCHEMAS[transcript_search.NAME]
    return Tool(name, description, schema, True, Searching(search, lenient=False))
