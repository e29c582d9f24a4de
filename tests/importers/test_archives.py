"""Files as they are downloaded: zips and compressed files."""

import bz2
import gzip
import json
import lzma
import sys
from io import BytesIO
from zipfile import ZIP_DEFLATED, ZipFile

import pytest

from hemory import InvalidInputError, import_file
from tests.helpers import records_in, said_in
from tests.importers.logs import ANSWER, ROWS, chatgpt, claude_ai, jsonl, text
from tests.internals import contents

LOG = jsonl(*ROWS["codex"]).encode()


def zipped(files):
    with ZipFile(stream := BytesIO(), "w", ZIP_DEFLATED) as zip:
        for name, content in files.items():
            zip.writestr(name, content if isinstance(content, str | bytes) else json.dumps(content))
    return stream.getvalue()


def test_an_export_is_read_as_downloaded_and_nothing_is_unpacked(vault, write, tmp_path):
    parts = {f"conversations-00{n}.json": [chatgpt(f"c{n}", "Hello")] for n in range(2)}
    others = {"user.json": {"text": "me"}, "chat.html": "<p>", "files/upload.txt": "Ana: Hi"}
    path = write(zipped({"../part.zip": zipped(parts | others)}), "export.zip")
    before = set(tmp_path.parent.rglob("*.json"))
    report = import_file(vault, path)
    assert (report.conversations, report.recordings) == ({"c0": "added", "c1": "added"}, ())
    assert report.skipped == ("3 other files in the zip",)
    assert set(tmp_path.parent.rglob("*.json")) == before


def test_one_bad_file_in_a_zip_costs_only_itself(vault, write):
    good = [claude_ai("c1", ("human", 0, [text("Hello")]))]
    report = import_file(
        vault, write(zipped({"conversations.json": good, "conversations-1.json": '[{"a'}))
    )
    assert said_in(vault, "c1") == ["Hello"]
    assert report.warnings[0].startswith("conversations-1.json: line 1")


@pytest.mark.parametrize("module", [gzip, bz2, lzma])
def test_a_compressed_log_is_the_same_log(vault, write, module):
    import_file(vault, write(module.compress(LOG), "log.jsonl.gz"))
    assert said_in(vault, "s1")[-1] == ANSWER
    assert import_file(vault, write(LOG)).conversations == {"s1": "unchanged"}


def test_zstandard_says_what_it_needs(vault, write, monkeypatch):
    for name in ("compression.zstd", "backports.zstd"):
        monkeypatch.setitem(sys.modules, name, None)
    with pytest.raises(InvalidInputError, match=r"Python 3\.14, or `pip install backports\.zstd`"):
        import_file(vault, write(b"\x28\xb5\x2f\xfd....", "log.jsonl.zst"))


def test_zstandard_is_read_where_python_can(vault, write):
    zstd = pytest.importorskip(
        "compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd"
    )
    import_file(vault, write(zstd.compress(LOG), "log.jsonl.zst"))
    assert said_in(vault, "s1")[-1] == ANSWER


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (
            zipped({"a.zip": zipped({"b.zip": zipped({"c.zip": zipped({"d.jsonl": LOG})})})}),
            "nested past the limit of 3",
        ),
        (zipped({"a.jsonl": LOG * 100}), "unpacks to more than the limit"),
        (gzip.compress(LOG * 100), "unpacks to more than the limit"),
        (zipped({f"{n}.txt": "" for n in range(11)}), "more than the limit of 10 files"),
        (zipped({"a.jsonl": LOG})[:-30], "damaged or incomplete"),
        (gzip.compress(LOG)[:-30], "damaged or incomplete"),
        (zipped({"a.png": "x"}), "holds no transcript"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_an_archive_that_is_refused_stores_nothing(vault, write, monkeypatch, content, reason):
    monkeypatch.setattr(contents, "MOST_UNPACKED", 100_000)
    monkeypatch.setattr(contents, "MOST_MEMBERS", 10)
    with pytest.raises(InvalidInputError, match=reason):
        import_file(vault, write(content))
    assert records_in(vault) == {}
