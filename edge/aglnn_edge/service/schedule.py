"""When the loop scores, waits and keeps house.

A burst is first taken from the broker, and then scored in blocks, since a long block costs little
more than a short one.
"""

from __future__ import annotations

import time

from aglnn_edge.host.clock import Every
from aglnn_edge.mqtt.session import Session
from aglnn_edge.service.router import BATCH_READINGS

IDLE_S = 0.25  # the longest wait for the broker, and the time between rounds of housekeeping
BURST_MESSAGES = 10  # this many at once means that the broker has more
BURST_WAIT_S = 0.005  # for the next messages of a burst
BURST_S = 1.0  # the longest that scoring waits for a burst to end
FLOOD_MESSAGES = 500  # after scoring this many at once, a pause is not the end of the burst
GRACE_S = 2.0  # for what the broker has queued to arrive, before any station is called quiet
MAX_CATCH_UP_S = 60.0  # deadlines are checked this often even if the service never catches up
PRUNE_S = 5.0  # between looks at the disk's free space


class Schedule:
    def __init__(self) -> None:
        self.working = True  # housekeeping has more to do
        self.pruning = Every(PRUNE_S)
        self._housekeeping = Every(IDLE_S)
        self._started_s = time.monotonic()
        self._scored_s = self._started_s
        self._caught_up_s = self._started_s
        self._arrived = 0  # messages in this turn
        self._burst = False  # more is about to come or go, so scoring waits
        self._flood = False  # the last batch was so large that more must be on its way

    def begin_turn(self, arrived: int, sending: bool, unscored: int) -> None:
        """Note how many messages have just come, and how many wait to be scored."""
        gathering = self._flood and unscored < BATCH_READINGS
        self._arrived = arrived
        self._burst = sending or gathering or arrived >= BURST_MESSAGES

    def wait_s(self, unscored: int) -> float:
        """How long the next turn may wait for the broker."""
        if self._burst:
            return BURST_WAIT_S
        return 0.0 if unscored or self.working else IDLE_S

    def scoring_due(self, inbox_full: bool) -> bool:
        return not self._burst or inbox_full or time.monotonic() > self._scored_s + BURST_S

    def note_scored(self, messages: int) -> None:
        self._scored_s = time.monotonic()
        self._flood = messages >= FLOOD_MESSAGES

    def housekeeping_due(self, scored: bool) -> bool:
        return self._housekeeping.due() or (self.working and scored and not self._arrived)

    def deadlines_due(self, session: Session, unscored: int) -> bool:
        """Whether to check the stations' deadlines. Not while readings may be on their way."""
        now_s = time.monotonic()
        just_started = now_s - self._started_s <= GRACE_S
        just_connected = session.online and session.online_s <= GRACE_S
        settled = not just_started and not just_connected
        caught_up = settled and not unscored and self._arrived < BURST_MESSAGES
        due = caught_up or now_s > self._caught_up_s + MAX_CATCH_UP_S
        if due:
            self._caught_up_s = now_s
        return due
