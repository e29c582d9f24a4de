"""What only a server has: many vaults, many hosts, and faults. Other tests run on it as well."""

import signal
import socket
import subprocess
import sys
import threading
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from datetime import UTC, datetime, timedelta
from io import StringIO
from itertools import count
from random import Random

import pytest

from hemory import (
    InvalidInputError,
    ReadOnlyError,
    Toolkit,
    VaultError,
    Voiceprint,
    add_recordings,
    find_passages,
    forget,
    iter_recordings,
    manage_speaker,
    restore_vault,
    transcript_search,
)
from hemory.testing import generate_recordings, sample_vault
from tests import postgres as servers
from tests.helpers import CountingVault, add, code, dump, main, recording, search, texts
from tests.internals import contract_data, loading, text_rules
from tests.shared import ROOT

_DATABASES = count()


@pytest.fixture
def pg(server):
    from hemory import postgres

    return postgres


@pytest.fixture
def database(server):
    server.run_sql(f"CREATE DATABASE {(name := f'empty{next(_DATABASES)}')}")
    return name


@pytest.fixture
def own_server(server):
    with servers.Server() as own:
        yield own


def test_importing_hemory_loads_none_of_it():
    code = (
        "import sys, importlib.metadata as metadata; from hemory import *\n"
        "metadata.entry_points(group='console_scripts')['hemory'].load()\n"
        "print([m for m in sys.modules if 'psycopg' in m or 'postgres' in m])"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"


def test_vaults_are_apart_and_can_be_listed_and_dropped(pg, server, database):
    url, names = server.url(database), ["a", "A", "a' OR true --", "?%s\\", "茶"]
    assert pg.list_vaults(url) == []
    vaults = [pg.PostgresVault(url, name) for name in names]
    for number, vault in enumerate(vaults):
        add(vault, "r", f"shared own{number}", "shared", names={"s1": "Ana"})
        vault.conversations.save("c", [{"content": f"shared own{number}"}])
    cursor, before = search(vaults[0], "own", "shared", limit=1).cursor, dump(vaults[1])
    assert texts(vaults[1], after=cursor) == ["shared"]
    for ask in (
        find_passages,
        transcript_search,
        lambda vault, word: str(texts(vault, word, "' | 1x:*")),
    ):
        assert [n for n in range(5) if f"own{n}" in ask(vaults[2], "shared")] == [2]
    assert (pg.drop_vault(url, "a"), pg.drop_vault(url, "a"), dump(vaults[1])) == (
        True,
        False,
        before,
    )
    assert pg.list_vaults(url) == sorted(names[1:])
    with pytest.raises(VaultError, match="has been dropped"):
        add(vaults[0], "r2", "late")
    for name, vault in zip(names, vaults, strict=True):
        pg.drop_vault(url, name)
        vault.close()
    tables = server.run_sql(
        "SELECT tablename FROM pg_tables WHERE schemaname = 'hemory'", database=database
    )
    assert [
        t for (t,) in tables if server.run_sql(f"SELECT 1 FROM hemory.{t}", database=database)
    ] == ["format"]


def test_an_export_moves_a_vault_either_way(new_postgres_vault, new_sqlite_vault):
    manage_speaker(
        first := sample_vault(new_sqlite_vault()), "delete", speaker_id="spk_2", confirm=True
    )
    restore_vault(second := new_postgres_vault(), StringIO(dump(first)))
    restore_vault(third := new_sqlite_vault(), StringIO(dump(second)))
    assert dump(first) == dump(second) == dump(third)
    second.compact()
    assert "Keeps the books" not in dump(second)


def test_read_only_creates_and_changes_nothing(pg, server, database):
    url = server.url(database)
    with pytest.raises(VaultError, match="no vault 'default'"):
        pg.PostgresVault(url, read_only=True)
    assert (
        server.run_sql("SELECT 1 FROM pg_namespace WHERE nspname = 'hemory'", database=database)
        == []
    )
    with (
        pg.PostgresVault(url, timezone="UTC") as vault,
        pg.PostgresVault(url, timezone="Asia/Tokyo", read_only=True) as reading,
    ):
        add(vault, "r", "Hello")
        assert [search(each).lines[0].timezone for each in (reading, vault)] == [
            "Asia/Tokyo",
            "UTC",
        ]
        with pytest.raises(ReadOnlyError):
            add(reading, "r2", "Hello")
    with pytest.raises(VaultError, match="closed"):
        texts(vault)


WORKER = """
import sys, hemory
from hemory.postgres import PostgresVault
vault = PostgresVault(sys.argv[1])
for n in range(15):
    prints = {"a": hemory.Voiceprint([float(n == axis) for axis in range(15)], "m", 0.9)}
    lines = [hemory.Line(0, 1, "a", "Hello")]
    new = hemory.Recording(f"{sys.argv[2]}-{n}", "2026-06-05T09:00Z", None, lines, prints)
    hemory.add_recording(vault, new)
"""


def test_hosts_that_start_at_once_create_one_schema_and_lose_no_write(pg, server, database):
    url = server.url(database)
    hosts = [
        subprocess.Popen([sys.executable, "-c", WORKER, url, str(n)], cwd=ROOT) for n in range(4)
    ]
    assert [host.wait() for host in hosts] == [0] * 4
    with pg.PostgresVault(url) as vault:
        assert len(texts(vault, "hello")) == 60
        assert "total=15" in Toolkit(vault).call("list_unidentified_speakers").text


def test_a_later_step_is_applied_once_and_then_shuts_this_release_out(
    pg, server, database, monkeypatch, caplog
):
    from tests.internals import postgres_schema

    caplog.set_level("INFO", "hemory")
    url, later = server.url(database), postgres_schema.CURRENT_FORMAT + 1
    with pg.PostgresVault(url) as vault:
        with monkeypatch.context() as patch, ThreadPoolExecutor(4) as hosts:
            patch.setattr(postgres_schema, "CURRENT_FORMAT", later)
            list(hosts.map(lambda _: pg.PostgresVault(url).close(), range(4)))
        assert caplog.text.count(f"from format {later - 1} to {later}") == 1
        for use in (lambda: texts(vault), lambda: pg.PostgresVault(url)):
            with pytest.raises(VaultError, match=rf"format {later}.*upgrade hemory"):
                use()


def test_writers_that_wait_for_one_vault_do_not_stall_another(pg, server):
    from psycopg_pool import ConnectionPool

    with (
        ConnectionPool(server.url(), min_size=2, max_size=2, timeout=5, open=True) as pool,
        ThreadPoolExecutor(6) as threads,
    ):
        busy, other = pg.PostgresVault(pool, "busy"), pg.PostgresVault(pool, "other")
        with busy.write():
            waiting = [threads.submit(add, busy, f"r{n}", "Hello") for n in range(6)]
            threading.Event().wait(0.1)
            add(other, "r", "Hello")
            assert not any(each.done() for each in waiting)
        assert [each.result().status for each in waiting] == ["added"] * 6
        with pool.connection() as returned:
            assert not returned.autocommit


def test_a_server_killed_during_a_load_loses_nothing_acknowledged(pg, own_server, monkeypatch):
    from tests.internals import PostgresTransaction

    finish, commits = PostgresTransaction.finish, count()

    def kill_at_the_third(writer):
        finish(writer)
        if next(commits) == 2:
            writer._session.ask_all([])  # so that only COMMIT is left to send
            own_server.kill()

    recordings = [recording(f"r{n}", "Hello") for n in range(9)]
    with pg.PostgresVault(own_server.url()) as vault:
        monkeypatch.setattr(loading, "BATCH_RECORDINGS", 2)
        monkeypatch.setattr(PostgresTransaction, "finish", kill_at_the_third)
        with pytest.raises(VaultError, match="may or may not"):
            add_recordings(vault, recordings)
        assert code(Toolkit(vault).call("search_memory").text) == "vault_unavailable"
        own_server.start()
        assert len(texts(vault, "hello")) == 4
        add_recordings(vault, recordings)
        assert list(iter_recordings(vault)) == recordings


def test_dropped_connections_and_timeouts_leave_the_next_call_working(pg, server, database):
    from psycopg_pool import ConnectionPool

    drop = (
        f"SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE datname = '{database}'"
    )
    with ConnectionPool(server.url(database), min_size=3, open=True) as pool:
        add(vault := pg.PostgresVault(pool), "r", "Hello")
        server.run_sql(drop)
        assert texts(vault) == ["Hello"]
        with pytest.raises(VaultError, match="PostgreSQL"), vault.write() as writer:  # noqa: PT012
            writer.delete_lines(1)
            server.run_sql(drop)
        pool.check()
        impatient = pg.PostgresVault(server.url(database) + "&options=-cstatement_timeout%3D200")
        with pool.connection() as blocker, impatient:
            blocker.execute("LOCK hemory.blocks")
            with pytest.raises(VaultError, match="timeout"):
                texts(impatient)
            blocker.rollback()
            assert texts(impatient) == texts(vault) == ["Hello"]


def test_a_wrong_encoding_is_refused(pg, server):
    server.run_sql("CREATE DATABASE ascii ENCODING 'SQL_ASCII' TEMPLATE template0")
    with pytest.raises(VaultError, match=r"encoding is SQL_ASCII.*UTF8"):
        pg.PostgresVault(server.url("ascii"))


@pytest.mark.parametrize("password", ["hunter2", "hunter2%zz", "x@hunter2", "hunter2/x"])
def test_a_password_is_never_shown(pg, server, password, capsys, caplog):
    url = server.url("missing", f"postgres:{password}")
    with pytest.raises((VaultError, InvalidInputError)) as raised:
        pg.PostgresVault(url)
    assert main(["info", "--vault", url]) == 1
    with pg.PostgresVault(server.url(user="postgres:hunter2")) as vault:
        shown = [
            *traceback.format_exception(raised.value),
            repr(vault),
            *capsys.readouterr(),
            caplog.text,
        ]
    assert "hunter2" not in "".join(shown)


def test_another_fold_is_read_without_the_indexes_and_then_rebuilt(new_postgres_vault, monkeypatch):
    def answers():
        return [Toolkit(vault, tools="all").call(*call).text for call in contract_data.READS]

    vault = sample_vault(new_postgres_vault())
    before = answers()
    monkeypatch.setattr(text_rules, "FOLD_VERSION", "another")
    assert answers() == before
    for rebuild in (vault.compact, vault.reindex):
        rebuild()
        assert answers() == before


def test_a_huge_message_of_many_trigrams_is_found(new_postgres_vault):
    huge = "".join(chr(0x4E00 + n * n % 20_011) + chr(0x4E00 + n % 19_997) for n in range(60_000))
    (vault := new_postgres_vault()).conversations.save(
        "c", [{"content": f"{huge} {'w' * 1500} quokka"}]
    )
    assert all("quokka" in ask(vault, "quokka") for ask in (transcript_search, find_passages))


def test_centroids_stay_cached_for_many_vaults(new_postgres_vault):
    vaults = [CountingVault(new_postgres_vault()) for _ in range(20)]
    for id in ("first", "second"):
        for vault in vaults:
            vault.calls.clear()
            add(vault, id, "Hello", voiceprints={"s1": Voiceprint([1, 0], "m", 0.9)})
    assert not [
        call
        for vault in vaults
        for call in vault.calls
        if call[0] == "all" and "Centroid" in str(call[1])
    ]


def test_a_tool_call_takes_few_round_trips_whatever_its_page_holds(new_postgres_vault, monkeypatch):
    from tests.internals import Session

    add_recordings(vault := sample_vault(new_postgres_vault()), generate_recordings(20_000))
    vault.conversations.save("long", [{"role": "user", "content": "tea"}] * 2_000)
    toolkit, trips, ask_all = Toolkit(vault, tools="all"), [], Session.ask_all
    monkeypatch.setattr(Session, "ask_all", lambda *given: trips.append(1) or ask_all(*given))
    window = {"started_at": "2026-01-02T10:00Z", "ended_at": "2026-07-01T00:00Z"}
    voice = {"recording_id": "rec_000001", "speaker_label": "speaker_1"}
    calls = [
        *contract_data.READS,
        ("label_speaker", voice | {"speaker_id": "spk_1"}),
        ("search_memory", window | {"keywords": ["dentist"], "speaker_id": "spk_1", "limit": 1000}),
        (
            "find_passages",
            {"query": "What did Noor say about the tea, the umbrela and the dentsit?"},
        ),
        ("find_passages", window | {"query": '"the budget"', "speaker": "Noor"}),
        ("list_transcripts", window | {"keywords": ["the", "tea", *"abcdefghij"]}),
        ("read_transcript", {"conversation_id": "long"}),
        ("manage_speaker", {"action": "delete", "speaker_id": "spk_1", "confirm": True}),
        ("undo_speaker_change", {"confirm": True}),
        ("suggest_speakers", {}),
    ]
    many = {}
    for name, given in calls:
        if toolkit[name].read_only:
            toolkit.call(name, given)  # a process keeps the heads of the index
        trips.clear()
        toolkit.call(name, given)
        # A read ends with a rollback, which is sent another way.
        taken = len(trips) + toolkit[name].read_only
        if taken > (17 if name == "find_passages" else 11):
            many[f"{name} {given}"] = taken
    assert many == {}, many


def test_a_page_reads_few_rows_though_the_planner_would_sort(pg, server, database, monkeypatch):
    from tests.internals import Session

    counted = "SELECT sum(seq_tup_read + idx_tup_fetch) FROM pg_stat_xact_user_tables"
    read, ask_all = [], Session.ask_all

    def counting(session, queries):
        [(before,)], *results, [(after,)] = ask_all(session, [counted, *queries, counted])
        read.append(after - before)
        return results

    def small(number):
        start = datetime(2026, 1, 1, tzinfo=UTC) + timedelta(hours=number)
        return recording(
            f"rec_{number}", "coffee " * 200 if number % 6 else "tea", started_at=start
        )

    with pg.PostgresVault(server.url(database)) as vault:
        add_recordings(vault, map(small, Random(0).sample(range(2_000), 2_000)))
        server.run_sql("ANALYZE", database=database)
        monkeypatch.setattr(Session, "ask_all", counting)
        for name, given in [
            ("search_memory", {"limit": 20}),
            ("search_memory", {"keywords": ["tea"], "limit": 30}),
            ("search_memory", {"keywords": ["tea"], "limit": 30, "newest_first": True}),
            ("list_transcripts", {}),
            ("list_transcripts", {"started_at": "2026-01-02T00:00Z"}),
        ]:
            read.clear()
            assert "rec_" in Toolkit(vault, tools="all").call(name, given).text
            assert 0 < sum(read) < 1_000, (name, given)


def test_the_commands_take_a_url(server, capsys, tmp_path):
    def run(*command, name="commands"):
        status = main([*map(str, command), "--vault", server.url(), "--vault-name", name])
        return status, "".join(capsys.readouterr())

    assert run("info")[1].startswith("hemory: 'commands': no such vault")
    assert run("import", ROOT / "examples/transcripts", "--timezone", "UTC")[0] == 0
    assert run("forget", "--containing", "shelves", "--yes", "--compact")[0] == 0
    assert run("export", tmp_path / "all.jsonl")[0] == 0
    assert run("restore", tmp_path / "all.jsonl", name="copy")[1].startswith("vault: copy\n")
    assert run("search", name="copy") == run("search")
    assert "only a file can be checked" in run("check")[1]
    assert run("check", "--reindex") == (0, "ok\n")


def test_no_idle_connection_shows_what_was_written_as_its_last_query(pg, server, database):
    activity = f"SELECT query FROM pg_stat_activity WHERE datname = '{database}'"
    with pg.PostgresVault(server.url(database)) as vault:
        for call in (
            lambda: add(vault, "r", "It is zorblaxitis.", title="Zorblaxitis"),
            lambda: vault.conversations.append("c", [{"content": "zorblaxitis"}]),
            lambda: manage_speaker(vault, "create", name="Al", notes="Has zorblaxitis."),
            lambda: find_passages(vault, "zorblaxitis"),
            lambda: forget(vault, containing="zorblaxitis"),
        ):
            call()
            assert server.run_sql(activity) in ([("COMMIT",)], [("ROLLBACK",)])


def test_no_table_and_no_statistic_holds_what_was_erased(pg, server, database):
    with pg.PostgresVault(server.url(database)) as vault:
        for id in ("r1", "r2", "r3"):
            add(vault, id, "It is zorblaxitis.", "Oh.", title="Zorblaxitis", names={"s1": id})
            vault.conversations.save(id, [{"content": "zorblaxitis"}, {"content": "Oh."}])
        server.run_sql("ANALYZE", database=database)
        listing = "SELECT 'hemory.' || tablename FROM pg_tables WHERE schemaname = 'hemory'"
        tables = [
            "pg_stats",
            "pg_stats_ext",
            *(t for (t,) in server.run_sql(listing, database=database)),
        ]
        every_row = " UNION ALL ".join(f"SELECT t::text FROM {table} t" for table in tables)
        sampled = "SELECT tablename, attname FROM pg_stats WHERE schemaname = 'hemory'"
        assert server.run_sql(sampled, database=database) == []  # which would mislead on a new one
        assert "orblaxitis" in str(server.run_sql(every_row, database=database))
        forget(vault, containing="zorblaxitis")
        assert [
            row for row in server.run_sql(every_row, database=database) if "orblaxitis" in row[0]
        ] == []


class Proxy:
    """Passes bytes between clients and the server until it is told to go silent."""

    def __init__(self, server):
        self.is_silent, self._sockets = False, [socket.create_server(("127.0.0.1", 0))]
        self.url = f"postgresql://postgres@127.0.0.1:{self._sockets[0].getsockname()[1]}/postgres"
        threading.Thread(target=self._accept, args=[server], daemon=True).start()

    def _accept(self, server):
        with suppress(OSError):
            while True:
                near, far = self._sockets[0].accept()[0], socket.socket(socket.AF_UNIX)
                far.connect(str(server.folder / ".s.PGSQL.5432"))
                self._sockets += [near, far]
                for ends in [(near, far), (far, near)]:
                    threading.Thread(target=self._pass_on, args=ends, daemon=True).start()

    def _pass_on(self, source, target):
        with suppress(OSError):
            while (data := source.recv(65_536)) and not self.is_silent:
                target.sendall(data)

    def close(self):
        for each in self._sockets:
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)
            each.close()


def test_each_end_gives_up_one_that_has_gone_silent(pg, server, monkeypatch):
    from tests.internals import postgres_session

    monkeypatch.setattr(postgres_session, "SILENT_SECONDS", 1)
    with closing(Proxy(server)) as proxy, pg.PostgresVault(proxy.url, "silent") as far:
        add(far, "r", "Hello")
        with pytest.raises(VaultError, match="no answer"), far.write() as writer:  # noqa: PT012
            writer.delete_lines(1)
            proxy.is_silent = True
        with pg.PostgresVault(server.url(), "silent") as near:
            add(near, "s", "Again")  # though the server has seen no end of that connection
        proxy.is_silent = False
        assert texts(far) == ["Hello", "Again"]


def test_what_libpq_is_told_wins_over_our_defaults(server, monkeypatch):
    from tests.internals import OwnConnections

    def settings():
        with OwnConnections(server.url()).getconn() as connection:
            given = connection.info.get_parameters()
            return given["connect_timeout"], connection.info.parameter_status("application_name")

    assert settings() == ("10", "hemory")
    monkeypatch.setenv("PGCONNECT_TIMEOUT", "77")
    monkeypatch.setenv("PGAPPNAME", "shop")
    assert settings() == ("77", "shop")


def test_a_publication_is_no_obstacle_and_a_read_only_database_is_respected(pg, server, database):
    server.run_sql("CREATE PUBLICATION p FOR ALL TABLES", database=database)
    with pg.PostgresVault(server.url(database)) as vault:
        add(vault, "r", "Hello", "Goodbye")
        forget(vault, containing="Goodbye")
    server.run_sql(f"ALTER DATABASE {database} SET default_transaction_read_only = on")
    with pg.PostgresVault(server.url(database)) as vault:
        with pytest.raises(ReadOnlyError):
            add(vault, "s", "More")
        assert texts(vault) == ["Hello"]


def test_ctrl_c_costs_the_pool_no_connection(pg, server, database):
    import psycopg
    from psycopg_pool import ConnectionPool

    def backend():
        with pool.connection(timeout=5) as connection:
            return connection.info.backend_pid

    def signal_at(frame, event, argument):
        is_resumed = frame.f_code.co_flags & 0x20
        if event == "call" and not is_resumed and next(points) == at:
            signal.raise_signal(signal.SIGINT)

    usual = signal.signal(signal.SIGINT, signal.default_int_handler)
    with ConnectionPool(server.url(database), min_size=1, open=True) as pool:
        vault, first = pg.PostgresVault(pool), backend()
        for at in count():
            points = count()
            with suppress(KeyboardInterrupt):
                sys.setprofile(signal_at)
                vault.conversations.list()
                sys.setprofile(None)
                break
            sys.setprofile(None)
            assert backend() == first, at
        with psycopg.connect(server.url(database)) as blocker:
            blocker.execute("LOCK hemory.conversations")
            threading.Timer(
                0.1, signal.pthread_kill, [threading.get_ident(), signal.SIGINT]
            ).start()
            with pytest.raises(KeyboardInterrupt):
                vault.conversations.list()
        assert (backend(), at > 50) == (first, True)
    signal.signal(signal.SIGINT, usual)
