"""Rarer ways to write a name or a time, turned into the usual ones before a layout is sought."""

import re
from collections.abc import Sequence

from hemory._importers.speech.clock import ARROW, clock_seconds

_EMPHASISED_NAME = re.compile(r"^(__|[`_*])([^\s_*`][^\n_*`:]{0,80})(?::\1|\1:)(?=\s|$)")
_QUOTED = re.compile(r"^> ")
_SECONDS = r"(\d{1,5}\.\d{1,3}|\d{1,5}(?=s))s?"
_RANGE_IN_SECONDS = re.compile(
    rf"^[\[(] ?{_SECONDS}(?:(?:{ARROW}| ?[-–] ?){_SECONDS}|(?<=s)) ?[\])]"
)
# Copied from YouTube's pane, a time runs into its spoken form, and that into the speech.
_PANE_TIME = re.compile(r"(\d\d?:[0-5]\d(?::[0-5]\d)?)(.*)")
_NUMBER = re.compile(r"[, ]*(?:[^\W\d]{1,3} )?(\d\d?)\s?")
# Each unit's word for one, and for several.
_UNITS = """hour hours hora horas heure heures Stunde Stunden ora ore 時間 時間 小时 小时 시간 시간
    minute minutes minuto minutos Minute Minuten minuto minuti 分钟 分钟 分 分 분 분
    second seconds segundo segundos seconde secondes Sekunde Sekunden secondo secondi
    秒钟 秒钟 秒 秒 초 초 минута минуты? секунда секунды?""".split()
_ONE, _MANY = (re.compile("|".join(sorted(_UNITS[n::2], key=len)[::-1])) for n in (0, 1))


def respelled(lines: Sequence[str], *, is_markdown: bool) -> list[str]:
    lines = [line.strip().lstrip("\u200e") for line in lines]
    lines = [_QUOTED.sub("", line) for line in lines] if is_markdown else lines
    lines = [_EMPHASISED_NAME.sub(r"[\2]:", line) for line in lines]
    return _without_spoken_times([_RANGE_IN_SECONDS.sub(_as_clocks, line) for line in lines])


def _as_clocks(found: re.Match[str]) -> str:
    times = (divmod(float(each), 60) for each in found.groups() if each)
    return f"[{' --> '.join(f'{minutes:.0f}:{seconds:06.3f}' for minutes, seconds in times)}]"


def _without_spoken_times(lines: list[str]) -> list[str]:
    times = {at: found for at, line in enumerate(lines) if (found := _PANE_TIME.fullmatch(line))}
    changed: dict[int, str] = {}
    for at, found in times.items():
        if (rest := _after_spoken(found[1], found[2])) is not None:
            changed[at] = f"[{found[1]}] {rest}"
        elif not found[2] and _after_spoken(found[1], "".join(lines[at + 1 : at + 2])) == "":
            changed[at + 1] = ""
    if 2 * len(changed) < len(times):
        return lines
    opening = {at: f"[{m[1]}] {m[2]}" for at, m in times.items() if not clock_seconds(m[1])}
    return [changed.get(at, opening.get(at, line)) for at, line in enumerate(lines)]


def _after_spoken(clock: str, text: str) -> str | None:
    """Take `1 minute, 12 seconds` off a text, if that is what the clock says."""
    counts = [count for count in map(int, clock.split(":")) if count]
    if not (counts and text[:1].isdigit()):
        return None
    for count in counts:
        number = _NUMBER.match(text)
        unit = number and (_ONE if count == 1 else _MANY).match(text, number.end())
        if not (number and unit and int(number[1]) == count):
            return None
        text = text[unit.end() :]
    return text
