"""A [[source]] block: where a gateway publishes, and how to read what it sends."""

import math
import re
from typing import Dict, List, Literal, Optional

import msgspec

from aglnn_edge.channels import find_unit
from aglnn_edge.config.station import Duration, Section
from aglnn_edge.times import HOUR_S, find_zone

Format = Literal[
    "json",
    "value",
    "tasmota",
    "ttn",
    "chirpstack",
    "campbell",
    "senml",
    "telegraf",
    "influx",
    "thingsboard",
    "thingsboard-gateway",
    "thin-edge",
    "hj212",
]
OWN_TOPICS = ("aglnn/", "aglnn-device/")
PLACEHOLDER = re.compile(r"\{([^{}]+)\}")


def _is_topic_filter(topic: str) -> bool:
    levels = topic.split("/")
    if not topic or not topic.isprintable() or "#" in levels[:-1]:
        return False
    return all(level in ("+", "#") for level in levels if "+" in level or "#" in level)


class Scaled(Section, frozen=True):
    """A channel whose number times `scale`, plus `offset`, is in `unit`."""

    unit: Optional[str] = None
    scale: float = 1.0
    offset: float = 0.0

    def __post_init__(self) -> None:
        if not (self.scale and math.isfinite(self.scale) and math.isfinite(self.offset)):
            raise ValueError("scale and offset must be finite, and scale must not be 0")


class Field(Scaled, frozen=True):
    path: Optional[str] = None  # by default, the field whose name stands for the channel


class Source(Section, frozen=True):
    """How to read the messages on one topic filter.

    A path, such as uplink_message.decoded_payload, is keys joined by dots. Paths that are not set
    come from the format.
    """

    topic: str
    format: Format = "json"
    # A name, in which {2} stands for a level of the topic and {tags.site} for a path.
    station: Optional[str] = None
    timezone: Optional[str] = None  # for times that state no zone
    date_order: Optional[Literal["dmy", "mdy", "ymd"]] = None
    records: Optional[str] = None  # the path of a list of readings
    time: Optional[str] = None  # the path of a reading's time, or "arrival"
    values: Optional[str] = None  # the path of the object that holds a reading's values
    fields: Dict[str, Field] = msgspec.field(default_factory=dict)  # by channel
    ignore: List[str] = msgspec.field(default_factory=list)
    join: Optional[Duration] = None  # how long to wait for the rest of a reading

    def __post_init__(self) -> None:
        levels = self.topic.split("/")
        if not _is_topic_filter(self.topic):
            raise ValueError(
                f"{self.topic!r} is no topic filter: "
                "+ must be a whole level, and # the whole last one"
            )
        if self.station is not None:
            self._check_station(self.station, math.inf if levels[-1] == "#" else len(levels))
        if self.join is not None and self.join > HOUR_S:
            raise ValueError("join may be 1h at most")
        find_zone(self.timezone or "UTC")
        for channel, field in self.fields.items():
            if field.unit:
                find_unit(channel.lower(), field.unit)

    def _check_station(self, station: str, levels: float) -> None:
        if re.search(r"[^\S ]", station):
            raise ValueError(
                "station has a tab, a line break or a non-breaking space; type a plain space"
            )
        if not station.strip() or re.search("[{}]", PLACEHOLDER.sub("", station)):
            raise ValueError(
                'station must be a name, a topic level such as "{2}", '
                'or a path such as "{device.id}"'
            )
        for place in PLACEHOLDER.findall(station):
            if place.isdecimal() and not 1 <= int(place) <= levels:
                raise ValueError(
                    f"station names level {place}, which {self.topic} lacks; levels count from 1"
                )
