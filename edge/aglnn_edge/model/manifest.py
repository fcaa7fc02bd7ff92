"""manifest.json: all that the runtime must know about a network besides its graph."""

from typing import Any, Dict, List, Literal, Optional

import msgspec

FORMAT_VERSION = 1
FEATURE_VERSIONS = {"relative": 3, "zscore": 1}  # the newest; all earlier ones are served too
WINDOW = 96  # steps that the network sees: a day of readings every 15 minutes


class Slot(msgspec.Struct, frozen=True):
    """A channel that has an input of its own, with the scaling of its training rows."""

    channel: str
    mean: float
    deviation: float


class FeatureSpec(msgspec.Struct, frozen=True):
    name: str
    version: int
    width: int  # numbers per channel and step
    slots: List[Slot] = []

    @property
    def known(self) -> bool:
        """Whether this release can compute these features."""
        return 1 <= self.version <= FEATURE_VERSIONS.get(self.name, 0)

    @property
    def forecasts(self) -> bool:
        """Whether a model of these features forecasts the hours ahead."""
        return self.name == "relative" and self.version >= 3


class Thresholds(msgspec.Struct, frozen=True):
    """Where alarms start, and how far a station may move that, in units of evidence."""

    orange: float  # gives one false alarm in 672 readings
    red: float
    slope: float  # the rise that makes false alarms e times rarer; 0 fixes the thresholds
    max_fall: float
    max_rise: float
    strong: float  # one reading this far over the threshold is enough
    # The largest ordinary forecast error of each channel. These alone are in deviations.
    residuals: Dict[str, float] = {}


class Manifest(msgspec.Struct, frozen=True, omit_defaults=True):
    """A bundle's id is the hash of this, so a new field needs a default, which is left out."""

    format: int
    recipe: str
    variant: Literal["light", "full"]
    features: FeatureSpec
    input_layer: str
    solver: str
    score: Literal["event", "residual"]
    hidden: int
    thresholds: Thresholds
    graph_sha256: str
    reference: List[float]  # what the graph must give for `reference.inputs`
    size: Dict[str, int]
    metrics: Dict[str, Optional[float]]
    origin: Dict[str, Any]
    distance_gain: float = 0.0  # see `detect.scoring.with_distances`
