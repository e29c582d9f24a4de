"""The half-open time window of a query."""

from attrs import frozen

from hemory._values.errors import InvalidInputError
from hemory._values.instants import PRINTABLE_MS, iso_utc


@frozen
class Window:
    """`start_ms <= spoken at < end_ms`, where None leaves that side open."""

    start_ms: int | None = None
    end_ms: int | None = None

    def __attrs_post_init__(self) -> None:
        if any(ms is not None and ms not in PRINTABLE_MS for ms in (self.start_ms, self.end_ms)):
            raise InvalidInputError("the window must lie within the years 1 to 9999 in UTC")

    def holds(self, ms: int | None) -> bool:
        """What has no time is only in the window of all time."""
        if ms is None:
            return self == ALL_TIME
        return (self.start_ms is None or self.start_ms <= ms) and (
            self.end_ms is None or ms < self.end_ms
        )

    def overlaps(self, first_ms: int | None, last_ms: int | None) -> bool:
        if self.start_ms is not None and (last_ms is None or last_ms < self.start_ms):
            return False
        return self.end_ms is None or (first_ms is not None and first_ms < self.end_ms)

    def __str__(self) -> str:
        if self == ALL_TIME:
            return "all"
        return "~".join("*" if ms is None else iso_utc(ms) for ms in (self.start_ms, self.end_ms))


ALL_TIME = Window()
