"""Finding the turns in the rows of a text transcript.

A row is a line that is not blank, and a turn is what one speaker says before the next. To mark a
row is to move its speaker and times out of its text into its fields. `mark_turns` judges from the
whole file which style the file has:

    [2025-03-04 09:30] Ana: Hello     a saved chat, with a date on every message
    Ana Ruiz  0:05                    one of the layouts in `text_layouts.py`
    [00:05] Ana: Hello                a name and a colon, with or without a time

`NamingStyle` judges the last of these: whether the words before a colon are a speaker. Afterwards
`text_body` tells the transcript from the notes, headings and footers around it.

A row is *certain* if it surely belongs to the transcript. A row of the kind "doubt" may be speech,
and its words are stored without a speaker.
"""

import re
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Sequence
from copy import copy
from itertools import accumulate, pairwise

from hemory._core.text import lazy_pattern
from hemory._importers.dates import CLOCK, DATE, WEEKDAY, clock_seconds, written_seconds
from hemory._importers.formats.text_layouts import (
    NAME_ALONE,
    TIMES,
    UNTIMED,
    Layout,
    Opening,
    Row,
    best_layout,
    openings_of,
    without_bold,
)
from hemory._importers.speech import (
    NamingStyle,
    Prefix,
    ends_sentence,
    is_heading,
    is_sentence,
    is_unnamed,
    looks_like_name,
    prefix_of,
)

_TIME_FIRST = lazy_pattern(
    rf"(?:\*\*)?[\[(]?{TIMES}(?:[\])]:?(?:\*\*)?\s*|(?:\*\*)?(?:\s+|$))(?:[-–|]\s+)?(?P<rest>.*)"
)
# A time that ends a paragraph: `[00:05]`, or `#00:00:05-3#` as the program f4 writes it.
_TIME_LAST = lazy_pattern(rf"\s*(?:#(?P<f4>{CLOCK})-(?P<tenths>\d)#|[\[(](?P<time>{CLOCK})[\])])$")
_TIME_AFTER_NAME = lazy_pattern(rf"[\[(]{TIMES}[\])]:?\s*")
_DATE_FIRST = lazy_pattern(
    rf"\[?{WEEKDAY}(?P<date>{DATE.pattern})\]?:?(?:\s+|$)(?:[-–|]\s+)?", re.I
)
_DATE_AFTER_NAME = lazy_pattern(
    rf"(?P<who>[^:：\[(]{{1,80}}?)(?:,| [-–—•|])?\s+[\[(]?(?P<date>{DATE.pattern})[\])]?(?::\s*|$)",
    re.I,
)
_CHAT_NAME = lazy_pattern(r"^<([^<>\s]{1,40})> ")  # IRC's `<ana> Hello`
_NUMBER = lazy_pattern(r"\d{1,3}|[一二三四五六七八九十]{1,3}")
_CLOCK, _TWO_DIGITS = re.compile(CLOCK), re.compile(r"\d\d")
_STRETCHES, _STRETCH_ROWS = 20, 100
_USUAL_PACE = (5, 30)  # letters a second


def mark_turns(rows: Sequence[Row]) -> Layout | None:
    """Mark the rows in place. Return their `Layout`, or None if they are in another style."""
    rows = [row for row in rows if row.kind in ("speech", "heading")]
    text, sample = "\n".join(row.text for row in rows), _sample_of(rows)
    sample_text = "\n".join(row.text for row in sample)

    def marks(layout: Layout, in_sample: list[Opening]) -> bool:
        openings = in_sample if sample is rows else openings_of(layout, text)
        _mark_openings(rows, layout, openings)
        return bool(openings)

    layout, openings = best_layout(sample_text)
    # The styles compete by how many turns each would find.
    untimed = [row.with_bold for row in sample if not _CLOCK.search(row.text[:160])]
    colon_turns = NamingStyle(untimed).turns
    layout_turns = sum(each.speaker is not None for each in openings)
    at_least = layout_turns * len(rows) // max(1, len(sample)) + 1
    if any(map(_date_of, sample)) and _mark_dated(rows, at_least):
        return None
    # If some turns are `Ana: [00:05] Hi` and others just `Ana: Hi`, the layout would miss the
    # untimed ones. Leave such a file to `_mark_prefixes`.
    has_colons = all(re.search(r": ?[\[(]", sample_text[slice(*each.span)]) for each in openings)
    are_times_optional = colon_turns > 1 and has_colons and layout.is_loose
    is_likeliest = layout_turns and 2 * layout_turns >= colon_turns and not are_times_optional
    if is_likeliest and marks(layout, openings):
        return layout
    for layout in (*UNTIMED, NAME_ALONE):
        openings = openings_of(layout, sample_text)
        # These layouts easily match by chance.
        if len(openings) > 8 * colon_turns and marks(layout, openings):
            return layout
    _mark_times_first(rows)
    _mark_names([row for row in rows if row.text])
    _mark_dashes([row for row in rows if row.text])
    _mark_times_last([row for row in rows if row.text and row.kind != "heading"])
    for heading, row in pairwise(rows):  # a chapter's heading lends its time to the row below
        if heading.kind == "heading" and heading.start and row.kind != "heading":
            heading.is_certain, row.start = True, row.start or heading.start
    return None


def _sample_of(rows: list[Row]) -> list[Row]:
    """Return stretches from all over a long file, by which to choose its style, or a short one."""
    if len(rows) <= _STRETCHES * _STRETCH_ROWS:
        return rows
    starts = range(0, len(rows), len(rows) // _STRETCHES)
    return [row for start in starts for row in rows[start : start + _STRETCH_ROWS]]


def is_saved_chat(rows: Sequence[Row]) -> bool:
    """Whether unmarked rows are several messages that each have a date. They stay unmarked."""
    return any(map(_date_of, rows)) and _mark_dated([copy(row) for row in rows], at_least=3)


def _date_of(row: Row) -> re.Match[str] | None:
    """Match a date and a time of day that open a row, before or after a name."""
    if not _TWO_DIGITS.search(row.text):
        return None
    match = _DATE_FIRST.match(row.text) or _DATE_AFTER_NAME.match(row.text)
    return match if match and match["hour"] else None


def _mark_dated(rows: Sequence[Row], at_least: int) -> bool:
    """Mark the rows as a saved chat, if there are `at_least` dated messages.

    Each message opens with its date and time, before or after the sender's name. Rows without a
    date continue the message above them. Returns whether the rows were marked.
    """
    dated = [(row, match) for row in rows if (match := _date_of(row))]
    texts = [_CHAT_NAME.sub(r"\1: ", row.text[match.end() :]) for row, match in dated]
    names = [match.groupdict().get("who") or "" for _, match in dated]
    counts = Counter(names)
    messages = sum(
        bool(text) or (bool(who) and (counts[who] > 1 or looks_like_name(who)))
        for text, who in zip(texts, names, strict=True)
    )
    style = NamingStyle([text for text, who in zip(texts, names, strict=True) if not who])
    undated_turns = NamingStyle([row.with_bold for row in rows]).turns - len(dated)
    if messages < max(at_least, min(2, len(rows)), len(rows) / 20, undated_turns):
        return False
    # After the date there may be only the sender, with the message on the rows below.
    are_names = not style.exists and all(looks_like_name(text) for text in texts if text)
    for (row, match), text, who in zip(dated, texts, names, strict=True):
        prefix = prefix_of(text) if style.exists and not who else None
        if prefix and (style.recurs(prefix.speaker) or not is_sentence(prefix.speaker)):
            who, text = prefix.speaker, prefix.rest
        elif are_names and not who:
            who, text = text, ""
        # WhatsApp's own notices have no sender, or open with an invisible mark.
        is_notice = (style.is_dense and not who) or text.startswith(("\u200e", "<Media omitted>"))
        row.kind = "remark" if is_notice else "speech"
        row.is_certain = row.opens_turn = True
        row.speaker, row.text, row.date = who or None, text, match["date"]
    first_message, _ = dated[0]
    for row in rows[rows.index(first_message) :]:
        row.is_certain = True
        if row.kind == "heading":  # Markdown inside a message
            row.kind = "speech"
    return True


def _mark_openings(rows: Sequence[Row], layout: Layout, openings: list[Opening]) -> None:
    """Mark the rows at each opening: the name and times that begin a turn.

    An opening may span several rows. Its text is cut from all, and the first row gets the fields.
    """
    starts = [0, *accumulate(len(row.text) + 1 for row in rows)]  # of each row in the joined text
    speaker = None
    for opening in openings:
        begin, stop = opening.span
        first, last = bisect_right(starts, begin) - 1, bisect_right(starts, stop) - 1
        rest = rows[last].text[stop - starts[last] :].strip()
        for row in rows[first : last + 1]:
            row.text = ""
            row.kind = "speech"
            row.after_blank = row.after_blank and row is rows[first]
        rows[last].text = rest
        speaker = opening.speaker or (speaker if layout.nameless_continues else None)
        row = rows[first]
        row.opens_turn = row.is_certain = True
        row.speaker, row.start, row.end = speaker, opening.start, opening.end


def _mark_times_first(rows: Sequence[Row]) -> None:
    """Mark the rows that begin with a time, or that hold only the time of the rows below."""
    timed = []
    for row in rows:
        match = _TIME_FIRST.fullmatch(row.with_bold)
        if match and written_seconds(match["start"]) is not None:
            timed.append((row, match))
    is_habit = 3 * sum(bool(match["rest"]) for _, match in timed) >= len(rows)
    for row, match in timed:
        # `10:30 works for me` is speech, unless a third of the rows open with a time.
        if is_habit or not re.match(r"\d\d?:\d\d (?:[a-z]|[AP]M )", row.with_bold):
            row.start, row.end = match["start"], match["end"] or ""
            if row.kind == "speech" or not match["rest"] or prefix_of(match["rest"]):
                row.kind, row.is_certain = "speech", True
                row.with_bold, row.text = match["rest"], without_bold(match["rest"])


def _mark_names(rows: Sequence[Row]) -> None:
    """Mark the rows that open with a speaker, and those that open with a question's number.

    A name alone above the questions, as in `Ana:`, is whoever answers them. Between the turns of
    others, a question is nobody's.
    """
    items = _numbered_items(rows)
    names: dict[int, str] = {}
    for at, row in enumerate(rows if items else ()):
        prefix = None if at in items else prefix_of(row.with_bold)
        is_header = at + 1 in items or (row.after_blank and names)
        if prefix and not prefix.rest and is_header and looks_like_name(prefix.speaker):
            names[at] = prefix.speaker
    _mark_prefixes([row for at, row in enumerate(rows) if at not in items and at not in names])
    is_in_turn = False
    for at, row in enumerate(rows):
        if at in names:
            row.kind, row.speaker, row.text = "speech", names[at], ""
            row.opens_turn = row.is_certain = True
        if at in items:
            row.after_blank = row.is_certain = True
            row.opens_turn = is_in_turn
        elif row.opens_turn:
            is_in_turn = at not in names


def _numbered_items(rows: Sequence[Row]) -> set[int]:
    """Return the indexes of the rows whose labels count, as `Frage 1:` and `Frage 2:` do.

    Numbered speakers take turns, while a count only rises, and starts again only under a header.
    A single count could still be three people who each speak once, so it must be of questions.
    """
    series: dict[str, dict[int, int]] = defaultdict(dict)
    for at, row in enumerate(rows):
        has_number = row.kind == "speech" and _NUMBER.search(row.with_bold.partition(":")[0])
        prefix = prefix_of(row.with_bold) if has_number else None
        if prefix and (number := _NUMBER.search(prefix.speaker)) and not is_unnamed(prefix.speaker):
            series[_NUMBER.sub("", prefix.speaker, 1).strip()][at] = _value_of(number[0])

    def is_header(row: Row) -> bool:
        prefix = prefix_of(row.with_bold)
        return row.kind == "heading" or bool(prefix and not prefix.rest)

    items: set[int] = set()
    stems: set[str] = set()
    for stem, numbers in series.items():
        restarts = [at for before, at in pairwise(numbers) if numbers[at] <= numbers[before]]
        is_count = len(set(numbers.values())) > (1 if is_heading(stem) else 2)
        are_headed = all(at - 1 not in numbers and is_header(rows[at - 1]) for at in restarts)
        questions = sum(rows[at].text.endswith(("?", "？")) for at in numbers)
        is_no_cast = restarts or is_heading(stem) or 2 * questions > len(numbers)
        if is_count and are_headed and is_no_cast and min(numbers.values()) == 1:
            items.update(numbers)
            stems.add(stem)
    for at, row in enumerate(rows if stems else ()):  # a typist may leave the colon out
        number = _NUMBER.search(row.text) if row.kind == "speech" else None
        if number and row.text[: number.start()].strip() in stems:
            items.add(at)
    return items


def _value_of(number: str) -> int:
    """Read digits, or a Chinese number below 100."""
    if number.isdecimal():
        return int(number)
    tens, ten, ones = number.rpartition("十")
    digits = " 一二三四五六七八九"
    return (10 * digits.find(tens or "一") if ten else 0) + digits.find(ones)


def _mark_prefixes(rows: Sequence[Row]) -> None:
    """Mark the rows that open with a speaker, as in `Ana: Hello`.

    If nearly all such names open a paragraph, the paragraphs are taken to be wrapped over several
    rows. A colon in a later row of one is then likelier to be speech, and is judged more strictly.
    """
    paragraph_starts = [row for row in rows if row.after_blank or row.start]
    speech = [row for row in rows if row.kind == "speech"]
    style = NamingStyle([row.with_bold for row in speech])
    first_rows = [row.with_bold for row in paragraph_starts if row.kind == "speech"]
    of_paragraphs = NamingStyle(first_rows) if len(first_rows) < len(speech) else style
    is_wrapped = len(paragraph_starts) > 2 and of_paragraphs.turns >= 0.8 * style.turns > 0
    style = of_paragraphs if is_wrapped else style
    for row in rows:
        is_inside = is_wrapped and not (row.after_blank or row.start)
        verdict = style.judge_inside(row.with_bold) if is_inside else style.judge(row.with_bold)
        if isinstance(verdict, Prefix):
            recurs = style.recurs(verdict.speaker)
            if row.kind == "speech" or recurs:
                row.kind, row.opens_turn, row.speaker = "speech", True, verdict.speaker
                row.text, row.is_certain = without_bold(verdict.rest), row.is_certain or recurs
                if not row.start and (time := _TIME_AFTER_NAME.match(row.text)):
                    row.start, row.text = time["start"], row.text[time.end() :]
        elif verdict and row.kind == "speech":
            row.kind = verdict
        # If most rows name a speaker, a timed row that does not opens a turn with no speaker.
        elif row.start and style.exists and style.is_dense:
            row.opens_turn = True


def _mark_dashes(rows: Sequence[Row]) -> None:
    """Mark a row such as `- Yes, I did.` as "doubt": its dash signals a new, unnamed speaker.

    The row above must end a sentence. After a row like `We need:`, dashes are a list.
    """
    if not any(row.opens_turn for row in rows):
        return
    is_in_list = False
    for before, row in pairwise(rows):
        is_dashed = (
            row.kind == "speech" and not row.opens_turn and row.text[:2] in ("- ", "– ", "— ")
        )
        is_in_list = is_dashed and (is_in_list or not ends_sentence(before.text))
        if is_dashed and not is_in_list and ends_sentence(row.text) and not row.after_blank:
            row.kind = "doubt"


def _mark_times_last(rows: Sequence[Row]) -> None:
    """Mark the times that close paragraphs, as in `Shall we start? [00:05]`, if most have one.

    Such a time is usually when its paragraph ended, and so when the next began. Times in brackets
    are read as their paragraphs' starts instead if the first time is zero, or if that reading gives
    more paragraphs a usual pace of speech.
    """
    if any(row.start for row in rows):
        return
    found = [(index, _TIME_LAST.search(row.text[-40:])) for index, row in enumerate(rows)]
    timed = [(index, match) for index, match in found if match]
    turns = sum(row.opens_turn for row in rows) or sum(row.after_blank for row in rows)
    if not timed or 2 * len(timed) < turns:
        return
    firsts, times, lengths = [], [], []  # each paragraph's first row, time and count of letters
    after = 0  # the index after the last row with a time
    for index, match in timed:
        rows[index].text = rows[index].text.removesuffix(match[0])
        opening = [row for row in rows[after : index + 1] if row.opens_turn or row.after_blank]
        firsts.append(opening[-1] if opening else rows[after])
        times.append(match["time"] or f"{match['f4']}.{match['tenths']}")
        lengths.append(sum(len(row.text) for row in rows[after : index + 1]))
        after = index + 1
    as_ends = ["0:00", *times]
    _, first_match = timed[0]
    are_starts = first_match["time"] and (
        not clock_seconds(times[0])
        or _usual_paces(lengths, times) > _usual_paces(lengths[:-1], as_ends)
    )
    for index, row in enumerate(firsts):
        row.start, row.end = (times[index], "") if are_starts else as_ends[index : index + 2]
        row.is_certain = True


def _usual_paces(lengths: list[int], starts: list[str]) -> int:
    """Count the paragraphs that would be spoken at a usual pace, if they began at `starts`."""
    seconds = [clock_seconds(each) or 0 for each in starts]
    slowest, fastest = _USUAL_PACE
    spans = zip(lengths, seconds, seconds[1:], strict=False)
    return sum(
        slowest * (stop - at) <= length <= fastest * (stop - at) for length, at, stop in spans
    )
