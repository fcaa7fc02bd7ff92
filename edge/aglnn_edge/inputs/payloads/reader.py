"""Turn MQTT messages into samples, as the site's [[source]] blocks say."""

from __future__ import annotations

import logging
import re
from functools import lru_cache, partial
from operator import attrgetter
from typing import Any, Iterable, List, NamedTuple, Sequence

from paho.mqtt.client import topic_matches_sub

from aglnn_edge.channels.meanings import Meaning, interpret
from aglnn_edge.channels.words import is_maintenance, role_of, squash
from aglnn_edge.config.sources import OWN_TOPICS, PLACEHOLDER, Source
from aglnn_edge.config.station import Duration
from aglnn_edge.errors import InputError
from aglnn_edge.inputs.payloads import records
from aglnn_edge.inputs.payloads.fields import FieldReader, LeftOut
from aglnn_edge.inputs.payloads.formats import PRESETS
from aglnn_edge.inputs.payloads.hj212 import Streams
from aglnn_edge.inputs.payloads.passes import Passes
from aglnn_edge.inputs.stamps import UNSET_CLOCK_BEFORE_S
from aglnn_edge.readings import DEFAULT_STATION
from aglnn_edge.times import find_zone
from aglnn_edge.wording.text import listed

READINGS_FILTER = "aglnn/+/readings"
MAX_PAYLOAD_BYTES = 2**20
MAX_READINGS = 10_000  # in one message

# The year 0, 1 or 1601, which an unset time has in various languages.
_ZERO_TIME = re.compile(r"(?:0\d|1[0-8])\d\d-\d\d-|-\d{9,}$")
_PADDING = "\ufeff\x00 \r\n"  # C programs send their strings' NUL too
_AFTER_CHANNEL = ("state", "value", "val", "data")  # topic levels that may follow a channel's name

Errors = List[InputError]

log = logging.getLogger("aglnn")


class _Reading(NamedTuple):
    record: Any  # where the station and the status are
    holder: Any  # where the values are
    stamp: Any
    may_be_empty: bool = False  # it may be no more than a wrapper round stored readings


class Sample(NamedTuple):
    station: str
    time_s: float
    values: dict[str, float]  # in the channels' units, without the missing ones
    timed: bool = True  # False if the time of arrival stands in
    join_s: float = 0.0  # the rest of this reading may come in other messages for this long
    maintenance: bool = False


class PayloadReader:
    def __init__(self, sources: Sequence[Source] = ()) -> None:
        self._own = SourceReader(Source(READINGS_FILTER, station="{2}", join=Duration(0)), own=True)
        self._others = [SourceReader(source) for source in sources]
        self._reader_for = lru_cache(maxsize=4096)(self._find_reader)
        warn = partial(log.warning, "left out of a message on %s: %s")
        self._warn_once = lru_cache(maxsize=4096)(warn)

    def read(
        self,
        topic: str,
        payload: bytes,
        arrival_s: float,
        retained: bool = False,
        unread: Errors | None = None,
    ) -> list[Sample]:
        """The readings in a message, if any, by the first source that matches its topic.

        `unread`, if given, takes the errors of bad readings in a list, and the others are kept.
        Fields that look like measurements and give none are logged, once for each topic.
        """
        reader = self._reader_for(topic)
        left_out: LeftOut = {}
        samples = reader.read(topic, payload, arrival_s, left_out, unread) if reader else []
        if left_out:
            reasons = [f"{name} ({why_not})" for name, why_not in left_out.items()]
            self._warn_once(topic, listed(reasons))
        # A retained message with no time of its own may be of any age.
        return [sample for sample in samples if sample.timed or not retained]

    def _find_reader(self, topic: str) -> SourceReader | None:
        # A source with a wide filter must not hear what we publish ourselves.
        readers = [self._own] if topic.startswith(OWN_TOPICS) else self._others
        return next((each for each in readers if topic_matches_sub(each.source.topic, topic)), None)


class SourceReader:
    """Reads one source's messages. With `own`, as on our own topic, they are like a clean file."""

    def __init__(self, source: Source, *, own: bool = False) -> None:
        self.source = source
        self._own = own
        self._preset = preset = PRESETS[source.format]
        self._zone = find_zone(source.timezone or preset.timezone)
        self._times = (source.time,) if source.time else preset.time
        self._values = (source.values,) if source.values else preset.values
        self._join_s = preset.join_s if source.join is None else float(source.join)
        self._fields = FieldReader(source, self._values, own=own)
        self._passes = Passes(self._zone)
        self._streams = Streams()
        self._plain_channels = lru_cache(maxsize=256)(self._find_plain_channels)

    def read(
        self,
        topic: str,
        payload: bytes,
        arrival_s: float,
        left_out: LeftOut,
        unread: Errors | None = None,
    ) -> list[Sample]:
        errors: Errors = []
        found = self._decode(topic, payload, arrival_s, errors, left_out)
        levels = topic.split("/")
        readings = self._readings(levels, found)
        samples: dict[object, Sample] = {}
        for number, reading in enumerate(readings, 1):
            try:
                if isinstance(reading, Sample):
                    sample: Sample | None = reading
                else:
                    sample = self._sample(levels, reading, arrival_s, left_out)
            except InputError as error:
                place = f"reading {number} of {len(readings)}: " if len(readings) > 1 else ""
                errors.append(InputError(f"{place}{error}"))
                continue
            if sample and self._own:  # there, the service says what a repeated time means
                samples[number] = sample
            elif sample:
                _add(samples.setdefault((sample.station, sample.time_s), sample), sample, left_out)
        if errors and (unread is None or not samples):
            raise errors[0]
        if unread is not None:
            unread += errors
        return _oldest_first(list(samples.values()), with_stored=len(readings) > len(found))

    def _decode(
        self, topic: str, payload: bytes, arrival_s: float, errors: Errors, left_out: LeftOut
    ) -> list[Any]:
        if len(payload) > MAX_PAYLOAD_BYTES:
            raise InputError(f"the message is too large; the limit is {MAX_PAYLOAD_BYTES:,} bytes")
        if self.source.format == "hj212":
            return self._streams.read(topic, payload, errors, left_out)
        try:
            text = payload.decode().strip(_PADDING)
        except UnicodeDecodeError:
            raise InputError("the message is not UTF-8 text") from None
        if not self._own and text.lower() in ("", "online", "offline"):
            return []
        document = self._preset.decode(text, arrival_s)
        return records.find_records(document, self.source.records or self._preset.records)

    def _readings(self, levels: list[str], found: list[Any]) -> list[Sample | _Reading]:
        """Each record, and the stored readings inside it."""
        readings: list[Sample | _Reading] = []
        for record in found:
            plain = self._plain_sample(levels, record)
            readings += [plain] if plain else self._with_stored(record, in_list=len(found) > 1)
            if len(readings) > MAX_READINGS:
                raise InputError(
                    f"the message has too many readings; the limit is {MAX_READINGS:,}"
                )
        return readings

    def _with_stored(self, record: Any, *, in_list: bool) -> list[_Reading]:
        if not (self._own or isinstance(record, (dict, list))):
            record = {"value": record}
        if not isinstance(record, dict):
            return [_Reading(record, None, None)]  # which is refused in its turn
        holder = self._holder(record)
        stamp = self._stamp(record, in_list=in_list)
        stored = records.stored_in(holder or record, MAX_READINGS + 1)
        records.check_inherited(len(stored) * len(record))
        readings = []
        for own_stamp, fields in stored:
            # A row is laid out as a whole message is, or as the values among which it lies.
            values = self._holder(fields) or (fields if holder else {})
            row_stamp = self._stamp(fields) or own_stamp or stamp
            readings.append(_Reading({**record, **fields}, values, row_stamp))
        return [*readings, _Reading(record, holder, stamp, may_be_empty=bool(stored))]

    def _plain_sample(self, levels: list[str], record: Any) -> Sample | None:
        """The sample, if the record is an ISO timestamp and numbers in our units. Else None.

        This is a short cut that nearly every message on our own topic takes.
        """
        if not (self._own and isinstance(record, dict)):
            return None
        if not levels[1] or len(record) > records.MAX_FIELDS:
            return None
        time_s = records.parse_iso_time(record.get("timestamp"))
        channels = self._plain_channels(tuple(record))
        if not time_s or channels is None:
            return None
        values = {}
        for channel, value in zip(channels, record.values()):
            if channel and type(value) in (float, int) and abs(value) < records.LARGEST_NUMBER:
                values[channel] = float(value)
            elif isinstance(value, (dict, list)) or (channel and value is not None):
                return None
        return Sample(levels[1], time_s, values)

    def _find_plain_channels(self, keys: tuple[str, ...]) -> list[str] | None:
        """Each key's channel, if it has one. None if a key needs the long way."""
        layout = tuple((key, key, "") for key in keys)
        meanings = [meaning for meaning, _ in self._fields.meanings(layout, "")]
        has_roles = {"maintenance", "status", "value"}.intersection(map(role_of, keys))
        if has_roles or any(map(_needs_work, meanings)):
            return None
        return [meaning.channel for meaning in meanings]

    def _sample(
        self, levels: list[str], reading: _Reading, arrival_s: float, left_out: LeftOut
    ) -> Sample | None:
        record = reading.record
        if not isinstance(record, dict):
            raise InputError(
                'a reading must be a JSON object, such as {"timestamp": "...", "ph": 7.8}'
            )
        name = records.find_role(record, "parameter")
        if not name and not self._own:
            name = levels[channel_level(levels)]
        unit = _as_name(records.dig(record, self._preset.temperature_unit))
        values = self._fields.read(reading.holder, name, unit, left_out)
        if not values and (reading.may_be_empty or not self._own):
            return None
        station = self._station(levels, record)
        series = (station, *values)
        time_s = self._passes.place(series, partial(self._time_s, reading.stamp), arrival_s)
        if time_s is None and not values:
            raise InputError("the reading has neither a timestamp nor a number")
        flagged = str(records.dig(record, "maintenance")).lower() in ("true", "1", "1.0")
        maintenance = flagged or is_maintenance(records.find_role(record, "status"))
        timed = time_s is not None
        time_s = arrival_s if time_s is None else time_s
        return Sample(station, time_s, values, timed, self._join_s, maintenance)

    def _holder(self, record: Any) -> Any:
        """The part of a record that holds its values."""
        return _first([*map(partial(records.dig, record), self._values), {}])

    def _stamp(self, record: Any, *, in_list: bool = False) -> Any:
        """A record's time as it was sent, or None."""
        if self._times:
            return _first(map(partial(records.dig, record), self._times))
        objects = (node for node in (record, *record.values()) if isinstance(node, dict))
        return _first(records.find_time(node, in_list=in_list) for node in objects)

    def _time_s(self, stamp: Any, near_s: float) -> float | None:
        if stamp is None or self.source.time == "arrival" or _ZERO_TIME.match(str(stamp)):
            return None
        time_s = records.parse_time(stamp, self._zone, self.source.date_order, near_s)
        is_set = time_s != 0 if self._own else time_s >= UNSET_CLOCK_BEFORE_S
        return time_s if is_set else None

    def _station(self, levels: list[str], record: dict[str, Any]) -> str:
        templates = (self.source.station,) if self.source.station else self._preset.station
        for template in templates:
            if all(_look_up(place, levels, record) for place in PLACEHOLDER.findall(template)):
                return PLACEHOLDER.sub(lambda match: _look_up(match[1], levels, record), template)
        if self.source.station:
            raise InputError(f"the message has nothing for the station {self.source.station}")
        stated = _as_name(records.find_role(record, "station"))
        return stated or _station_in_topic(self.source.topic, *levels)


@lru_cache(maxsize=256)
def _station_in_topic(topic_filter: str, *levels: str) -> str:
    """The first level that a wildcard matched, and that is no channel's name."""
    pattern = topic_filter.replace("#", "/".join("+" * len(levels))).split("/")
    for level, wanted in zip(levels, pattern):
        if level and wanted == "+" and not interpret(level).plain:
            return level
    return DEFAULT_STATION


def _needs_work(meaning: Meaning) -> bool:
    """Whether a field is to be converted, may reject another, or is to be logged as left out."""
    is_logged = meaning.why_not and meaning.may_be_measured
    return bool(meaning.unit or meaning.kind == "flag" or is_logged)


def _oldest_first(samples: list[Sample], *, with_stored: bool) -> list[Sample]:
    """The samples in order. A list may be newest first, and stored readings may lie anywhere."""
    if with_stored:
        return sorted(samples, key=attrgetter("time_s"))
    falls = sum(later.time_s < earlier.time_s for earlier, later in zip(samples, samples[1:]))
    return samples[::-1] if 2 * falls >= len(samples) else samples


def channel_level(levels: Sequence[str]) -> int:
    """Which level names the channel, in a topic that carries one number."""
    last = len(levels) - 1
    return last - 1 if last and squash(levels[last]) in _AFTER_CHANNEL else last


def _add(first: Sample, more: Sample, left_out: LeftOut) -> None:
    """Put the values of a station and a time together. Of two for one channel, the first stays."""
    for channel, value in more.values.items():
        if first.values.setdefault(channel, value) != value:
            left_out[channel] = "it came again, with no other time"


def _first(found: Iterable[Any]) -> Any:
    return next((each for each in found if each is not None), None)


def _look_up(place: str, levels: list[str], record: dict[str, Any]) -> str:
    """What a placeholder stands for: a level of the topic, counted from 1, or a path."""
    if place.isdecimal():
        return _as_name(records.dig(levels, str(int(place) - 1)))
    return _as_name(records.dig(record, place))


def _as_name(value: Any) -> str:
    """The value as text that can be stored. JSON can spell half a surrogate pair, which cannot."""
    return records.text_of(value).encode(errors="replace").decode()
