"""One model against another on a station's readings, in the terms of the person on call."""

from __future__ import annotations

from typing import Iterable, NamedTuple

from aglnn_edge.messages import Event
from aglnn_edge.notify.pager import pages_a_week, replay
from aglnn_edge.times import format_time


class Mark(NamedTuple):
    """An event that an operator has marked as real or as false."""

    start_s: float
    end_s: float
    real: bool


class _Tally(NamedTuple):
    caught: int  # real marks that get a page
    gone: int  # false marks that get none
    pages_a_week: float


def compare_pages(
    old: Iterable[Event], new: Iterable[Event], marks: list[Mark], since_s: float, until_s: float
) -> str:
    """Say how the new model's pages differ from the old one's.

    Give each model's events with the oldest revision first. Pages a week are counted between the
    two times.
    """
    after = _tally(list(new), marks, since_s, until_s)
    before = _tally(list(old), marks, since_s, until_s)
    real = sum(mark.real for mark in marks)
    false = len(marks) - real
    parts = []
    if real:
        parts.append(
            f"{after.caught} of {real} marked real events are caught ({before.caught} before)"
        )
    if false:
        parts.append(f"{after.gone} of {false} marked false events are gone ({before.gone} before)")
    parts.append(f"{after.pages_a_week:.1f} pages a week ({before.pages_a_week:.1f} before)")
    return "; ".join(parts)


def _tally(events: list[Event], marks: list[Mark], since_s: float, until_s: float) -> _Tally:
    pages = replay(events)
    last_revisions = {event.id: event for event in events}
    paged = [last_revisions[page.event.id] for page in pages]

    def is_paged(mark: Mark) -> bool:
        return any(_covers(event, mark) for event in paged)

    recent_pages = (page for page in pages if page.time_s >= since_s)
    return _Tally(
        caught=sum(is_paged(mark) for mark in marks if mark.real),
        gone=sum(not is_paged(mark) for mark in marks if not mark.real),
        pages_a_week=pages_a_week(recent_pages, until_s - since_s),
    )


def _covers(event: Event, mark: Mark) -> bool:
    """Whether the two overlap in time.

    Only a water event counts past its start, since a broken probe's may stay open through anything.
    """
    end = event.end if event.kind == "water" else event.start
    ends_too_soon = end is not None and end < format_time(mark.start_s)
    return event.start <= format_time(mark.end_s) and not ends_too_soon
