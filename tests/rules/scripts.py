"""A short notation for a transcript that is stored, changed in the vault, and stored again.

A transcript is spelled in the letters of `SAID`, one line or message every ten seconds. `_` is a
pause, `0` an empty message, and `1` and `2` are system prompts. Signs may follow a letter:

    ~  only the first half of its words      >  it starts two seconds late
    *  somebody else says it                 <  it starts four seconds early

Between the two versions, `-t` forgets the line `t`, `=t` corrects it to `z`, and `delete` deletes
the transcript. The result is spelled alike, with a dot for each gap.
"""

import re

import hemory
from hemory import ConflictError, Line, MemoryVault
from hemory.integrations import openai
from tests.importers.logs import at
from tests.rules.test_storing_again import SAID, delete_all

PROMPTS = {"1": "You are a careful helper who answers briefly.", "2": "Reply in French, please."}
TEXTS = SAID | PROMPTS | {"0": ""}
TEXTS |= {f"{k}~": " ".join(v.split()[: len(v.split()) // 2 or 1]) for k, v in SAID.items()}
SPELLINGS = {text: letter for letter, text in reversed(TEXTS.items())}


def _parts(spelling):
    """Give the place, the text and the signs of each line."""
    found = enumerate(re.findall(r"(\w~?)([*<>]*)", spelling))
    return [(place, TEXTS[letter], signs) for place, (letter, signs) in found if letter != "_"]


def _lines(spelling):
    lines = []
    for place, text, signs in _parts(spelling):
        start = 10 + 10 * place + 2 * signs.count(">") - 4 * signs.count("<")
        lines.append(Line(start, start + 5, "Bo" if "*" in signs else "Ann", text))
    return lines


def _messages(spelling, *, has_times=False):
    """The user and the assistant take turns, and a system prompt takes none."""
    messages, prompts = [], 0
    for place, text, _ in _parts(spelling):
        is_prompt = text in PROMPTS.values()
        role = "system" if is_prompt else ("user", "assistant")[(place - prompts) % 2]
        prompts += is_prompt
        time = {"timestamp": at(place)} if has_times else {}
        messages.append({"role": role, "content": text} | time)
    return messages


def _captions(spelling):
    def time(seconds):
        return f"00:{int(seconds) // 60:02}:{int(seconds) % 60:02}.000"

    cues = (
        f"{time(e.start)} --> {time(e.end)}\n<v {e.speaker}>{e.text}\n" for e in _lines(spelling)
    )
    return "\n".join(["WEBVTT\n", *cues])


FILES = {
    "captions": _captions,
    "text": lambda spelling: "".join(f"{e.speaker}: {e.text}\n" for e in _lines(spelling)),
    "chat": _messages,
    "timed chat": lambda spelling: _messages(spelling, has_times=True),
}


def _store(vault, kind, spelling, options):
    if kind == "save":
        vault.conversations.save("c", _messages(spelling))
    elif kind == "record":
        openai.record(vault, "c", _messages(spelling))
    else:
        name = "copy.txt" if "moved" in options else "talk.txt"
        hemory.import_data(vault, FILES[kind](spelling), name=name, replace="replace" in options)


def _change(vault, change):
    if change == "delete":
        delete_all(vault)
    elif change[0] == "-":
        hemory.forget(vault, containing=TEXTS[change[1:]])
    else:
        (recording,) = hemory.iter_recordings(vault)
        number = _numbered(vault, recording.id).index(change[1:]) + 1
        hemory.edit_line(vault, recording.id, number, text=SAID["z"])


def _numbered(vault, recording_id):
    rows = hemory.read_transcript(vault, recording_id=recording_id).splitlines()
    cells = [row.split("\t") for row in rows if not row.startswith("#")]
    by_number = {int(row[0]): SPELLINGS[row[-1]] for row in cells}
    return [by_number.get(number, ".") for number in range(1, max(by_number, default=0) + 1)]


def _spelled(vault):
    found = [_numbered(vault, each.id) for each in hemory.iter_recordings(vault)]
    for id in vault.conversations.list():
        texts = map(hemory.message_text, vault.conversations.get(id))
        found.append([SPELLINGS[text] if text else "." for text in texts])
    return " ".join(sorted(map("".join, found)))


def played(kind, stored, changes, given):
    """Spell what the vault holds in the end. `given` are versions such as `abc:moved,replace`."""
    _store(vault := MemoryVault("UTC"), kind, stored, "")
    for change in changes.split():
        _change(vault, change)
    for version in given.split():
        spelling, _, options = version.partition(":")
        try:
            _store(vault, kind, spelling, options)
        except ConflictError:
            return "conflict"
    return _spelled(vault)
