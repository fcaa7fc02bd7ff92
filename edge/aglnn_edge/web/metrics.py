"""/metrics, for Prometheus. Everything is read from the store when it is scraped."""

from __future__ import annotations

import math
from typing import Dict, Iterator, NamedTuple, Tuple, get_args

from bottle import request, response
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, InfoMetricFamily, Metric
from prometheus_client.exposition import choose_encoder

from aglnn_edge.channels import describe
from aglnn_edge.messages import Kind, Outlook, State
from aglnn_edge.messages.status import COUNTERS, DeviceStatus
from aglnn_edge.store.codec import MISSING_FLAG
from aglnn_edge.store.reader import Queries
from aglnn_edge.times import seconds_of
from aglnn_edge.web.latest import Latest, latest_of

LEVELS = {"green": 0, "orange": 1, "red": 2}
GAUGES = {
    "station_state": "1 for the station's state.",
    "station_level": "0 green, 1 orange, 2 red; absent if unknown.",
    "station_score": "The newest score; absent while warming up or stale.",
    "station_threshold": "What the newest score is held against.",
    "station_alarm": "1 while the newest step is in alarm.",
    "station_open_events": "Open events.",
    "station_unacknowledged_events": (
        "Open events that are not minor, and that no one has acknowledged."
    ),
    "station_last_reading_timestamp_seconds": "The sensor's time of the newest reading.",
    "station_snoozes": "Kinds of event that someone has snoozed.",
    "station_service_due_timestamp_seconds": (
        "When its next visit is due; absent without service_every."
    ),
    "channel_value": (
        "The channel's newest reading, in the unit of its label; absent once the channel is silent."
    ),
    "channel_expected": (
        "What the model expected at the newest step; absent while it expects nothing."
    ),
    "channel_forecast": (
        "The median that the model forecasts for so many hours after the newest reading."
    ),
    "channel_forecast_low": (
        "The low end of the forecast's likely range, which holds 80% of readings."
    ),
    "channel_forecast_high": "The high end of that range.",
    "channel_level": "A fixed level or limit that the channel must not rise or fall past.",
    "channel_flag": (
        "QARTOD flag of the newest reading: 1 pass, 2 not evaluated, 3 suspect, 4 fail, 9 missing."
    ),
}

_Sample = Tuple[str, Dict[str, str], float]  # a name in GAUGES, its labels and its value


def exposition(queries: Queries) -> bytes:
    encode, response.content_type = choose_encoder(request.get_header("Accept", ""))
    return encode(_Snapshot(queries.device(), latest_of(queries, queries.stations())))


class _Snapshot(NamedTuple):
    """It stands in for a registry of prometheus_client, which needs only `collect`."""

    device: DeviceStatus
    stations: list[Latest]

    def collect(self) -> Iterator[Metric]:
        yield from _device_metrics(self.device)
        yield from _station_gauges(self.stations)
        yield _station_models(self.stations)


def _device_metrics(device: DeviceStatus) -> Iterator[Metric]:
    build = {name: getattr(device, name) for name in ("device", "version", "model", "backend")}
    yield InfoMetricFamily("aglnn_build", "The service and its default model.", build)
    gauges = [
        ("aglnn_healthy", "1 while the service reports no problem.", device.state == "ok"),
        ("aglnn_broker_connected", "1 while subscribed at the broker.", device.online),
        ("aglnn_outbox_messages", "Messages that the broker has not confirmed.", device.outbox),
    ]
    for name, meaning, value in gauges:
        yield GaugeMetricFamily(name, meaning, value)
    for name, meaning in COUNTERS.items():
        count = device.counters.get(name, 0)
        yield CounterMetricFamily(f"aglnn_{name}", f"{meaning.capitalize()}.", count)


def _station_gauges(stations: list[Latest]) -> list[Metric]:
    gauges = {name: GaugeMetricFamily(f"aglnn_{name}", meaning) for name, meaning in GAUGES.items()}
    for latest in stations:
        station = {"station": latest.status.station}
        for name, labels, value in [*_station_samples(latest), *_channel_samples(latest)]:
            if math.isfinite(value):
                gauges[name].add_sample(f"aglnn_{name}", {**station, **labels}, value)
    return list(gauges.values())


def _station_models(stations: list[Latest]) -> Metric:
    meaning = "The model that scores the station."
    models = InfoMetricFamily("aglnn_station_model", meaning, labels=["station"])
    for latest in stations:
        status = latest.status
        models.add_metric([status.station], {"model": status.model, "source": status.model_source})
    return models


def _station_samples(latest: Latest) -> Iterator[_Sample]:
    status = latest.status
    events = latest.open_events
    for state in get_args(State):
        yield "station_state", {"state": state}, status.state == state
    for kind in get_args(Kind):
        of_kind = [stored for stored in events if stored.event.kind == kind]
        yield "station_open_events", {"kind": kind}, len(of_kind)
    unanswered = [stored for stored in events if not (stored.event.minor or stored.acknowledged_s)]
    yield "station_unacknowledged_events", {}, len(unanswered)
    yield "station_level", {}, LEVELS.get(status.level or "", math.nan)
    yield "station_snoozes", {}, len(status.snoozes)
    if status.last_reading:
        yield "station_last_reading_timestamp_seconds", {}, seconds_of(status.last_reading)
    if status.service_due:
        yield "station_service_due_timestamp_seconds", {}, seconds_of(status.service_due)
    # A stale station gives no score, so that its last calm one is not graphed as if it were new.
    if len(latest.step) and status.state != "stale":
        for name in ("score", "threshold", "alarm"):
            yield f"station_{name}", {}, round(float(getattr(latest.step, name)[-1]), 6)


def _channel_samples(latest: Latest) -> Iterator[_Sample]:
    status = latest.status
    step = latest.step
    for level in status.levels:
        labels = {**_labels(level.channel), "direction": level.direction, "reason": level.reason}
        yield "channel_level", labels, level.bound

    faults = [stored.event for stored in latest.open_events if stored.event.kind == "sensor"]
    faulty = {name for event in faults for name in event.channels}
    for channel, (time_s, value, flag) in latest.values.items():
        labels = _labels(channel)
        # A slow analyser's reading holds between its turns, until it is at fault.
        silent = status.state == "stale" or (channel in faulty and time_s < step.times_s[-1])
        if silent:
            yield "channel_flag", labels, MISSING_FLAG
            continue
        expected = step.expected[-1, step.channels.index(channel)]
        yield "channel_flag", labels, flag
        yield "channel_value", labels, _rounded(value)
        yield "channel_expected", labels, _rounded(expected)
        yield from _forecast_samples(labels, status.forecast.get(channel, []))


def _rounded(value: float) -> float:
    """To the digits of the float32 that it was stored as."""
    return float(f"{value:.7g}")


def _forecast_samples(labels: dict[str, str], outlooks: list[Outlook]) -> Iterator[_Sample]:
    for outlook in outlooks:
        ahead = {**labels, "hours": str(outlook.hours)}
        yield "channel_forecast", ahead, outlook.median
        yield "channel_forecast_low", ahead, outlook.low
        yield "channel_forecast_high", ahead, outlook.high


def _labels(channel: str) -> dict[str, str]:
    return {"channel": channel, "unit": describe(channel).unit}
