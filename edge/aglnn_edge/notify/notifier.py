"""Each notification waits in the store until its target has taken it."""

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

FIRST_RETRY_S = 1.0
LAST_RETRY_S = 300.0
GIVE_UP_S = WEEK_S
MAX_DOUBTS = 3  # failed sends of one notice that may have arrived
FLOOD = 5  # so many notices waiting, or so many pages in FLOOD_S
FLOOD_S = 600.0
GATHER_S = 15.0  # in a flood, an orange waits for others until this long after the last page


class Notifier:
    """Sends one target's notices, one page at a time and off the loop's thread, so a slow one delays nothing else."""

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
        self._overtaken: set[str] = (
            set()
        )  # events of which there has been news since their send began
        self._failed: set[str] = (
            set()
        )  # in this round of tries, so that one which always fails blocks no other
        self._doubts: Counter[str] = Counter()  # by event, the failed sends that may have arrived
        self._paged_s = deque([-math.inf] * FLOOD, FLOOD)  # when the last few pages went
        self._retry_s = 0.0  # the wait between rounds of tries; 0 while the target works
        self._next_try_s = 0.0

    def problems(self) -> list[str]:
        return (
            [f"notifications to {self.target.name} are failing"]
            if self._retry_s or self._failed
            else []
        )

    def offer(self, event: Event, news: bool) -> None:
        if news and any(event.id == each.event.id for each in self.sending):
            self._overtaken.add(event.id)
        now_s = self._clock.now.steady_s
        notice = pager.queue(self.target.config, self.notices.find(event.id), event, news, now_s)
        if notice is None:
            return
        if event.level == "red":
            self._next_try_s = 0.0
        elif self._flooded:
            notice = notice._replace(due_s=max(notice.due_s or now_s, self._paged_s[-1] + GATHER_S))
        self.notices.put(notice)

    def assume_told(self, event: Event) -> None:
        if pager.wants(self.target.config, event):
            self.notices.put(Notice(event, self._clock.now.steady_s, told=event, reminder=True))

    def collect(self) -> None:
        """Note the outcome of the last send, if it has one yet."""
        if self._outcomes.empty():
            return
        sent = self._outcomes.get()
        now_s = self._clock.now.steady_s
        notices = self.sending
        self.sending = []
        overtaken = self._overtaken
        self._overtaken = set()
        if sent:
            self._paged_s.append(now_s)
        if sent and not self._failed:
            self._retry_s = 0.0
        for notice in notices:
            key = notice.event.id
            if not sent and self._may_try_again(notice):
                continue
            del self._doubts[key]
            self._store.counters["notified" if sent else "dropped"] += 1
            newest = self.notices.find(key) or notice
            self.notices.put(pager.after_sending(self.target.config, notice, now_s))
            self.offer(newest.event, key in overtaken)

    def dispatch(self) -> None:
        """Start to send the most urgent notice that is due, or a digest of all that are as urgent."""
        if self.sending or self._clock.now.steady_s < self._next_try_s:
            return
        if waiting := [notice for notice in self._due() if notice.event.id not in self._failed]:
            waiting.sort(key=lambda notice: (notice.urgency, severity(notice.event)), reverse=True)
            alike = [notice for notice in waiting if notice.urgency == waiting[0].urgency]
            gathering = (self._flooded or len(alike) >= FLOOD) and not self.target.opens_incidents
            self.sending = alike if gathering else alike[:1]
            threading.Thread(
                target=self._send, args=(self._compose(), alike[0]), daemon=True
            ).start()
        elif self._failed:
            self._back_off()

    @property
    def _flooded(self) -> bool:
        return self._clock.now.steady_s - self._paged_s[0] < FLOOD_S

    def _due(self) -> list[Notice]:
        """The notices to send now. One that has lapsed, or that the target does not take, is dropped."""
        due = []
        for notice in self.notices.due(self._clock.now.steady_s):
            lapsed = pager.has_lapsed(self.target.config, notice, self._snoozes.cover(notice.event))
            if lapsed or not self.target.takes(notice):
                self.notices.put(notice._replace(due_s=None))
            else:
                due.append(notice)
        return due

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

    def _may_try_again(self, notice: Notice) -> bool:
        key = notice.event.id
        self._failed.add(key)
        self._doubts[key] += self.target.in_doubt
        if (
            self._doubts[key] < MAX_DOUBTS
            and self._clock.now.steady_s - (notice.due_s or 0) < GIVE_UP_S
        ):
            return True
        log.error("gave up telling %s of event %s; it may not have arrived", self.target.name, key)
        return False

    def _back_off(self) -> None:
        self._failed.clear()
        doubted = (
            max(self._doubts.values(), default=0) == MAX_DOUBTS - 1
        )  # leave time for a hung server to recover
        self._retry_s = (
            LAST_RETRY_S if doubted else min(max(2 * self._retry_s, FIRST_RETRY_S), LAST_RETRY_S)
        )
        self._next_try_s = self._clock.now.steady_s + self._retry_s
        log.warning(
            "could not notify %s; trying again in %s",
            self.target.name,
            format_duration(self._retry_s),
        )


def hand_over(store: Store, notifiers: Sequence[Notifier]) -> None:
    """Pass the notices of targets that left the config to new ones: of the same name or address, or else any."""
    known = notified_targets(store)
    new = [each for each in notifiers if each.target.key not in known]
    for key in known - {each.target.key for each in notifiers}:
        kin = [each for each in new if set(each.target.key.split("\n")) & set(key.split("\n"))]
        for notice in NoticeTable(store, key).take_all():
            heirs = kin or [each for each in new if pager.wants(each.target.config, notice.event)]
            for heir in heirs:
                if notice.due_s is not None or not heir.notices.find(notice.event.id):
                    heir.notices.put(notice)
            if notice.due_s is not None and not heirs:
                store.counters["dropped"] += 1
                log.warning(
                    "%s left the config before it was told: %s",
                    key.split("\n")[0],
                    notice.event.summary,
                )
