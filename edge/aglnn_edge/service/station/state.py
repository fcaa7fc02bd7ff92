"""What a station saves besides its detector, and the deadlines that follow from it."""

from __future__ import annotations

import math
from typing import Dict, List, Optional

import msgspec

from aglnn_edge.config import StationConfig
from aglnn_edge.detect import Detector
from aglnn_edge.messages import Level
from aglnn_edge.model.manifest import WINDOW
from aglnn_edge.service.models import Choice
from aglnn_edge.service.station.assembly import no_reading
from aglnn_edge.service.station.intake.parts import Parts
from aglnn_edge.service.station.intake.placing import READINGS_FOR_RESET, Timeline
from aglnn_edge.service.station.intake.roster import Roster
from aglnn_edge.service.station.intake.untimed import Untimed
from aglnn_edge.service.station.maintenance import Maintenance
from aglnn_edge.service.station.staleness import Staleness
from aglnn_edge.service.station.unchecked import Unchecked
from aglnn_edge.store.codec import Row
from aglnn_edge.times import MINUTE_S

USUAL_STEP_S = 15 * MINUTE_S  # the pace of most loggers
WAITING_STEPS = 1.5  # by then the next reading should have shown what a reading that waits is


class DetectorSummary(msgspec.Struct):
    """What the detector last said of itself. It is saved, so that a status needs no detector."""

    model: str = ""
    model_source: str = "starter"
    model_note: str = ""
    level: Optional[Level] = None
    warmup_left: int = WINDOW
    problems: List[str] = []
    interval_s: Optional[float] = None
    step_wait_s: Optional[float] = None
    replay_steps: int = 0
    channels: List[str] = []
    use: str = ""
    notes: List[str] = []

    @property
    def step_s(self) -> float:
        """The time between steps, or the usual one until the station's own is known."""
        return max(self.interval_s or USUAL_STEP_S, MINUTE_S)

    def note_model(self, detector: Detector, choice: Choice) -> None:
        self.model = detector.model.id
        self.model_source = "fallback" if choice.note else choice.source
        self.model_note = choice.note
        self.replay_steps = int(detector.replay_steps)

    def note(self, detector: Detector, choice: Choice) -> None:
        self.note_model(detector, choice)
        self.level = detector.level
        self.warmup_left = detector.warmup_left
        self.problems = detector.problems()
        self.interval_s = detector.interval_s
        self.step_wait_s = detector.open_step_wait_s
        self.channels = list(detector.channels)
        self.use = detector.use
        self.notes = detector.notes()


class Progress(msgspec.Struct):
    """How far the epoch has been scored."""

    scored_s: float = -math.inf  # the steps up to here have been published
    dirty_s: float = math.inf  # the published steps from here on have changed
    step: Row = msgspec.field(default_factory=no_reading)  # the newest reading that was scored

    def note(self, reading: Row) -> None:
        self.scored_s = max(self.scored_s, reading.end_s)
        if reading.end_s >= self.step.end_s:
            self.step = reading


class StationState(msgspec.Struct):
    staleness: Staleness
    timeline: Timeline = msgspec.field(default_factory=Timeline)
    roster: Roster = msgspec.field(default_factory=Roster)
    parts: Parts = msgspec.field(default_factory=Parts)
    untimed: Untimed = msgspec.field(default_factory=Untimed)
    progress: Progress = msgspec.field(default_factory=Progress)
    summary: DetectorSummary = msgspec.field(default_factory=DetectorSummary)
    maintenance: Maintenance = msgspec.field(default_factory=Maintenance)
    unchecked: Unchecked = msgspec.field(default_factory=Unchecked)
    waiting: List[Row] = []  # readings whose place is not known yet
    topics: List[str] = []  # that its readings have come on
    counters: Dict[str, int] = {}

    @property
    def newest_s(self) -> float:
        return max(self.timeline.newest_s, 0.0)

    def waiting_ends_s(self) -> float:
        """When the waiting readings are placed. Each new one defers it, up to a reset's length."""
        if not self.waiting:
            return math.inf
        wait_s = WAITING_STEPS * self.summary.step_s
        return min(
            self.waiting[-1].arrived_s + wait_s,
            self.waiting[0].arrived_s + READINGS_FOR_RESET * wait_s,
        )

    def step_ends_s(self) -> float:
        """When a step that is being gathered is scored with the readings that it has."""
        wait_s = self.summary.step_wait_s
        awaits_parts = self.parts.closes_s < math.inf
        if wait_s is None or awaits_parts:
            return math.inf
        return self.staleness.heard_s + wait_s

    def stale_at_s(self, config: StationConfig) -> float:
        if self.staleness.event or self.maintenance.active:
            return math.inf
        return self.staleness.deadline_s(config, self.summary.interval_s)
