import asyncio
import hashlib
import subprocess
import sys
from contextlib import nullcontext
from datetime import datetime
from io import StringIO

import pytest
import time_machine

import hemory
from hemory import InvalidInputError, VaultError, parse
from hemory.testing import (
    SpyToolkit,
    SpyVault,
    VaultBuilder,
    generate_recordings,
    generated_vault,
    sample_vault,
)
from tests.helpers import add, code, dump, search

DELETE = {"action": "delete", "speaker_id": "spk_1"}


def test_a_built_vault_prints_exactly_what_was_described(vault):
    (
        VaultBuilder("Asia/Tokyo")
        .recording("a", "2026-06-05 23:59:50", "Al: Note: one", "tv: two", "00:01 -: three")
        .recording("b", "2026-06-06 09:00", "who: four", "phone: five", timezone="Europe/Paris")
        .person("Al")
        .person("Bo", "phone", display_name="B", notes="n")
        .dismissed("tv")
        .without_voiceprint("who")
        .chat("c", "user: hi", {"role": "tool", "content": "raw"})
        .fill(vault)
    )
    assert hemory.search_memory(vault).split("\n")[1:] == [
        "## a 2026-06-05",
        "2026-06-05 23:59:50 (Asia/Tokyo)\tAl:speaker_1\tNote: one",
        "2026-06-05 23:59:55 (Asia/Tokyo)\tspeaker_2:dismissed\ttwo",
        "2026-06-06 00:01:00 (Asia/Tokyo)\t-\tthree",
        "## b 2026-06-06",
        "2026-06-06 09:00:00 (Europe/Paris)\tspeaker_1\tfour",
        "2026-06-06 09:00:05 (Europe/Paris)\tB:speaker_2\tfive",
    ]
    assert code(hemory.dismiss_speaker(vault, "b", "speaker_1")) == "no_voiceprint"
    assert vault.conversations.get("c")[0] == {"role": "user", "content": "hi"}


@pytest.mark.parametrize(
    ("mistake", "named"),
    [
        (lambda builder: builder.recording("b", "Friday"), "'Friday'"),
        (lambda builder: builder.recording("b", "2026-06-05", "no speaker"), "who: text"),
        (lambda builder: builder.recording("b", "2026-06-05", "25:00 Al: x"), "25:00"),
        (lambda builder: builder.dismissed("TV"), r"'TV' says nothing.*\['Al'\]"),
        (lambda builder: builder.person("Al").dismissed("Al"), "unidentified"),
    ],
)
def test_a_mistake_in_the_description_raises(mistake, named):
    with pytest.raises(hemory.HemoryError, match=named):
        mistake(VaultBuilder().recording("a", "2026-06-05 09:00", "Al: hi")).build()


def test_the_sample_has_the_awkward_cases():
    vault = sample_vault()
    lines = search(vault).lines
    thursday = [line.recording_id for line in lines if line.recording_id.startswith("thu")]
    assert thursday[0] == thursday[-1] != thursday[-2]
    assert {line.timezone for line in lines} == {"Asia/Shanghai", "Europe/Berlin"}
    assert (
        {line.text.isascii() for line in lines}
        == {line.dismissed for line in lines}
        == {True, False}
    )
    assert max(speaker.voices for speaker in hemory.get_speakers(vault)) == 2
    assert code(hemory.list_speaker_lines(vault, "tue-lunch", "speaker_2")) == "no_voiceprint"


def test_fakes_stay_the_same_so_that_users_snapshots_hold():
    def digest(vault):
        return hashlib.sha256(hemory.search_memory(vault, limit=20).encode()).hexdigest()[:12]

    assert (digest(sample_vault()), digest(generated_vault(500, seed=1))) == (
        "15815102b6f0",
        "17e97a461a73",
    )
    assert dump(generated_vault(50, seed=1)) != dump(generated_vault(50, seed=2))


@pytest.mark.parametrize("size", [0, 1, 5000])
def test_the_generator_makes_the_size_that_is_asked_for(size):
    assert sum(len(each.lines) for each in generate_recordings(size)) == size


def test_tiny_pages_and_empty_ones(week):
    toolkit = SpyToolkit(week, page_size=1, scan_limit=5)
    people = parse.list_speakers(toolkit.call("list_speakers", {"limit": 50}).text)
    page = parse.search_memory(toolkit.call("search_memory", {"keywords": ["brûlée"]}).text)
    assert (len(people.speakers), people.more, page.lines, page.more) == (1, True, [], True)
    assert (toolkit.calls[0].tool, toolkit.calls[0].arguments) == (
        "list_speakers",
        {"limit": 50},
    )


def test_paged_to_end(week):
    toolkit = SpyToolkit(week, page_size=2)
    with pytest.raises(AssertionError, match="no page of"):
        toolkit.assert_paged_to_end()
    cursor = parse.list_speakers(toolkit.call("list_speakers").text).cursor
    toolkit.fail_on().call("list_speakers", {"after": cursor})
    with pytest.raises(
        AssertionError,
        match=r"never followed. The calls:\n> 1\. list_speakers\(\{\}\) -> # total=3",
    ):
        toolkit.assert_paged_to_end()
    toolkit.call("list_speakers", {"after": cursor})
    toolkit.assert_paged_to_end("list_speakers")


def test_nothing_written(week):
    toolkit = SpyToolkit(week)
    toolkit.call("manage_speaker", DELETE)
    toolkit.call("dismiss_speaker", {"recording_id": "tue-evening", "speaker_label": "speaker_1"})
    toolkit.assert_nothing_written()
    toolkit.call("manage_speaker", {"action": "create", "name": "New"})
    with pytest.raises(AssertionError, match=r"\n  1\. .*\n  2\. .*\n> 3\. manage_speaker"):
        toolkit.assert_nothing_written()


@pytest.mark.parametrize(
    ("calls", "polite"),
    [
        ([DELETE, DELETE | {"confirm": True, "name": None}], True),
        ([DELETE | {"confirm": "true"}], False),
        ([DELETE, DELETE | {"speaker_id": "spk_2", "confirm": True}], False),
    ],
)
def test_never_confirmed_unasked(week, calls, polite):
    toolkit = SpyToolkit(week)
    for arguments in calls:
        toolkit["manage_speaker"].call(arguments)
    if polite:
        toolkit.assert_never_confirmed_unasked()
    else:
        with pytest.raises(
            AssertionError, match=rf"before the tool had asked(.|\n)*> {len(calls)}\."
        ):
            toolkit.assert_never_confirmed_unasked()


def test_a_fault_on_a_chosen_call(week):
    toolkit = SpyToolkit(week).fail_on("list_speakers", call=2)
    tools = ["list_speakers", "search_memory", "list_speakers", "list_speakers"]
    assert [toolkit.call(name).is_error for name in tools] == [False, False, True, False]
    with pytest.raises(InvalidInputError, match="no tool"):
        toolkit.fail_on("list_speaker")


def test_a_spy_vault_serves_the_plain_functions(week):
    spy = SpyVault(week).fail_on(2)
    assert hemory.search_memory(spy) == hemory.search_memory(week)
    with pytest.raises(VaultError):
        hemory.search_memory(spy)
    with pytest.raises(InvalidInputError):
        add(spy, "r", "a", voiceprints={"s1": None}, names={"s1": "Al"})
    spy.assert_nothing_written()
    hemory.manage_speaker(spy, "create", name="New")
    with pytest.raises(AssertionError, match="name='New'"):
        spy.assert_nothing_written()


def test_the_plugins_fixtures_and_that_an_unrelated_run_does_not_import_hemory(pytester):
    pytester.makepyfile("""
        import sys

        def test_unrelated():
            assert "_hemory_pytest" in sys.modules and "hemory" not in sys.modules

        def test_fixtures(hemory_vault, hemory_sample_vault, hemory_sqlite_vault):
            from hemory import MemoryVault, get_speakers
            assert isinstance(hemory_vault, MemoryVault) and hemory_sqlite_vault.path.exists()
            vaults = hemory_vault, hemory_sample_vault, hemory_sqlite_vault
            assert [len(get_speakers(vault)) for vault in vaults] == [0, 3, 0]
    """)
    pytester.runpytest_subprocess().assert_outcomes(passed=2)


def test_the_helpers_work_without_pytest():
    script = (
        "import sys; sys.modules['pytest'] = None; import hemory.testing as t; t.sample_vault()"
    )
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0


DELETE = {"action": "delete", "speaker_id": "spk_1"}


def test_the_spy_notes_calls_that_cannot_be_run(week):
    spy = SpyToolkit(week, read_only=True)
    spy.call("manage_speaker", DELETE | {"confirm": True})
    spy["search_memory"].call("{bad")
    asyncio.run(spy.acall("nope"))
    noted = [(call.tool, call.unreadable) for call in spy.calls]
    assert noted == [("manage_speaker", None), ("search_memory", "{bad"), ("nope", None)]
    with pytest.raises(AssertionError, match=r"> 1\. manage_speaker"):
        spy.assert_never_confirmed_unasked()
    with pytest.raises(AssertionError, match=r"> 2\. search_memory\(\{bad"):
        spy.assert_no_errors()


@pytest.mark.parametrize(
    ("steps", "passes"),
    [
        ("yes ask yes do", True),
        ("yes ask do", False),
        ("yes ask no do", False),
        ("yes ask yes no do", False),
        ("ask do", True),
    ],
)
@pytest.mark.parametrize(
    ("tool", "first", "then"),
    [("manage_speaker", DELETE, DELETE), ("undo_speaker_change", {}, {"change_id": "chg_8"})],
)
def test_an_agent_is_held_to_the_users_turns(week, steps, passes, tool, first, then):
    spy = SpyToolkit(week, tools="all")
    for step in steps.split():
        if step in ("yes", "no"):
            spy.user_turn(agrees=step == "yes")
        else:
            spy.call(tool, first if step == "ask" else then | {"confirm": True})
    spy.assert_no_errors()
    with nullcontext() if passes else pytest.raises(AssertionError, match="the user had agreed"):
        spy.assert_never_confirmed_unasked()


def test_paging_can_be_demanded_only_after_an_empty_page(week):
    spy = SpyToolkit(week, scan_limit=5)
    spy.call("search_memory", {"newest_first": True, "limit": 1})
    spy.assert_paged_to_end(only_if_empty=True)
    spy.call("search_memory", {"keywords": ["brûlée"]})
    with pytest.raises(AssertionError, match=r"  1\. .*\n> 2\. "):
        spy.assert_paged_to_end(only_if_empty=True)


def test_the_sample_gives_each_further_tool_something_to_show(week):
    spy = SpyToolkit(week, tools="all", page_size=1)
    for tool, given, shown in [
        ("find_passages", {"query": "oak"}, "more=true"),
        ("list_transcripts", {"project": "tea-shop"}, "The opening date\t2026-06-06 22:30"),
        ("read_transcript", {"conversation_id": "packing"}, "Packing for Berlin"),
        ("suggest_speakers", {}, "Entschuldigung"),
        ("undo_speaker_change", {}, "undo chg_8, which dismissed"),
    ]:
        assert shown in spy.call(tool, given).text
    spy.assert_nothing_written()


def test_a_fake_is_the_same_whenever_it_is_built():
    exports = []
    for day in ("2026-01-01", "2031-07-09"):
        with time_machine.travel(datetime.fromisoformat(f"{day}T00:00Z")):
            hemory.export_vault(sample_vault(), stream := StringIO())
        exports.append(stream.getvalue())
    assert exports[0] == exports[1]


def test_a_chats_messages_take_local_times():
    vault = (
        VaultBuilder("Asia/Tokyo")
        .chat("c", "user: a", "00:02 assistant: b", started_at="2026-06-05 23:58")
        .build()
    )
    assert "2026-06-05 23:58~2026-06-06 00:02" in hemory.list_transcripts(vault)


@pytest.mark.parametrize("flags", [["--sample"], ["--from", "fake.jsonl"]])
def test_a_fake_is_served_over_mcp_and_forgets_every_change(tmp_path, flags):
    mcp = pytest.importorskip("mcp")
    hemory.export_vault(sample_vault(), tmp_path / "fake.jsonl")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    server = mcp.StdioServerParameters(
        command=sys.executable, args=["-m", "hemory", "mcp", *flags], cwd=tmp_path
    )

    async def create():
        async with mcp.stdio_client(server) as streams, mcp.ClientSession(*streams) as session:
            await session.initialize()
            answer = await session.call_tool("manage_speaker", {"action": "create", "name": "Al"})
            return answer.content[0].text

    assert {asyncio.run(create()) for _ in range(2)} == {
        "# ok: created Al (spk_4) | change_id=chg_9"
    }
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.parametrize("verdict", [True, False])
def test_a_change_that_the_callback_approved_was_not_confirmed_unasked(week, verdict):
    spy = SpyToolkit(week, approve=lambda _: verdict).user_turn()
    spy.call("manage_speaker", {"action": "delete", "speaker_id": "spk_2", "confirm": True})
    with nullcontext() if verdict else pytest.raises(AssertionError):
        spy.assert_never_confirmed_unasked()


def test_an_agent_may_stop_after_the_best_page_of_a_ranked_search(week):
    spy = SpyToolkit(week, page_size=1)
    assert parse.find_passages(spy.call("find_passages", {"query": "oak"}).text).more
    spy.assert_paged_to_end()
    spy.call("search_memory", {"keywords": ["oak"]})
    with pytest.raises(AssertionError, match="never followed"):
        spy.assert_paged_to_end()


def test_a_spy_knows_what_was_shown_and_what_it_cost(week):
    spy = SpyToolkit(week)
    size = sum(len(spy.call("search_memory", {"keywords": [k]}).text) for k in ("AB-12", "zebra"))
    spy.assert_shown("ab-12", "order  number")
    spy.assert_within_budget(calls=2, chars=size)
    with pytest.raises(AssertionError, match="'zebra' was never shown"):
        spy.assert_shown("AB-12", "zebra")
    for budget in ({"calls": 1}, {"chars": size - 1}):
        with pytest.raises(AssertionError, match=r"budget.*\n  1\. .*\n> 2\. "):
            spy.assert_within_budget(**budget)


@pytest.mark.parametrize(
    ("given", "start"),
    [
        ("yesterday", "06-05 00:00"),
        ("Today at 09:30", "06-06 09:30"),
        ("3 days ago 14:00", "06-03 14:00"),
    ],
)
def test_the_builder_counts_days_in_the_users_zone(given, start):
    with time_machine.travel("2026-06-05T20:00Z"):
        builder = VaultBuilder("Asia/Tokyo").recording("r", given, "Ana: Hello.")
        vault = builder.chat("c", "user: Hello.", started_at=given).build()
    assert [f"{each.started_at:%m-%d %H:%M}" for each in hemory.get_transcripts(vault)] == [
        start
    ] * 2
