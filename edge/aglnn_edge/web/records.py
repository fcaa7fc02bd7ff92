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

_DIGITS = {
    "values": 7,
    "expected": 5,
    "low": 5,
    "high": 5,
    "usual_low": 5,
    "usual_high": 5,
    "attention": 2,
}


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
    decimals: Optional[
        int
    ]  # those that such a sensor can tell; null for a channel of the site's own
    levels: List[
        FixedLevel
    ]  # the levels and limits that apply now to it, or to what is worked out from it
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
    forecast_time: Optional[float] = (
        None  # null if the station is stale, or its model makes no forecast
    )


def event_record(stored: StoredEvent) -> EventRecord:
    acknowledged = (
        None if stored.acknowledged_s is None else format_time(round(stored.acknowledged_s))
    )
    remarks = {"peak": stored.peak, "acknowledged": acknowledged, "label": stored.label}
    return EventRecord(**{**msgspec.structs.asdict(stored.event), **remarks})


def log_record(entry: AuditEntry) -> LogRecord:
    time = format_time(round(entry.time_s))
    return LogRecord(
        time, entry.station, entry.action, entry.what, entry.event, entry.who, entry.note
    )


def visit_record(station: str, visit: Visit) -> VisitRecord:
    end = None if visit.going_on else format_time(round(visit.end_s))
    before = {shift.channel: shift.before for shift in visit.shifts}
    after = {shift.channel: shift.after for shift in visit.shifts}
    return VisitRecord(
        station, format_time(round(visit.start_s)), end, visit.who, visit.note, before, after
    )


def series_of(
    station: str,
    steps: StoredSteps,
    events: Sequence[StoredEvent],
    epochs: List[Span],
    levels: Sequence[FixedLevel],
) -> Series:
    steps = with_worked_out(steps, levels)
    ranks = {stored.event.id: rank for rank, stored in enumerate(gravest_first(events, steps))}
    return Series(
        station,
        (min(first for first, _ in epochs), epochs[-1][1]) if epochs else None,
        epochs,
        steps.thinned,
        steps.times_s.tolist(),
        _column(steps.score, 6),
        _column(steps.threshold, 6),
        _column(steps.time_constant, 4),
        steps.alarm.astype(int).tolist(),
        steps.maintenance.astype(int).tolist(),
        [_channel_series(steps, column, levels) for column in display_order(steps.channels)],
        [_period(stored, ranks[stored.event.id]) for stored in events],
    )


def add_forecast(series: Series, status: StationStatus) -> None:
    """A stale station's forecast is left out, since it would pass for a new one."""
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
    if (
        quantity and quantity.name not in SIGNED
    ):  # expect nothing under zero, unless the probe itself reads so
        floor = columns["values"][flags < FAIL].min(initial=0)
        columns.update(
            {
                name: np.maximum(columns[name], floor)
                for name in ("expected", "low", "high", "usual_low")
            }
        )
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
    """To so many significant digits, so that a stored 7.81 is not sent as 7.809999942779541. NaN encodes as null."""
    exact = values.astype(float)
    with np.errstate(all="ignore"):
        scale = 10.0 ** np.clip(digits - np.ceil(np.log10(np.abs(exact))), 0, 12)
        return (np.round(exact * scale) / scale).tolist()
