"""site.toml: the whole of a site's settings."""

import hashlib
import json
import re
from pathlib import Path
from typing import Any, Dict, List, Literal, Optional, Union

import msgspec

from aglnn_edge.config.checking import convert
from aglnn_edge.config.modbus import Instrument, check_instruments
from aglnn_edge.config.sections import (
    HeartbeatConfig,
    HttpConfig,
    MqttConfig,
    NotifyTarget,
    StorageConfig,
)
from aglnn_edge.config.sources import OWN_TOPICS, Source
from aglnn_edge.config.station import CHANNEL_TABLES, Section, StationConfig
from aglnn_edge.errors import InputError

VERSION = 1
MAX_CONFIG_BYTES = 2**20
MAX_IN_A_ROW = 50  # stations on one river
TEMPLATE = Path(__file__).with_name("template.toml")

_STATION_TABLES = ("defaults", "stations")
# How the TOML parser begins each complaint of a table or key that is given a second time.
_SET_TWICE = re.compile("Cannot (declare|overwrite|mutate|redefine)|Duplicate inline")
# What a line that is not valid TOML may hold, with the hint to give. The first match is given.
_TYPING_SLIPS = {
    r"^\s*```": "remove the ``` lines",
    "[“”‘’＂]": "use straight quotes",
    "[\u00a0\u200b\u3000]": "it has an invisible or non-breaking space",
    "[＝，［］]": "use plain, not full-width, punctuation",
    r"=\s*\d+,\d": "write decimals with a point",
    r"=\s*(True|False|TRUE|FALSE)": "write true and false in lower case",
    r'=\s*".*\\': "put text that has a backslash in single quotes",
    r"=\s*[^\s\"'\[{]*[^\W\d]": "put text in quotes",
    r"^\s*\[.*([^\x00-\x7f]|\w \w)": 'put the name in quotes, as in [stations."East intake"]',
}


class UpdatesConfig(Section, frozen=True):
    public_key: Optional[Path] = None  # updates are off without it
    software: bool = False  # whether that key may also install kits, which run as root

    def __post_init__(self) -> None:
        if self.software and not self.public_key:
            raise ValueError("software = true needs a public_key")


class SiteConfig(Section, frozen=True):
    version: Literal[1] = 1
    device: Optional[str] = None  # this service's name on the broker
    mqtt: MqttConfig = msgspec.field(default_factory=MqttConfig)
    storage: StorageConfig = msgspec.field(default_factory=StorageConfig)
    http: HttpConfig = msgspec.field(default_factory=HttpConfig)
    updates: UpdatesConfig = msgspec.field(default_factory=UpdatesConfig)
    heartbeat: Optional[HeartbeatConfig] = None
    notify: List[NotifyTarget] = msgspec.field(default_factory=list)
    source: List[Source] = msgspec.field(default_factory=list)
    modbus: List[Instrument] = msgspec.field(default_factory=list)
    defaults: StationConfig = msgspec.field(default_factory=StationConfig)
    stations: Dict[str, StationConfig] = msgspec.field(default_factory=dict)

    def __post_init__(self) -> None:
        names = [target.name for target in self.notify]
        if repeated := [name for name in names if names.count(name) > 1]:
            raise ValueError(
                f"each [[notify]] needs a name of its own, but {repeated[0]!r} repeats"
            )
        check_instruments(self.modbus)
        for source in self.source:
            if source.topic.startswith(OWN_TOPICS):
                raise ValueError(
                    f"a [[source]] cannot change how {source.topic} is read; "
                    "publish on another topic"
                )
        self.rivers()  # refuses an unknown upstream, and a cycle

    def station(self, name: str) -> StationConfig:
        return self.stations.get(name, self.defaults)

    def rivers(self) -> Dict[str, Dict[str, float]]:
        """Each station that has a neighbour on its river, from the top down.

        For each, it gives the travel time in seconds from every station above, nearest first.
        """
        if self.defaults.upstream:
            raise ValueError(
                "upstream and travel belong in a station's own table, not in [defaults]"
            )
        upstreams = {own.upstream for own in self.stations.values() if own.upstream}
        above = {
            name: self._travel_times_s(name)
            for name, own in self.stations.items()
            if own.upstream or name in upstreams
        }
        top_down = sorted(above, key=lambda name: [*reversed(above[name]), name])
        return {name: above[name] for name in top_down}

    def _travel_times_s(self, station: str) -> Dict[str, float]:
        """How long the water takes to reach the station from each one above it, nearest first."""
        travels_s: Dict[str, float] = {}
        total_s = 0.0
        name = station
        while upstream := self.stations[name].upstream:
            if upstream not in self.stations:
                raise ValueError(
                    f"the upstream of {name!r} is unknown; "
                    f"check {upstream!r}, or add a table for it"
                )
            row = [station, *travels_s]
            if upstream in travels_s or len(row) == MAX_IN_A_ROW:
                raise ValueError(
                    f"upstream makes a cycle, or a row of over {MAX_IN_A_ROW} stations: "
                    + " → ".join(row)
                )
            total_s += self.stations[name].travel or 0
            travels_s[upstream] = total_s
            name = upstream
        return travels_s

    def tables(self) -> Dict[str, Any]:
        """The settings as plain data.

        Keys at their defaults are left out, so that a release with new keys gives the same data.
        """
        return msgspec.to_builtins(self, enc_hook=_as_written)

    def station_tables(self) -> Dict[str, Any]:
        """The tables that an update may change."""
        return {name: table for name, table in self.tables().items() if name in _STATION_TABLES}

    @property
    def settings_id(self) -> str:
        """A short hash of the station tables."""
        encoded = msgspec.json.encode(self.station_tables(), order="sorted")
        return hashlib.sha256(encoded).hexdigest()[:12]

    def with_settings(self, stored: Optional[Dict[str, Any]]) -> "SiteConfig":
        """This config with the station settings that a push or a restore left in the store.

        `stored["over"]` lists the ids of the settings that they replaced. If this file has been
        edited since, its id is not among them, and the file wins.
        """
        if stored and self.settings_id in stored["over"]:
            return self.with_tables(stored["tables"])
        return self

    def with_tables(self, station_tables: Dict[str, Any]) -> "SiteConfig":
        other = convert(station_tables, SiteConfig, Path())
        return msgspec.structs.replace(self, defaults=other.defaults, stations=other.stations)


def load_config(path: Union[str, Path, None]) -> SiteConfig:
    """The checked settings in `path`, or the defaults when there is none."""
    if path is None:
        return SiteConfig()
    path = Path(path)
    try:
        tables = _read_toml(path)
        if tables.get("version", VERSION) != VERSION:
            raise InputError(
                f"version {tables['version']!r} is unknown; this program reads version {VERSION}"
            )
        folder = path.absolute().parent
        # Check it as written first, so that an error names the table that holds the mistake.
        convert(tables, SiteConfig, folder)
        for name, own in tables.get("stations", {}).items():
            tables["stations"][name] = _overlay(tables.get("defaults", {}), own)
        return convert(tables, SiteConfig, folder)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _read_toml(path: Path) -> Dict[str, Any]:
    try:
        with path.open("rb") as file:
            raw = file.read(MAX_CONFIG_BYTES + 1)
        if len(raw) > MAX_CONFIG_BYTES:
            raise InputError("a config may be 1 MB at most")
        lines = re.split(r"\r\n?|\n", raw.decode(json.detect_encoding(raw)))
        return msgspec.toml.decode("\n".join(lines))
    except OSError as error:
        raise InputError(error.strerror) from None
    except UnicodeDecodeError:
        raise InputError("this is not UTF-8 text; save it as UTF-8") from None
    except RecursionError:
        raise InputError("its tables are nested too deeply") from None
    except msgspec.DecodeError as error:
        # The line itself is never shown, since it may hold a secret.
        place = re.search(r"at line (\d+)", str(error))
        number = int(place[1]) if place else len(lines)
        if _SET_TWICE.match(str(error)):
            raise InputError(
                f"line {number} repeats a table or key from above; "
                "keep one, with all of its settings"
            ) from None
        line = lines[number - 1]
        hints = [hint for pattern, hint in _TYPING_SLIPS.items() if re.search(pattern, line)]
        raise InputError("; ".join([str(error), *hints[:1]])) from None


def _overlay(base: Dict[str, Any], own: Dict[str, Any]) -> Dict[str, Any]:
    """A station's own settings over the defaults. A limit for one channel keeps the others'."""
    merged = {**base, **own}
    for key in CHANNEL_TABLES:
        merged[key] = {**base.get(key, {}), **own.get(key, {})}
    return merged


def _as_written(value: object) -> str:
    """A duration or a path, as a config spells it."""
    return f"{value:.12g}s" if isinstance(value, float) else str(value)
