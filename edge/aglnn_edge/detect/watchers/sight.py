"""The newest step as all the watchers see it: the readings that speak of the water, and those just before.

Any `possible` reading can raise a level. Only a `trusted` one can show a change, and only a good one can clear either.
"""

from __future__ import annotations

import math
from typing import Dict, List, Tuple

import msgspec

from aglnn_edge.channels import quantity_of
from aglnn_edge.detect.checks.sensor import GAP_READINGS, OFF_SCALE, RAIL
from aglnn_edge.detect.checks.station import StepInfo
from aglnn_edge.detect.checks.usual import Usual
from aglnn_edge.detect.levels import measured_channel, work_out, worked_out
from aglnn_edge.detect.watchers.sonde import BROKEN, SONDE, SondeState
from aglnn_edge.times import MINUTE_S

RECENT_STEPS = 3  # the network may take this long to be sure of a change
TREND_S = 30 * MINUTE_S
NOTICEABLE = 0.2  # of its value, for a channel that is worked out and so has no tolerance
NONE: frozenset[str] = frozenset()
OTHERS_FAILED = "others failed"
FOULED = "fouled"

Row = Tuple[float, Dict[str, float]]  # a time, and the channels' values


class SightState(msgspec.Struct):
    newest: Dict[str, float] = {}  # each channel's newest reading that was judged
    read_s: Dict[str, float] = {}  # its time, on the clock that never goes back
    broken: List[str] = []  # the channels that have had a gap, a fault or maintenance since then
    recent: List[Row] = []  # the last steps' good readings
    marks: List[Row] = []  # `newest` at two earlier times, for trends
    ammonia: Dict[
        str, float
    ] = {}  # the lower of each analyser's last two readings, which stands until its next
    sonde: SondeState = msgspec.field(default_factory=SondeState)


class Sight:
    def __init__(self, state: SightState) -> None:
        self.state = state
        self.usual: dict[str, Usual] = {}
        self.step: StepInfo
        self.after_gap = False
        self.possible: dict[str, float] = {}  # what the fixed levels judge
        self.trusted: dict[str, float] = {}  # what is also searched for changes
        self.impossible: frozenset[str] = NONE  # the channels whose reading cannot be the water's
        self.doubtful: frozenset[str] = (
            NONE  # the channels that are not trusted, whatever they read
        )
        self.fouled: dict[
            str, float
        ] = {}  # the probes that look fouled, with the highest reading that this explains
        self._channels: tuple[str, ...] = ()
        self._worked_out: list[str] = []

    def name_channels(self, channels: tuple[str, ...], usual: dict[str, Usual]) -> None:
        self.usual = usual
        self._channels = channels
        self._worked_out = worked_out(channels)

    def look(self, step: StepInfo) -> None:
        state = self.state
        self.step = step
        self.after_gap = step.gap_s > GAP_READINGS * max(step.interval_s, MINUTE_S)
        if self.after_gap or step.maintenance:
            state.broken = list(state.newest)
            state.recent = []
            state.marks = []
        values = () if step.maintenance else step.values
        self.possible = self.trusted = {
            name: value for name, value in zip(self._channels, values) if value == value
        }
        self.impossible = self.doubtful = NONE
        if step.failures or state.sonde.suspect_since_s is not None:
            self._discount_failures()
        if self._worked_out:
            self._work_out()

    def remember(self) -> None:
        """Call once the step has been judged."""
        state = self.state
        step = self.step
        state.newest.update(self.possible)
        state.read_s.update(dict.fromkeys(self.possible, step.clock_s))
        if state.broken:
            state.broken = [name for name in state.broken if not self.is_good(name)]
        good = self.trusted
        if step.failures:
            good = {name: value for name, value in good.items() if name not in step.failures}
        state.recent.append((step.time_s, good))
        del state.recent[:-RECENT_STEPS]
        if not state.marks or step.clock_s - state.marks[-1][0] >= TREND_S:
            state.marks = [*state.marks[-1:], (step.clock_s, dict(state.newest))]

    def is_good(self, name: str) -> bool:
        """Whether the channel has a reading in this step that can show the water to be well."""
        if name not in self.possible:
            return False
        step = self.step
        if not step.failures:
            return True
        return name not in step.failures and not (
            name in SONDE and self.state.sonde.may_be_in_air(step)
        )

    def is_off_scale(self, name: str) -> bool:
        return name in self.step.failures and self.step.failures[name].reason == OFF_SCALE

    def is_explained(self, name: str) -> bool:
        """Whether the state of its probe accounts for whatever the network finds in the channel."""
        return name in self.doubtful or (
            name in self.fouled and (self.now(name) or 0.0) <= self.fouled[name]
        )

    def doubt(self, name: str) -> str:
        """Why the channel's reading may be its probe's fault, or "" if nothing says so."""
        failures = self.step.failures
        if name in failures:
            return failures[name].reason
        if name in self.fouled:
            return FOULED
        if quantity_of(name) in ("do", "ph") and self.possible.get(name) == 0:
            return RAIL
        broken = any(
            failure.reason in BROKEN for other, failure in failures.items() if other in SONDE
        )
        return OTHERS_FAILED if broken and name in SONDE else ""

    def elapsed_s(self, name: str) -> float:
        """The time that the channel's reading stands for. A break before it counts as one step."""
        if name in self.state.broken:
            return self.step.interval_s
        return self.step.clock_s - self.state.read_s.get(name, self.step.clock_s)

    def follows_break(self, name: str) -> bool:
        return name in self.state.broken and name not in self.step.failures

    def time_of(self, name: str) -> float:
        """When the channel read what `now` gives."""
        step = self.step
        if name in self.possible:
            return step.time_s
        return self.on_loggers_clock(self.state.read_s.get(name, step.clock_s))

    def on_steady_clock(self, time_s: float) -> float:
        """A recent time of the logger's, on the clock that never goes back."""
        return time_s + self.step.clock_s - self.step.time_s

    def on_loggers_clock(self, clock_s: float) -> float:
        return clock_s + self.step.time_s - self.step.clock_s

    def since(self, name: str, start_s: float) -> list[tuple[float, float]]:
        """The times and values of the channel's last few readings before this step, from that time on."""
        return [
            (time_s, row[name])
            for time_s, row in self.state.recent
            if time_s >= start_s and name in row
        ]

    def before(self, name: str, start_s: float) -> float | None:
        """The channel's last reading before that recent time, if it is known."""
        rows = [row for time_s, row in self.state.recent if time_s < start_s]
        marks = [
            row for clock_s, row in self.state.marks if clock_s < self.on_steady_clock(start_s)
        ]
        return next((row[name] for row in reversed(marks + rows) if name in row), None)

    def now(self, name: str | None) -> float | None:
        return self.possible.get(name or "", self.state.newest.get(name or ""))

    def newest(self, name: str) -> float:
        """As `now`, for a channel that is known to have been read."""
        return self.possible[name] if name in self.possible else self.state.newest[name]

    def trend(self, name: str) -> float:
        """The change in a second, over about the last hour, or over the last step if the channel has just turned."""
        now = self.now(name)
        if now is None or not self.state.marks:
            return 0.0
        then_s, values = self.state.marks[0]
        change = now - values.get(name, now)
        last_step = now - self.state.newest.get(name, now)
        if change * last_step < 0 and abs(last_step) > self.noticeable(name):
            return last_step / max(self.elapsed_s(name), TREND_S)
        return change / max(self.step.clock_s - then_s, TREND_S)

    def noticeable(self, name: str) -> float:
        """A change that a person would notice in this channel."""
        usual = self.usual.get(name)
        return (
            max(usual.tolerance, usual.trifle) if usual else NOTICEABLE * abs(self.now(name) or 0.0)
        )

    def jumped(self, name: str) -> bool:
        """Whether the channel has moved by more than a whole day's swing, since its last reading or within the hour."""
        usual = self.usual[name]
        now = self.possible.get(name, math.nan)
        earlier = (self.state.newest, *(row for _, row in self.state.marks))
        return any(
            abs(now - row.get(name, now)) > max(usual.swing, usual.tolerance) for row in earlier
        )

    def _discount_failures(self) -> None:
        step = self.step
        state = self.state
        impossible, self.doubtful = state.sonde.discount(
            step, self.possible, state.newest, self.usual, self.jumped
        )
        self.impossible = impossible.intersection(self.possible)
        self.possible = {
            name: value for name, value in self.possible.items() if name not in impossible
        }
        self.trusted = {
            name: value for name, value in self.possible.items() if name not in self.doubtful
        }
        state.broken = sorted({*state.broken, *step.failures, *impossible} & state.newest.keys())

    def _work_out(self) -> None:
        """Add the channels that follow from others. If a thermometer has failed, its last reading stands in."""
        state = self.state
        read = self.possible
        if not read:
            return
        inputs = {}
        for name, value in state.newest.items():
            if name not in state.broken or quantity_of(name) == "temperature":
                inputs[name] = state.ammonia.get(name, value)
        inputs.update(read)
        values = {}
        for name in self._worked_out:
            values[name] = float(work_out(name, self._channels, inputs))
            if (total := measured_channel(name)) in read:
                state.ammonia[total] = min(read[total], state.newest.get(total, math.inf))
        self.possible = {
            **read,
            **{name: value for name, value in values.items() if value == value},
        }
