"""Work out [[source]] blocks from the messages that a broker carries."""

from __future__ import annotations

import json
import re
import statistics
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any, Iterator

from msgspec.structs import asdict, replace
from paho.mqtt.client import topic_matches_sub

from aglnn_edge.channels.meanings import interpret
from aglnn_edge.channels.words import role_of, squash
from aglnn_edge.config.sources import OWN_TOPICS, Format, Source
from aglnn_edge.errors import InputError
from aglnn_edge.inputs.payloads.formats import PRESETS, decode_json
from aglnn_edge.inputs.payloads.reader import MAX_PAYLOAD_BYTES, Sample, SourceReader, channel_level
from aglnn_edge.inputs.payloads.records import dig, find_records, find_role
from aglnn_edge.times import HOUR_S, MINUTE_S
from aglnn_edge.wording.text import MAX_LISTED, listed, printable

MAX_TOPICS = 5000
_LEADS_KEPT = 100
_LORAWAN = ("ttn", "chirpstack")
_MAX_TOPIC_SHOWN = 200  # characters
_ZONE_STEP_S = HOUR_S / 2
_ZONE_HOURS = {*range(-14, 15), 3.5, 4.5, 5.5, 6.5, 9.5, 10.5}  # the offsets that zones have
_ZONE_TOLERANCE_S = 6 * MINUTE_S  # for a clock's drift, and a message's time on its way

# Topic levels that name no station.
_GENERIC = re.compile(
    "|data|telemetry|tele|state|status|sensors?|readings?|measurements?|val|values?|up|uplink"
    "|events?|json|water|waterquality|wq|senml|telegraf|devices?|me|v[123]|out|pub|sonde|probe"
)
# A path that only one format has.
_SIGNS: dict[str, Format] = {
    "end_device_ids": "ttn",
    "deviceInfo.devEui": "chirpstack",
    "applicationID": "chirpstack",
    "head.fields": "campbell",
    "properties.observations": "campbell",
    "metrics.0.fields": "telegraf",
    "fields": "telegraf",
    "0.bn": "senml",
    "0.n": "senml",
    "TempUnit": "tasmota",
}
# The formats that are no JSON, by what their text holds. The last takes any.
_TEXTS: dict[str, Format] = {r"##\d{4}[A-Z]{2}=": "hj212", "=": "telegraf", "": "value"}
# A topic that only one format uses.
_TOPICS: dict[str, Format] = {
    r"v1/gateway(/.*)?": "thingsboard-gateway",
    r"v1/devices(/.*)?": "thingsboard",
    r"te(/[^/]*){4}/m(/.*)?": "thin-edge",
    r"(.*/)?SENSOR": "tasmota",
}


@dataclass
class Heard:
    """What one topic has carried."""

    source: Source | None = None
    reader: SourceReader | None = None  # of the last message, since a frame may go on in the next
    # The newest sample of each station and set of channels.
    samples: list[Sample] = field(default_factory=list)
    leads_s: list[float] = field(default_factory=list)  # sensor time less arrival time
    zoneless: bool = False
    left_out: dict[str, str] = field(default_factory=dict)
    problem: str = "no reading of a known channel"

    def take(
        self, guess: Source, topic: str, payload: bytes, arrival_s: float, retained: bool
    ) -> None:
        if self.reader is None or self.reader.source.format != "hj212":
            self.reader = SourceReader(guess)
        source = self.reader.source
        samples = self.reader.read(topic, payload, arrival_s, self.left_out, unread=[])
        if not samples:
            if source.format in _LORAWAN and topic.endswith("/up") and not self.left_out:
                self.problem = (
                    "no decoded values; give the device a payload formatter in the network server"
                )
            return
        self.source = source
        newest = {(each.station, *each.values): each for each in self.samples + samples}
        self.samples = list(newest.values())
        times_s = [sample.time_s for sample in samples if sample.timed]
        # A retained message may be of any age, and an hourly frame of HJ 212 is an hour old.
        if times_s and not retained and source.format != "hj212":
            self.leads_s = [*self.leads_s[1 - _LEADS_KEPT :], max(times_s) - arrival_s]
            # Times that move when they are read in another zone state none of their own.
            elsewhere = SourceReader(replace(source, timezone="UTC+1"))
            shifted = elsewhere.read(topic, payload, arrival_s, {}, unread=[])
            self.zoneless = shifted[0].time_s != samples[0].time_s

    @property
    def offset_s(self) -> float:
        """How far the sensor's times lie from their arrival, if that looks like a zone. Else 0."""
        lead_s = statistics.median(self.leads_s) if self.leads_s else 0.0
        offset_s = round(lead_s / _ZONE_STEP_S) * _ZONE_STEP_S
        is_zone = offset_s / HOUR_S in _ZONE_HOURS and abs(lead_s - offset_s) < _ZONE_TOLERANCE_S
        return offset_s if is_zone else 0


class Survey:
    """Listens to messages, and then suggests how to read them."""

    def __init__(self) -> None:
        self.topics: dict[str, Heard] = {}
        self.own_topics: set[str] = set()

    def hear(self, topic: str, payload: bytes, arrival_s: float, retained: bool = False) -> None:
        if topic.startswith(OWN_TOPICS):
            if topic.endswith("/readings") and len(self.own_topics) < MAX_TOPICS:
                self.own_topics.add(topic)
            return
        if not topic.isprintable() or (topic not in self.topics and len(self.topics) >= MAX_TOPICS):
            return
        heard = self.topics.setdefault(topic, Heard())
        text = payload[: MAX_PAYLOAD_BYTES + 1].decode("utf-8-sig", "replace")
        try:
            heard.take(_guess_source(topic, text), topic, payload, arrival_s, retained)
        except InputError as error:
            is_sparkplug = topic.startswith("spBv1.0/")
            heard.problem = "Sparkplug B is not supported" if is_sparkplug else str(error)

    def blocks(self) -> list[str]:
        """One block of TOML for each source, with what was heard in comments."""
        sources = {
            topic: _with_zone(heard.source, heard)
            for topic, heard in self.topics.items()
            if heard.source
        }
        # A filter that would catch a topic of another kind is narrowed to its own topics.
        kinds = {repr(source): source for source in sources.values()}.values()
        clashing = {
            source.topic
            for source in kinds
            for topic, other in sources.items()
            if other != source and topic_matches_sub(source.topic, topic)
        }
        groups: dict[str, list[str]] = defaultdict(list)
        for topic, source in sorted(sources.items()):
            sources[topic] = replace(source, topic=topic) if source.topic in clashing else source
            groups[repr(sources[topic])].append(topic)
        return [
            _block(sources[names[0]], {name: self.topics[name] for name in names})
            for names in groups.values()
        ]

    def remarks(self) -> list[str]:
        """A line for each topic that needs no block, or for which none was found."""
        lines = [f"{_shown(topic)}: needs no [[source]]" for topic in sorted(self.own_topics)]
        for topic, heard in sorted(self.topics.items()):
            if heard.source is None:
                numbers = f" among {listed(heard.left_out)}" if heard.left_out else ""
                lines.append(f"{_shown(topic)}: {heard.problem}{numbers}")
        extra = len(lines) - MAX_LISTED
        if extra <= 0:
            return lines
        return [*lines[:MAX_LISTED], f"and {extra:,} more topics; --topic narrows the search"]


def _shown(topic: str) -> str:
    return printable(topic, _MAX_TOPIC_SHOWN)


def _guess_source(topic: str, text: str) -> Source:
    levels = topic.split("/")
    document = decode_json(text) if text.lstrip().startswith(("{", "[")) else None
    name = _guess_format(levels, text, document)
    if name in _LORAWAN:
        return Source(re.sub(r"(?<![^/])(devices?)/[^/]*", r"\1/+", topic), name)
    if name == "thin-edge":
        return Source(_filter(levels, {2, len(levels) - 1}), name)
    if PRESETS[name].station and name != "senml":
        return Source(topic, name)
    record = next((each for each in find_records(document, None) if isinstance(each, dict)), {})
    stated = find_role(record, "station")
    wild = {channel_level(levels)} if name == "value" else set()
    telling = [
        index
        for index, level in enumerate(levels)
        if index not in wild and not _GENERIC.fullmatch(squash(level))
    ]
    # The last telling level names the station, unless the message states another name.
    named = [index for index in telling if stated in ("", levels[index])][-1:]
    places = [index + 1 for index in named if name != "senml"] or _station_keys(record, stated)
    return Source(_filter(levels, {*wild, *named}), name, f"{{{places[0]}}}" if places else None)


def _station_keys(record: dict[str, Any], station: str) -> list[Any]:
    return [key for key in record if role_of(key) == "station" and str(record[key]) == station]


def _filter(levels: list[str], wild: set[int]) -> str:
    return "/".join("+" if index in wild else level for index, level in enumerate(levels))


def _guess_format(levels: list[str], text: str, document: Any) -> Format:
    if document is None:
        return next(name for pattern, name in _TEXTS.items() if re.search(pattern, text))
    for path, name in _SIGNS.items():
        if dig(document, path) is not None:
            return name
    for pattern, name in _TOPICS.items():
        if re.fullmatch(pattern, "/".join(levels)):
            return name
    if dig(document, "ts") and dig(document, "values"):
        return "thingsboard"
    lone = isinstance(document, dict) and find_role(document, "value")
    return "value" if lone and interpret(levels[channel_level(levels)]).channel else "json"


def _with_zone(source: Source, heard: Heard) -> Source:
    if not (heard.zoneless and heard.offset_s):
        return source
    hours, seconds = divmod(abs(heard.offset_s), HOUR_S)
    sign = "+" if heard.offset_s > 0 else "-"
    return replace(source, timezone=f"UTC{sign}{hours:02.0f}:{seconds / MINUTE_S:02.0f}")


def _block(source: Source, topics: dict[str, Heard]) -> str:
    rivals = _rival_topics(topics) if source.format == "value" else []
    kept = [heard for topic, heard in topics.items() if _channel_name(topic) not in rivals]
    comments = [*_value_comments(kept), *_time_comments(source, topics)]
    settings = asdict(replace(source, ignore=rivals))
    lines = [f"# {comment}" for comment in dict.fromkeys(comments)]
    lines.append("[[source]]")
    for key, value in settings.items():
        if value:
            lines.append(f"{key} = {json.dumps(value, ensure_ascii=False)}")
    return "\n".join(lines)


def _value_comments(topics: list[Heard]) -> Iterator[str]:
    stations: dict[str, dict[str, float]] = defaultdict(dict)
    left_out: dict[str, str] = {}
    for heard in topics:
        left_out.update(heard.left_out)
        for sample in heard.samples:
            stations[sample.station].update(sample.values)
    for station, values in list(stations.items())[:MAX_LISTED]:
        shown = ", ".join(f"{channel} {value:g}" for channel, value in values.items())
        yield f"{printable(station)}: {shown}"
    if unknown := [name for name in left_out if not interpret(name).plain]:
        yield f"Left out, unless [source.fields] names them: {listed(unknown)}"


def _time_comments(source: Source, topics: dict[str, Heard]) -> Iterator[str]:
    for topic, heard in topics.items():
        if heard.offset_s:
            side = "ahead of" if heard.offset_s > 0 else "behind"
            gap = f"{abs(heard.offset_s) / HOUR_S:g} h {side} their arrival"
            if heard.zoneless:
                advice = "If the clock follows summer time, name its region as the timezone"
            else:
                advice = 'They state their zone, so check the clock, or set time = "arrival"'
            yield f"Times on {_shown(topic)} are {gap}. {advice}."
        if source.format == "json" and not all(sample.timed for sample in heard.samples):
            yield (
                "No time was found, so arrival stands in. "
                "If the messages have one, set time to its path."
            )
        if heard.zoneless and not source.timezone:
            yield "Times state no zone, and are taken as UTC unless timezone is set."


def _rival_topics(topics: dict[str, Heard]) -> list[str]:
    """Names that would feed a channel which a better name at the same station feeds too."""
    names: dict[object, list[str]] = defaultdict(list)
    for topic, heard in topics.items():
        names[(heard.samples[0].station, *heard.samples[0].values)].append(_channel_name(topic))
    needed = {min(rivals, key=lambda name: interpret(name).rank) for rivals in names.values()}
    return sorted(set(map(_channel_name, topics)) - needed)


def _channel_name(topic: str) -> str:
    levels = topic.split("/")
    return levels[channel_level(levels)]
