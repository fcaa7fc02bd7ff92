"""Runs the sensor checks over a station's readings, and keeps track of its channels and pace."""

from __future__ import annotations

import math
from typing import List, NamedTuple, Optional

import msgspec
import numpy as np

from aglnn_edge.channels import MAX_CHANNELS, check_channel_count
from aglnn_edge.config import StationConfig
from aglnn_edge.detect.checks.failures import Failure
from aglnn_edge.detect.checks.pace import Pace
from aglnn_edge.detect.checks.sensor import COLD_START_STEPS, SensorCheck
from aglnn_edge.detect.checks.span import Span
from aglnn_edge.detect.checks.steps import COLUMNS, CheckedSteps, realign
from aglnn_edge.readings import Readings
from aglnn_edge.times import DAY_S, HOUR_S

FIRST_INTERVAL_S = 900.0  # stands in for the one step before any gap is known
RETIRED_AFTER_S = 14 * DAY_S  # a channel that is silent this long was taken out on purpose
FROZEN_S = 3 * HOUR_S  # even still water moves some channel in this time


class StepInfo(msgspec.Struct, frozen=True):
    """One step, as the event logic needs it."""

    time_s: float  # as the logger dated it
    clock_s: float  # the steady clock: the same, but kept rising across a reset of the logger's
    gap_s: float  # since the step before
    interval_s: float  # the station's usual gap
    maintenance: bool
    values: list[float]  # as received
    failures: dict[str, Failure]
    retired: tuple[str, ...]  # silent for so long that they no longer count as failed
    held: tuple[str, ...]  # with no new reading, though an analyser may repeat its last
    cold_start: float  # 1 when a channel starts or is back from a long break, then falling to 0

    @property
    def together_s(self) -> float:
        """Things that begin within this of each other are taken to have one cause."""
        return max(HOUR_S, 2 * self.interval_s)


class Checked(NamedTuple):
    steps: CheckedSteps
    values: np.ndarray  # [step, channel], as received
    infos: list[StepInfo]


class QualityState(msgspec.Struct):
    checks: List[SensorCheck] = []  # sorted by name, so that the order of columns changes nothing
    pace: Pace = msgspec.field(default_factory=lambda: Pace(memory=15))
    newest_s: Optional[float] = None
    clock_offset_s: float = 0.0  # a step's `clock_s` less its `time_s`


class QualityControl:
    def __init__(self, config: StationConfig, state: QualityState | None = None) -> None:
        self._config = config
        self.state = state or QualityState()
        self._adopt(self.state.checks)

    def admit(self, readings: Readings) -> None:
        """Start checks for new channels. If that makes too many, the longest silent make room."""
        if self._known.issuperset(readings.channels):
            return
        new = [
            SensorCheck(name)
            for name, column in zip(readings.channels, readings.values.T)
            if name not in self._known and not np.isnan(column).all()
        ]
        if not new:
            return
        checks = self.state.checks + new
        spare = [check for check in checks if check.fault and check.name not in readings.channels]
        check_channel_count(len(checks) - len(spare), f"station {readings.station!r}")
        excess = max(0, len(checks) - MAX_CHANNELS)
        dropped = sorted(spare, key=lambda check: check.seen_s)[:excess]
        self._adopt([check for check in checks if check not in dropped])

    def check(self, readings: Readings) -> Checked:
        """Judge admitted rows whose times rise, all later than the newest so far."""
        values = readings.values
        if readings.channels != self.channels:
            values = realign(values, readings.channels, self.channels, math.nan)
        times_s = readings.times_s.tolist()
        marks = readings.maintenance
        maintenance = [False] * len(times_s) if marks is None else marks.tolist()

        cells: list[float] = []
        infos = []
        clock_s = np.empty(len(times_s))
        intervals_s = np.empty(len(times_s))
        for index, row in enumerate(values.tolist()):
            step = self._check_step(times_s[index], row, maintenance[index], cells)
            infos.append(step)
            clock_s[index] = step.clock_s
            intervals_s[index] = step.interval_s
        table = np.fromiter(cells, float, len(cells)).reshape(*values.shape, COLUMNS)
        steps = CheckedSteps(self.channels, clock_s, intervals_s, table.transpose(2, 0, 1))
        return Checked(steps, values, infos)

    @property
    def interval_s(self) -> float:
        return self.state.pace.usual_s or FIRST_INTERVAL_S

    def follow_clock(self, time_s: float) -> None:
        """Treat a reading at `time_s` as one interval after the newest."""
        state = self.state
        if state.newest_s is not None:
            before_s = time_s - self.interval_s
            state.clock_offset_s += state.newest_s - before_s
            state.newest_s = before_s

    def _check_step(
        self, time_s: float, row: list[float], maintenance: bool, cells: list[float]
    ) -> StepInfo:
        """Judge one step, and add each channel's row of `steps.Column` to `cells`."""
        state = self.state
        gap_s = 0.0
        if state.newest_s is not None:
            gap_s = time_s - state.newest_s
            state.pace.note(gap_s)
        state.newest_s = time_s
        clock_s = time_s + state.clock_offset_s
        interval_s = self.interval_s

        failures = {}
        retired: tuple[str, ...] = ()
        held: tuple[str, ...] = ()
        cold_steps = 0
        for check, span, value in zip(state.checks, self._spans, row):
            cells += check.judge(clock_s, interval_s, value, span, maintenance)
            if check.age:
                held += (check.name,)
            if check.cold_steps > cold_steps:
                cold_steps = check.cold_steps
            if not check.fault:
                continue
            if self._is_retired(check, clock_s):
                retired += (check.name,)
            else:
                failures[check.name] = check.failure(clock_s)
        if not maintenance:
            self._notice_freeze(clock_s)
        cold_start = cold_steps / COLD_START_STEPS
        return StepInfo(
            time_s,
            clock_s,
            gap_s,
            interval_s,
            maintenance,
            row,
            failures,
            retired,
            held,
            cold_start,
        )

    def _is_retired(self, check: SensorCheck, clock_s: float) -> bool:
        """Whether a channel has long been silent while another works.

        If none works, it still counts as failed, so that a blind station is never green.
        """
        if clock_s - check.seen_s < RETIRED_AFTER_S:
            return False
        return any(other.count and not other.fault for other in self.state.checks)

    def _notice_freeze(self, clock_s: float) -> None:
        """Fail every channel as stuck if all have stopped changing.

        A logger that has lost its sonde repeats every value, and that is told from still water
        much sooner than one stuck probe is.
        """
        working = []
        for check in self.state.checks:
            if check.count and not check.fault:
                if not check.repeats or clock_s - check.changed_s < FROZEN_S:
                    return
                working.append(check)
        frozen = [check for check in working if check.is_frozen(clock_s)]
        if len(frozen) > 1:
            for check in working:
                check.stick()

    def _adopt(self, checks: list[SensorCheck]) -> None:
        self.state.checks = sorted(checks, key=lambda check: check.name)
        self.channels = tuple(check.name for check in self.state.checks)
        self._known = frozenset(self.channels)
        self._spans = [Span.of(name, self._config.sensors.get(name)) for name in self.channels]
