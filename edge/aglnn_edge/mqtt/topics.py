"""Topic names, and how any station name fits into one level of them."""

from __future__ import annotations

import re
from functools import lru_cache
from urllib.parse import quote, unquote

from aglnn_edge.config import SiteConfig
from aglnn_edge.errors import InputError

MAX_NAME_CHARS = 128
MAX_FILTERS = 8  # in one request, which is all that AWS IoT takes
RESULT_LEAVES = ("event", "score", "status")
STATION_STATUSES = "aglnn/+/status"
DEVICE_STATUSES = "aglnn-device/+/status"

_PLANE_ENDS = "".join(chr(plane << 16 | low) for plane in range(17) for low in (0xFFFE, 0xFFFF))
# Separators and wildcards, and the control codes and non-characters for which a broker hangs up.
_UNSAFE = re.compile(f"[/+#\x00-\x1f\x7f-\x9f\ufdd0-\ufdef{_PLANE_ENDS}]")
_SURROGATE = re.compile("[\ud800-\udfff]")
_ESCAPES = re.compile("(?:%[0-9A-F]{2})+")


def station_topic(station: str, leaf: str) -> str:
    return f"aglnn/{_level(station)}/{leaf}"


def device_topic(device: str, leaf: str = "status") -> str:
    return f"aglnn-device/{_level(device)}/{leaf}"


def subscriptions(site: SiteConfig) -> list[str]:
    """The topic filters that a service with these settings listens on."""
    taken = site.mqtt.stations  # none means all
    levels = sorted(map(_level, taken)) or ["+"]
    own = [f"aglnn/{level}/{leaf}" for level in levels for leaf in ("readings", "command")]
    elsewhere = [name for name in site.rivers() if taken and name not in taken]
    neighbours = [station_topic(name, leaf) for name in elsewhere for leaf in RESULT_LEAVES]
    sources = [source.topic for source in site.source]
    return list(dict.fromkeys([*own, *neighbours, *sources]))


def in_batches(filters: list[str]) -> list[list[str]]:
    return [filters[start : start + MAX_FILTERS] for start in range(0, len(filters), MAX_FILTERS)]


def split_topic(topic: str) -> tuple[str, str]:
    """The station level and the leaf of aglnn/<station>/<leaf>. Both are empty for other topics."""
    levels = topic.split("/")
    return (levels[1], levels[2]) if len(levels) == 3 and levels[0] == "aglnn" else ("", "")


def decode_name(text: str) -> str:
    """The checked name that `text` stands for. "a/b" travels as a%2Fb, so both are one station."""
    name = _ESCAPES.sub(_unescape, text) if "%" in text else text
    if not 0 < len(name) <= MAX_NAME_CHARS:
        raise InputError(f"a station name must have 1 to {MAX_NAME_CHARS} characters")
    if _SURROGATE.search(name):
        raise InputError("a station name must be UTF-8 text")
    return name


def _unescape(found: re.Match[str]) -> str:
    """Undo only the escapes that `_level` makes, so that a name such as "50%25" stays whole."""
    text = unquote(found[0])
    return text if _level(text) == found[0] else found[0]


@lru_cache(maxsize=4096)
def _level(name: str) -> str:
    """The name as one level of a topic."""
    return _UNSAFE.sub(lambda found: quote(found[0], safe=""), name)
