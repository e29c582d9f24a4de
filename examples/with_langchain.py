"""A LangChain agent that searches, and asks before it renames someone. Needs no key."""

from langchain.agents import create_agent
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from hemory import Toolkit, transcript_search
from hemory.integrations import langchain
from hemory.testing import sample_vault

SEARCH = {"keywords": ["first customer"]}
RENAME = {"action": "update", "speaker_id": "spk_3", "name": "Lena Haas", "confirm": True}


class ScriptedModel(GenericFakeChatModel):
    def bind_tools(self, tools, **options):
        return self


script = [
    AIMessage("", tool_calls=[{"id": "1", "name": "search_memory", "args": SEARCH}]),
    AIMessage("", tool_calls=[{"id": "2", "name": "manage_speaker", "args": RENAME}]),
    AIMessage("That was Lena, who is now Lena Haas."),
]
model = ScriptedModel(messages=iter(script))  # a real model goes here: "provider:name"

vault = sample_vault()  # yours: SQLiteVault("life.db")
agent = create_agent(model, tools=langchain.tools(Toolkit(vault)), checkpointer=InMemorySaver())
thread = {"configurable": {"thread_id": "today"}}

question = "Who wants to be our first customer? Her surname is Haas."
state = agent.invoke({"messages": [("user", question)]}, thread)
while "__interrupt__" in state:
    answers = {}
    for interrupt in state["__interrupt__"]:
        print("Approve?", interrupt.value["impact"])
        answers[interrupt.id] = True  # or False, as the person says
    state = agent.invoke(Command(resume=answers), thread)

print(state["messages"][-1].text)
langchain.record(vault, "today", state["messages"])
print(transcript_search(vault, "now Lena Haas"))
