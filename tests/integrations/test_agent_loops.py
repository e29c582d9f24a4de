import asyncio

import pytest

import hemory
from hemory import Line, Toolkit, get_speakers, parse, transcript_search
from hemory.testing import SpyToolkit, SpyVault, sample_vault
from tests.helpers import code, dump, names
from tests.integrations.loops import FRAMEWORKS, MCP

MERGE = {"action": "merge", "source_speaker_id": "spk_4", "target_speaker_id": "spk_3"}
DELETE = ("manage_speaker", {"action": "delete", "speaker_id": "spk_2", "confirm": True})

in_frameworks = pytest.mark.parametrize("loop", FRAMEWORKS.values(), ids=FRAMEWORKS)
over_mcp = pytest.mark.parametrize("loop", MCP.values(), ids=MCP)
everywhere = pytest.mark.parametrize("loop", (FRAMEWORKS | MCP).values(), ids=FRAMEWORKS | MCP)


def calls(*planned, answers=None):
    for call in planned:
        answer = yield call
        if answers is not None:
            answers.append(answer)


def nobody(impact):
    pytest.fail(f"asked about: {impact}")


def search_page_name_and_merge(loop, served, vault):
    asked, finished = [], []

    def person(impact):
        asked.append(impact)
        return len(asked) == 2

    def script():
        page = parse.search_memory((yield "search_memory", {"keywords": ["oak"], "limit": 1}))
        rest = parse.search_memory((yield "search_memory", {"after": page.cursor}))
        assert (len(rest.lines), rest.more) == (1, False)
        voice = {"recording_id": page.lines[0].recording_id, "speaker_label": page.lines[0].label}
        assert code((yield "label_speaker", voice | {"new_speaker_name": "Tomas"})) == "ok"
        before = dump(vault)
        assert code((yield "manage_speaker", MERGE)) == "confirm_required"
        assert asked == []
        yield "manage_speaker", MERGE | {"confirm": "true"}
        assert (len(asked), dump(vault)) == (1, before)
        finished.append(code((yield "manage_speaker", MERGE | {"confirm": True})))

    _, record = loop(served, script(), person)
    assert finished == ["ok"]
    assert names(vault, recording_id="thu-workshop") == ["Lena", "Noor"] * 2
    assert asked[0] == asked[1]
    assert "Tomas (spk_4) into Lena (spk_3)" in asked[0]
    assert "2 people, 1 voice, 2 recordings, 3 lines" in asked[0]
    return record


@in_frameworks
def test_the_main_job_and_then_its_history_is_searchable(loop, week):
    record = search_page_name_and_merge(loop, Toolkit(week), week)

    def roles(query, **options):
        found = transcript_search(week, query, conversation_id="run", **options)
        return [hit.role for hit in parse.transcript_search(found).hits]

    assert record(week, "run") == len(week.conversations.get("run")) > 12
    assert record(week, "run") == 0
    assert roles("begin, please") == ["user"]
    assert roles('"new_speaker_name":"Tomas"') == roles("Done.") == ["assistant"]
    assert (roles("Hafenstraße"), set(roles("from the vault, not kept"))) == ([], {"tool"})


@over_mcp
def test_the_main_job_against_a_real_server_process(loop, new_sqlite_vault):
    vault = sample_vault(new_sqlite_vault())
    search_page_name_and_merge(loop, ["--vault", str(vault.path)], vault)


@everywhere
def test_an_approval_holds_only_for_the_impact_that_was_shown(loop, week):
    asked = []

    def person(impact):
        asked.append(impact)
        hemory.append_lines(week, "thu-call", [Line(99, 99, "speaker_2", "meanwhile")])
        return len(asked) == 1

    loop(Toolkit(week), calls(DELETE), person)
    assert "6 lines" in asked[0]
    assert len(get_speakers(week)) == 3


@everywhere
def test_a_rejected_call_stays_rejected_when_it_needs_no_confirmation_any_more(loop, week):
    def person(impact):
        hemory.unlabel_voice(week, "sat-cafe", "speaker_1")
        return False

    voice = {"recording_id": "sat-cafe", "speaker_label": "speaker_1"}
    loop(
        Toolkit(week),
        calls(("label_speaker", voice | {"speaker_id": "spk_2", "confirm": True})),
        person,
    )
    assert names(week, recording_id="sat-cafe")[0] is None


@everywhere
def test_errors_and_storage_faults_are_flagged_and_the_run_goes_on(loop, week):
    toolkit, answers = SpyToolkit(week).fail_on("list_speakers"), []
    planned = [
        ("list_speakers", {}),
        ("search_memory", {"limit": 0, "after": None}),
        ("manage_speaker", {"action": "delete", "speaker_id": "spk_9", "confirm": True}),
        ("manage_speaker", {"action": "delete", "speaker_id": "spk_1", "confirm": "false"}),
        ("manage_speaker", {"action": "create", "name": "New", "confirm": True}),
    ]
    flags, _ = loop(toolkit, calls(*planned, answers=answers), nobody)
    codes = [
        "vault_unavailable",
        "invalid_arguments",
        "speaker_not_found",
        "confirm_required",
        "ok",
    ]
    assert list(map(code, answers)) == codes
    assert flags in (None, [True, True, True, False, False])


@everywhere
def test_the_vault_is_never_touched_on_the_event_loop(loop, week):
    on_loop = []

    class Watched(SpyVault):
        def _count(self):
            on_loop.append(asyncio._get_running_loop() is not None)

    reads = [("search_memory", {}), ("transcript_search", {"query": "tea"})]
    loop(Toolkit(Watched(week)), calls(*reads, DELETE), lambda _: True)
    assert len(on_loop) >= 4
    assert not any(on_loop)


@everywhere
def test_without_asking_the_two_step_flow_applies(loop, week):
    loop(Toolkit(week), calls(DELETE), nobody, ask=False)
    assert len(get_speakers(week)) == 2


@everywhere
def test_a_persons_yes_does_not_overrule_the_toolkits_callback(loop, week):
    answers = []
    loop(Toolkit(week, approve=lambda _: False), calls(DELETE, answers=answers), lambda _: True)
    assert list(map(code, answers)) == ["confirm_required"]


@over_mcp
def test_a_client_without_elicitation_gets_the_two_step_flow(loop, week):
    loop(Toolkit(week), calls(DELETE), None)
    assert len(get_speakers(week)) == 2


@over_mcp
def test_a_read_only_server(loop, new_sqlite_vault):
    vault, answers = sample_vault(new_sqlite_vault()), []
    loop(["--vault", str(vault.path), "--read-only"], calls(DELETE, answers=answers), nobody)
    assert list(map(code, answers)) == ["vault_read_only"]


@everywhere
def test_an_agent_asks_a_question_and_reads_on(loop, week):
    finished = []

    def script():
        page = parse.find_passages((yield "find_passages", {"query": "What is the order number?"}))
        best = page.passages[0]
        where = {"recording_id": best.id, "at": str(best.lines[-1].number), "before": 1, "limit": 1}
        read = parse.read_transcript((yield "read_transcript", where))
        rest = parse.read_transcript((yield "read_transcript", {"after": read.cursor}))
        assert rest.lines[0].text == best.lines[-1].text
        listed = parse.list_transcripts((yield "list_transcripts", {"keywords": ["oak"]}))
        finished.append(listed.hits)

    loop(Toolkit(week, tools="all"), script(), nobody)
    assert finished == [2]
