"""A Pydantic AI agent that searches, and asks before it renames someone. Needs no key."""

from pydantic_ai import Agent, DeferredToolRequests, DeferredToolResults
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel

from hemory import Toolkit, transcript_search
from hemory.integrations import pydantic_ai
from hemory.testing import sample_vault

RENAME = {"action": "update", "speaker_id": "spk_3", "name": "Lena Haas", "confirm": True}

script = [
    ToolCallPart("search_memory", {"keywords": ["first customer"]}),
    ToolCallPart("manage_speaker", RENAME),
    TextPart("That was Lena, who is now Lena Haas."),
]
# A real model goes here: "provider:name", with that provider's key set.
model = FunctionModel(lambda messages, info: ModelResponse([script.pop(0)]))

vault = sample_vault()  # yours: SQLiteVault("life.db")
tools = pydantic_ai.tools(Toolkit(vault))
agent = Agent(model, tools=tools, output_type=[str, DeferredToolRequests])

result = agent.run_sync("Who wants to be our first customer? Her surname is Haas.")
while isinstance(result.output, DeferredToolRequests):
    shown = result.output.metadata
    answers = DeferredToolResults(metadata=shown)
    for call in result.output.approvals:
        print("Approve?", shown[call.tool_call_id]["impact"])
        answers.approvals[call.tool_call_id] = True  # or False, as the person says
    result = agent.run_sync(message_history=result.all_messages(), deferred_tool_results=answers)

print(result.output)
pydantic_ai.record(vault, "today", result.all_messages())
print(transcript_search(vault, "now Lena Haas"))
