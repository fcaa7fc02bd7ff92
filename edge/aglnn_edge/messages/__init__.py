"""What the detector tells the world. Times are ISO 8601 in UTC. `status` has the service's part."""

from typing import Dict, List, Literal, Optional

import msgspec

Level = Literal["green", "orange", "red"]
Kind = Literal["water", "sensor", "limit"]
Phase = Literal["new", "update", "end"]
State = Literal["warming", "ok", "degraded", "stale", "maintenance"]
Direction = Literal["rise", "fall"]
Reason = Literal[
    "change",  # unusual for this station
    "warning",  # past a built-in warning level
    "limit",  # past the station's own limit, or its class of GB 3838
    "forecast",  # likely to reach a harmful level or a critical limit
    "large_change",  # so far outside the usual range that it is red
    "critical",  # past the station's own critical limit
    "harmful",  # past a harmful level
]
HARM = frozenset(("critical", "harmful"))  # the reasons that mean harmful water
RED = HARM | {"large_change"}  # those that turn an event red
Ending = Literal[
    "clear",  # the readings are back inside the levels, or the usual range
    "eased",  # the change is mostly over, but the value is still outside the usual range
    "baseline",  # a harmless new level has held for a day
    "lost",  # the channel can no longer be checked
    "maintenance",
    "sensor",  # it turned out to be a sensor's fault
    "replaced",  # a later event follows the channel
    "recovered",  # the sensor or the feed works again
    "removed",  # the probe was taken out, or the level was taken out of the config
    "withdrawn",  # late readings, or another model, show no such event
]


class FixedLevel(msgspec.Struct, frozen=True):
    """A value that a channel must not pass."""

    channel: str
    direction: Direction  # "fall" for a minimum, "rise" for a maximum
    bound: float
    reason: Reason  # warning, limit, critical or harmful


class Outlook(msgspec.Struct, frozen=True):
    """A channel's forecast for some hours after the step."""

    hours: int
    median: float
    low: float  # low..high should hold 80% of the readings
    high: float


class ChannelDetail(msgspec.Struct):
    """One channel at one step, in its own unit."""

    value: Optional[float]
    expected: Optional[float]
    low: Optional[float]  # low..high is the band that the model expected
    high: Optional[float]
    flag: int  # QARTOD: 1 pass, 2 not evaluated, 3 suspect, 4 fail, 9 missing
    attention: Optional[float]  # the input gate α, from 0 to 1
    forecast: List[Outlook] = []  # empty if the model makes none


class Score(msgspec.Struct, omit_defaults=True):
    """The verdict on one step. The fields after `values` are sent only if the config asks."""

    station: str
    timestamp: str
    score: Optional[float]  # null while warming up
    alarm: int
    level: Optional[Level]  # null while warming up, so that no one reads it as green
    model: str
    values: Optional[Dict[str, float]] = None  # in the channels' units; none missing or failed
    threshold: Optional[float] = None
    time_constant: Optional[float] = msgspec.field(default=None, name="lambda")
    channels: Optional[Dict[str, ChannelDetail]] = None


class Cause(msgspec.Struct):
    """How one channel took part in an event."""

    channel: str
    value: Optional[float]  # its extreme in the event
    expected: Optional[float]
    direction: Optional[Direction] = None
    reason: Reason = "change"  # the gravest that it has had in the event
    bound: Optional[float] = None  # the fixed level that goes with that reason
    at: Optional[str] = None  # when it read `value`
    now: Optional[float] = None  # its newest reading, as of this revision
    trend: Optional[float] = None  # how much that has been changing in an hour; 0 if it is steady


class Forecast(msgspec.Struct):
    """A harmful level that is likely to be reached, and when."""

    channel: str
    value: float
    at: str


class Event(msgspec.Struct):
    """One revision of an incident. Its id never changes; its kind and level may."""

    id: str
    revision: int
    station: str
    phase: Phase
    kind: Kind
    level: Level
    start: str
    timestamp: str  # the step that gave this revision
    end: Optional[str]
    channels: List[str]  # strongest first
    summary: str
    causes: List[Cause] = []
    delayed: bool = False  # found in a backlog, well after it happened
    minor: bool = False  # recorded and shown, but worth no page; once false, it stays false
    upstream: Optional[str] = None  # the id of the event up the river that this one follows
    travel_s: Optional[float] = None  # and how long the change took from there
    raised: int = 0  # how many times it has turned red, also anew while it was red
    # Its red has gone off, so it lights orange. `level` stays the worst that it reached.
    eased: bool = False
    # How long the readings had been clear, if the newest red is a return.
    returned_after_s: Optional[float] = None
    ending: Optional[Ending] = None  # null while it is open
    forecast: Optional[Forecast] = None
