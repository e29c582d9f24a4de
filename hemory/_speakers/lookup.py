"""Finding recordings, labels, voices and people.

A *label*, such as `speaker_1`, stands for a speaker within one recording. A *voice* links one
speaker's labels across recordings, and a named *person* has any number of voices.

Each `require_…` function raises a `NotFoundError` that says what is missing and where to look.
The last part finds people whose names are so similar that `suggest_speakers` proposes a merge.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from difflib import SequenceMatcher
from heapq import nsmallest
from itertools import combinations, groupby, pairwise

from hemory._core.arguments import ME, WEARER, Address, person_number_of, speaker_id_of
from hemory._core.errors import NotFoundError
from hemory._core.text import clean, fold, lazy_pattern, quoted
from hemory._index.words import is_unspaced, plain
from hemory._storage.protocols import NO_LIMIT, VaultReader
from hemory._storage.queries import find_one, numbered, read_settings
from hemory._storage.records import (
    ConversationRecord,
    LabelRecord,
    PersonRecord,
    RecordingRecord,
    VoiceRecord,
)


def require_recording(reader: VaultReader, recording_id: str) -> RecordingRecord:
    recording = find_one(reader, RecordingRecord, "id", recording_id)
    if recording is None:
        advice = "a search shows the ids after '##'"
        if find_one(reader, ConversationRecord, "id", recording_id):
            advice = "that is a chat's id, which read_transcript takes as conversation_id"
        raise NotFoundError(
            f"there is no recording {quoted(recording_id)}; {advice}", "recording_not_found"
        )
    return recording


def labels_of(reader: VaultReader, recording: int) -> dict[str, LabelRecord]:
    return {label.label: label for label in reader.find(LabelRecord, "recording", [recording])}


def require_voice(reader: VaultReader, address: Address) -> tuple[LabelRecord, VoiceRecord]:
    recording = require_recording(reader, address.recording_id)
    label = labels_of(reader, recording.number).get(address.label)
    if label is None:
        raise NotFoundError(
            f"recording {address.recording_id} has no label {quoted(address.label)}; search again "
            "and take the label from a line of that recording",
            "speaker_label_not_found",
        )
    if label.voice is None:
        raise NotFoundError(
            f"{address} has no voiceprint, so it cannot be named, dismissed or followed; its lines "
            "can still be searched",
            "no_voiceprint",
        )
    return label, numbered(reader, VoiceRecord, label.voice)


def require_person(reader: VaultReader, speaker_id: str) -> PersonRecord:
    number = person_number_of(speaker_id)
    person = None if number is None else find_one(reader, PersonRecord, "number", number)
    if person is None and speaker_id == ME:
        return _require_owner(reader)
    if person is None:
        raise NotFoundError(
            f"there is no person {quoted(speaker_id)}; list_speakers shows every speaker_id",
            "speaker_not_found",
        )
    return person


def person_of(reader: VaultReader, voice: VoiceRecord) -> PersonRecord | None:
    return None if voice.person is None else numbered(reader, PersonRecord, voice.person)


def voices_of(reader: VaultReader, person: PersonRecord) -> list[VoiceRecord]:
    return list(reader.find(VoiceRecord, "person", [person.number]))


def people_by_name(reader: VaultReader, names: Iterable[str]) -> dict[str, PersonRecord]:
    """Find the people who have any of these names, and return them by their folded name."""
    wanted = set(map(fold, names))
    return {fold(each.name): each for each in reader.people_named(wanted)} if wanted else {}


def person_meant(reader: VaultReader, who: str, *, whole: bool = False) -> PersonRecord:
    """Find the one person whose id or name is `who`, or whose name has all the words of `who`.

    With `whole`, only an id or a complete name matches. Unless exactly one person matches, raise
    a `NotFoundError` that lists the most similar names.
    """
    number = person_number_of(who)
    if number is not None and (person := find_one(reader, PersonRecord, "number", number)):
        return person
    wanted, people = fold(clean(who)), reader.all(PersonRecord)
    fitting = [p for p in people if wanted in map(fold, (p.name, p.display_name or ""))]
    if wanted == ME and (own_voices(reader) or chosen_owner(reader) or not fitting):
        return _require_owner(reader)
    if not (fitting or whole) and (words := plain(wanted).split()):
        fitting = [
            p for p in people if _has_words(p.name, words) or _has_words(p.display_name, words)
        ]
    if len(fitting) == 1:
        return fitting[0]

    def distance(person: PersonRecord) -> float:
        name = fold(f"{person.name} {person.display_name or ''}")
        parts = [name.strip(), *name.split()]
        similarity = max(SequenceMatcher(None, wanted, part).ratio() for part in parts)
        return -(similarity + 1 if wanted in name else similarity)

    nearest = nsmallest(5, fitting or people, key=lambda each: (distance(each), each.name))
    listed = ", ".join(f"{each.name} ({speaker_id_of(each.number)})" for each in nearest)
    problem = "several people are" if fitting else "nobody is"
    advice = (
        f"send the id of one of the nearest: {listed}" if listed else "nobody has been named yet"
    )
    raise NotFoundError(f"{problem} called {quoted(who)}; {advice}", "speaker_not_found")


def _has_words(name: str | None, words: Sequence[str]) -> bool:
    """Whether a name has all these words.

    In a script without spaces, such as Chinese, any substring of two or more characters matches.
    """
    own = plain(name or "")
    return all(w in own.split() or (len(w) > 1 and is_unspaced(w) and w in own) for w in words)


def chosen_owner(reader: VaultReader) -> PersonRecord | None:
    """Find the person whom `set_owner` marked as the user, or into whom that one was merged."""
    numbers = list(map(int, read_settings(reader).owners.split()))
    alive = reader.find(PersonRecord, "number", numbers) if numbers else ()
    return min(alive, key=lambda person: numbers.index(person.number), default=None)


def own_voices(reader: VaultReader) -> frozenset[int]:
    """Give the user's voices. Without `set_owner`, the user is whoever wears the recorder."""
    owner = _owner(reader)
    voices = voices_of(reader, owner) if isinstance(owner, PersonRecord) else filter(None, [owner])
    return frozenset(voice.number for voice in voices)


def voices_of_id(reader: VaultReader, speaker_id: str) -> frozenset[int]:
    if speaker_id == ME and (own := own_voices(reader)):
        return own
    return frozenset(each.number for each in voices_of(reader, require_person(reader, speaker_id)))


def no_owner() -> NotFoundError:
    return NotFoundError(
        "the vault has not been told which speaker is the user; send their name instead of 'me'",
        "speaker_not_found",
    )


def _owner(reader: VaultReader) -> PersonRecord | VoiceRecord | None:
    if owner := chosen_owner(reader):
        return owner
    wearer = find_one(reader, VoiceRecord, "key", f"key:{WEARER}")
    return wearer and (person_of(reader, wearer) or wearer)


def _require_owner(reader: VaultReader) -> PersonRecord:
    if isinstance(owner := _owner(reader), PersonRecord):
        return owner
    raise no_owner()


# Finding people who may be one person under two names.

_BRACKETS = lazy_pattern(r"\s*[(（\[].*|\s[-–|]\s.*")
_TITLES = set("mr mrs ms miss dr prof professor hon right rt sir dame am mp phd".split())
_MOST_NAMESAKES = 12  # a name that more people share is taken for a role, such as `Guest (…)`
# The confidence for each way in which names can be similar, where 1,000 is nearly certain.
_SAME_NAME, _OTHER_BRACKETS, _FIRST_NAME = 900, 300, 100


def alike_names(people: Sequence[PersonRecord]) -> Iterator[tuple[int, int, int]]:
    """Give `(older, newer, confidence)` for each pair of people with similar names.

    There are three kinds: the same name but for titles and order ("Dr Ana Ruiz" and "Ruiz, Ana"),
    the same name with different brackets, and a first name that just one fuller name begins with.
    """
    by_name: defaultdict[tuple[str, ...], list[PersonRecord]] = defaultdict(list)
    by_first_name: defaultdict[str, list[PersonRecord]] = defaultdict(list)
    for person in people:
        words = plain(_BRACKETS.sub("", person.name)).split()
        if words := [word for word in words if word not in _TITLES]:
            # `Ruiz, Ana` is `Ana Ruiz`, but the order of Chinese characters matters.
            by_name[tuple("".join(words) if is_unspaced(words[0]) else sorted(words))].append(
                person
            )
            if len(words) > 1 and not is_unspaced(words[0]):
                by_first_name[words[0]].append(person)
    for name, namesakes in by_name.items():
        for one, other in combinations(namesakes, 2) if len(namesakes) <= _MOST_NAMESAKES else ():
            if not (_BRACKETS.search(one.name) and _BRACKETS.search(other.name)):
                if not _differ_in_sex(one.name, other.name):
                    yield one.number, other.number, _SAME_NAME
            elif len(name) > 1:
                yield one.number, other.number, _OTHER_BRACKETS
        fuller = by_first_name.get(name[0], [])
        if len(name) == len(namesakes) == len(fuller) == 1 and " " not in namesakes[0].name:
            older, newer = sorted([namesakes[0].number, fuller[0].number])
            yield older, newer, _FIRST_NAME


def spelling_variants(people: Sequence[PersonRecord]) -> set[frozenset[int]]:
    """Give the pairs of people whose names differ only in titles, order, accents or one's brackets.

    A name that could be either of two people is left out: "The Chair" beside "The Chair (Ana)" and
    "The Chair (Bo)", or "Ruiz" beside "Mr Ruiz" and "Mrs Ruiz".
    """
    pairs = [(a, b) for a, b, confidence in alike_names(people) if confidence == _SAME_NAME]
    namesakes: defaultdict[int, set[int]] = defaultdict(set)
    for one, other in pairs:
        namesakes[one] |= {one, other}
        namesakes[other] |= {one, other}
    return {
        frozenset(pair)
        for pair in pairs
        if all(namesakes[each] == namesakes[pair[0]] for each in namesakes[pair[0]])
    }


def _differ_in_sex(*names: str) -> bool:
    titles = {plain(name).split()[0] for name in names}
    return "mr" in titles and not titles.isdisjoint(("mrs", "ms", "miss"))


def who_talk_together(
    reader: VaultReader, pairs: Sequence[tuple[int, int]], owners: Mapping[int, int | None]
) -> set[tuple[int, int]]:
    """Find the pairs who converse in some recording, and so are surely two people.

    `owners` gives each voice's person. Sharing a recording is not enough: meeting minutes often
    give a speaker's full title at first and a short name later, so one speaker is stored as two.
    """
    people = {person for pair in pairs for person in pair}
    heard_in: defaultdict[int | None, set[int]] = defaultdict(set)
    for label in reader.find(LabelRecord, "voice", [v for v in owners if owners[v] in people]):
        heard_in[owners[label.voice or 0]].add(label.recording)
    shared = {pair: heard_in[pair[0]] & heard_in[pair[1]] for pair in pairs}
    recordings = sorted(set[int]().union(*shared.values()))
    ranges = reader.line_ranges([(recording, 0, NO_LIMIT) for recording in recordings])
    turns = {
        recording: [
            who for who, _ in groupby(owners.get(line.voice or 0) for line in sorted(lines))
        ]
        for recording, lines in zip(recordings, ranges, strict=True)
    }
    return {pair for pair in pairs if any(_take_turns(turns[each], pair) for each in shared[pair])}


def _take_turns(turns: list[int | None], pair: tuple[int, int]) -> bool:
    """Whether one of the pair answers the other directly, or they alternate as in A, B, A."""
    answers = any({one, other} == set(pair) for one, other in pairwise(turns))
    return answers or len(list(groupby(who for who in turns if who in pair))) > 2
