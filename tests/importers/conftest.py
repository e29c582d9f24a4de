import pytest

from hemory import get_recording, import_file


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
