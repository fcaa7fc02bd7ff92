"""The newest step as all the watchers see it: its readings of the water, and those just before.

A reading is believed in three degrees:
- a `possible` one may be the water's, and can pass a fixed level;
- a `trusted` one is also searched for changes;
- a good one, from a probe that has not failed, can show that the water is well again.
"""

from __future__ import annotations

import math
from typing import Dict, List, Tuple

import msgspec

from aglnn_edge.channels import quantity_of
from aglnn_edge.detect.ammonia import UnionisedAmmonia
from aglnn_edge.detect.checks.failures import OFF_SCALE, RAIL
from aglnn_edge.detect.checks.sensor import GAP_READINGS
from aglnn_edge.detect.checks.station import StepInfo
from aglnn_edge.detect.checks.usual import Usual
from aglnn_edge.detect.levels import probe_of, worked_out
from aglnn_edge.detect.watchers.sonde import SONDE, SondeState, broken_channels
from aglnn_edge.times import MINUTE_S

RECENT_STEPS = 3  # the network may take this long to be sure of a change
TREND_S = 30 * MINUTE_S  # between marks, so a trend is of the last 30 to 60 minutes
NOTICEABLE = 0.2  # of its value, for a channel that is worked out and so has no tolerance
NO_CHANNELS: frozenset[str] = frozenset()
# Reasons to doubt a probe that has not failed.
OTHERS_FAILED = "others failed"
FOULED = "fouled"

Row = Tuple[float, Dict[str, float]]  # a time, and the channels' values


class SightState(msgspec.Struct):
    newest: Dict[str, float] = {}  # each channel's last possible reading before this step
    read_s: Dict[str, float] = {}  # its time, on the steady clock
    broken: List[str] = []  # the channels that have had a gap, a fault or maintenance since then
    recent: List[Row] = []  # the last steps' good readings, on the logger's clock
    marks: List[Row] = []  # `newest` at two earlier times on the steady clock, for trends
    # The lower of each ammonia analyser's last two readings, which stands until its next.
    ammonia: Dict[str, float] = {}
    sonde: SondeState = msgspec.field(default_factory=SondeState)


class Sight:
    """For each step, call `look`, then let the watchers judge it, and then call `remember`."""

    step: StepInfo

    def __init__(self, state: SightState) -> None:
        self.state = state
        self.usual: dict[str, Usual] = {}
        self.after_gap = False
        self.possible: dict[str, float] = {}
        self.trusted: dict[str, float] = {}
        self.impossible = NO_CHANNELS  # whose reading cannot be the water's
        self.doubtful = NO_CHANNELS  # not trusted, whatever they read
        self.fouled: dict[str, float] = {}  # with the highest reading that the fouling explains
        self._channels: tuple[str, ...] = ()
        self._thermometer: str | None = None
        self._unionised: list[UnionisedAmmonia] = []

    def name_channels(self, channels: tuple[str, ...], usual: dict[str, Usual]) -> None:
        self.usual = usual
        self._channels = channels
        self._thermometer = probe_of("temperature", channels)
        self._unionised = [UnionisedAmmonia(name, channels) for name in worked_out(channels)]

    def look(self, step: StepInfo) -> None:
        """Sort a new step's readings by how far they are believed."""
        state = self.state
        self.step = step
        self.after_gap = step.gap_s > GAP_READINGS * max(step.interval_s, MINUTE_S)
        if self.after_gap or step.maintenance:
            state.broken = list(state.newest)
            state.recent = []
            state.marks = []
        readings = {}
        if not step.maintenance:
            for name, value in zip(self._channels, step.values):
                if not math.isnan(value):
                    readings[name] = value
        self.possible = self.trusted = readings
        self.impossible = self.doubtful = NO_CHANNELS
        if step.failures or state.sonde.suspect_since_s is not None:
            self._discount_failures()
        if self._unionised and self.possible:
            self._add_unionised_ammonia()

    def remember(self) -> None:
        """Make this step part of the past."""
        state = self.state
        step = self.step
        state.newest.update(self.possible)
        for name in self.possible:
            state.read_s[name] = step.clock_s
        if state.broken:
            state.broken = [name for name in state.broken if not self.is_good(name)]
        good = self.trusted
        if step.failures:
            good = {name: value for name, value in good.items() if name not in step.failures}
        state.recent.append((step.time_s, good))
        del state.recent[:-RECENT_STEPS]
        if not state.marks or step.clock_s - state.marks[-1][0] >= TREND_S:
            state.marks.append((step.clock_s, state.newest.copy()))
            del state.marks[:-2]

    def is_good(self, name: str) -> bool:
        """Whether the channel has a reading in this step that can show the water to be well."""
        if name not in self.possible or name in self.step.failures:
            return False
        return not (name in SONDE and self.state.sonde.may_be_in_air(self.step))

    def is_off_scale(self, name: str) -> bool:
        return name in self.step.failures and self.step.failures[name].reason == OFF_SCALE

    def is_explained(self, name: str) -> bool:
        """Whether the state of its probe accounts for whatever the network finds in the channel."""
        if name in self.doubtful:
            return True
        return name in self.fouled and (self.now(name) or 0.0) <= self.fouled[name]

    def doubt(self, name: str) -> str:
        """Why the channel's reading may be its probe's fault, or "" if nothing says so."""
        if name in self.step.failures:
            return self.step.failures[name].reason
        if name in self.fouled:
            return FOULED
        if quantity_of(name) in ("do", "ph") and self.possible.get(name) == 0:
            return RAIL
        if name in SONDE and broken_channels(self.step.failures) & SONDE:
            return OTHERS_FAILED
        return ""

    def follows_break(self, name: str) -> bool:
        """Whether this is the channel's first good reading since a gap, a fault or maintenance."""
        return name in self.state.broken and name not in self.step.failures

    def now(self, name: str) -> float | None:
        """The channel's reading in this step, or else its last. None if it has had none."""
        return self.possible.get(name, self.state.newest.get(name))

    def newest(self, name: str) -> float:
        """As `now`, for a channel that is known to have been read."""
        return self.possible[name] if name in self.possible else self.state.newest[name]

    @property
    def celsius(self) -> float | None:
        """The water's temperature, if the station has read one."""
        return self.now(self._thermometer) if self._thermometer else None

    def time_of(self, name: str) -> float:
        """When the channel read what `now` gives."""
        step = self.step
        if name in self.possible:
            return step.time_s
        return self.on_loggers_clock(self.state.read_s.get(name, step.clock_s))

    def elapsed_s(self, name: str) -> float:
        """The time that the channel's reading stands for. A break before it counts as one step."""
        if name in self.state.broken:
            return self.step.interval_s
        return self.step.clock_s - self.state.read_s.get(name, self.step.clock_s)

    def on_steady_clock(self, time_s: float) -> float:
        """A recent time of the logger's, on the clock that never goes back."""
        return time_s + self.step.clock_s - self.step.time_s

    def on_loggers_clock(self, clock_s: float) -> float:
        return clock_s + self.step.time_s - self.step.clock_s

    def since(self, name: str, start_s: float) -> list[tuple[float, float]]:
        """The times and values of the channel's recent readings, from then until this step."""
        rows = self.state.recent
        return [(time_s, row[name]) for time_s, row in rows if time_s >= start_s and name in row]

    def before(self, name: str, start_s: float) -> float | None:
        """The channel's last reading before that recent time, if it is known."""
        onset_s = self.on_steady_clock(start_s)
        rows = [row for clock_s, row in self.state.marks if clock_s < onset_s]
        rows += [row for time_s, row in self.state.recent if time_s < start_s]
        return next((row[name] for row in reversed(rows) if name in row), None)

    def trend(self, name: str) -> float:
        """The change per second: over about an hour, or over the last step if that turned back."""
        now = self.now(name)
        if now is None or not self.state.marks:
            return 0.0
        then_s, then = self.state.marks[0]
        change = now - then.get(name, now)
        last_step = now - self.state.newest.get(name, now)
        turned_back = change * last_step < 0 and abs(last_step) > self.noticeable(name)
        if turned_back:
            return last_step / max(self.elapsed_s(name), TREND_S)
        return change / max(self.step.clock_s - then_s, TREND_S)

    def noticeable(self, name: str) -> float:
        """A change that a person would notice in this channel."""
        usual = self.usual.get(name)
        if usual is None:
            return NOTICEABLE * abs(self.now(name) or 0.0)
        return max(usual.tolerance, usual.trifle)

    def jumped(self, name: str) -> bool:
        """Whether it has moved by more than a day's swing, in its last step or within the hour."""
        if name not in self.possible:
            return False
        now = self.possible[name]
        usual = self.usual[name]
        least_jump = max(usual.swing, usual.tolerance)
        earlier = [self.state.newest, *(row for _, row in self.state.marks)]
        return any(abs(now - row.get(name, now)) > least_jump for row in earlier)

    def _discount_failures(self) -> None:
        """Take the readings that a failure accounts for out of `possible` and `trusted`."""
        step = self.step
        state = self.state
        readings = self.possible
        impossible, self.doubtful = state.sonde.discount(
            step, readings, state.newest, self.usual, self.jumped
        )
        self.impossible = impossible.intersection(readings)
        self.possible = _without(readings, impossible)
        self.trusted = _without(readings, self.doubtful)
        broken = {*state.broken, *step.failures, *impossible}
        state.broken = sorted(broken.intersection(state.newest))

    def _add_unionised_ammonia(self) -> None:
        """Work it out from this step's readings. For any that it lacks, the last one stands in.

        A reading from before a break does so only for temperature.
        """
        state = self.state
        readings = self.possible
        inputs = {
            name: state.ammonia.get(name, value)
            for name, value in state.newest.items()
            if name not in state.broken or quantity_of(name) == "temperature"
        }
        inputs.update(readings)
        self.possible = readings.copy()  # `trusted` may be the same dict
        for unionised in self._unionised:
            value = float(unionised.work_out(inputs))
            if not math.isnan(value):
                self.possible[unionised.name] = value
            total = unionised.total
            if total in readings:
                state.ammonia[total] = min(readings[total], state.newest.get(total, math.inf))


def _without(readings: dict[str, float], channels: frozenset[str]) -> dict[str, float]:
    return {name: value for name, value in readings.items() if name not in channels}
