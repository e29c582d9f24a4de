"""What was written against a release goes on working."""

import os
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from hemory.testing import VaultContract
from tests.fixtures import release_0_1_0
from tests.fixtures.release_0_1_0.backend import RowVault

RELEASE = Path(release_0_1_0.__file__).parent


def test_a_program_of_0_1_0_prints_what_it_printed_then(tmp_path):
    printed = subprocess.check_output(
        [sys.executable, RELEASE / "program.py"],
        cwd=tmp_path,
        env=os.environ | {"PYTHONUTF8": "1"},
        encoding="utf-8",
    )
    # The program follows each cursor that it prints, so these are 0.1.0's cursors too.
    assert printed == (RELEASE / "program.txt").read_text(encoding="utf-8")
    assert printed.count("cursor=") > 6


class TestABackendOfRelease010(VaultContract):
    @pytest.fixture
    def vault(self):
        with closing(RowVault()) as vault:
            yield vault
