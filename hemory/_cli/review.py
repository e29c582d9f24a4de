"""`hemory review`: the user accepts or skips suggested matches, then names the remaining voices.

It asks who the speakers are, and calls the speaker tools to store the answers. A *label*, such as
`speaker_1`, is a speaker within one recording. A *voice* is the set of labels that belong to one
speaker across recordings.
"""

from argparse import Namespace
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any

from hemory._cli import opening, terminal
from hemory._core.arguments import person_number_of, speaker_id_of
from hemory._core.errors import HemoryError, NotFoundError
from hemory._core.localizer import to_ms
from hemory._core.text import counted, cut
from hemory._speakers.lookup import person_meant, require_recording, spelling_variants
from hemory._storage.lines import Selection, key_at_time
from hemory._storage.protocols import NO_LIMIT
from hemory._storage.records import PersonRecord
from hemory._tools.declaration import Answer, Record
from hemory._tools.toolkit import Toolkit, answer_to
from hemory._vault import Vault

_AROUND = 3  # lines that are shown on either side of a sample
_ANY_QUESTION = """\
  1, 2, …  show the lines around the sample with that number
  Enter    skip this one
  q        quit; what you have answered is kept"""
_IS_IT = "Are they the same? [y/N/a/q/?]"
_IS_IT_HELP = f"""\
  y        yes, they are one person
  a        accept all suggestions in which only the spelling of a name differs
{_ANY_QUESTION}"""
_WHO_HELP = f"""\
  a name   a new person, or the whole name or the id of a known one
  -        dismiss the voice, as for a television or a passer-by
{_ANY_QUESTION}"""


class _Quit(Exception):
    """The person has typed q, or their input has ended."""


def run(options: Namespace) -> int:
    with opening.existing(options, read_only=False) as vault:
        review = _Review(vault)
        with suppress(_Quit):
            review.suggestions()
            review.voices()
    advice = " `hemory undo` takes one back." if review.changes else ""
    terminal.say(f"{counted(review.changes, 'change')}.{advice}")
    return 0


class _Review:
    """One session of `hemory review`, which counts the changes that it makes."""

    def __init__(self, vault: Vault) -> None:
        self._vault = vault
        self._toolkit = Toolkit(vault)
        self._declined: set[frozenset[int | None]] = set()  # pairs of people, not to be merged
        self.changes = 0

    def suggestions(self) -> None:
        """Ask if each pair from `suggest_speakers` is one person. If so, merge or label them."""
        for suggestion in self._unseen("suggest_speakers", "suggestions", repr):
            calls = suggestion["calls"]
            terminal.say(f"\n{suggestion['evidence']}")
            samples = [each for _, given in calls for each in self._samples(given)]
            _show(samples)
            while (answer := self._ask(_IS_IT, _IS_IT_HELP, samples).lower()) == "a":
                self._accept_spellings()
                if suggestion not in self._every_suggestion():
                    break  # it was among them
            if answer not in ("y", "yes"):
                self._declined.add(_people_in(suggestion))
            elif suggestion["kind"] == "name":
                self._ask_who(samples, [given for _, given in calls])
            else:
                tool, given = calls[0]
                self._call(tool, **given, confirm=True)

    def voices(self) -> None:
        """Ask who each unidentified voice is. A voice has no id, so its first sample is its key."""
        for voice in self._unseen(
            "list_unidentified_speakers", "voices", lambda each: repr(each["samples"][0])
        ):
            lines = counted(voice["lines"], "line")
            terminal.say(f"\nA voice with {lines} in {counted(voice['recordings'], 'recording')}:")
            _show(voice["samples"])
            first = voice["samples"][0]
            address = {"recording_id": first["recording_id"], "speaker_label": first["label"]}
            self._ask_who(voice["samples"], [address])

    def _ask_who(self, samples: Sequence[Record], addresses: Sequence[Record]) -> None:
        """Name or dismiss the voices with these `recording_id`s and `speaker_label`s."""
        question = "Who is it? A name, - to dismiss, ? for help, or nothing to skip:"
        answer = self._ask(question, _WHO_HELP, samples)
        for each in addresses:
            id, label = each["recording_id"], each["speaker_label"]
            if answer == "-":
                self._call("dismiss_speaker", recording_id=id, speaker_label=label)
            elif answer:
                self._name(id, label, answer)

    def _ask(self, question: str, help: str, samples: Sequence[Record]) -> str:
        """Ask until the answer is no request for help or for context. Raise `_Quit` to stop."""
        numbered = {str(number): each for number, each in enumerate(samples, 1)}
        while True:
            answer = terminal.ask(question)
            if answer is None or answer.lower() == "q":
                raise _Quit
            if answer in numbered:
                self._show_context(numbered[answer])
            elif answer in ("", "-") or any(map(str.isalpha, answer)):
                return answer
            else:  # `?`, or a slip that is nobody's name
                terminal.say(help)

    def _show_context(self, sample: Record) -> None:
        """Print the lines around a sample, as `hemory show` would."""
        ms = to_ms(sample["spoken_at"])  # to the second, in which several lines may begin
        with self._vault.read() as reader:
            recording = require_recording(reader, sample["recording_id"])
            second = Selection(key_at_time(ms), key_at_time(ms + 1000), recording.number)
            lines = list(reader.scan(second, [], False, NO_LIMIT))
        own = [line for line in lines if line.label == sample["label"]]
        if not own:  # it has been erased meanwhile
            return
        line = max(own, key=lambda each: each.text.startswith(sample["text"].removesuffix("…")))
        where = {"recording_id": recording.id, "at": line.position + 1, "before": _AROUND}
        for row in self._page("read_transcript", where | {"limit": 2 * _AROUND + 1}).rows:
            terminal.say(f"    {row}")

    def _accept_spellings(self) -> None:
        """List the merges of names that differ only in spelling, and make them after one yes.

        Those that the user has already declined are left out.
        """
        with self._vault.read() as reader:
            variants = spelling_variants(reader.all(PersonRecord))
        wanted = variants - self._declined
        listed = [each for each in self._every_suggestion() if _people_in(each) in wanted]
        if not listed:
            terminal.say("No suggestion differs only in the spelling of a name.")
            return
        for each in listed:
            terminal.say(f"  {each['evidence']}")
        if not terminal.agrees(f"This would accept {counted(len(listed), 'suggestion')}."):
            return
        gone: set[int | None] = set()
        for each in listed:
            if not gone & _people_in(each):  # of three spellings, two merges leave one
                tool, given = each["calls"][0]
                self._call(tool, **given, confirm=True)
                gone.add(person_number_of(given["source_speaker_id"]))

    def _every_suggestion(self) -> Iterator[Record]:
        cursor = None
        while True:
            page = self._page("suggest_speakers", {"after": cursor, "limit": 50})
            yield from page.record()["suggestions"]
            if not (cursor := page.cursor):
                return

    def _unseen(self, tool: str, items: str, key: Callable[[Record], str]) -> Iterator[Record]:
        """Yield each of the `items` on a tool's pages once, telling them apart by their `key`.

        A change alters the pages, so after each change this starts again from the first page.
        """
        seen, cursor = set(), None
        while True:
            page, changes = self._page(tool, {"after": cursor}), self.changes
            for item in page.record()[items]:
                if changes == self.changes and key(item) not in seen:
                    seen.add(key(item))
                    yield item
            if changes != self.changes:
                cursor = None
            elif page.cursor:
                cursor = page.cursor
            else:
                return

    def _samples(self, given: dict[str, Any]) -> list[Record]:
        """Give some lines of the voice that a suggested call would label. A merge has none."""
        if "recording_id" not in given:
            return []
        address = {name: given[name] for name in ("recording_id", "speaker_label")}
        page = self._page("list_speaker_lines", address | {"limit": 1})
        return list(page.record()["recordings"][0]["samples"])

    def _name(self, id: str, label: str, name: str) -> None:
        """Label a voice as the person whose whole name this is, or else as a new person.

        A part of a name is not enough: `Mei` may be someone other than the known `Mei Lin`.
        """
        try:
            with self._vault.read() as reader:
                who = {"speaker_id": speaker_id_of(person_meant(reader, name, whole=True).number)}
        except NotFoundError:
            who = {"new_speaker_name": name}
        self._call("label_speaker", recording_id=id, speaker_label=label, **who)

    def _page(self, tool: str, given: dict[str, Any]) -> Answer:
        """Call a tool that reads. An error ends the review."""
        answer = answer_to(self._toolkit[tool], given)
        if answer.status == "error":
            error = answer.record()
            raise HemoryError(f"{error['code']}: {error['reason']}")
        return answer

    def _call(self, tool: str, **given: object) -> None:
        result = self._toolkit.call(tool, given)
        terminal.say(result.text)
        if not result.is_error:
            self.changes += 1


def _people_in(suggestion: Record) -> frozenset[int | None]:
    """Give the numbers of the two people whom a suggestion would merge, if it is a merge."""
    _, given = suggestion["calls"][0]
    ids = (given.get(side, "") for side in ("source_speaker_id", "target_speaker_id"))
    return frozenset(map(person_number_of, ids))


def _show(samples: Sequence[Record]) -> None:
    for number, each in enumerate(samples, 1):
        said = cut(each["text"], 0, 200)
        terminal.say(f"  {number}  {each['spoken_at']:%F %R}  {each['recording_id']}  {said}")
