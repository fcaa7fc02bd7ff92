"""Delivering pages. Each waits in the store, as a notice, until its target has taken it."""

from __future__ import annotations

import math
import queue
import threading
from collections import Counter, deque
from typing import Callable, Sequence

from aglnn_edge.config import SiteConfig
from aglnn_edge.host.clock import Clock
from aglnn_edge.host.logs import log
from aglnn_edge.messages import Event
from aglnn_edge.notify import pager
from aglnn_edge.notify.news import severity
from aglnn_edge.notify.page import Message, compose, digest
from aglnn_edge.notify.snooze import Snoozes
from aglnn_edge.notify.target import Target
from aglnn_edge.store.outgoing import Notice, NoticeTable, notified_targets
from aglnn_edge.store.writer import Store
from aglnn_edge.times import WEEK_S, format_duration

# The wait between rounds of tries doubles from the first of these to the last.
FIRST_RETRY_S = 1.0
LAST_RETRY_S = 300.0
GIVE_UP_S = WEEK_S
MAX_DOUBTS = 3  # sends of one page that failed but may have arrived; more would pester people
# In a flood, pages go as digests. It is so many notices waiting, or so many pages in FLOOD_S.
FLOOD_PAGES = 5
FLOOD_S = 600.0
GATHER_S = 15.0  # in a flood, an orange waits for others until this long after the last page


class Notifier:
    """Sends one target's pages, one at a time and on a thread, so a slow target delays nothing.

    The loop calls `offer` with each revision, `dispatch` to start a send, and `collect` to end it.
    """

    def __init__(
        self,
        target: Target,
        store: Store,
        clock: Clock,
        snoozes: Snoozes,
        settings: Callable[[], SiteConfig],
    ) -> None:
        self.target = target
        self.notices = NoticeTable(store, target.key)
        self.sending: list[Notice] = []
        self._store = store
        self._clock = clock
        self._snoozes = snoozes
        self._settings = settings
        self._outcomes: queue.SimpleQueue[bool] = queue.SimpleQueue()
        # These three hold the ids of events.
        self._overtaken: set[str] = set()  # there has been news of them since their send began
        self._failed: set[str] = set()  # skipped for this round, so that they block no other
        self._doubts: Counter[str] = Counter()  # how many of their failed sends may have arrived
        self._paged_s = deque([-math.inf] * FLOOD_PAGES, FLOOD_PAGES)  # when the last pages went
        self._retry_s = 0.0  # the wait between rounds of tries; 0 while the target works
        self._next_try_s = 0.0

    def problems(self) -> list[str]:
        if self._retry_s or self._failed:
            return [f"notifications to {self.target.name} are failing"]
        return []

    def offer(self, event: Event, news: bool) -> None:
        """Queue a page for this revision, if the target is to get one."""
        if news and any(event.id == each.event.id for each in self.sending):
            self._overtaken.add(event.id)
        now_s = self._clock.now.steady_s
        notice = pager.queue(self.target.config, self.notices.find(event.id), event, news, now_s)
        if notice is None:
            return
        if event.level == "red":
            self._next_try_s = 0.0  # a red does not wait for the next round of tries
        elif self._flooded:
            gathered_s = self._paged_s[-1] + GATHER_S
            notice = notice._replace(due_s=max(notice.due_s or now_s, gathered_s))
        self.notices.put(notice)

    def assume_told(self, event: Event) -> None:
        """Note that the target has already heard of this revision, and send nothing."""
        if pager.wants(self.target.config, event):
            self.notices.put(Notice(event, self._clock.now.steady_s, told=event, reminder=True))

    def collect(self) -> None:
        """Note the outcome of the last send, if it has one yet."""
        if self._outcomes.empty():
            return
        sent = self._outcomes.get()
        notices = self.sending
        self.sending = []
        if sent:
            self._paged_s.append(self._clock.now.steady_s)
            if not self._failed:
                self._retry_s = 0.0
        for notice in notices:
            if sent:
                self._finish(notice, "notified")
            else:
                self._note_failure(notice)
        self._overtaken.clear()

    def dispatch(self) -> None:
        """Start to send the most urgent notice that is due, or a digest of all as urgent."""
        if self.sending or self._clock.now.steady_s < self._next_try_s:
            return
        untried = [notice for notice in self._due() if notice.event.id not in self._failed]
        if untried:
            self.sending = self._most_urgent(untried)
            page = (self._compose(), self.sending[0])
            threading.Thread(target=self._send, args=page, daemon=True).start()
        elif self._failed:
            self._back_off()

    @property
    def _flooded(self) -> bool:
        return self._clock.now.steady_s - self._paged_s[0] < FLOOD_S

    def _due(self) -> list[Notice]:
        """The notices to send now. Any that has lapsed, or that the target skips, is cancelled."""
        due = []
        for notice in self.notices.due(self._clock.now.steady_s):
            snoozed = self._snoozes.cover(notice.event)
            lapsed = pager.has_lapsed(self.target.config, notice, snoozed)
            if lapsed or not self.target.takes(notice):
                self.notices.put(notice._replace(due_s=None))
            else:
                due.append(notice)
        return due

    def _most_urgent(self, due: list[Notice]) -> list[Notice]:
        """What goes in the next page: one notice or, in a flood, all that are as urgent."""
        due = sorted(due, key=lambda notice: (notice.urgency, severity(notice.event)), reverse=True)
        as_urgent = [notice for notice in due if notice.urgency == due[0].urgency]
        in_flood = self._flooded or len(as_urgent) >= FLOOD_PAGES
        if in_flood and not self.target.opens_incidents:
            return as_urgent
        return as_urgent[:1]

    def _compose(self) -> Message:
        site = self._settings()
        if len(self.sending) > 1:
            return digest(self.sending, site.http.public_url)
        (notice,) = self.sending
        return compose(notice, site.station(notice.event.station).advice, site.http.public_url)

    def _send(self, message: Message, first: Notice) -> None:
        sent = False
        try:
            sent = self.target.send(message, first.event.id, resolve=first.closing)
        finally:
            self._outcomes.put(sent)

    def _finish(self, notice: Notice, counter: str) -> None:
        """Stop trying to send it, and queue whatever has happened to its event meanwhile."""
        event_id = notice.event.id
        del self._doubts[event_id]
        self._store.counters[counter] += 1
        newest = self.notices.find(event_id) or notice
        self.notices.put(pager.after_sending(self.target.config, notice, self._clock.now.steady_s))
        self.offer(newest.event, news=event_id in self._overtaken)

    def _note_failure(self, notice: Notice) -> None:
        """Leave it for the next round of tries, or give it up."""
        event_id = notice.event.id
        self._failed.add(event_id)
        if self.target.in_doubt:
            self._doubts[event_id] += 1
        waited_s = self._clock.now.steady_s - (notice.due_s or 0)
        if self._doubts[event_id] >= MAX_DOUBTS or waited_s >= GIVE_UP_S:
            name = self.target.name
            log.error("gave up telling %s of event %s; it may not have arrived", name, event_id)
            self._finish(notice, "dropped")

    def _back_off(self) -> None:
        """End this round of tries, and set the time of the next."""
        self._failed.clear()
        has_one_try_left = max(self._doubts.values(), default=0) == MAX_DOUBTS - 1
        if has_one_try_left:
            self._retry_s = LAST_RETRY_S  # leave time for a hung server to recover
        else:
            self._retry_s = min(max(2 * self._retry_s, FIRST_RETRY_S), LAST_RETRY_S)
        self._next_try_s = self._clock.now.steady_s + self._retry_s
        wait = format_duration(self._retry_s)
        log.warning("could not notify %s; trying again in %s", self.target.name, wait)


def hand_over(store: Store, notifiers: Sequence[Notifier]) -> None:
    """Pass the notices of targets that have left the config to targets that are new in it."""
    stored_keys = notified_targets(store)
    current_keys = {each.target.key for each in notifiers}
    newcomers = [each for each in notifiers if each.target.key not in stored_keys]
    for old_key in stored_keys - current_keys:
        _hand_over_from(old_key, store, newcomers)


def _hand_over_from(old_key: str, store: Store, newcomers: list[Notifier]) -> None:
    """The heirs are those of the same name or address, or else all that want the event."""
    name_and_address = old_key.split("\n")
    successors = [
        each for each in newcomers if set(each.target.key.split("\n")) & set(name_and_address)
    ]
    for notice in NoticeTable(store, old_key).take_all():
        event = notice.event
        is_waiting = notice.due_s is not None
        heirs = successors or [each for each in newcomers if pager.wants(each.target.config, event)]
        for heir in heirs:
            if is_waiting or not heir.notices.find(event.id):
                heir.notices.put(notice)
        if is_waiting and not heirs:
            store.counters["dropped"] += 1
            name = name_and_address[0]
            log.warning("%s left the config before it was told: %s", name, event.summary)
