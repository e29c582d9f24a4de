import gc
import itertools
import json
import os
from contextlib import suppress

import pytest
from hypothesis import HealthCheck, Phase, settings

from hemory import MemoryVault, SQLiteVault
from tests import postgres
from tests.internals import sqlite_file

# MCP's client gives its servers the `sys.stderr` of the moment when it was imported. In a test
# with `capsys` that is no real file, and no later test could start a server.
with suppress(ImportError):
    import mcp.client.stdio  # noqa: F401

pytest_plugins = ["pytester"]

AGENTS_VARIABLES = """CLAUDE_CONFIG_DIR CODEX_HOME GEMINI_CLI_HOME PI_CODING_AGENT_DIR
PI_CODING_AGENT_SESSION_DIR COPILOT_HOME XDG_CONFIG_HOME XDG_DATA_HOME APPDATA VSCODE_APPDATA
VSCODE_PORTABLE CURSOR_CONFIG_DIR OPENCODE_DB CLINE_DIR CLINE_DATA_DIR CLINE_SESSION_DATA_DIR
QWEN_RUNTIME_DIR QWEN_HOME FACTORY_HOME_OVERRIDE OPENCLAW_STATE_DIR OPENCLAW_HOME
OPENCLAW_PROFILE XDG_CACHE_HOME HEMORY_VAULT HEMORY_VAULT_NAME""".split()
# The quick run has these on SQLite as well as in memory, and all other tests in memory alone.
ABOUT_STORAGE = ("tests/storage/", "tests/test_vault_contract.py")
_HOMES, _NAMES = itertools.count(), itertools.count()

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    phases=[Phase.explicit, Phase.generate],  # shrinking a long history takes many minutes
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    """A scratch home folder, so that no test can come upon the logs of whoever runs it."""
    folder = tmp_path_factory.getbasetemp() / f"home-{next(_HOMES)}"
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(folder))
    for variable in AGENTS_VARIABLES:
        monkeypatch.delenv(variable, raising=False)
    return folder


@pytest.fixture(scope="session", autouse=True)
def _subprocesses_keep_their_bytecode():
    """Compiling hemory anew would take most of the time of each process that a test starts."""
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
        yield


@pytest.fixture(scope="session", autouse=True)
def _commits_do_not_wait_for_the_disk():
    """Only a power cut could tell. tests/storage/test_file.py checks the real setting."""
    connect = sqlite_file.connect

    def without_fsync(*arguments, **options):
        db = connect(*arguments, **options)
        db.execute("PRAGMA synchronous = OFF")
        return db

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sqlite_file, "connect", without_fsync)
        yield


def pytest_collection_finish():
    gc.freeze()  # or each full collection of garbage would walk through thousands of test items


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Mark what the quick run leaves out: PostgreSQL, the real data, and rules again on SQLite."""
    for item in items:
        uses_a_server = "server" in item.fixturenames or "postgres" in item.nodeid.lower()
        uses_real_data = "shared_file" in item.function.__code__.co_names
        backend = item.callspec.params.get("new_vault") if hasattr(item, "callspec") else None
        repeats_a_rule = backend == "sqlite" and not item.nodeid.startswith(ABOUT_STORAGE)
        if uses_a_server or uses_real_data or repeats_a_rule:
            item.add_marker("long")


@pytest.fixture
def new_sqlite_vault(tmp_path):
    """Opens vault files, each a new one unless a path is given, and closes them afterwards."""
    opened, numbers = [], itertools.count()

    def open_vault(timezone=None, *, path=None, **options):
        opened.append(SQLiteVault(path or tmp_path / f"{next(numbers)}.db", timezone, **options))
        return opened[-1]

    yield open_vault
    for vault in opened:
        vault.close()


@pytest.fixture(scope="session")
def server():
    if not postgres.programs():
        missing = pytest.fail if os.environ.get("HEMORY_REQUIRE_POSTGRES") else pytest.skip
        missing("PostgreSQL's server, or the extra 'postgres', is not installed")
    with postgres.Server("fsync=off") as server:
        yield server


@pytest.fixture(scope="session")
def pool(server):
    from psycopg_pool import ConnectionPool

    with ConnectionPool(server.url(), min_size=2, max_size=8, open=True) as pool:
        yield pool


@pytest.fixture
def new_postgres_vault(pool):
    """Each is a new vault in the one database, among those of all the earlier tests."""
    from hemory.postgres import PostgresVault

    return lambda timezone=None: PostgresVault(pool, f"vault {next(_NAMES)}", timezone)


@pytest.fixture(params=["memory", "sqlite", "postgres"])
def new_vault(request):
    if request.param == "memory":
        return MemoryVault
    return request.getfixturevalue(f"new_{request.param}_vault")


@pytest.fixture
def vault(new_vault):
    return new_vault()


@pytest.fixture
def week(vault):
    from hemory.testing import sample_vault

    return sample_vault(vault)


@pytest.fixture
def write(tmp_path):
    def write(content, name="transcript.txt"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        text = content if isinstance(content, str | bytes) else json.dumps(content)
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return path

    return write
