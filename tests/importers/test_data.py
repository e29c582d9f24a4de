"""`import_data`, and imports under an id that the caller gives."""

import gzip
import io
import json
import zipfile
from datetime import UTC, datetime
from pathlib import Path

import pytest
import time_machine

import hemory
from hemory import ConflictError, InvalidInputError, import_data, import_file
from tests.helpers import dump, texts
from tests.internals import given_data

NAME = "2026-06-05T09.00 call.json"
SAID = ["The café opens on Thursday, if the shelves have come by then.", "Good.", "And the tea?"]


def reply(*said):
    segments = [{"start": n, "end": n + 1, "text": text} for n, text in enumerate(said)]
    return {"text": " ".join(said), "segments": segments}


def chat(*said):
    return [{"role": "user", "content": text} for text in said]


def log(*said):
    rows = [
        {
            "type": "user",
            "sessionId": "s",
            "uuid": f"u{n}",
            "timestamp": f"2026-06-05T09:00:0{n}Z",
            "message": message,
        }
        for n, message in enumerate(chat(*said))
    ]
    return "".join(json.dumps(row) + "\n" for row in rows)


class Model:
    def __init__(self, fields):
        self.model_dump = lambda: fields | {"made": datetime(2026, 1, 1, tzinfo=UTC)}


def zipped(data):
    with zipfile.ZipFile(held := io.BytesIO(), "w") as archive:
        archive.writestr(NAME, data)
    return held.getvalue()


TEXT = json.dumps(reply(*SAID), ensure_ascii=False)
FORMS = {
    "bytes": lambda: TEXT.encode("utf-16"),
    "text": lambda: TEXT,
    "binary stream": lambda: io.BytesIO(TEXT.encode()),
    "text stream": lambda: io.StringIO(TEXT),
    "gzip": lambda: bytearray(gzip.compress(TEXT.encode())),
    "zip": lambda: zipped(TEXT),
    "mapping": lambda: reply(*SAID),
    "model": lambda: Model(reply(*SAID)),
    "list of models": lambda: list(map(Model, reply(*SAID)["segments"])),
}


@pytest.mark.parametrize("form", FORMS)
def test_data_gives_what_its_file_gives_and_is_stored_once(new_vault, write, form):
    vault, other = new_vault("UTC"), new_vault("UTC")
    (from_file,) = import_file(other, write(TEXT, NAME)).recordings
    reports = [import_data(vault, FORMS[form](), name=NAME).recordings[0] for _ in range(2)]
    assert [each.status for each in reports] == ["added", "unchanged"]
    id = from_file.recording_id
    assert hemory.get_recording(vault, id) == hemory.get_recording(other, id)


def test_a_name_is_no_path(vault, write, monkeypatch):
    path = write(reply("On the disk."), "2020-01-01/call.json")
    monkeypatch.chdir(path.parent)
    import_file(vault, path)
    with time_machine.travel("2026-06-05T09:00Z", tick=False):
        import_data(vault, reply(*SAID), name="call.json", replace=True)
    assert [each.started_at.year for each in hemory.get_transcripts(vault)] == [2026, 2020]


@pytest.mark.parametrize("shape", [reply, chat, log])
def test_an_id_says_which_transcript_it_is(vault, shape):
    def status(id, *said, day=1, **options):
        with time_machine.travel(f"2026-06-0{day}T09:00Z"):
            report = import_data(vault, shape(*said), name="upload", id=id, **options)
        return report.recordings[0].status if report.recordings else report.conversations[id]

    assert [status("a", *SAID[:2]), status("b", *SAID[:2])] == ["added", "added"]
    hemory.forget(vault, containing="shelves")
    assert [status("a", *SAID[:2], day=2), status("a", *SAID, day=3)] == ["unchanged", "appended"]
    assert {each.id: each.size for each in hemory.get_transcripts(vault)} == {"a": 3, "b": 2}
    assert "shelves" not in dump(vault)
    if shape is not log:
        with pytest.raises(ConflictError):
            status("a", "Something else", "altogether.")
        assert status("a", "Something else", "altogether.", replace=True) == "replaced"


def test_an_id_is_for_one_transcript(vault, write):
    rows = [
        {"id": id, "started_at": "2026-06-05T09:00Z", "lines": [{"start": 0, "text": id}]}
        for id in "ab"
    ]
    with pytest.raises(InvalidInputError, match="has several"):
        import_file(vault, write("\n".join(map(json.dumps, rows))), id="c")
    import_file(vault, write(rows[1]), id="c")
    assert (texts(vault), [each.id for each in hemory.get_transcripts(vault)]) == (["b"], ["c"])


class Endless:
    def read(self, size):
        return b" " * size


@pytest.mark.parametrize(
    ("data", "options", "problem"),
    [
        (Endless(), {}, "past the limit of 4 MiB"),
        (gzip.compress(b"a" * 65 * 2**20, 1), {}, "past the limit of 64 MiB"),
        (Path("call.vtt"), {}, "data must be"),
        ({"segments": [object()]}, {}, "holds a"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\0" * 9, {}, "upload: "),
        (TEXT, {"name": " "}, "name must be"),
        (TEXT, {"id": "two words"}, "white space|space"),
        (TEXT, {"is_sync": True}, "no argument 'is_sync'"),
    ],
    ids=range(8),
)
def test_bad_data_is_refused(vault, monkeypatch, data, options, problem):
    monkeypatch.setattr(given_data, "MOST_BYTES", 4 * 2**20)
    with pytest.raises(InvalidInputError, match=problem):
        import_data(vault, data, **{"name": "upload"} | options)
    assert not list(hemory.get_transcripts(vault))
