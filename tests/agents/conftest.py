import io
import sys

import pytest

from tests.helpers import main


@pytest.fixture(autouse=True)
def programs(tmp_path, monkeypatch):
    """The only folder in PATH, so that no test can start an installed agent."""
    (folder := tmp_path / "bin").mkdir()
    monkeypatch.setenv("PATH", str(folder))
    monkeypatch.delenv("HEMORY_VAULT", raising=False)
    return folder


@pytest.fixture
def run(capsys, monkeypatch):
    """Runs a command, and gives its status, its output and its remarks."""

    def run(*arguments, typed=b""):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(typed), "ascii"))
        return main(list(map(str, arguments))), *capsys.readouterr()

    return run
