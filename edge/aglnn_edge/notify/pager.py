"""Who is paged, and when.

These rules keep no state and read no clock, so the service and each count of pages can share them.
"""

from __future__ import annotations

import math
from typing import Iterable, Iterator, Literal, NamedTuple, Sequence

from aglnn_edge.config.sections import NotifyTarget
from aglnn_edge.messages import Event
from aglnn_edge.notify.news import judge
from aglnn_edge.notify.page import title_of
from aglnn_edge.store.outgoing import Notice
from aglnn_edge.times import WEEK_S, seconds_of

EVERYONE = NotifyTarget("", "")  # a target with no filter, for a site that has set none


Why = Literal["new", "worse", "reminder", "end"]


def wants(target: NotifyTarget, event: Event) -> bool:
    """Whether the event passes the target's filters."""
    return (
        event.level in ("red", target.level)
        and (target.minor or not event.minor)
        and event.kind in (target.kinds or [event.kind])
        and event.station in (target.stations or [event.station])
    )


def queue(
    target: NotifyTarget, old: Notice | None, event: Event, news: bool, now_s: float
) -> Notice | None:
    """The notice that this revision queues for the target, or None to leave `old` as it is."""
    told = old.told if old else None
    notice = Notice(event, now_s, now_s, told)
    if notice.closing:
        return notice
    waiting = old is not None and old.due_s is not None
    going_on = event.phase != "end" and not event.eased
    # A target that was added after the news must still hear of the event.
    unheard = going_on and told is None and not waiting
    if not (wants(target, event) and (news or unheard)):
        return None

    queued_s = now_s
    if old and (waiting or told) and not old.settled:
        # While no one answers, more news must not put off the page to the next person.
        queued_s = old.queued_s
    due_s = max(now_s, queued_s + (target.after or 0))
    return notice._replace(queued_s=queued_s, due_s=due_s)


def has_lapsed(target: NotifyTarget, notice: Notice, snoozed: bool = False) -> bool:
    """Whether a notice that has come due is no longer to be sent."""
    if notice.closing:
        return False  # whoever heard of a red always hears of its end
    if snoozed:
        return True
    only_if_unanswered = notice.reminder or bool(target.after)
    return only_if_unanswered and (notice.settled or is_green(notice.event))


def is_green(event: Event) -> bool:
    """Whether it is an orange that has eased. That stays open, but needs no one's attention."""
    return event.eased and event.level != "red"


def after_sending(target: NotifyTarget, notice: Notice, now_s: float) -> Notice:
    """The notice once it has been told, due again as a reminder if the target repeats."""
    due_s = None
    if target.repeat and notice.event.phase != "end":
        due_s = now_s + target.repeat
    return notice._replace(told=notice.event, reminder=True, due_s=due_s)


class Page(NamedTuple):
    """A notification that would have been sent."""

    event: Event  # the revision that it told of
    time_s: float
    targets: list[str]
    why: Why
    title: str
    times: int = 1  # reminders that follow one another are one page, sent so many times

    @property
    def is_news(self) -> bool:
        return self.why in ("new", "worse")


def replay(revisions: Iterable[Event], targets: Sequence[NotifyTarget] = ()) -> list[Page]:
    """The pages that these revisions, oldest first, would have sent had no one answered."""
    histories: dict[str, list[Event]] = {}
    for event in revisions:
        histories.setdefault(event.id, []).append(event)

    # An event that is still open is followed up to its station's last revision.
    last_s: dict[str, float] = {}
    for history in histories.values():
        newest = history[-1]
        newest_s = seconds_of(newest.timestamp)
        last_s[newest.station] = max(last_s.get(newest.station, -math.inf), newest_s)

    # The same words at the same time are one page, with several targets.
    pages: dict[object, Page] = {}
    for history in histories.values():
        for target in targets or [EVERYONE]:
            sent = _follow(target, history, last_s[history[0].station])
            for page in _gather_reminders(sent):
                key = (page.event.id, page.event.revision, page.time_s, page.times, page.title)
                pages.setdefault(key, page).targets.append(target.name)
    return sorted(pages.values(), key=lambda page: page.time_s)


def pages_a_week(pages: Iterable[Page], span_s: float) -> float:
    """The rate of news. Reminders and all-clears do not count, since they bring no new trouble."""
    news = [page for page in pages if page.is_news]
    return len(news) * WEEK_S / max(span_s, 1)


def _follow(target: NotifyTarget, history: list[Event], last_s: float) -> Iterator[Page]:
    """One target's pages for one event. Each revision stands until the next one's time."""
    known: Event | None = None
    notice: Notice | None = None
    for event, following in zip(history, [*history[1:], None]):
        now_s = seconds_of(event.timestamp)
        until_s = seconds_of(following.timestamp) if following else math.inf
        news, known = judge(known, event)
        notice = queue(target, notice, event, news, now_s) or notice
        # A gap in the readings opens and ends in the step that finds it. Only its end is told.
        ends_at_once = following and following.phase == "end" and until_s == now_s
        if notice is None or ends_at_once:
            continue
        notice = notice._replace(event=event, settled=event.phase == "end")
        while (due_s := notice.due_s) is not None and (due_s <= now_s or due_s < until_s):
            if has_lapsed(target, notice) or (notice.reminder and due_s > last_s):
                notice = notice._replace(due_s=None)
                break
            times = _reminders_due(target, notice, min(until_s, last_s))
            yield Page(event, due_s, [], _why(notice), title_of(notice), times)
            last_sent_s = due_s + (times - 1) * (target.repeat or 0)
            notice = after_sending(target, notice, last_sent_s)


def _reminders_due(target: NotifyTarget, notice: Notice, until_s: float) -> int:
    """How often it is sent before `until_s`. Stepping through a year of them would take minutes."""
    if not (notice.reminder and target.repeat and notice.due_s):
        return 1
    return max(math.ceil((until_s - notice.due_s) / target.repeat), 1)


def _why(notice: Notice) -> Why:
    if notice.closing:
        return "end"
    if notice.reminder:
        return "reminder"
    return "worse" if notice.told else "new"


def _gather_reminders(pages: Iterable[Page]) -> list[Page]:
    """The pages, with each run of reminders merged into its first."""
    gathered: list[Page] = []
    for page in pages:
        if gathered and page.why == "reminder" and gathered[-1].why == "reminder":
            gathered[-1] = gathered[-1]._replace(times=gathered[-1].times + page.times)
        else:
            gathered.append(page)
    return gathered
