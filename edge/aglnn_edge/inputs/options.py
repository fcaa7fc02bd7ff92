"""What a user can say about a file that the file does not say itself."""

from __future__ import annotations

from typing import Callable, NamedTuple

DATE_ORDERS = ("dmy", "mdy", "ymd")


class ReadOptions(NamedTuple):
    timezone: str | None = None
    date_order: str | None = None
    year: int | None = None
    encoding: str | None = None
    mappings: tuple[str, ...] = ()  # each "Header=channel:unit" or "Header=ignore"
    # Gives a station's own zone, for when `timezone` is not set.
    zone_of: Callable[[str], str] = lambda station: "UTC"

    def for_station(self, name: str) -> ReadOptions:
        """The options for files that are known to be one station's, whatever they call it."""
        return self._replace(zone_of=lambda _: self.zone_of(name))
