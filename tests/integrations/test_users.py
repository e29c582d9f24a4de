"""A toolkit that finds each user's vault from the context of a call."""

import asyncio
import socket

import pytest

from hemory import MemoryVault, Toolkit
from hemory.testing import SpyToolkit
from tests.helpers import add, code
from tests.integrations.stopping import scripted_chat_model

USERS = ["ana", "bo"] * 10
FIND = "find_passages", {"query": "password"}


@pytest.fixture
def vaults(new_vault):
    vaults = {user: new_vault() for user in set(USERS)}
    for user, vault in vaults.items():
        add(vault, "note", f"The password is {user}.")
    return vaults


async def plainly(toolkit, user):
    return (await toolkit.acall(*FIND, context=user)).text


async def with_functions(toolkit, user):
    (function,) = (each for each in toolkit.functions(context=user) if each.__name__ == FIND[0])
    return await asyncio.to_thread(function, **FIND[1])


async def in_openai_agents(toolkit, user):
    agents = pytest.importorskip("agents")
    from agents.testing import ScriptedModel, assistant_message, function_call

    from hemory.integrations.openai_agents import tools

    agents.set_tracing_disabled(True)
    model = ScriptedModel([[function_call(*FIND, call_id="1")], [assistant_message("ok")]])
    agent = agents.Agent("a", model=model, tools=tools(toolkit))
    return (await agents.Runner.run(agent, "Go.", context=user)).new_items[1].output


async def in_pydantic_ai(toolkit, user):
    framework = pytest.importorskip("pydantic_ai")
    from pydantic_ai.models.function import FunctionModel

    from hemory.integrations.pydantic_ai import tools

    parts = [framework.ToolCallPart(*FIND), framework.TextPart("ok")]
    model = FunctionModel(lambda *_: framework.ModelResponse([parts.pop(0)]))
    result = await framework.Agent(model, tools=tools(toolkit)).run("Go.", deps=user)
    return result.all_messages()[2].parts[0].content


async def in_langchain(toolkit, user):
    pytest.importorskip("langchain")
    from langchain.agents import create_agent
    from langchain_core.messages import AIMessage

    from hemory.integrations.langchain import tools

    call = AIMessage("", tool_calls=[{"id": "1", "name": FIND[0], "args": FIND[1]}])
    agent = create_agent(scripted_chat_model(call, "ok"), tools(toolkit))
    return (await agent.ainvoke({"messages": ["Go."]}, context=user))["messages"][2].text


def assert_none_crossed(answers):
    assert [answer.rpartition(" ")[2] for answer in answers] == [f"{user}." for user in USERS]


@pytest.mark.parametrize(
    "ask", [plainly, with_functions, in_openai_agents, in_pydantic_ai, in_langchain]
)
def test_concurrent_calls_of_two_users_never_cross(vaults, ask):
    toolkit = Toolkit(vaults.__getitem__)

    async def everyone():
        return await asyncio.gather(*(ask(toolkit, user) for user in [*USERS, "nobody"]))

    *answers, last = asyncio.run(everyone())
    assert_none_crossed(answers)
    assert (code(last), "nobody" in last) == ("vault_unavailable", False)


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_nor_do_they_over_http(vaults, mode):
    mcp, uvicorn = pytest.importorskip("mcp"), pytest.importorskip("uvicorn")
    from hemory.integrations.mcp import server

    async def everyone(listening):
        toolkit = Toolkit(lambda request: vaults[request.query_params["user"]])
        web = uvicorn.Server(
            uvicorn.Config(server(toolkit).streamable_http_app(), log_level="critical")
        )
        serving = asyncio.create_task(web.serve([listening]))

        async def ask(user):
            url = f"http://127.0.0.1:{listening.getsockname()[1]}/mcp?user={user}"
            async with mcp.Client(url, mode=mode) as client:
                return (await client.call_tool(*FIND)).content[0].text

        try:
            return await asyncio.gather(*map(ask, USERS))
        finally:
            web.should_exit = True
            await serving

    with socket.create_server(("127.0.0.1", 0)) as listening:
        assert_none_crossed(asyncio.run(asyncio.wait_for(everyone(listening), 60)))


@pytest.mark.parametrize("kind", [Toolkit, SpyToolkit])
def test_the_function_may_be_async_and_is_asked_once_for_each_call(vaults, kind):
    asked = []

    async def vault_for(user):
        asked.append(user)
        return vaults.get(user)

    toolkit = kind(vault_for)
    answers = [asyncio.run(plainly(toolkit, user)) for user in ("bo", "nobody")]
    assert (answers[0][-3:], code(answers[1])) == ("bo.", "vault_unavailable")
    assert asked == ["bo", "nobody"]


def test_a_model_cannot_choose_the_vault():
    toolkit = Toolkit(lambda user: MemoryVault())
    assert (
        code(toolkit.call("list_speakers", {"context": "bo"}, context="ana").text)
        == "invalid_arguments"
    )
