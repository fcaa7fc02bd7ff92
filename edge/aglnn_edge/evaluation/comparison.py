"""One model against another on a station's readings, in the terms of the person on call."""

from __future__ import annotations

from typing import Iterable, NamedTuple

from aglnn_edge.messages import Event
from aglnn_edge.notify.pager import pages_a_week, replay
from aglnn_edge.times import format_time


class Mark(NamedTuple):
    start_s: float
    end_s: float
    real: bool


def compare_pages(
    old: Iterable[Event], new: Iterable[Event], marks: list[Mark], since_s: float, until_s: float
) -> str:
    """From each model's events, oldest revision first. Pages a week are counted between the two times."""
    real = sum(mark.real for mark in marks)
    found = []
    for events in (list(new), list(old)):
        pages, newest = replay(events), {event.id: event for event in events}
        told = [newest[page.event.id] for page in pages]
        paged = [mark.real for mark in marks if any(_covers(event, mark) for event in told)]
        weekly = pages_a_week((page for page in pages if page.time_s >= since_s), until_s - since_s)
        found.append((sum(paged), len(marks) - real - paged.count(False), weekly))
    (caught, gone, weekly), before = found
    parts = [f"{caught} of {real} marked real events are caught ({before[0]} before)"] * bool(real)
    parts += [
        f"{gone} of {len(marks) - real} marked false events are gone ({before[1]} before)"
    ] * (len(marks) > real)
    return "; ".join([*parts, f"{weekly:.1f} pages a week ({before[2]:.1f} before)"])


def _covers(page: Event, mark: Mark) -> bool:
    """Only a water event covers more than its start: a broken probe's may stay open through anything."""
    end = page.end if page.kind == "water" else page.start
    return page.start <= format_time(mark.end_s) and (
        end is None or end >= format_time(mark.start_s)
    )
