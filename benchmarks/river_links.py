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
from experiments.rivers import STEP_S, Passage, Reach, add_plumes, read_rivers

from aglnn_edge.config import SiteConfig, StationConfig
from aglnn_edge.config.station import Duration
from aglnn_edge.detect.river import River
from aglnn_edge.detectors import detectors_for
from aglnn_edge.messages import Event
from aglnn_edge.times import HOUR_S, seconds_of

SPACING_ROWS = 5 * 96
STRENGTHS = (6.0, 30.0)
LOCAL_SHARE = 0.25
VERDICTS = {
    "follows": "It follows event",
    "between": "probably lies between",
    "similar": "A similar change",
    "weather": "may be weather",
    "unknown": "is unknown",
}


def revisions_of(reach: Reach) -> list[Event]:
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
    """The revisions that moved one of the plume's channels its way, while it passed the station."""
    return [
        event
        for event in revisions
        if (event.station, event.kind) == (station, "water") and not event.end
        if passage.first_s - HOUR_S <= seconds_of(event.timestamp) <= passage.last_s
        if any(
            c.expected is not None and (c.channel, c.value > c.expected) in passage.moves
            for c in event.causes
        )
    ]


def span_in(warning: Event, station: str) -> tuple[float, float]:
    """As the person who was paged reads it."""
    found = re.search(rf"{re.escape(station)} between (.+?) UTC and (.+?) UTC", warning.summary)
    return pd.Timestamp(found[1]).timestamp(), pd.Timestamp(found[2]).timestamp()


def judge(
    reach: Reach, plumes: Sequence[dict[int, Passage]], revisions: Sequence[Event]
) -> Counter[str]:
    """Counts over passages, each from one station to the next."""
    names, latest, counts = (
        [each.station for each in reach.stations],
        {e.id: e for e in revisions},
        Counter(),
    )
    for plume in plumes:
        told = {
            number: told_of(passage, names[number], revisions) for number, passage in plume.items()
        }
        ids = {event.id for events in told.values() for event in events}
        for number in plume.keys() - {0}:
            below = [latest[event.id] for event in told[number]]
            if number - 1 not in plume:
                counts.update(
                    local=bool(below), local_linked=any(event.upstream for event in below)
                )
                counts["local_between"] += any(
                    VERDICTS["between"] in event.summary for event in below
                )
                continue
            counts["passages"] += 1
            if warning := next((event for event in told[number - 1] if not event.minor), None):
                earliest_s, latest_s = span_in(warning, names[number])
                counts.update(
                    warned=1, seen=bool(below), linked=any(event.upstream in ids for event in below)
                )
                counts["in_span"] += earliest_s <= plume[number].first_s <= latest_s
    return counts


def judge_real(reach: Reach) -> Counter[str]:
    """What is said of the real events that page below the top station, and how many link by chance.

    For that, each station's readings are moved a week later than those above, so that no two events are related.
    """
    counts: Counter[str] = Counter()
    for event in _paging_below(reach):
        counts.update(
            ["real", *(name for name, words in VERDICTS.items() if words in event.summary)]
        )
    shift_s = 7 * 96 * STEP_S
    moved = [
        replace(each, times_s=each.times_s + number * shift_s)
        for number, each in enumerate(reach.stations)
    ]
    unrelated = _paging_below(replace(reach, stations=moved))
    counts.update(
        unrelated=len(unrelated), unrelated_linked=sum(bool(event.upstream) for event in unrelated)
    )
    return counts


def _paging_below(reach: Reach) -> list[Event]:
    latest = {event.id: event for event in revisions_of(reach)}.values()
    return [
        e
        for e in latest
        if e.kind == "water" and not e.minor and e.station != reach.stations[0].station
    ]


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
    """SERIES holds the files that experiments/rivers.py names. With no SERIES, a tiny run on a simulated river."""
    found = {}
    for reach in read_rivers(series):
        found[reach.name] = judge_real(reach)
        for seed in seeds:
            polluted, plumes = add_plumes(
                reach, np.random.default_rng(seed), SPACING_ROWS, STRENGTHS, LOCAL_SHARE
            )
            found[reach.name].update(judge(reach, plumes, revisions_of(polluted)))
    total = sum(found.values(), Counter())
    click.echo(f"| | {' | '.join(found)} | All |\n| --- |" + " ---: |" * (len(found) + 1))
    for title, (part, whole) in MEASURES.items():
        cells = [f"{counts[part]:.0f} of {counts[whole]}" for counts in found.values()]
        click.echo(f"| {' | '.join([title, *cells])} | {total[part] / max(total[whole], 1):.0%} |")


if __name__ == "__main__":
    main()
