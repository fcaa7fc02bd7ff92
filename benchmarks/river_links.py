"""How well events are linked down three real rivers: `python benchmarks/river_links.py SERIES`.

See docs/research/river.md.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import click
import numpy as np
import pandas as pd
from experiments.rivers import Passage, Reach, add_plumes, read_rivers

from aglnn_edge.config import SiteConfig, StationConfig
from aglnn_edge.config.station import Duration
from aglnn_edge.detect.river import River
from aglnn_edge.detectors import detectors_for
from aglnn_edge.messages import Cause, Event
from aglnn_edge.times import HOUR_S, WEEK_S, seconds_of

SPACING_ROWS = 5 * 96  # five days, so that a plume has left the river before the next
STRENGTHS = (6.0, 30.0)  # strong, since only a plume that is noticed can be linked
LOCAL_SHARE = 0.25
# The words by which an event's summary gives each verdict.
VERDICTS = {
    "follows": "It follows event",
    "between": "probably lies between",
    "similar": "A similar change",
    "weather": "may be weather",
    "unknown": "is unknown",
}


def revisions_of(reach: Reach) -> list[Event]:
    """Every revision of every event of the reach, as the river links them."""
    names = [readings.station for readings in reach.stations]
    stations = {
        name: StationConfig(upstream=above, travel=Duration(travel_s))
        for (above, name), travel_s in zip(pairwise(names), reach.travel_s, strict=True)
    }
    site = SiteConfig(stations={names[0]: StationConfig(), **stations})
    river = River(site)
    for readings, detector in detectors_for(reach.stations, None, site, print):
        list(river.stream(detector, readings))
    return river.replay()


def told_of(passage: Passage, station: str, revisions: Sequence[Event]) -> list[Event]:
    """The station's revisions that tell of the plume while it passed."""

    def moved_its_way(cause: Cause) -> bool:
        if cause.expected is None:
            return False
        return (cause.channel, cause.value > cause.expected) in passage.moves

    return [
        event
        for event in revisions
        if event.station == station and event.kind == "water" and not event.end
        if passage.first_s - HOUR_S <= seconds_of(event.timestamp) <= passage.last_s
        if any(moved_its_way(cause) for cause in event.causes)
    ]


def span_in(warning: Event, station: str) -> tuple[float, float]:
    """When the warning's own words say that the plume may reach the station."""
    found = re.search(rf"{re.escape(station)} between (.+?) UTC and (.+?) UTC", warning.summary)
    return pd.Timestamp(found[1]).timestamp(), pd.Timestamp(found[2]).timestamp()


def judge(
    reach: Reach, plumes: Sequence[dict[int, Passage]], revisions: Sequence[Event]
) -> Counter[str]:
    """Count what was said of each plume, at each station but the top one."""
    names = [readings.station for readings in reach.stations]
    latest = {event.id: event for event in revisions}
    counts: Counter[str] = Counter()
    for plume in plumes:
        told = {number: told_of(plume[number], names[number], revisions) for number in plume}
        own_ids = {event.id for events in told.values() for event in events}
        for number in plume.keys() - {0}:
            here = [latest[event.id] for event in told[number]]
            if number - 1 not in plume:  # it entered between this station and the one above
                counts["local"] += bool(here)
                counts["local_linked"] += any(event.upstream for event in here)
                counts["local_between"] += any(
                    VERDICTS["between"] in event.summary for event in here
                )
                continue
            counts["passages"] += 1
            pages_above = [event for event in told[number - 1] if not event.minor]
            if pages_above:
                earliest_s, latest_s = span_in(pages_above[0], names[number])
                counts["warned"] += 1
                counts["seen"] += bool(here)
                counts["linked"] += any(event.upstream in own_ids for event in here)
                counts["in_span"] += earliest_s <= plume[number].first_s <= latest_s
    return counts


def judge_real(reach: Reach) -> Counter[str]:
    """What is said of the real events that page below the top station, and how many link by chance.

    For the second, each station is moved a week later than the one above, so no events are related.
    """
    counts: Counter[str] = Counter()
    for event in _paging_below(reach):
        counts["real"] += 1
        counts.update(name for name, words in VERDICTS.items() if words in event.summary)
    moved = [
        replace(each, times_s=each.times_s + number * WEEK_S)
        for number, each in enumerate(reach.stations)
    ]
    for event in _paging_below(replace(reach, stations=moved)):
        counts["unrelated"] += 1
        counts["unrelated_linked"] += bool(event.upstream)
    return counts


def _paging_below(reach: Reach) -> list[Event]:
    """The last revision of each water event that pages, at the stations below the top one."""
    top = reach.stations[0].station
    latest = {event.id: event for event in revisions_of(reach)}.values()
    return [
        event
        for event in latest
        if event.kind == "water" and not event.minor and event.station != top
    ]


# Each row of the table gives one count as a share of another.
MEASURES = {
    "Plumes that paged at the station above": ("warned", "passages"),
    "Of those, arrived within the span on the page": ("in_span", "warned"),
    "Of those, seen at the station below": ("seen", "warned"),
    "Of those, linked": ("linked", "warned"),
    "Of those seen at both, linked": ("linked", "seen"),
    "Plumes from between two stations, said to be so": ("local_between", "local"),
    "Plumes from between two stations, wrongly linked": ("local_linked", "local"),
    "Real events a week apart, wrongly linked": ("unrelated_linked", "unrelated"),
    **{f'Real events that say "{words}"': (name, "real") for name, words in VERDICTS.items()},
}


@click.command()
@click.argument(
    "series", required=False, type=click.Path(exists=True, file_okay=False, path_type=Path)
)
@click.option("--seed", "seeds", multiple=True, type=int, default=(1, 2), show_default=True)
def main(series: Path | None, seeds: tuple[int, ...]) -> None:
    """SERIES holds the files that experiments/rivers.py names. Without it, a river is simulated."""
    found = {}
    for reach in read_rivers(series):
        found[reach.name] = judge_real(reach)
        for seed in seeds:
            rng = np.random.default_rng(seed)
            polluted, plumes = add_plumes(reach, rng, SPACING_ROWS, STRENGTHS, LOCAL_SHARE)
            found[reach.name].update(judge(reach, plumes, revisions_of(polluted)))
    total = sum(found.values(), Counter())
    click.echo(f"| | {' | '.join(found)} | All |\n| --- |" + " ---: |" * (len(found) + 1))
    for title, (part, whole) in MEASURES.items():
        cells = [f"{counts[part]:.0f} of {counts[whole]}" for counts in found.values()]
        click.echo(f"| {' | '.join([title, *cells])} | {total[part] / max(total[whole], 1):.0%} |")


if __name__ == "__main__":
    main()
