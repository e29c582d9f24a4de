"""The public API as a user's type checker sees it. CI checks this file with mypy; it is never run.

Each `type: ignore` marks a mistake that must be caught: strict mode fails on an unused one.
"""

from datetime import UTC, date, datetime
from pathlib import Path
from typing import assert_type

import hemory
from hemory import Line, MemoryVault, Recording, SQLiteVault, Toolkit, Voiceprint, parse, testing
from hemory.integrations import anthropic, gemini, openai

with SQLiteVault(Path("life.db"), timezone="UTC") as stored:
    assert_type(stored.check(), list[str])
    assert_type(testing.sample_vault(stored), SQLiteVault)
vaults: list[hemory.Vault] = [stored, MemoryVault(), testing.SpyVault(stored)]
vault = vaults[0]

recording = Recording(
    id="r",
    started_at=datetime.now(UTC),
    lines=[Line(start=0, end=2.5, speaker="a", text="hi")],
    voiceprints={"a": "owner", "b": None, "c": Voiceprint([0.1, 2], "pyannote")},
)
assert_type(recording.started_at, datetime)
assert_type(recording.lines[0].end, float)
assert_type(hemory.add_recording(vault, recording, replace=True), hemory.LoadReport)
assert_type(hemory.import_file(vault, "a.vtt").recordings[0].line_count, int)
assert_type(hemory.get_speakers(vault)[0].last_heard, datetime | None)
recording.id = "other"  # type: ignore[misc]
hemory.add_recording(vault, {"id": "r"})  # type: ignore[arg-type]

text = hemory.search_memory(vault, ["tea"], local_day=date(2026, 6, 5), limit=5)
assert_type(parse.search_memory(text).lines[0].name, str | None)
assert_type(parse.search_memory(text).cursor, str | None)
hemory.search_memory(vault, limt=5)  # type: ignore[call-arg]
hemory.label_speaker(vault, "r")  # type: ignore[call-arg]


class Store:
    async def list(self) -> tuple[str, ...]:
        return ()

    def get(self, conversation: str) -> tuple[dict[str, str], ...] | None:
        return None


async def approve(impact: str) -> bool:
    return "merge" not in impact


async def use() -> None:
    toolkit: Toolkit = testing.SpyToolkit(vault, page_size=1, approve=approve)
    result = await Toolkit(vault, approve=approve).acall("list_speakers", "{}")
    assert_type(result.is_error, bool)
    assert_type(hemory.transcript_search_tool(Store()), hemory.Tool)
    assert_type(hemory.transcript_search(vault.conversations, "tea"), str)
    print(openai.chat_tools(toolkit, strict=True), anthropic.tools(toolkit), gemini.tools(toolkit))
    Toolkit(vault, approve=lambda impact: "yes")  # type: ignore[arg-type, return-value]
