"""Tools, adapters and the testing helpers, when they are called in unusual ways."""

import asyncio
import json
from contextlib import contextmanager, suppress

import pytest

import hemory
from hemory import InvalidInputError, MemoryVault, Toolkit
from hemory.testing import SpyToolkit, SpyVault, VaultContract
from tests.helpers import PlainStore, add, code, texts

DELETE = {"action": "delete", "speaker_id": "spk_1", "confirm": True}


@pytest.fixture
def vault():
    vault = MemoryVault()
    add(vault, "a", "One.", "Two.", voiceprints={"s1": "ana"}, names={"s1": "Ana"})
    return vault


def test_a_tool_that_only_reads_has_no_impact(vault):
    assert Toolkit(vault)["list_speakers"].impact({"confirm": True}) is None
    assert hemory.transcript_search_tool(PlainStore({})).impact({"query": "x"}) is None


def test_a_call_that_finds_no_vault_has_no_impact(vault):
    tool = Toolkit({"ana": vault}.get)["manage_speaker"]
    assert "Ana" in tool.impact(DELETE, context="ana")
    assert tool.impact(DELETE, context="stranger") is None


def test_a_tool_prints_as_its_name(vault):
    assert repr(Toolkit(vault)["list_speakers"]) == "<Tool list_speakers>"


def test_an_approval_that_must_be_awaited_is_no_yes_in_a_plain_call(vault):
    class Later:
        def __await__(self):
            yield

    with pytest.raises(TypeError, match="acall"):
        Toolkit(vault, approve=lambda impact: Later()).call("manage_speaker", DELETE)
    assert len(hemory.get_speakers(vault)) == 1


def test_a_bad_option_of_transcript_search_is_answered_with_an_error(vault):
    answer = hemory.transcript_search(vault.conversations, "x", max_results=0)
    assert answer.startswith("# error: ")
    assert "max_results" in answer


def over_mcp(toolkit, name, arguments):
    """Give the server's instructions, and its result for one call."""
    mcp = pytest.importorskip("mcp")
    from hemory.integrations.mcp import server

    async def use():
        async with mcp.Client(server(toolkit), mode="legacy") as client:
            return client.instructions, await client.call_tool(name, arguments)

    return asyncio.run(use())


def test_an_mcp_server_neither_names_nor_runs_a_tool_that_it_lacks(vault):
    toolkit = Toolkit(vault, tools=["search_memory"])
    instructions, result = over_mcp(toolkit, "manage_speaker", DELETE)
    assert "find_passages" not in instructions
    assert result.is_error
    assert len(hemory.get_speakers(vault)) == 1


def test_an_mcp_server_gives_a_single_row_that_no_page_can_hold(vault):
    vault.conversations.save("c", [{"role": "user", "content": "茶" * 15_000}])
    toolkit = Toolkit(vault, snippet_chars=20_000)
    _, result = over_mcp(toolkit, "transcript_search", {"query": "茶"})
    assert result.content[0].text == "c#0 user: " + "茶" * 15_000


def test_the_interruption_of_another_tool_has_no_impact(vault):
    agents = pytest.importorskip("agents")
    from hemory.integrations.openai_agents import impact

    call = {"type": "function_call", "name": "send_mail", "call_id": "1", "arguments": "{}"}
    interruption = agents.ToolApprovalItem(agents.Agent("a"), call, tool_name="send_mail")
    assert asyncio.run(impact(Toolkit(vault), interruption)) is None


def test_an_agents_tool_that_is_invoked_outside_a_run_deletes_nothing(vault):
    pytest.importorskip("agents")
    from agents.tool_context import ToolContext

    from hemory.integrations.openai_agents import tools

    (tool,) = tools(Toolkit(vault, tools=["manage_speaker"]))
    arguments = json.dumps(DELETE)
    context = ToolContext(None, tool_name=tool.name, tool_call_id="1", tool_arguments=arguments)
    assert asyncio.run(tool.needs_approval(context, DELETE, "1"))  # asked, but never answered
    assert code(asyncio.run(tool.on_invoke_tool(context, arguments))) == "confirm_required"
    assert len(hemory.get_speakers(vault)) == 1


def test_an_approved_call_with_broken_arguments_is_answered_with_an_error(vault):
    agents = pytest.importorskip("agents")
    from agents.tool_context import ToolContext

    from hemory.integrations.openai_agents import tools

    (tool,) = tools(Toolkit(vault, tools=["manage_speaker"]))
    context = ToolContext(None, tool_name=tool.name, tool_call_id="1", tool_arguments="{")
    call = {"type": "function_call", "name": tool.name, "call_id": "1", "arguments": "{"}
    item = agents.ToolApprovalItem(agents.Agent("a"), call, tool_name=tool.name)
    context.approve_tool(item, always_approve=True)
    assert asyncio.run(tool.on_invoke_tool(context, "{")).startswith("# error: ")


def test_adding_no_items_to_a_session_starts_no_conversation(vault):
    pytest.importorskip("agents")
    from hemory.integrations.openai_agents import VaultSession

    asyncio.run(VaultSession(vault, "session").add_items([]))
    assert vault.conversations.list() == []


def test_a_budget_needs_a_limit(vault):
    with pytest.raises(InvalidInputError, match="calls, chars or both"):
        SpyToolkit(vault).assert_within_budget()


@pytest.mark.parametrize(
    ("change", "noted", "left"),
    [
        (lambda spy: hemory.delete_recording(spy, "b"), "deleted the lines", []),
        (lambda spy: hemory.edit_line(spy, "b", 1, text="Four."), "changed a line", ["Four."]),
        (lambda spy: hemory.detach_label(spy, "b", "s1"), "changed the voice", ["Three."]),
    ],
)
def test_a_spy_notes_each_change_to_lines_and_passes_it_on(vault, change, noted, left):
    add(vault, "b", "Three.", voiceprints={"s1": "ana"})
    change(spy := SpyVault(vault))
    with pytest.raises(AssertionError, match=noted):
        spy.assert_nothing_written()
    assert sorted(texts(vault)) == sorted(["One.", "Two.", *left])


def test_a_spy_does_not_count_adding_no_lines_as_a_write(vault):
    spy = SpyVault(vault)
    with spy.write() as writer:
        writer.add_lines([])
    spy.assert_nothing_written()


def test_the_contract_fails_a_backend_that_swallows_an_exception():
    class Swallowing(MemoryVault):
        @contextmanager
        def write(self):
            with suppress(ZeroDivisionError), super().write() as writer:
                yield writer

    with pytest.raises(AssertionError, match="swallowed"):
        VaultContract().test_a_write_that_raises_leaves_no_trace(Swallowing())
