import itertools
import json

import pytest
from hypothesis import HealthCheck, settings

from hemory import MemoryVault, SQLiteVault

pytest_plugins = ["pytester"]

AGENTS_VARIABLES = """CLAUDE_CONFIG_DIR CODEX_HOME GEMINI_CLI_HOME PI_CODING_AGENT_DIR
PI_CODING_AGENT_SESSION_DIR COPILOT_HOME""".split()
_HOMES = itertools.count()

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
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


@pytest.fixture(params=["memory", "sqlite"])
def new_vault(request, new_sqlite_vault):
    return MemoryVault if request.param == "memory" else new_sqlite_vault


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
