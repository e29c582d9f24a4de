"""The rows about filters, each against the same call without it."""

from statistics import median

from hemory import (
    edit_transcript,
    find_passages,
    get_speakers,
    list_transcripts,
    restrict,
    set_owner,
)
from hemory.backend import RecordingRecord
from tests.benchmarks.timing import Row, milliseconds, timed, times_as_long, typical


def rows(vault, questions, day):
    with vault.read() as reader:
        ids = [each.id for each in reader.all(RecordingRecord)]
    for at, id in enumerate(ids):
        is_rare = at % max(1, len(ids) // 25) == 0
        if tags := ["rare"] * is_rare + ["half"] * (at % 2):
            edit_transcript(vault, recording_id=id, tags=tags, title="Acme renewal" * is_rare)
    *_, quiet, busy = sorted(get_speakers(vault), key=lambda each: each.lines)
    set_owner(vault, busy.speaker_id)
    filters = {
        "`when`": {"when": day[:7]},
        "`speaker`": {"speaker": quiet.name},
        "`present`": {"present": ["me", quiet.name]},
        "a rare `tag`": {"tag": "rare"},
        "a common `tag`": {"tag": "half"},
    }

    def asking(vault, **options):
        def ask(question):
            assert not find_passages(vault, question, **options).startswith("# error")
            return timed(lambda: find_passages(vault, question, **options))

        return median(map(ask, questions[:10]))

    def listing(**options):
        assert not list_transcripts(vault, **options).startswith("# error")
        return typical(lambda: list_transcripts(vault, **options))

    for what, options in filters.items():
        yield times_as_long(f"a question with {what}", 2, asking(vault, **options), asking(vault))
    for what, options in (filters | {"`title`": {"title": "acme"}}).items():
        yield times_as_long(f"a list with {what}", 2, listing(**options), listing())
    half = restrict(vault, tags=["half"])
    yield Row("a question of a vault restricted to half", "", milliseconds(asking(half)))
