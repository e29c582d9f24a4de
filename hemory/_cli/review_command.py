"""`hemory review`: a person settles the suggestions, and then names the voices that are left."""

from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from hemory import parse
from hemory._cli import terminal, vaults
from hemory._speakers.lookup import person_meant
from hemory._toolkit.toolkit import Toolkit
from hemory._values.errors import NotFoundError
from hemory._values.names import speaker_id_of
from hemory._values.text import counted, cut
from hemory._vault import Vault


class _Quit(Exception):
    pass


def run(options: Namespace) -> int:
    with vaults.existing(options, read_only=False) as vault:
        review = _Review(vault)
        with suppress(_Quit):
            review.suggestions()
            review.voices()
    advice = " `hemory undo` takes one back." if review.changes else ""
    terminal.say(f"{counted(review.changes, 'change')}.{advice}")
    return 0


class _Review:
    def __init__(self, vault: Vault) -> None:
        self._vault = vault
        self._toolkit = Toolkit(vault)
        self.changes = 0

    def suggestions(self) -> None:
        for suggestion in self._unseen("suggest_speakers", "suggestions", repr):
            terminal.say(f"\n{suggestion.evidence}")
            for _, given in suggestion.calls:
                self._show_samples(given)
            if _answer("Are they the same? [y/N/q]").lower() not in ("y", "yes"):
                continue
            if suggestion.kind == "name":
                name = _answer("Who is it? A name, or nothing to skip:")
                for _, given in suggestion.calls if name else ():
                    self._name(given["recording_id"], given["speaker_label"], name)
            else:
                tool, given = suggestion.calls[0]
                self._call(tool, **given, confirm=True)

    def voices(self) -> None:
        voices = self._unseen("list_unidentified_speakers", "voices", lambda each: each.samples[0])
        for voice in voices:
            lines, recordings = counted(voice.lines, "line"), counted(voice.recordings, "recording")
            terminal.say(f"\nA voice with {lines} in {recordings}:")
            _show(voice.samples)
            id, label = voice.samples[0].recording_id, voice.samples[0].label
            answer = _answer("Who is it? A name, - to dismiss, q to quit, or nothing to skip:")
            if answer == "-":
                self._call("dismiss_speaker", recording_id=id, speaker_label=label)
            elif answer:
                self._name(id, label, answer)

    def _unseen(self, tool: str, items: str, key: Callable[[Any], object]) -> Iterator[Any]:
        """Go through a tool's pages, and start again after each change, since that alters them."""
        seen, cursor = set(), None
        while True:
            page = getattr(parse, tool)(self._toolkit.call(tool, {"after": cursor}).text)
            changes = self.changes
            for item in getattr(page, items):
                if changes == self.changes and key(item) not in seen:
                    seen.add(key(item))
                    yield item
            cursor = page.cursor if changes == self.changes else None
            if changes == self.changes and not cursor:
                return

    def _show_samples(self, given: dict[str, Any]) -> None:
        if "recording_id" in given:
            address = {name: given[name] for name in ("recording_id", "speaker_label")}
            text = self._toolkit.call("list_speaker_lines", address | {"limit": 1}).text
            _show(parse.list_speaker_lines(text).recordings[0].samples)

    def _name(self, id: str, label: str, name: str) -> None:
        """A whole name that someone has means that person. A first name may be someone new."""
        try:
            with self._vault.read() as reader:
                who = {"speaker_id": speaker_id_of(person_meant(reader, name, whole=True).number)}
        except NotFoundError:
            who = {"new_speaker_name": name}
        self._call("label_speaker", recording_id=id, speaker_label=label, **who)

    def _call(self, tool: str, **given: object) -> None:
        result = self._toolkit.call(tool, given)
        terminal.say(result.text)
        self.changes += not result.is_error


def _show(samples: list[parse.Sample]) -> None:
    for each in samples:
        terminal.say(f"  {each.spoken_at:%F %R}  {each.recording_id}  {cut(each.text, 0, 200)}")


def _answer(question: str) -> str:
    answer = terminal.ask(question)
    if answer is None or answer.lower() == "q":
        raise _Quit
    return answer
