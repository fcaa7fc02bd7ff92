"""The formats of a [[source]]. Most are JSON with preset paths. Others are reshaped into that."""

from __future__ import annotations

import json
import re
from typing import Any, Callable, NamedTuple

from aglnn_edge.errors import InputError
from aglnn_edge.inputs.payloads.records import MAX_DEPTH, MAX_NAME_LENGTH, dig, to_number
from aglnn_edge.wording.text import printable

_SENML_RELATIVE_BELOW_S = 2**28  # RFC 8428, section 4.5.3
_LONG_KEY = re.compile(rf'"[^"]{{{MAX_NAME_LENGTH + 1},}}"\s*:')
# A line of InfluxDB's protocol: the name with its tags, the fields, and perhaps a time.
_LINE = re.compile(r'((?:\\.|[^\\ ])+) +((?:\\.|"(?:\\.|[^\\"])*"|[^\\" ])+)(?: +(-?\d{1,20}))? *')
_LINE_PAIR = re.compile(r'(?:^|,)((?:\\.|[^\\,=])+)=("(?:\\.|[^\\"])*"|(?:\\.|[^\\,])*)')


def decode_json(text: str, arrival_s: float = 0.0) -> Any:
    if len(text) > MAX_NAME_LENGTH and _LONG_KEY.search(text):
        raise InputError(f"a field's name may have {MAX_NAME_LENGTH} characters at most")
    try:
        # Unlike stricter parsers, this one takes the bare NaN that Python senders write.
        return json.loads(text)
    except RecursionError:
        raise InputError(f"the JSON is nested more than {MAX_DEPTH} deep") from None
    except ValueError as error:
        raise InputError(f"not JSON ({error}): {printable(text, 40)!r}") from None


def decode_value(text: str, arrival_s: float) -> Any:
    return decode_json(text) if text.lstrip().startswith("{") else {"value": text.strip('"')}


def decode_campbell(text: str, arrival_s: float) -> Any:
    """Campbell's GeoJSON, or its CSIJSON, whose `vals` follow the head's `fields` by position."""
    document = decode_json(text)
    names = dig(document, "properties.observationNames")
    observations = dig(document, "properties.observations")
    if isinstance(names, list) and isinstance(observations, dict):
        station = {"station_name": dig(document, "properties.loggerID")}
        document = {
            "head": {"environment": station, "fields": [{"name": name} for name in names]},
            "data": [{"time": time, "vals": values} for time, values in observations.items()],
        }
    fields = dig(document, "head.fields")
    rows = dig(document, "data")
    if fields is None:
        return []
    if not _is_table(fields) or not _is_table(rows):
        raise InputError("CSIJSON needs a list in head.fields and a list in data")
    records = []
    for row in rows:
        if not isinstance(row.get("vals"), list) or len(row["vals"]) != len(fields):
            raise InputError(f"a record's vals do not match the {len(fields)} fields in the head")
        values = [
            {"name": field.get("name"), "unit": field.get("units"), "value": value}
            for field, value in zip(fields, row["vals"])
        ]
        records.append({"head": document["head"], "time": row.get("time"), "values": values})
    return records


def decode_senml(text: str, arrival_s: float) -> Any:
    """A SenML pack as a record for each station and time. Base fields hold until set again."""
    pack = decode_json(text)
    if not _is_table(pack):
        raise InputError("SenML is a list of objects")
    base: dict[str, Any] = {}
    readings: dict[tuple[str, float], dict[str, Any]] = {}
    for entry in pack:
        base.update(entry)  # only its base fields are read back
        if entry.keys().isdisjoint(("v", "vs")):
            continue
        sent = entry.get("v", entry.get("vs"))
        station, name = _senml_names(str(base.get("bn", "")), str(entry.get("n", "")))
        time_s = _senml_number(base, "bt") + _senml_number(entry, "t")
        if time_s and time_s < _SENML_RELATIVE_BELOW_S:
            time_s += arrival_s
        number = to_number(sent)
        value = sent if number is None else number + _senml_number(base, "bv")
        unit = entry.get("u", base.get("bu"))
        if unit == "/":  # SenML's sign for a ratio
            unit = "fraction"
        blank: dict[str, Any] = {"station": station, "time": time_s or None, "values": []}
        record = readings.setdefault((station, time_s), blank)
        record["values"].append({"name": name, "unit": unit, "value": value})
    return list(readings.values())


def _senml_names(base_name: str, own_name: str) -> tuple[str, str]:
    """The station and the channel, which the whole name's last slash or colon parts."""
    if len(base_name) + len(own_name) > MAX_NAME_LENGTH:
        raise InputError(f"a SenML name may have {MAX_NAME_LENGTH} characters at most")
    station, name = re.split(r"[/:](?=[^/:]*$)|^(?=[^/:]*$)", base_name + own_name, maxsplit=1)
    if base_name and own_name and not station:
        return base_name.rstrip("-_."), own_name
    return station, name


def _senml_number(entry: dict[str, Any], key: str) -> float:
    number = to_number(entry.get(key, 0))
    if number is None:
        raise InputError("SenML's bt, t and bv must be numbers")
    return number


def decode_telegraf(text: str, arrival_s: float) -> Any:
    """Telegraf's JSON, or InfluxDB's line protocol reshaped to match it."""
    if text.lstrip().startswith(("{", "[")):
        return decode_json(text)
    lines = map(str.strip, text.splitlines())
    return [_metric(line) for line in lines if line and not line.startswith("#")]


def _metric(line: str) -> dict[str, Any]:
    parts = _LINE.fullmatch(line)
    if not (parts and (fields := _pairs(parts[2]))):
        raise InputError(f"not line protocol: {printable(line, 40)!r}")
    name, *tags = re.split(r"(?<!\\),", parts[1], maxsplit=1)
    return {
        "name": _unescape(name),
        "tags": _pairs("".join(tags)),
        "fields": {key: re.sub(r"(?<=\d)[iu]$", "", value) for key, value in fields.items()},
        "timestamp": parts[3] and int(parts[3]),
    }


def _pairs(text: str) -> dict[str, str]:
    pairs = {}
    position = 0
    while pair := _LINE_PAIR.match(text, position):
        pairs[_unescape(pair[1][:MAX_NAME_LENGTH])] = _unescape(pair[2]).strip('"')
        position = pair.end()
    return pairs


def _unescape(text: str) -> str:
    return re.sub(r'\\([ ,="\\])', r"\1", text)


def _is_table(rows: Any) -> bool:
    return isinstance(rows, list) and all(isinstance(row, dict) for row in rows)


class Preset(NamedTuple):
    """Where a format keeps things.

    Of several paths, the first that a message has is used. The path "" is the reading itself.
    """

    decode: Callable[[str, float], Any] = decode_json
    records: str | None = None
    station: tuple[str, ...] = ()
    time: tuple[str, ...] = ()
    values: tuple[str, ...] = ("",)
    temperature_unit: str = ""
    timezone: str = "UTC"
    join_s: float = 2.0  # a gateway's messages for each probe or table come this close together


_STATION_TAGS = (
    "station", "station_id", "site", "site_id", "location", "device", "device_id", "host",
)  # fmt: skip
_TELEGRAF = Preset(
    decode_telegraf,
    records="metrics",
    station=tuple(f"{{tags.{tag}}}" for tag in _STATION_TAGS),
    time=("timestamp",),
    values=("fields",),
)
PRESETS = {
    "json": Preset(),
    "value": Preset(decode_value, join_s=10.0),
    "tasmota": Preset(time=("Time",), temperature_unit="TempUnit", join_s=0.0),
    "ttn": Preset(
        station=("{end_device_ids.device_id}",),
        time=("received_at", "uplink_message.received_at"),
        values=("uplink_message.decoded_payload",),
        join_s=0.0,
    ),
    "chirpstack": Preset(
        station=("{deviceInfo.deviceName}", "{deviceName}"),
        time=("time",),
        values=("object",),
        join_s=0.0,
    ),
    "campbell": Preset(
        decode_campbell,
        station=("{head.environment.station_name}",),
        time=("time",),
        values=("values",),
    ),
    "senml": Preset(decode_senml, station=("{station}",), time=("time",), values=("values",)),
    "telegraf": _TELEGRAF,
    "influx": _TELEGRAF,
    "thingsboard": Preset(time=("ts",), values=("values", "")),
    "thingsboard-gateway": Preset(
        records="*", station=("{key}",), time=("ts",), values=("values", "")
    ),
    "thin-edge": Preset(station=("{3}",), time=("time",)),
    "hj212": Preset(station=("{MN}",), time=("DataTime",), values=("Rtd", "Avg"), timezone="UTC+8"),
}
