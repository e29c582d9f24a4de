"""Real data that is not part of the project. Tests that read it skip where it is absent."""

from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
SHARED = ROOT.parent / "shared"


def shared_file(name):
    import pytest  # the benchmark imports this module, and does without pytest

    path = SHARED / name
    if not path.exists():
        pytest.skip(f"no {name} in a folder 'shared' beside the project")
    return path
