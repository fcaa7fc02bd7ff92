"""Conditions, which are all that a watcher reports, and the delays of their coming and going."""

from __future__ import annotations

import math
from typing import Literal, NamedTuple, Optional, Union

import msgspec

from aglnn_edge.detect.watchers.sight import Sight
from aglnn_edge.messages import HARM, Reason
from aglnn_edge.times import HOUR_S, WEEK_S

OFF_S = 2 * HOUR_S  # of clear readings, before a condition goes off
JITTER_S = 10.0  # by which a logger's stamps may fall short of a delay
LOST_S = WEEK_S  # with no good reading, before a channel is given up

# Why a condition holds. "outside" is a change that has left the orange bounds.
Ground = Union[Reason, Literal["outside"]]
GRAVITY = (  # the grounds, from the slightest to the gravest
    "change",
    "outside",
    "warning",
    "limit",
    "forecast",
    "large_change",
    "critical",
    "harmful",
)
ALARMING = frozenset(("change", "outside", "large_change", "harmful"))
LEVELS = HARM | {"warning", "limit"}


def key_of(channel: str, side: int, ground: str) -> str:
    return f"{ground} {side:+} {channel}"


class Delay(NamedTuple):
    """What a condition needs to come on, and to go off again."""

    readings: int  # that must be past the bound before it comes on
    span_s: float = 0.0  # from the first of those to the last
    share: float = 1.0  # of all the readings meanwhile; under 1, flickering water counts too
    off_s: float = OFF_S


class Excursion(msgspec.Struct, omit_defaults=True):
    """How far one side of one channel has gone."""

    channel: str
    side: int  # `FALL` or `RISE`
    start_s: float
    extreme: float
    extreme_s: float
    off_scale: bool  # `extreme` is a failed reading, because no good one has been out yet

    def reach(self, time_s: float, value: float, off_scale: bool = False) -> None:
        """Take a reading as the extreme if it is further out, or is the first on the scale."""
        further = self.side * value > self.side * self.extreme
        takes_over = further if off_scale == self.off_scale else not off_scale
        if takes_over:
            self.extreme = value
            self.extreme_s = time_s
            self.off_scale = off_scale


class Condition(Excursion):
    """One side of one channel is past a bound, or lately was."""

    ground: Ground
    on: bool = False  # it has lasted for its delay
    clear: bool = False  # the newest good reading was not past the bound
    clear_s: float = 0.0  # and good readings have been clear for this long
    past_readings: int = 0
    readings: int = 0  # past the bound or clear
    bound: Optional[float] = None  # of a fixed level
    source: str = ""  # who set that, if it is a limit
    persistent: bool = False  # that level has been passed again and again for days
    expected: Optional[float] = None  # of a change
    weight: float = -math.inf  # the log odds with which the network names the channel
    sure: bool = False  # its score has been well over the threshold
    due_s: Optional[float] = None  # of a forecast
    across_break: bool = False  # it began with the first reading after a break
    doubt: str = ""  # why the probe may be at fault

    @classmethod
    def begin(cls, channel: str, side: int, ground: Ground, sight: Sight) -> Condition:
        """The condition that this step's reading starts."""
        time_s = sight.step.time_s
        value = sight.possible[channel]
        condition = cls(channel, side, time_s, value, time_s, sight.is_off_scale(channel), ground)
        condition.across_break = sight.follows_break(channel)
        return condition

    @property
    def alarms(self) -> bool:
        """Whether it sets the alarm, which is for water that has changed or is harmful."""
        return self.on and self.ground in ALARMING

    def passed(self, sight: Sight, delay: Delay) -> None:
        """Take the channel's newest reading, which is past the bound."""
        name = self.channel
        time_s = sight.time_of(name)
        self.reach(time_s, sight.newest(name), sight.is_off_scale(name))
        self.doubt = sight.doubt(name)
        self.clear = False
        self.clear_s = 0.0
        self.past_readings += 1
        self.readings += 1
        lasted_s = abs(time_s - self.start_s)  # the clock may have been set back
        if lasted_s >= delay.span_s - JITTER_S and self.past_readings >= delay.readings:
            self.on = True

    def cleared(self, elapsed_s: float, delay: Delay) -> bool:
        """Take a good reading that is not past the bound. Returns whether the condition is over."""
        if self.clear:
            self.clear_s += elapsed_s
        self.clear = True
        self.readings += 1
        lapsed = not self.on and self.past_readings < delay.share * self.readings
        return lapsed or self.clear_s >= delay.off_s - JITTER_S
