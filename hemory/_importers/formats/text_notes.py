"""Notes with times in them, which would pass for turns: outlines, a label, a closing line.

    Choosing a kiln (2:00)               an outline
    Content: 0:00 Ana: Shall we start?   a label before the first turn
    Ended after 00:02:05                 a closing line

They are found before `mark_turns` parses the rows (the lines that are not blank), since they would
mislead its choice of a layout: the way in which the file writes each turn's speaker and time. The
rules use no keywords, so any language will do. What gives the notes away is that a transcript
writes all its times in one way, and that its clock runs forwards.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from hemory._core.text import lazy_pattern
from hemory._importers.dates import clock_seconds
from hemory._importers.formats.text_layouts import TIMES, Row, without_bold
from hemory._importers.speech import ends_sentence, is_unnamed, looks_like_name, prefix_of

_BULLET = lazy_pattern(r"(?:[-*•]|\d{1,3}[.)]) +")
_TIME = lazy_pattern(rf"(?P<bracket>[\[(（])?@?(?<![\d:]){TIMES}[\])）]?")
_SEPARATORS = " \t\xa0-–—|:："
_LONG_CLOCK = lazy_pattern(r"(?<![\d:])\d\d:\d\d:\d\d(?![\d:])")
_LONGEST_ENTRY = 100  # characters in the title of a chapter, or in a closing line
_CHAPTER_SECONDS = 30  # the least that chapters last on average


class _Stamp(NamedTuple):
    """A row with a time at its start, at its end, or between a name and a colon."""

    at: int  # the row's index
    seconds: float
    shape: str  # how the row writes its time, such as `time name:` or `words (time)`
    words: str  # the rest of the row
    name: str  # what would be the speaker, if the row opened a turn
    has_bullet: bool


def _stamp(at: int, text: str) -> _Stamp | None:
    if ":" not in text:
        return None
    bullet = _BULLET.match(text)
    text = text[bullet.end() :] if bullet else text
    time = _TIME.search(text)
    if time is None or (seconds := clock_seconds(time["start"].rstrip("APMapm "))) is None:
        return None
    before, after = text[: time.start()], text[time.end() :]
    words = (before or after).strip(_SEPARATORS)
    prefix = prefix_of(words)
    if not before:
        shape = "time name:" if prefix else "time words" if words else "time"
    elif after.startswith((":", "：")):
        shape = "name time:"
    elif not after.strip("."):
        shape = "words (time)" if time["bracket"] else "words time"
    else:
        return None
    return _Stamp(at, seconds, shape, words, prefix.speaker if prefix else words, bool(bullet))


def set_notes_apart(rows: Sequence[Row]) -> range:
    """Return the range of the rows that may hold the transcript. Call it before `mark_turns`.

    Changes rows in place: a table of contents gets the kind "outline", a closing line gets
    "footer", and a label before the first turn is removed.
    """
    _mark_closing_line(rows)
    texts = ((at, row.text) for at, row in enumerate(rows) if row.kind in ("speech", "heading"))
    stamps = [stamp for at, text in texts if (stamp := _stamp(at, text))]
    outlines = list(_lists_of_chapters(rows, stamps))
    for outline in outlines:
        for entry in outline:
            rows[entry.at].kind = "outline"
    stamps = [each for each in stamps if rows[each.at].kind != "outline"]
    body = _usual_stamps(rows, stamps)
    first, stop = 0, len(rows)
    if len(body) > 1:
        outlines.append([each for each in stamps if each.at < body[0].at])
        outlines.append([each for each in stamps if each.at > body[-1].at])
        last = body[-1]
        has_words = last.shape == "time name:" or ends_sentence(rows[last.at].text)
        last_words = last.at if has_words else last.at + 1
        for outline in outlines:
            if not _points_into(outline, body):
                continue
            if outline[-1].at < body[0].at and outline[-1].seconds > body[0].seconds:
                first = max(first, outline[-1].at + 1)
            elif outline[0].at > body[-1].at and outline[0].seconds < body[-1].seconds:
                stop = min(stop, _start_of_block(rows, outline[0].at, last_words) or stop)
    _drop_label(rows, first, body)
    return range(first, stop)


def _usual_stamps(rows: Sequence[Row], stamps: list[_Stamp]) -> list[_Stamp]:
    """Return the stamps of the shape that has the most text on and under its rows.

    An outline may have that shape too. Then the clock starts again between it and the turns.
    """
    sizes = Counter[str]()
    for each, stop in zip(stamps, [*(each.at for each in stamps[1:]), len(rows)], strict=False):
        sizes[each.shape] += sum(len(row.text) for row in rows[each.at : stop])
    usual = max(sizes, key=lambda shape: sizes[shape], default=None)
    body = [each for each in stamps if each.shape == usual]
    restarts = [at for at in range(1, len(body)) if body[at].seconds < body[at - 1].seconds]
    if restarts and usual not in ("time name:", "name time:"):
        for at in (restarts[0], restarts[-1]):
            for entries, turns in ((body[:at], body[at:]), (body[at:], body[:at])):
                has_regulars = len({each.name for each in turns}) < len(turns)
                if len(entries) > 2 and has_regulars and _points_into(entries, turns):
                    return turns
    return body


def _are_spread_out(entries: list[_Stamp]) -> bool:
    """Whether times rise, and by as much as those of chapters do."""
    times = [each.seconds for each in entries]
    return times == sorted(set(times)) and times[-1] - times[0] >= _CHAPTER_SECONDS * len(times)


def _points_into(entries: list[_Stamp], body: list[_Stamp]) -> bool:
    """Whether rows outside the body are titles or bullets, rather than turns in another layout.

    A speaker's name recurs, while a title appears only once.
    """
    names = {each.name for each in entries}
    are_unique = len(names) == len(entries) and names.isdisjoint(each.name for each in body)
    titles = sum(each.has_bullet or not ends_sentence(each.words) for each in entries)
    return (
        len(entries) > 1
        and are_unique
        and not any(map(is_unnamed, names))
        and 2 * titles > len(entries)
        and any(
            each.seconds - before.seconds >= _CHAPTER_SECONDS for before, each in pairwise(entries)
        )
    )


def _start_of_block(rows: Sequence[Row], at: int, least: int) -> int | None:
    """Find where the notes around the row `at` begin, with their title if they have one.

    Returns None unless they are set off from the last turn, whose words begin in the row `least`.
    """
    title = rows[at - 1]
    if at - 1 > least and title.after_blank and not ends_sentence(title.text):
        return at - 1
    return at if rows[at].after_blank or title.kind == "heading" else None


def _lists_of_chapters(rows: Sequence[Row], stamps: list[_Stamp]) -> Iterator[list[_Stamp]]:
    """Yield each table of contents whose entries follow one another without rows between them.

    It has three entries or more, and begins in the first ten minutes. The next time after it is
    earlier than its last, since the transcript starts from the beginning. Timed captions look
    much the same, so the list must also be under a third of the text, unless the turns clearly
    differ from it: their words are on the row below their time, or they have names and no times.
    """

    def is_entry(stamp: _Stamp) -> bool:
        is_title = 0 < len(stamp.words) <= _LONGEST_ENTRY and stamp.words[-1] not in ".,。，"
        return is_title and rows[stamp.at].kind == "speech" and stamp.shape != "name time:"

    runs: list[list[_Stamp]] = []
    for each in filter(is_entry, stamps):
        if runs and runs[-1][-1].at + 1 == each.at and runs[-1][-1].seconds <= each.seconds:
            runs[-1].append(each)
        else:
            runs.append([each])
    if not any(len(run) >= 3 for run in runs):
        return
    size = sum(len(row.text) for row in rows)
    timed = {each.at for each in stamps}
    named = sum(bool(prefix_of(row.text)) for at, row in enumerate(rows) if at not in timed)
    following = {each.at: after for each, after in pairwise(stamps)}
    for previous, run in pairwise([[], *runs]):
        if len(run) < 3 or run[0].seconds >= 600 or not _are_spread_out(run):
            continue
        if previous and previous[-1].at + 1 == run[0].at and len(previous) > 1:
            continue  # it directly follows another run: likely captions whose clock restarts
        after = following.get(run[-1].at)
        if after and after.seconds >= run[-1].seconds:
            continue
        if 2 * sum(each.name != each.words for each in run) >= len(run):
            continue  # half or more name a speaker, as in `0:05 Ana: Hello`, so they are turns
        has_words_below = after and after.at + 1 not in timed and after.at + 1 < len(rows)
        is_beside_turns = named > len(run) and len(run) == len(stamps)
        if (
            has_words_below
            or is_beside_turns
            or 3 * sum(len(rows[each.at].text) for each in run) < size
        ):
            yield run


def _drop_label(rows: Sequence[Row], first: int, body: list[_Stamp]) -> None:
    """Take a label such as `Content:` off the first turn, if the turn's own speaker follows it."""
    # Only a row up to the first time can be the first turn. Most have no second prefix.
    stop = body[0].at + 1 if len(body) > 1 else len(rows)
    labels = [(at, label) for at in range(first, stop) if (label := prefix_of(rows[at].with_bold))]
    if not any(
        prefix_of(label.rest) or _stamp(at, without_bold(label.rest)) for at, label in labels
    ):
        return
    counts = Counter(found.speaker for row in rows[first:] if (found := prefix_of(row.with_bold)))
    names = {each.name for each in body}
    for at, label in labels:
        later = [each for each in body[:2] if each.at > at]
        if counts[label.speaker] > 1 and is_unnamed(label.speaker):
            return
        if counts[label.speaker] > 1 or is_unnamed(label.speaker):
            continue
        stamp, inner = _stamp(at, without_bold(label.rest)), prefix_of(label.rest)
        if stamp and later:
            is_named = stamp.shape in ("time name:", "name time:") or stamp.name in names
            fits = stamp.shape == later[0].shape and stamp.seconds <= later[0].seconds
            is_opening = fits and is_named and bool(stamp.name)
        else:
            # Without times, `Cy: Ana: go on` may be Cy addressing Ana. So drop the label only
            # before a placeholder such as `Speaker 1`, which nobody would say aloud.
            is_opening = bool(inner and counts[inner.speaker] and is_unnamed(inner.speaker))
        if is_opening:
            rows[at].with_bold, rows[at].text = label.rest, without_bold(label.rest)
            return


def _mark_closing_line(rows: Sequence[Row]) -> None:
    """Mark the line that says when the transcript ended, as Google Meet writes it.

    In such a file each time is alone on its row, and each turn opens with a name. The closing line
    is the only one to have a time among words and no speaker, and it follows the last turn.
    """
    alone = [at for at, row in enumerate(rows) if _LONG_CLOCK.fullmatch(row.text)]
    if not alone:
        return
    last_turn = 0
    unnamed: list[tuple[int, str]] = []
    for at, row in enumerate(rows[alone[0] :], alone[0]):
        time = _LONG_CLOCK.search(row.text)
        prefix = prefix_of(
            row.text[time.end() :].strip() if time and not time.start() else row.text
        )
        if prefix and any(map(str.isalpha, prefix.rest)):
            if not unnamed or looks_like_name(prefix.speaker):
                last_turn = at
        elif time and time[0] != row.text:
            unnamed.append((at, time[0]))
    if len(unnamed) == 1:
        ((at, ended),) = unnamed
        row = rows[at]
        is_wrapped = not (row.after_blank or ends_sentence(rows[at - 1].text))
        is_last = alone[-1] < last_turn < at and ended >= rows[alone[-1]].text
        # A sentence may mention a time, but speech does not open a paragraph with one here.
        is_said = ends_sentence(row.text) and not (row.after_blank and row.text.startswith(ended))
        if is_last and len(row.text) <= _LONGEST_ENTRY and not (is_wrapped or is_said):
            row.kind = "footer"
