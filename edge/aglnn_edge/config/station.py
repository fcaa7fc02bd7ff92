"""What a site can say about one station."""

import difflib
import math
from typing import Dict, Iterable, Literal, Optional

import msgspec

from aglnn_edge.channels import ALIASES, CHANNELS
from aglnn_edge.times import DAY_S, MINUTE_S, find_zone

CHANNEL_TABLES = ("limits", "sensors", "tolerance", "harmful", "ignore", "advice")
Use = Literal["river", "intake", "pond", "trout", "drinking", "none"]
_TYPO_LIKENESS = 0.9  # nitrite and chloride are less like nitrate and chlorine than this


class Duration(float):
    """Seconds, written in the config as a text such as "15m"."""


class Section(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """A table of site.toml."""


class Range(Section, frozen=True):
    min: Optional[float] = None
    max: Optional[float] = None

    def __post_init__(self) -> None:
        if self.min is not None and self.max is not None and self.min >= self.max:
            raise ValueError(f"min ({self.min:g}) must be under max ({self.max:g})")


class Bounds(Range, frozen=True):
    """A site's own limits for one channel. Past a critical one, the event is red."""

    critical_min: Optional[float] = None
    critical_max: Optional[float] = None
    # How long a limit must be passed before it counts.
    wait: Optional[Duration] = msgspec.field(default=None, name="for")

    def __post_init__(self) -> None:
        super().__post_init__()
        bounds = (self.critical_min, self.min, self.max, self.critical_max)
        rising = [bound for bound in bounds if bound is not None]
        if rising != sorted(rising):
            raise ValueError(
                "the bounds must rise in this order: critical_min, min, max, critical_max"
            )


class Sensor(Range, frozen=True):
    """A sensor's own span and smallest step, in place of the built-in ones."""

    resolution: Optional[float] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.resolution is not None and not self.resolution > 0:
            raise ValueError("resolution must be above 0")


class StationConfig(Section, frozen=True):
    timezone: str = "UTC"  # the zone of the times in event summaries
    interval: Optional[Duration] = None  # gather readings into steps this long
    stale_after: Optional[Duration] = None
    service_every: Optional[Duration] = None  # the time between visits
    false_alarms_per_week: float = 1.0
    detail: bool = False  # add per-channel detail, attention and λ to score messages
    use: Optional[Use] = None  # picks the built-in levels; by default, it follows from the channels
    gb3838_class: Optional[Literal["I", "II", "III", "IV", "V"]] = None
    water_body: Literal["river", "lake"] = "river"
    limits: Dict[str, Bounds] = {}
    sensors: Dict[str, Sensor] = {}
    tolerance: Dict[str, float] = {}  # the largest change that is minor
    harmful: Dict[str, Range] = {}  # outside these, the water is harmful
    # Changes in these directions are minor. The levels still apply.
    ignore: Dict[str, Literal["rises", "falls", "both"]] = {}
    advice: Dict[str, str] = {}  # what to do here, which a page about that channel repeats
    upstream: Optional[str] = None  # the next station up the river
    travel: Optional[Duration] = None  # the water's usual time from there

    def __post_init__(self) -> None:
        find_zone(self.timezone)
        if not 0.02 <= self.false_alarms_per_week <= 20:
            raise ValueError("false_alarms_per_week must be between 0.02 and 20")
        if self.interval is not None and not MINUTE_S <= self.interval <= DAY_S:
            raise ValueError("interval must be between 1m and 1d")
        on_a_river = self.upstream is not None or self.travel is not None
        if on_a_river and not (self.upstream and self.travel):
            raise ValueError(
                'upstream and travel go together, as in upstream = "weir" and travel = "4h"'
            )
        if self.travel is not None and not MINUTE_S <= self.travel <= 14 * DAY_S:
            raise ValueError("travel must be between 1m and 14d")
        for name, size in self.tolerance.items():
            if not 0 <= size < math.inf:
                raise ValueError(f"tolerance.{name} must be 0 or more")
        check_channel_names(name for table in CHANNEL_TABLES for name in getattr(self, table))


def check_channel_names(names: Iterable[str]) -> None:
    """Refuse an alias or a typo of a channel, since a limit under it would never fire."""
    for name in names:
        if name not in CHANNELS and (meant := _channel_meant(name.lower())):
            raise ValueError(f"no reading has a channel {name!r}; did you mean {meant}?")


def _channel_meant(name: str) -> Optional[str]:
    """The channel of which the name is an alias or a typo. None for a site's own channel."""
    for channel, groups in ALIASES.items():
        if name == channel or name in " ".join(groups).split():
            return channel
    # A name that only adds to a channel's, such as turbidity2, is no typo of it.
    candidates = [channel for channel in CHANNELS if not name.startswith(channel)]
    nearest = difflib.get_close_matches(name, candidates, 1, _TYPO_LIKENESS)
    return nearest[0] if nearest else None
