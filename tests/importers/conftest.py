import json

import pytest

from hemory import get_recording, import_file


@pytest.fixture
def write(tmp_path):
    def write(content, name="transcript.txt"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        text = content if isinstance(content, str | bytes) else json.dumps(content)
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return path

    return write


@pytest.fixture
def read(new_vault, write):
    """Imports content into a new vault, and gives each line's start, speaker and text."""

    def read(content, name="transcript.txt", **options):
        vault = new_vault()
        (report,) = import_file(vault, write(content, name), **options).recordings
        stored = get_recording(vault, report.recording_id)
        return [
            (ln.start, stored.names.get(ln.speaker, ln.speaker), ln.text) for ln in stored.lines
        ]

    return read
