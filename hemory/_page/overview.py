"""The parts of the page that are about all its transcripts, which are given newest first."""

from calendar import monthrange
from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import date
from itertools import groupby
from math import sqrt

from hemory._core.text import counted
from hemory._page.markup import OTHERS, Speaker, day_name, isolated, month_name, share_bar
from hemory._page.transcripts import Rendered

_MOST_NAMES = 8  # of a recording's speakers in the list, which is more than its row has room for


def totals(shown: Sequence[Rendered], keywords: Sequence[str], left_out: int) -> str:
    kinds = Counter(each.kind for each in shown)
    text = " and ".join(counted(kinds[kind], kind) for kind in sorted(kinds, reverse=True))
    text = text or "No transcripts"
    if keywords:
        text += f" with {' or '.join(isolated(each, [each]) for each in keywords)}"
    if left_out:
        older = counted(left_out, "older transcript")
        text += f". <strong>{older} left out</strong>, for lack of room. Choose a shorter period."
    return text


def timeline(shown: Sequence[Rendered]) -> str:
    """Draw each month that has talk, with a bar for each day that links to its first line."""
    lines, anchors = Counter[date](), dict[date, str]()
    for each in shown:
        lines.update(each.lines_by_day)
        anchors |= each.first_of_day
    most, months = max(lines.values(), default=1), []
    for first, _ in groupby(sorted(lines), lambda day: day.replace(day=1)):
        bars = []
        for number in range(monthrange(first.year, first.month)[1]):
            day = first.replace(day=number + 1)
            if not lines[day]:
                bars.append("<i></i>")
                continue
            # The square root keeps a quiet day visible beside a very long one.
            bars.append(
                f'<a href="#{anchors[day]}" style="--height:{sqrt(lines[day] / most):.0%}" '
                f'title="{day_name(day)}: {counted(lines[day], "line")}"></a>'
            )
        months.append(f"<li><div>{''.join(bars)}</div>{month_name(first)}</li>")
    if not months:
        return ""
    return f'<section><h2>When</h2><ol id="timeline">{"".join(months)}</ol></section>'


def shares(shown: Sequence[Rendered]) -> str:
    amounts = Counter[Speaker]()
    for each in shown:
        for who, amount in each.shares.items():
            # Those in grey are dismissed, or cannot be followed from one recording to the next.
            amounts[OTHERS if who.ordinal is None else who] += amount
    return f"<section><h2>Who spoke</h2>{share_bar(amounts)}</section>" if amounts else ""


def listing(shown: Sequence[Rendered]) -> str:
    """List the transcripts under their days, each in its own timezone."""
    days: defaultdict[date | None, list[str]] = defaultdict(list)
    for each in shown:
        days[each.started.date() if each.started else None].append(_item(each))
    return "".join(
        f"<section><h2>{day_name(day) if day else 'No date'}</h2>{''.join(days[day])}</section>"
        for day in sorted(days, key=lambda day: day or date.min, reverse=True)
    )


def _item(each: Rendered) -> str:
    when = f"{each.started:%H:%M}" if each.started else ""
    if each.zone:
        when += " " + each.zone.rpartition("/")[2].replace("_", " ")
    about = f" · {', '.join(map(isolated, each.about[:_MOST_NAMES]))}" if each.about else ""
    return (
        f'<a href="#{each.anchor}" class="{each.kind}"><b>{isolated(each.title)}</b>'
        f"<time>{when}</time><span>{each.extent}{about}</span><em></em></a>"
    )
