"""Files as people really save them, and files that are broken."""

import csv
import json
import os
from contextlib import suppress
from io import StringIO

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hemory import HemoryError, InvalidInputError, MemoryVault, import_file
from tests.effort import quick_and_long
from tests.helpers import dump, texts
from tests.importers.samples import CHATGPT, MESSAGES, SAMPLES
from tests.internals import FORMATS, MOST_BYTES, documents

CONTENTS = {name: content for name, (_, _, content) in SAMPLES.items()}
CONTENTS |= {"chatgpt": json.dumps(CHATGPT), "messages": json.dumps(MESSAGES)}


@pytest.mark.parametrize("name", SAMPLES)
def test_encodings_and_line_ends_make_no_difference(read, name):
    content = CONTENTS[name]
    encodings = ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
    variants = [content.encode(encoding) for encoding in encodings]
    variants += [content.replace("\n", end) for end in ("\r\n", "\r", "  \n")]
    variants += [f"\n\n{content}\n\n\n"]
    clean = read(content)
    assert [read(variant) for variant in variants] == [clean] * len(variants)


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("明天买茶叶，好吗？", "gb18030"),
        ("Привет, как дела сегодня?", "cp1251"),
        ("明日は雨が降るでしょう。", "cp932"),
        ("Zażółć gęślą jaźń, mały książę", "cp1250"),
        ("내일 회의에서 예산 문제를 다시 논의하겠습니다.", "cp949"),
        ("這個問題我們明天再討論，因為今天的時間不夠了。" * 4, "gb18030"),
        ("Größe, ação — “São João”, ¿qué? 5 €", "cp1252"),
    ],
)
def test_a_legacy_encoding_is_told_and_reported(vault, read, write, text, encoding):
    assert read(text.encode(encoding)) == [(0, None, text)]
    assert encoding in import_file(vault, write(text.encode(encoding))).guessed[0]


def test_a_named_encoding_is_not_doubted(read):
    assert read("OK 好".encode("gb18030"), encoding="gb18030") == [(0, None, "OK 好")]


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_a_long_opening_in_ascii_hides_no_encoding(vault, write, encoding):
    said = f"Ana: {'Go on. ' * 34}\n" * 1_000 + "Ana: Un café, s’il vous plaît.\n"
    import_file(vault, write(said.encode(encoding), "2026-06-05.txt"))
    assert texts(vault, "caf") == ["Un café, s’il vous plaît."]


def test_characters_that_whisper_cpp_cut_in_two_cost_only_themselves(vault, write):
    said = "明天买茶叶好吗".encode()
    cues = (b"00:0%d.000 --> 00:0%d.900\n%s" % (n, n, said[4 * n : 4 * n + 4]) for n in range(6))
    report = import_file(vault, write(b"\n\n".join([b"WEBVTT", *cues]), "2026-06-05.vtt"))
    assert (report.encoding, "".join(texts(vault)).replace("\ufffd", "")) == ("utf-8", "明茶叶")


@pytest.mark.parametrize("piece", [1, 7, 1_000])
@pytest.mark.parametrize("text", ["[]", " [ ]\n", '[1, 22 ,{"a": [3, "]"]},\n"x"]\n', "[12345]"])
def test_a_list_is_streamed_however_it_is_cut(monkeypatch, text, piece):
    monkeypatch.setattr(documents, "_PIECE", piece)
    assert list(documents.items_of_list(StringIO(text).read, 100)) == json.loads(text)


@pytest.mark.parametrize("text", ["[", "[1,\n2", "[1,\n{", "[1 2]", "[1,]", "[1] x"])
def test_a_streamed_list_that_is_broken_is_refused_with_its_line(text):
    with pytest.raises(InvalidInputError, match=f"line {1 + text.count(chr(10))}, .*broken"):
        list(documents.items_of_list(StringIO(text).read, 100))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("WEBVTT\n\nspeech without a cue", "line 3"),
        ("1\n00:00:99,000 --> 00:01:02,000\nx", "line 2"),
        ('{"segments": [\n{"text": "a"},\n{"text": ', "line 3"),
        ({"segments": [{"txt": "lost"}]}, r"segments\[0\].text"),
        ({"segments": [{"text": "a", "start": -5}]}, r"segments\[0\].start"),
        ({"name": "package", "version": 1}, "no known kind"),
        ("start,end,text\nsoon,3.0,b", "line 2"),
        (
            {"status": "error", "error": "no audio", "audio_url": "u", "text": None},
            "failed.*no audio",
        ),
        ({"err_code": "Bad Request", "err_msg": "corrupt data"}, "failed.*corrupt data"),
        ({"TranscriptionJob": {"TranscriptionJobStatus": "FAILED"}}, "job failed"),
        ({"status": "queued", "audio_url": "u", "text": None}, "had not finished"),
        ('<!DOCTYPE tt [<!ENTITY a "b">]><tt><p>&a;</p></tt>', "never expanded"),
        ("<tt>" + "<div>" * 101, "limit of 100 levels"),
        ("<tt><p>", "XML is broken"),
        ('start,end,text\n1.0,2.0,"a', "line 2"),
        (CONTENTS["native"] + "\n" + CONTENTS["native"].replace("1.5", "-1"), "line 3"),
        (CONTENTS["native"] * 2 + "{", "line 3"),
        ('{"type":"hemory_vault","version":1}', "restore"),
        (bytes(range(256)) * 4, "not a text file"),
        (" \n", "empty"),
        ("[" * 100_000, "limit of 100"),
        ('{"segments": ' + "[" * 101 + "]" * 101 + "}", "limit of 100"),
        ([{"mapping": {"a": {"parent": "a"}}, "current_node": "a"}], "parent"),
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_a_bad_file_names_itself_and_the_place_and_stores_nothing(vault, write, content, cause):
    empty = dump(vault)
    with pytest.raises(InvalidInputError, match=rf"bad\.txt: .*{cause}"):
        import_file(vault, write(content, "bad.txt"))
    assert dump(vault) == empty


def test_a_file_past_the_limit_is_refused_unread(vault, write):
    path = write("WEBVTT\n" + "\n" * 100_000)
    os.truncate(path, MOST_BYTES + 1)  # sparse
    with pytest.raises(InvalidInputError, match="512 MiB"):
        import_file(vault, path)


@pytest.mark.parametrize(
    ("content", "line"),
    [
        (b"WEBVTT\n\n00:0x.000 --> 00:04.000\nlost\n\n00:05.000 --> 00:06.000\nkept", 3),
        (b"1\n00:00:01,000 --> 00:00:02,000\nkept\n\n2\n00:00:0", 6),
        (b"WEBVTT\n\n00:01.000 --> 00:02.000\n\xe2\n\n00:05.000 --> 00:06.000\nkept", 4),
        (b'<tt><body><p begin="soon">lost</p><p begin="1s">kept</p></body></tt>', None),
    ],
)
def test_one_bad_byte_or_cue_costs_only_that_cue(vault, write, content, line):
    (warning,) = import_file(vault, write(content, "2026-06-05.txt")).warnings
    assert texts(vault) == ["kept"]
    assert (f"line {line}" if line else "soon") in warning


def test_a_file_in_another_encoding_than_the_one_named_is_refused(vault, write):
    with pytest.raises(InvalidInputError, match="line 4 is not valid utf-8"):
        import_file(vault, write("Ann: привет\n".encode("cp1251") * 9), encoding="utf-8")


def test_the_vault_is_known_under_another_name(new_sqlite_vault, tmp_path):
    """A hard link stands in for the same name in another case, which macOS takes."""
    vault = new_sqlite_vault()
    (tmp_path / "other.db").hardlink_to(vault.path)
    with pytest.raises(InvalidInputError, match="the vault itself"):
        import_file(vault, tmp_path / "other.db")


def test_bad_arguments(new_sqlite_vault, write, tmp_path):
    vault, path = new_sqlite_vault(), write("Ann: hello")
    for target, options, cause in [
        (tmp_path / "missing", {}, "no such file"),
        (tmp_path, {}, "not a regular file"),
        (vault.path, {}, "the vault itself"),
        (path, {"format": "docx"}, "the formats are"),
        (path, {"format": "deepgram"}, "JSON"),
        (path, {"encoding": "base64"}, "no encoding"),
        (path, {"timezone": "CEST"}, "IANA"),
        (path, {"started_at": "2026-06-05T09:00"}, "timezone="),
    ]:
        with pytest.raises(InvalidInputError, match=cause):
            import_file(vault, target, **options)


def replaced_somewhere(draw, value):
    """The JSON value with one of its parts swapped for something else."""
    keys = (
        list(value)
        if isinstance(value, dict)
        else range(len(value))
        if isinstance(value, list)
        else []
    )
    if not keys or draw(st.integers(0, 7)) == 0:
        odd = [
            None,
            True,
            -1,
            1e300,
            10**30,
            float("nan"),
            "",
            "x",
            "\ud800",
            "9:99",
            [],
            [[]],
            {},
            [{}],
        ]
        return draw(st.sampled_from(odd))
    copy, key = value.copy(), draw(st.sampled_from(keys))
    copy[key] = replaced_somewhere(draw, value[key])
    return copy


@pytest.mark.parametrize("name", CONTENTS)
@quick_and_long("examples", 3, 30)
def test_only_hemory_errors_escape_a_reader(write, name, examples):
    content = CONTENTS[name]
    pieces = [
        *'\n\0\t",;:-<>[]{}*&9²٣',
        "-->",
        "<v ",
        "\n\n",
        "1e999",
        "9" * 30,
        "\ufeff",
        "2026-06-05",
    ]

    @settings(max_examples=examples)
    @given(st.data())
    def check(data):
        if content[0] in "{[" and content.rstrip()[-1] in "]}" and data.draw(st.integers(0, 3)):
            mutant = json.dumps(
                replaced_somewhere(data.draw, json.loads(content, strict=False))
            ).encode()
        else:
            mutant = content.encode()
            for _ in range(data.draw(st.integers(1, 3))):
                at, length = data.draw(st.integers(0, len(mutant))), data.draw(st.integers(0, 12))
                piece = data.draw(st.sampled_from(pieces).map(str.encode) | st.binary(max_size=2))
                mutant = mutant[:at] + piece + mutant[at + length :]
        for format in (None, data.draw(st.sampled_from(list(FORMATS)))):
            vault, report = MemoryVault(), None
            with suppress(HemoryError):
                report = import_file(vault, write(mutant), format=format)
            assert report or dump(vault) == dump(MemoryVault())

    check()


@pytest.mark.parametrize("letter", ["é", "’", "\U0001f375"])
def test_utf8_whose_only_other_letter_straddles_the_end_of_a_sample(vault, write, letter):
    opening, middle = '{"pad":"', '","text":"it'
    padding = "x" * (2**19 - 1 - len(opening) - len(middle))
    assert import_file(vault, write(f'{opening}{padding}{middle}{letter}s"}}')).encoding == "utf-8"
    assert texts(vault) == [f"it{letter}s"]


def test_a_huge_cell_is_read_without_changing_the_hosts_csv_limit(vault, write):
    limit = csv.field_size_limit()
    import_file(vault, write(f'start,end,text\n0.5,9000.5,"{"Hello there. " * 20_000}"\n'))
    assert (csv.field_size_limit(), bool(texts(vault, "hello"))) == (limit, True)
