"""What a report says of each station and of them all, including what it did not judge."""

from __future__ import annotations

import time
from typing import Iterable, NamedTuple, Sequence

from aglnn_edge.config import SiteConfig
from aglnn_edge.detect.levels import measured_channel
from aglnn_edge.messages import HARM, Event
from aglnn_edge.notify.pager import Page, pages_a_week
from aglnn_edge.notify.quieting import Habit
from aglnn_edge.notify.snooze import like
from aglnn_edge.record.dates import Dates
from aglnn_edge.record.figures import Figures, whole_figures, yearly_figures
from aglnn_edge.record.visits import Visit
from aglnn_edge.record.watch import Watch
from aglnn_edge.store.reader import AuditEntry, StoredEvent
from aglnn_edge.times import WEEK_S
from aglnn_edge.web.severity import Ordinary, harms_of, severity
from aglnn_edge.wording.figures import labels
from aglnn_edge.wording.text import listed

ENOUGH = 0.5  # of a period: with less of it judged, finding nothing is no all-clear
MOST_LISTED = 10  # events; the others are folded away


class Coverage(NamedTuple):
    """How much of a station's period was judged."""

    steps: int
    scored: int  # with a score, and a working sensor behind it
    in_maintenance: int
    failed: int  # outside maintenance, with no working sensor
    capture: dict[str, float]  # of each channel that it has, or that a level asks for
    minor_gaps: int
    minor_gaps_share: float  # of the period


class Shortfall(NamedTuple):
    """Why a station cannot be called normal."""

    light: str
    title: str
    text: str


class Mattered(NamedTuple):
    """An event that was worth a page."""

    stored: StoredEvent
    severity: tuple[float, ...]
    seen: AuditEntry | None  # its newest acknowledgement, even if getting worse has cleared that


class Ranking(NamedTuple):
    """The events that mattered. Each part has its gravest first."""

    listed: list[Mattered]
    folded: list[Mattered]

    @classmethod
    def of(cls, events: Iterable[Mattered]) -> Ranking:
        """List the gravest events, but keep up to half the places for the gravest of each kind.

        So a season of tides cannot crowd out the year's flood.
        """
        ranked = sorted(events, key=lambda one: one.severity, reverse=True)
        first_of_kind: dict[str, int] = {}
        for rank, one in enumerate(ranked):
            if one.stored.event.kind != "sensor":
                first_of_kind.setdefault(like(one.stored.event), rank)
        reserved = list(first_of_kind.values())[: MOST_LISTED // 2]
        others = [rank for rank in range(len(ranked)) if rank not in reserved]
        chosen = (reserved + others)[:MOST_LISTED]
        folded = [one for rank, one in enumerate(ranked) if rank not in chosen]
        return cls([ranked[rank] for rank in sorted(chosen)], folded)


class StationReport(NamedTuple):
    name: str
    model: str
    readings: int
    period: tuple[float, float]  # of the report's dates; an end that they leave open is infinite
    span: tuple[float, float]  # of its steps or, if it has none, of when they were expected
    coverage: Coverage
    watch: Watch
    months: list[Figures]
    visits: list[Visit]
    events: list[StoredEvent]  # gravest first, without the minor gaps
    ordinary: dict[str, Ordinary]  # by channel
    series: str  # JSON, gzipped, in base64
    stretch_s: float  # thinning kept at least one step in each stretch so long; 0 if it kept all
    pages: Sequence[Page] = ()
    habits: Sequence[Habit] = ()
    log: Sequence[AuditEntry] = ()

    @property
    def years(self) -> list[Figures]:
        return yearly_figures(self.months)

    @property
    def whole(self) -> list[Figures]:
        return whole_figures(self.months)

    @property
    def unjudged(self) -> list[str]:
        """The channels that were missing or failed for most of the period."""
        return [name for name, share in self.coverage.capture.items() if share < ENOUGH]

    @property
    def limits_checked(self) -> bool:
        return any(self.coverage.capture.get(name) for name in self.watch.limited)

    @property
    def harm_watched(self) -> list[str]:
        """The channels that have a harmful level or a critical limit."""
        harmful = [level for level in self.watch.levels if level.reason in HARM]
        return [measured_channel(level.channel) for level in harmful]

    @property
    def harm_checked(self) -> bool:
        return any(self.coverage.capture.get(name) for name in self.harm_watched)

    @property
    def shortfall(self) -> Shortfall | None:
        cover = self.coverage
        if not cover.steps:
            return Shortfall("stale", "No readings", "Nothing was judged in this period.")
        if cover.scored < ENOUGH * cover.steps:
            return _why_unscored(cover)
        if self.unjudged:
            text = (
                f"For most of the period there was no good reading of {labels(self.unjudged)}. "
                "Harm or a breach there would not have been seen."
            )
            return Shortfall("degraded", "Partly judged", text)
        return None

    @property
    def worst(self) -> str:
        peaks = {stored.peak for stored in self.events if not stored.event.minor}
        if peaks:
            return "red" if "red" in peaks else "orange"
        return self.shortfall.light if self.shortfall else "ok"

    @property
    def mattered(self) -> list[Mattered]:
        newest = {
            entry.event: entry for entry in reversed(self.log) if entry.action == "acknowledge"
        }
        major = [stored for stored in self.events if not stored.event.minor]
        return [
            Mattered(stored, severity(stored, self.ordinary), newest.get(stored.event.id))
            for stored in major
        ]

    @property
    def ranking(self) -> Ranking:
        return Ranking.of(self.mattered)


def _why_unscored(cover: Coverage) -> Shortfall:
    """The commonest reason for which steps had no score."""
    judged = f"The water was judged at only {cover.scored:,} of {cover.steps:,} steps."
    if not cover.scored:
        judged = "The water was not judged."
    warming = cover.steps - cover.scored - cover.in_maintenance - cover.failed
    if cover.failed >= max(cover.in_maintenance, warming):
        text = f"At {cover.failed:,} steps no sensor worked. {judged}"
        return Shortfall("degraded", "Sensors failed", text)
    if cover.in_maintenance >= warming:
        return Shortfall("maintenance", "In maintenance", judged)
    text = (
        f"Levels, limits and sensors were checked, but {warming:,} of {cover.steps:,} steps "
        "were the warm-up, in which no other change in the water is looked for."
    )
    return Shortfall("warming", "Too short to score", text)


class Paged(NamedTuple):
    event: Event  # its last revision, which gives the worst that it reached
    pages: list[Page]


class Report(NamedTuple):
    stations: list[StationReport]  # worst first
    site: SiteConfig
    dates: Dates
    files: Sequence[str] = ()  # none if it is from a store
    assumed_zones: Sequence[str] = ()  # if the file states none

    @property
    def events(self) -> list[StoredEvent]:
        events = [stored for station in self.stations for stored in station.events]
        return sorted(events, key=lambda stored: stored.start_s)

    @property
    def unfinished(self) -> bool:
        """Whether its last day has not yet ended, so that its figures may still change."""
        if not self.dates.last:
            return False
        return any(station.period[1] > time.time() for station in self.stations)

    @property
    def harms(self) -> list[StoredEvent]:
        return [stored for stored in self.events if harms_of(stored.event)]

    @property
    def ranking(self) -> Ranking:
        return Ranking.of(one for station in self.stations for one in station.mattered)

    @property
    def pages(self) -> list[Page]:
        pages = [page for station in self.stations for page in station.pages]
        return sorted(pages, key=lambda page: page.time_s)

    @property
    def news(self) -> list[Page]:
        """The pages, without reminders and all-clears."""
        return [page for page in self.pages if page.is_news]

    @property
    def paged(self) -> list[Paged]:
        """The events that paged, in the order of their first pages."""
        newest = {stored.event.id: stored.event for stored in self.events}
        found: dict[str, Paged] = {}
        for page in self.news:
            event = newest.get(page.event.id, page.event)
            found.setdefault(event.id, Paged(event, [])).pages.append(page)
        return list(found.values())

    @property
    def paging(self) -> int:
        """How many events were worth a page."""
        return sum(not stored.event.minor for stored in self.events)

    @property
    def pages_a_week(self) -> float | None:
        """The rate for one station. None for under a week, and for a store, which has no count."""
        span_s = sum(station.span[1] - station.span[0] for station in self.stations)
        return pages_a_week(self.pages, span_s) if self.files and span_s >= WEEK_S else None

    @property
    def unused_settings(self) -> str:
        """A warning if the file and the config each name a station that the other lacks.

        They may be one station under two names.
        """
        names = {station.name for station in self.stations}
        configured = self.site.stations.keys()
        if not self.files or names <= configured or configured <= names:
            return ""
        unused = listed(sorted(configured - names))
        unset = listed(sorted(names - configured))
        return (
            f"The config names {unused}, but the file has {unset}, which got the defaults. "
            "Name one with --station."
        )
