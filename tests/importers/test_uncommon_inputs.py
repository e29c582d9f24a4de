"""Escaped encodings, the results of SDKs, speakers in a second list, and uncommon tables."""

import pytest

import hemory
from hemory import InvalidInputError, MemoryVault, import_data, import_file
from tests.helpers import dump

JAPANESE = "来週の会議は三時からです。資料を持ってきてください。"
CUE = "1\n00:00:01,000 --> 00:00:02,000\n{}\n"


@pytest.mark.parametrize("said", [JAPANESE, "はい"])
def test_iso_2022_jp_is_detected(read, said):
    assert read(CUE.format(said).encode("iso2022_jp"), "a.srt") == [(1, None, said)]


@pytest.mark.parametrize("reset", ["\x1b(B\x1b[m", "\x1b[m\x1b(B", "\x1b[0m"])
@pytest.mark.parametrize("said", ["Hello", "Café", JAPANESE])
def test_a_terminals_reset_is_no_encoding(read, reset, said):
    assert read(CUE.format(f"\x1b[32m{said}{reset}").encode(), "a.srt") == [(1, None, said)]


REPLY = {"segments": [{"start": 0, "end": 1, "text": "Tea is ready."}]}


class WithResponse:
    json_response = REPLY


class WithMethod:
    def to_dict(self):
        return REPLY


class MessageType(type):
    def to_dict(cls, message):
        return REPLY


class Message(metaclass=MessageType):
    """As with proto-plus, the class has `to_dict` and its instances do not."""


@pytest.mark.parametrize("result", [WithResponse(), WithMethod(), Message()])
def test_the_result_of_an_sdk(result):
    import_data(vault := MemoryVault(), result, name="call.json")
    (found,) = hemory.iter_recordings(vault)
    assert [line.text for line in found.lines] == ["Tea is ready."]


def test_a_result_without_a_response_is_refused():
    result = WithResponse()
    result.json_response = None
    with pytest.raises(InvalidInputError):
        import_data(MemoryVault(), result, name="call.json")


SAID = ["Is the oven on?", "Not yet.", "Then wait."]
CHUNKS = [{"timestamp": [5 * n, 5 * n + 3], "text": f" {text}"} for n, text in enumerate(SAID)]
NAMED = [{"speaker": who, **each} for who, each in zip(("Ann", "Bo", "Ann"), CHUNKS, strict=True)]


@pytest.mark.parametrize(
    ("speakers", "who"),
    [
        (NAMED, ["Ann", "Bo", "Ann"]),
        (NAMED[:2], ["Ann", "Bo", None]),
        ([{**NAMED[0], "text": "Other words."}], [None] * 3),
        ([{"speaker": "Ann"}], [None] * 3),
        (["Ann", "Bo"], [None] * 3),
        ([], [None] * 3),
        (2, [None] * 3),
    ],
)
def test_speakers_beside_chunks(read, speakers, who):
    reply = {"speakers": speakers, "chunks": CHUNKS, "text": " ".join(SAID)}
    assert read(reply, "a.json") == list(zip([0, 5, 10], who, SAID, strict=True))


@pytest.mark.parametrize(
    "table",
    [
        'Text\nWell, it costs 1,000.\n"Say ""when"".\nNow."\n',
        'Text,\n"Well, it costs 1,000.",\n"Say ""when"". Now.",\n',
        '\ufeffsep=;\r\nText;;\r\nWell, it costs 1,000.;;\r\n"Say ""when"". Now.";;\r\n',
        ',text\n0,"Well, it costs 1,000."\n1,"Say ""when"". Now."\n',
    ],
)
def test_a_table_of_text_alone(read, table):
    found = [(who, text) for _, who, text in read(table.encode(), "a.csv", format="csv")]
    assert found == [(None, "Well, it costs 1,000."), (None, 'Say "when". Now.')]


@pytest.mark.parametrize("table", ["Hello.\nText\nBye.\n", "Wann,Text\n0:01,Hello.\n"])
def test_no_other_table_passes_for_text_alone(read, table):
    with pytest.raises(InvalidInputError, match="no header"):
        read(table, "a.csv", format="csv")


@pytest.mark.parametrize("ending", ["", ",", ",,"])
@pytest.mark.parametrize("said", ["Cream, please.", "It costs 1,000.", "Well, so,"])
def test_an_unquoted_comma_loses_no_words_however_the_rows_end(read, said, ending):
    table = f"speaker,text{ending}\nAna,{said}{ending}\nBen,Yes.{ending}\n"
    assert [text for _, _, text in read(table, "a.csv")] == [said, "Yes."]


@pytest.mark.parametrize(
    ("table", "warnings"),
    [
        (
            "speaker,text,\nAna,Cream, please.\nBen,Yes.,\n",
            ["a row may be cut short: line 2 has 'please.' in a column without a name"],
        ),
        ("speaker,text,\nAna,Cream,\nBen,Yes.,\n", []),
        ("text,speaker,\nCream,Ana,checked\nYes.,Ben,\n", []),
    ],
)
def test_words_in_an_unnamed_column_after_the_text_are_reported(write, table, warnings):
    report = import_file(vault := MemoryVault(), write(table, "2026-06-05 09.00.csv"))
    (recording,) = hemory.iter_recordings(vault)
    assert [line.text for line in recording.lines] == ["Cream", "Yes."]
    assert list(report.warnings) == warnings


def test_a_speakers_number_that_was_saved_as_a_decimal_is_no_person(read):
    table = "speaker,text\n0.0,Cream?\n10.0,Yes.\nAna 2.0,Noted.\n"
    assert [who for _, who, _ in read(table, "a.csv")] == ["speaker_0", "speaker_10", "Ana 2.0"]


def test_a_table_of_text_alone_keeps_its_gaps(write):
    path = write("\n".join(["Text", *SAID]), "a.csv")
    import_file(vault := MemoryVault(), path, format="csv")
    hemory.forget(vault, containing="Not yet")
    assert import_file(vault, path, format="csv").held_back == 1
    hemory.sync(vault, [path.parent])
    assert "Not yet" not in dump(vault)
