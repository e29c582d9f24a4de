"""Filling pages of `find_passages` with the best lines, and joining neighbours into passages."""

from collections.abc import Mapping

from hemory._search.excerpts import Entry, without_secrets
from hemory._search.ranking import Pick
from hemory._search.words import as_needle, plain
from hemory._storage.protocols import VaultReader
from hemory._tools.transcripts import (
    CUT,
    Speakers,
    kind_of,
    number_of,
    shown_id,
    shown_title,
    too_small,
    transcripts_numbered,
    zone_of,
)
from hemory._values.errors import VaultError
from hemory._values.text import cut, find_folded
from hemory._values.zones import Localizer

_TOOL_USE_CHARS = 600  # the most that is shown of a tool's call or result
_MOST_PASSED_OVER = 15  # picks that do not fit, before a page counts as full

_Place = tuple[int, int]  # a transcript's number, and a position in it


class PassagePages:
    """Deals the picks of one pool out into pages."""

    def __init__(self, reader: VaultReader, picks: list[Pick], clock: Localizer, size: int) -> None:
        entries = [entry for pick in picks for entry, _ in pick.entries]
        self._waiting = picks
        self._clock = clock
        self._size = size
        self._speakers = Speakers(reader, entries)
        self._transcripts = transcripts_numbered(reader, {entry.transcript for entry in entries})
        if any(entry.transcript not in self._transcripts for entry in entries):
            raise VaultError("the vault is damaged: it has text of a transcript that is missing")
        self._shown: set[_Place] = set()

    @property
    def has_more(self) -> bool:
        return bool(self._waiting)

    def take(self, room: int) -> list[list[str]]:
        """Fill the next page, and give the rows of each of its passages."""
        rows: dict[_Place, str] = {}
        entries: dict[_Place, tuple[Entry, float]] = {}
        joined: set[_Place] = set()  # those that belong to one pick with the row before them
        left: list[Pick] = []
        for at, pick in enumerate(self._waiting):
            places = [entry[:2] for entry, _ in pick.entries]
            matching = [entry[:2] for entry, match in pick.entries if match] or places
            if self._shown.issuperset(matching):
                continue
            if len(left) >= _MOST_PASSED_OVER:
                left += self._waiting[at:]
                break
            cost, new = self._new_rows(pick, rows, None)
            if cost > room and not rows:  # it must be shown somehow, so it is cut to fit
                cost, new = self._cut_to_fit(pick, room)
            if cost > room:
                left.append(pick)
                continue
            room -= cost
            rows |= new
            joined.update(places[1:])
            for entry, _ in pick.entries:
                if entry[:2] in new:
                    entries[entry[:2]] = entry, pick.score
        self._waiting = left
        self._shown.update(rows)

        passages: list[list[_Place]] = []
        for place in sorted(rows):
            last = passages[-1][-1] if passages else None
            if last and last[0] == place[0] and (last[1] + 1 == place[1] or place in joined):
                passages[-1].append(place)
            else:
                passages.append([place])
        passages.sort(key=lambda places: (-max(entries[each][1] for each in places), -places[0][0]))
        for places in passages:
            places.sort(key=lambda place: entries[place][0].line or place)  # as they were spoken
        return [
            [self._heading(entries[each[0]][0]), *map(rows.__getitem__, each)] for each in passages
        ]

    def _new_rows(
        self, pick: Pick, rows: Mapping[_Place, str], most: int | None
    ) -> tuple[int, dict[_Place, str]]:
        """Print what a pick adds to a page, and count what that takes, a heading included."""
        new = {e[:2]: self._row(e, match, most) for e, match in pick.entries if e[:2] not in rows}
        (number, first), (_, last) = pick.entries[0][0][:2], pick.entries[-1][0][:2]
        touches = any((number, position) in rows for position in range(first - 1, last + 2))
        heading = 0 if touches else len(self._heading(pick.entries[0][0])) + 1
        return heading + sum(len(row) + 1 for row in new.values()), new

    def _cut_to_fit(self, pick: Pick, room: int) -> tuple[int, dict[_Place, str]]:
        if matching := [each for each in pick.entries if each[1]]:
            pick = pick._replace(entries=matching)
        overhead, _ = self._new_rows(pick, {}, 0)
        most = (room - overhead) // len(pick.entries) - 1
        if most < 1:
            raise too_small(self._size)
        return self._new_rows(pick, {}, most)

    def _heading(self, entry: Entry) -> str:
        transcript = self._transcripts[entry.transcript]
        zone = zone_of(transcript)
        day = "-" if entry.ms is None else self._clock.local_date(entry.ms, zone)
        columns = [f"## {kind_of(transcript)} {shown_id(transcript)}", day]
        if self._clock.zone_shown(zone) != self._clock.user_zone:
            columns[1] += f" ({self._clock.zone_shown(zone)})"
        return "\t".join([*columns, shown_title(transcript)] if transcript.title else columns)

    def _row(self, entry: Entry, match: str | None, most: int | None) -> str:
        text, zone = without_secrets(entry).text, zone_of(self._transcripts[entry.transcript])
        if most is None and len(text) > self._size // 2:
            most = self._size // 4
        if entry.is_tool_use:
            most = min(_TOOL_USE_CHARS, len(text) if most is None else most)
        if most is not None and len(text) > most:
            found = find_folded(f" {text} ", as_needle(match), plain) if match else 0
            text = cut(text, found - most // 2, most) + CUT
        time = "-" if entry.ms is None else self._clock.local_minute(entry.ms, zone)[11:]
        return f"{number_of(entry)}\t{time}\t{self._speakers.of(entry)}\t{text}"
