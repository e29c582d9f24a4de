import asyncio
import inspect
import json
import threading
from concurrent.futures import ThreadPoolExecutor

import jsonschema
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import hemory
from hemory import InvalidInputError, Line, MemoryVault, Toolkit, VaultError, append_lines
from hemory.integrations import openai
from hemory.testing import SpyVault, sample_vault
from tests.effort import quick_and_long
from tests.helpers import add, code, dump, is_required

TOOLS = list(Toolkit(MemoryVault(), tools="all"))
HOST_OPTIONS = {"scan_limit", "page_chars", "max_results", "snippet_chars"}
HOST_OPTIONS |= {"unicode_case", "skip_own_calls"}
MERGE = {"action": "merge", "source_speaker_id": "spk_2", "target_speaker_id": "spk_3"}
JSON_TYPES = {"str": "string", "int": "integer", "bool": "boolean", "Sequence[str]": "array"}


@pytest.mark.parametrize("tool", TOOLS, ids=lambda tool: tool.name)
def test_each_schema_is_in_step_with_its_function(tool):
    _, *parameters = inspect.signature(getattr(hemory, tool.name)).parameters.values()
    offered = {
        "conversationId"
        if (tool.name, p.name) == ("transcript_search", "conversation_id")
        else p.name: p
        for p in parameters
        if p.name not in HOST_OPTIONS
    }
    schema = tool.input_schema
    assert set(schema["properties"]) == set(offered)
    assert schema["required"] == [name for name, p in offered.items() if is_required(tool.name, p)]
    for name, parameter in offered.items():
        annotation = inspect.formatannotation(parameter.annotation).split(" | ")[0]
        annotation = "str" if name == "at" else annotation  # a number is read from text too
        assert schema["properties"][name]["type"] == JSON_TYPES[annotation.rpartition(".")[2]]
        assert schema["properties"][name]["description"]


@pytest.mark.parametrize("tool", TOOLS, ids=lambda tool: tool.name)
def test_schemas_use_only_what_every_provider_takes(tool):
    jsonschema.Draft202012Validator.check_schema(tool.input_schema)
    assert set(tool.input_schema) == {"type", "properties", "required"}
    for argument in tool.input_schema["properties"].values():
        assert set(argument) <= {"type", "description", "items", "enum", "minimum"}


def test_descriptions_keep_the_rules_of_conduct():
    described = {t.name: t.description for t in Toolkit(MemoryVault())}
    assert max(map(len, described.values())) <= 1024
    for name, rules in {
        "search_memory": [
            "lexical",
            "until more=false",
            "own recording only",
            "Never show a label",
        ],
        "list_speakers": ["before you create"],
        "list_unidentified_speakers": ["ctx", "never show"],
        "list_speaker_lines": ["ctx", "own recording only"],
        "label_speaker": ["only when the user has asked", "agreed", "list_speakers"],
        "dismiss_speaker": ["only when the user has asked"],
        "manage_speaker": ["only when the user has asked", "agreed", "list_speakers"],
    }.items():
        assert [rule for rule in rules if rule not in described[name]] == []


@pytest.mark.parametrize(("tools", "most"), [("all", 16_000), ("questions", 7_000)])
def test_the_definitions_of_a_request_are_small(tools, most):
    assert len(json.dumps(openai.chat_tools(Toolkit(MemoryVault(), tools=tools)))) < most


def test_the_tools_for_questions():
    offered = [tool.name for tool in Toolkit(MemoryVault(), tools="questions")]
    assert offered == ["find_passages", "list_transcripts", "read_transcript"]


def test_every_way_to_call_gives_the_plain_functions_text(week):
    toolkit, arguments = Toolkit(week, scan_limit=9), {"keywords": "budget", "limit": None}
    results = [
        toolkit.call("search_memory", arguments),
        toolkit.call("search_memory", json.dumps(arguments)),
        toolkit["search_memory"].call(arguments),
        asyncio.run(toolkit.acall("search_memory", arguments)),
    ]
    expected = hemory.ToolResult(hemory.search_memory(week, ["budget"], scan_limit=9), False)
    assert results == [expected] * 4
    assert toolkit.call("list_speakers", "").text == hemory.list_speakers(week)


@pytest.mark.parametrize(
    ("name", "arguments", "named"),
    [
        ("search", {}, "'search'"),
        (None, {}, "None"),
        ("search_memory", {"query": "a"}, "'query'"),
        ("search_memory", {"scan_limit": 1}, "'scan_limit'"),
        ("search_memory", "{", "JSON"),
        ("search_memory", "[" * 100_000, "JSON"),
        ("search_memory", "[]", "object"),
        ("label_speaker", {"recording_id": "r"}, "speaker_label"),
        ("manage_speaker", {}, "action"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_call_names_its_fault(week, name, arguments, named):
    result = Toolkit(week).call(name, arguments)
    assert (result.is_error, code(result.text)) == (True, "invalid_arguments")
    assert named in result.text


@quick_and_long("examples", 15, 60)
def test_no_json_value_makes_a_tool_raise(week, examples):
    toolkit = Toolkit(week, tools="all")
    likely = st.sampled_from(
        ["thu-call", "speaker_1", "spk_1", "create", "update", "today", "\ud800"]
    )
    scalars = st.none() | st.booleans() | st.integers() | st.floats() | st.text() | likely
    values = (
        likely | scalars | st.lists(scalars, max_size=2) | st.sampled_from([{}, {"a": [1]}, [[]]])
    )

    @settings(max_examples=examples)
    @given(st.data())
    def check(data):
        for tool in toolkit:
            names = st.sampled_from(list(tool.input_schema["properties"]))
            assert tool.call(data.draw(st.dictionaries(names, values, max_size=3))).text.encode()

    check()


def test_bad_host_options_raise(vault):
    for option in ("scan_limit", "page_chars", "max_results", "snippet_chars"):
        with pytest.raises(InvalidInputError, match=option):
            Toolkit(vault, **{option: 0})


def test_a_read_only_toolkit_offers_no_writing_tool(week):
    toolkit, before = Toolkit(week, read_only=True, tools="all"), dump(week)
    assert [tool.name for tool in toolkit] == [tool.name for tool in TOOLS if tool.read_only]
    assert (len(toolkit), len(Toolkit(week, read_only=True, tools="specified"))) == (10, 5)
    assert code(toolkit.call("manage_speaker", MERGE | {"confirm": True}).text) == "vault_read_only"
    assert dump(week) == before


@pytest.mark.parametrize("tool", TOOLS, ids=lambda tool: tool.name)
def test_a_storage_fault_is_never_an_empty_answer(vault, tool):
    given = {"recording_id": "r", "speaker_label": "s", "new_speaker_name": "N", "query": "q"}
    given |= {"text": "A summary.", "claims": ["A claim."]}
    given = {k: v for k, v in given.items() if k in tool.input_schema["properties"]}
    given = {"action": "create", "name": "N"} if tool.name == "manage_speaker" else given
    result = Toolkit(SpyVault(vault).fail_on(), tools="all").call(tool.name, given)
    assert (result.is_error, code(result.text)) == (True, "vault_unavailable")
    with pytest.raises(VaultError):
        getattr(hemory, tool.name)(SpyVault(vault).fail_on(), **given)


@pytest.mark.parametrize("confirm", [True, "true", " TRUE"])
@pytest.mark.parametrize(("answer", "applied"), [(True, True), (False, False), ("no", False)])
def test_the_callback_decides(week, confirm, answer, applied):
    asked, before = [], dump(week)
    toolkit = Toolkit(week, approve=lambda impact: asked.append(impact) or answer)
    result = toolkit.call("manage_speaker", MERGE | {"confirm": confirm})
    assert (code(result.text), result.is_error) == ("ok" if applied else "confirm_required", False)
    assert (dump(week) != before, "declined" in result.text) == (applied, not applied)
    assert asked == [Toolkit(sample_vault())["manage_speaker"].impact(MERGE | {"confirm": True})]


def test_the_callback_is_asked_only_about_a_confirmed_change_that_needs_it(week):
    toolkit = Toolkit(week, approve=lambda _: pytest.fail("asked"))
    for arguments, expected in [
        (MERGE, "confirm_required"),
        ({"action": "create", "name": "New", "confirm": True}, "ok"),
        (MERGE | {"source_speaker_id": "spk_9", "confirm": True}, "speaker_not_found"),
    ]:
        assert toolkit["manage_speaker"].impact(arguments) is None
        assert code(toolkit.call("manage_speaker", arguments).text) == expected


def test_a_calls_own_callback_cannot_overrule_the_toolkits(week):
    tool = Toolkit(week, approve=lambda _: False)["manage_speaker"]
    assert (
        code(tool.call(MERGE | {"confirm": True}, approve=lambda _: True).text)
        == "confirm_required"
    )


def test_no_lock_is_held_while_waiting_and_a_changed_impact_is_not_applied(week):
    def approve(_):
        with ThreadPoolExecutor(1) as thread:
            line = Line(60, 61, "speaker_2", "one more")
            thread.submit(append_lines, week, "thu-call", [line]).result(timeout=20)
        return True

    result = Toolkit(week, approve=approve).call("manage_speaker", MERGE | {"confirm": True})
    assert code(result.text) == "confirm_required"
    assert "7 lines" in result.text
    assert len(hemory.get_speakers(week)) == 3


def test_an_async_callback_runs_on_the_loop_and_the_vault_off_it(week):
    threads = {"vault": set(), "callback": set()}

    class Watched(SpyVault):
        def write(self):
            threads["vault"].add(threading.current_thread())
            return super().write()

    async def approve(_):
        threads["callback"].add(threading.current_thread())
        return True

    toolkit, arguments = Toolkit(Watched(week), approve=approve), MERGE | {"confirm": True}
    with pytest.raises(TypeError, match="acall"):
        toolkit.call("manage_speaker", arguments)
    threads["vault"].clear()
    assert asyncio.run(toolkit.acall("manage_speaker", arguments)).text.startswith("# ok: merged")
    assert threads["callback"] == {threading.current_thread()}
    assert threading.current_thread() not in threads["vault"]


def test_every_tool_is_offered_unless_fewer_are_asked_for(week):
    def offered(**options):
        return [tool.name for tool in Toolkit(week, **options)]

    further = ["find_passages", "list_transcripts", "read_transcript"]
    further += ["check_claims", "suggest_speakers", "undo_speaker_change", "save_summary"]
    assert len(offered(tools="specified")) == 8
    assert offered() == offered(tools="all") == offered(tools="specified") + further
    assert offered(tools=["read_transcript", "label_speaker"], read_only=True) == further[2:3]
    assert Toolkit(week, tools="specified").call("find_passages", {"query": "oak"}).is_error
    assert all(len(tool.description) <= 1024 for tool in Toolkit(week, tools=further))
    with pytest.raises(InvalidInputError, match="no tool 'find'"):
        Toolkit(week, tools=["find"])


def test_transcript_search_is_as_specified_only_when_that_is_asked_for(vault):
    call = {"type": "tool_use", "id": "1", "name": "transcript_search", "input": {"query": "café"}}
    vault.conversations.save("c", [{"content": "CAFÉ"}, {"content": [call]}])
    for options, rows in [({}, "c#0 "), ({"tools": "specified"}, "c#1 ")]:
        found = Toolkit(vault, **options).call("transcript_search", {"query": "café"}).text
        assert (found[:4], found.count("\n")) == (rows, 0)


def test_a_toolkits_page_size_does_not_enlarge_the_pages_of_further_tools(vault):
    add(vault, "r", *[f"The oak is number {n}. " * 10 for n in range(200)])
    toolkit = Toolkit(vault, page_chars=50_000)
    assert 5_000 < len(toolkit.call("find_passages", {"query": "oak"}).text) <= 6_000
    assert 11_000 < len(toolkit.call("read_transcript", {"recording_id": "r"}).text) <= 12_000


@pytest.mark.parametrize(
    "error",
    [
        VaultError("disk full", where="/srv/tenant 4471/v.db"),
        VaultError("disk full at '/srv/tenant 4471/v.db'"),
        VaultError(r"disk full at C:\tenant4471\v.db"),
        VaultError("disk full at postgresql://ann:pw4471@db4471/x"),
        VaultError("disk full with password=pw4471"),
    ],
)
def test_a_model_is_told_no_path_or_password_and_the_log_has_the_rest(error, caplog):
    class Failing(MemoryVault):
        def read(self):
            raise error

    text = Toolkit(Failing()).call("list_speakers").text
    assert (code(text), "disk full" in text, "4471" in text) == ("vault_unavailable", True, False)
    assert ("disk full" in caplog.text, "pw4471" in caplog.text) == (True, False)
