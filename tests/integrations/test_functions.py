"""`Toolkit.functions()`, and the real loops of two frameworks that read signatures."""

import asyncio
import inspect
import json
import typing

import pytest

import hemory
from hemory import Toolkit, get_speakers
from hemory.integrations import anthropic
from tests.helpers import code

DELETE = {"action": "delete", "speaker_id": "spk_2", "confirm": True}
CALLS = [
    ("search_memory", {"keywords": ["oak"], "limit": 1}),
    ("manage_speaker", DELETE),
    ("manage_speaker", DELETE),
    ("list_speakers", {"limit": 0}),
    ("find_passages", {"query": "order number"}),
]


def test_each_function_says_what_its_schema_says(week):
    toolkit = Toolkit(week, page_chars=500)
    for tool, function in zip(toolkit, toolkit.functions(), strict=True):
        parameters, schema = inspect.signature(function).parameters, tool.input_schema
        assert (function.__name__, list(parameters)) == (tool.name, list(schema["properties"]))
        assert [k for k, p in parameters.items() if p.default is p.empty] == schema["required"]
        assert function.__doc__.startswith(tool.description)
        assert all(f"\n    {name}: " in function.__doc__ for name in parameters)
    search = toolkit.functions()[0]
    assert typing.get_type_hints(search)["keywords"] == list[str] | None
    assert search(["oak"], limit=None) == hemory.search_memory(week, ["oak"], page_chars=500)
    assert code(search(page_chars=9)) == "invalid_arguments"


def adk_loop(functions):
    pytest.importorskip("google.adk")
    from google.adk.agents import LlmAgent
    from google.adk.models import BaseLlm, LlmResponse
    from google.adk.runners import InMemoryRunner
    from google.genai import types

    parts = [types.Part.from_function_call(name=name, args=args) for name, args in CALLS]
    offered = {}

    class Scripted(BaseLlm):
        async def generate_content_async(self, llm_request, stream=False):
            for each in llm_request.config.tools[0].function_declarations:
                schema = each.parameters_json_schema or each.parameters.model_dump()
                offered[each.name] = list(schema["properties"]), schema.get("required") or []
            part = parts.pop(0) if parts else types.Part(text="Done.")
            yield LlmResponse(content=types.Content(role="model", parts=[part]))

    runner = InMemoryRunner(LlmAgent(name="a", model=Scripted(model="scripted"), tools=functions))
    events = asyncio.run(runner.run_debug("Go.", quiet=True))
    return offered, [r.response["result"] for e in events for r in e.get_function_responses()]


def strands_loop(functions):
    strands = pytest.importorskip("strands")

    calls, offered = list(CALLS), {}

    class Scripted(strands.models.Model):
        update_config = structured_output = None

        def get_config(self):
            return {}

        async def stream(self, messages, tool_specs=None, *_, **__):
            for each in tool_specs:
                schema = each["inputSchema"]["json"]
                offered[each["name"]] = list(schema["properties"]), schema.get("required") or []
            yield {"messageStart": {"role": "assistant"}}
            delta, reason = {"text": "Done."}, "end_turn"
            if calls:
                name, arguments = calls.pop(0)
                use = {"toolUseId": str(len(calls)), "name": name}
                yield {"contentBlockStart": {"start": {"toolUse": use}}}
                delta, reason = {"toolUse": {"input": json.dumps(arguments)}}, "tool_use"
            yield {"contentBlockDelta": {"delta": delta}}
            yield {"contentBlockStop": {}}
            yield {"messageStop": {"stopReason": reason}}

    agent = strands.Agent(
        Scripted(), tools=list(map(strands.tool, functions)), callback_handler=None
    )
    agent("Go.")
    parts = (part for message in agent.messages for part in message["content"])
    return offered, [p["toolResult"]["content"][0]["text"] for p in parts if "toolResult" in p]


@pytest.mark.parametrize("loop", [adk_loop, strands_loop])
def test_a_real_loop_is_offered_the_tools_and_cannot_approve_for_itself(loop, week):
    verdicts, expected = [False, True], hemory.search_memory(week, ["oak"], limit=1)
    toolkit = Toolkit(week, approve=lambda impact: verdicts.pop(0))
    offered, answers = loop(toolkit.functions())
    hidden = ["agent"] if loop is strands_loop else []  # a name that Strands keeps for itself
    assert offered == {
        tool.name: (
            [name for name in tool.input_schema["properties"] if name not in hidden],
            tool.input_schema["required"],
        )
        for tool in toolkit
    }
    assert answers[0] == expected
    assert list(map(code, answers[1:4])) == ["confirm_required", "ok", "invalid_arguments"]
    assert "AB-12" in answers[4]
    assert len(get_speakers(week)) == 2


def test_the_history_of_strands_is_recorded_with_its_roles(vault):
    parts = [
        ("user", {"text": "Find kiwi."}),
        ("assistant", {"toolUse": {"toolUseId": "1", "name": "shop", "input": {"q": "kiwi"}}}),
        ("user", {"toolResult": {"toolUseId": "1", "content": [{"text": "Three kiwis."}]}}),
    ]
    anthropic.record(vault, "c", [{"role": role, "content": [part]} for role, part in parts])
    assert hemory.transcript_search(vault, "kiwi").splitlines() == [
        "c#0 user: Find kiwi.",
        'c#1 assistant: {"q":"kiwi"}',
        "c#2 tool: Three kiwis.",
    ]
