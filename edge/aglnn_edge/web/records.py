"""The bodies of the JSON API that are not MQTT messages too. The charts draw `Series`."""

import math
from typing import Dict, List, Literal, Optional, Sequence, Tuple

import msgspec
import numpy as np

from aglnn_edge.channels import CHANNELS, describe, quantity_of
from aglnn_edge.detect.checks.sensor import FAIL
from aglnn_edge.detect.levels import measured_channel
from aglnn_edge.messages import Event, FixedLevel, Kind, Outlook
from aglnn_edge.messages.status import StationStatus
from aglnn_edge.record.order import display_order
from aglnn_edge.record.visits import Visit
from aglnn_edge.record.worked_out import with_worked_out
from aglnn_edge.store.codec import StoredSteps
from aglnn_edge.store.reader import AuditEntry, StoredEvent
from aglnn_edge.times import format_time, seconds_of
from aglnn_edge.web.severity import gravest_first
from aglnn_edge.wording.figures import SIGNED

Column = List[Optional[float]]
Span = Tuple[float, float]
Label = Optional[Literal["real", "false"]]

# The significant digits to send of each column of a channel: all of a reading's, and of the others
# as many as a chart can show.
_DIGITS = {
    "values": 7,
    "expected": 5,
    "low": 5,
    "high": 5,
    "usual_low": 5,
    "usual_high": 5,
    "attention": 2,
}
_MAX_DECIMALS = 12  # a value of 0 would otherwise ask for infinitely many


class EventRecord(Event, kw_only=True):
    """An event's newest revision, and what operators have said of it."""

    peak: str  # the highest level that it reached
    acknowledged: Optional[str]
    label: Label


class Remark(msgspec.Struct, forbid_unknown_fields=True, kw_only=True):
    """Who does something, and a note for the log."""

    by: str = ""
    note: str = ""


class Marking(Remark):
    """What an operator says of an event. null takes the mark away."""

    label: Label


class Snoozing(Remark):
    """How long events like this one must page nobody, such as "7d". null ends the snooze."""

    duration: Optional[str] = msgspec.field(name="for")


class LogRecord(msgspec.Struct):
    """Something that a person did, or a change to what the service runs."""

    time: str
    station: Optional[str]  # null for the whole service
    action: str  # a word for programs, such as acknowledge; empty for a change to the service
    what: str
    event: Optional[str]
    by: str
    note: str


class VisitRecord(msgspec.Struct):
    """A period of maintenance, and what each channel read on either side of it."""

    station: str
    start: str
    end: Optional[str]  # null while it goes on
    by: str
    note: str
    before: Dict[str, float]
    after: Dict[str, float]


class Period(msgspec.Struct):
    """When an event was open, in seconds since 1970."""

    id: str
    kind: Kind
    peak: str
    minor: bool
    start: float
    end: Optional[float]
    expected: Dict[str, float]  # of each channel that drove it
    rank: int  # 0 for the gravest of these events


class ChannelSeries(msgspec.Struct):
    """One channel, in its own unit, with a cell for each step."""

    name: str
    label: str
    unit: str
    decimals: Optional[int]  # those that such a sensor can tell; null for a site's own channel
    levels: List[FixedLevel]  # those that apply now to it, or to what is worked out from it
    forecast: List[Outlook]  # made at the series' `forecast_time`
    value: Column
    expected: Column
    low: Column
    high: Column
    usual_low: Column  # the station's usual range, from its past weeks
    usual_high: Column
    attention: Column
    flag: List[int]


class Series(msgspec.Struct):
    """A station's scored steps as columns. Times are seconds since 1970."""

    station: str
    span: Optional[Span]  # of all its steps, whatever period was asked for
    epochs: List[Span]  # the same, cut at each reset of its logger's clock; the last is the present
    thinned: bool  # each step is the one with the top score of several
    time: List[float]
    score: Column
    threshold: Column
    time_constant: Column = msgspec.field(name="lambda")
    alarm: List[int]
    maintenance: List[int]
    channels: List[ChannelSeries]
    events: List[Period]
    forecast_time: Optional[float] = None  # null if the station is stale, or has no forecast


def event_record(stored: StoredEvent) -> EventRecord:
    fields = msgspec.structs.asdict(stored.event)
    acknowledged = None if stored.acknowledged_s is None else _to_the_second(stored.acknowledged_s)
    fields.update(peak=stored.peak, acknowledged=acknowledged, label=stored.label)
    return EventRecord(**fields)


def log_record(entry: AuditEntry) -> LogRecord:
    return LogRecord(
        time=_to_the_second(entry.time_s),
        station=entry.station,
        action=entry.action,
        what=entry.what,
        event=entry.event,
        by=entry.who,
        note=entry.note,
    )


def visit_record(station: str, visit: Visit) -> VisitRecord:
    return VisitRecord(
        station=station,
        start=_to_the_second(visit.start_s),
        end=None if visit.going_on else _to_the_second(visit.end_s),
        by=visit.who,
        note=visit.note,
        before={shift.channel: shift.before for shift in visit.shifts},
        after={shift.channel: shift.after for shift in visit.shifts},
    )


def _to_the_second(time_s: float) -> str:
    return format_time(round(time_s))


def series_of(
    station: str,
    steps: StoredSteps,
    events: Sequence[StoredEvent],
    epochs: List[Span],
    levels: Sequence[FixedLevel],
) -> Series:
    steps = with_worked_out(steps, levels)
    ranks = {stored.event.id: rank for rank, stored in enumerate(gravest_first(events, steps))}
    columns = display_order(steps.channels)
    return Series(
        station=station,
        span=(min(first for first, _ in epochs), epochs[-1][1]) if epochs else None,
        epochs=epochs,
        thinned=steps.thinned,
        time=steps.times_s.tolist(),
        score=_column(steps.score, digits=6),
        threshold=_column(steps.threshold, digits=6),
        time_constant=_column(steps.time_constant, digits=4),
        alarm=steps.alarm.astype(int).tolist(),
        maintenance=steps.maintenance.astype(int).tolist(),
        channels=[_channel_series(steps, column, levels) for column in columns],
        events=[_period(stored, ranks[stored.event.id]) for stored in events],
    )


def add_forecast(series: Series, status: StationStatus) -> None:
    """Add the station's forecast, unless it is stale: an old one would pass for new."""
    if status.forecast and status.last_reading and status.state != "stale":
        series.forecast_time = seconds_of(status.last_reading)
        for channel in series.channels:
            channel.forecast = status.forecast.get(channel.name, [])


def _period(stored: StoredEvent, rank: int) -> Period:
    event = stored.event
    causes = event.causes if event.kind == "water" else []
    expected = {cause.channel: cause.expected for cause in causes if cause.expected is not None}
    return Period(
        event.id, event.kind, stored.peak, event.minor, stored.start_s, stored.end_s, expected, rank
    )


def _channel_series(steps: StoredSteps, column: int, levels: Sequence[FixedLevel]) -> ChannelSeries:
    channel = describe(steps.channels[column])
    columns = {name: getattr(steps, name)[:, column] for name in _DIGITS}
    flags = steps.flags[:, column]
    quantity = CHANNELS.get(quantity_of(channel.name) or "")
    if quantity and quantity.name not in SIGNED:
        # Expect nothing under zero, unless the probe itself reads so.
        floor = columns["values"][flags < FAIL].min(initial=0)
        for name in ("expected", "low", "high", "usual_low"):
            columns[name] = np.maximum(columns[name], floor)
    parts = {name: _column(values, _DIGITS[name]) for name, values in columns.items()}
    return ChannelSeries(
        channel.name,
        channel.label,
        channel.unit,
        decimals=round(-math.log10(quantity.resolution)) if quantity else None,
        levels=[
            level
            for level in levels
            if channel.name in (level.channel, measured_channel(level.channel))
        ],
        forecast=[],
        value=parts.pop("values"),
        flag=flags.tolist(),
        **parts,
    )


def _column(values: np.ndarray, digits: int) -> Column:
    """Round to significant digits, so that 7.81 is not sent as 7.809999942779541. NaN is null."""
    exact = values.astype(float)
    with np.errstate(all="ignore"):
        whole_digits = np.ceil(np.log10(np.abs(exact)))
        scale = 10.0 ** np.clip(digits - whole_digits, 0, _MAX_DECIMALS)
        return (np.round(exact * scale) / scale).tolist()
