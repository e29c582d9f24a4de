"""An OpenAI Agents SDK agent that searches, and asks before it renames someone. Needs no key."""

import asyncio

from agents import Agent, Runner, set_tracing_disabled
from agents.testing import ScriptedModel, assistant_message, function_call

from hemory import Toolkit, transcript_search
from hemory.integrations import openai_agents
from hemory.testing import sample_vault

RENAME = {"action": "update", "speaker_id": "spk_3", "name": "Lena Haas", "confirm": True}

set_tracing_disabled(True)
model = ScriptedModel(  # a real model goes here: its name, with OPENAI_API_KEY set
    [
        [function_call("search_memory", {"keywords": ["first customer"]}, call_id="1")],
        [function_call("manage_speaker", RENAME, call_id="2")],
        [assistant_message("That was Lena, who is now Lena Haas.")],
    ]
)


async def main():
    vault = sample_vault()  # yours: SQLiteVault("life.db")
    toolkit = Toolkit(vault)
    agent = Agent(name="Memory", model=model, tools=openai_agents.tools(toolkit))
    session = openai_agents.VaultSession(vault, "today")

    question = "Who wants to be our first customer? Her surname is Haas."
    result = await Runner.run(agent, question, session=session)
    while result.interruptions:
        state = result.to_state()
        for interruption in result.interruptions:
            print("Approve?", await openai_agents.impact(toolkit, interruption))
            state.approve(interruption)  # or state.reject(interruption), as the person says
        result = await Runner.run(agent, state, session=session)

    print(result.final_output)
    print(transcript_search(vault, "# ok: renamed"))


asyncio.run(main())
