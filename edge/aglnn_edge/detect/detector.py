"""The one detector, behind the live service, file scoring and evaluation."""

from __future__ import annotations

from typing import Iterator, Sequence

import msgspec
import numpy as np

from aglnn_edge.config import StationConfig
from aglnn_edge.detect.checks.resample import Resampler
from aglnn_edge.detect.checks.station import QualityControl
from aglnn_edge.detect.checks.steps import CheckedSteps, from_records
from aglnn_edge.detect.events.engine import Events
from aglnn_edge.detect.features.sets import Features, open_features
from aglnn_edge.detect.forecast import SLOWEST_INTERVAL_S, Outlooks
from aglnn_edge.detect.results import Block, Results
from aglnn_edge.detect.scoring import judge
from aglnn_edge.detect.state import DetectorState, decode
from aglnn_edge.detect.watchers.expected import BlockContext
from aglnn_edge.errors import ModelError
from aglnn_edge.messages import Event, FixedLevel, Level, Outlook
from aglnn_edge.model import Model, load_model
from aglnn_edge.model.backend import Outputs
from aglnn_edge.model.manifest import WINDOW
from aglnn_edge.readings import DEFAULT_STATION, Readings

BLOCK_ROWS = 512  # small enough that the arrays of one block stay in the cache
STREAM_ROWS = 8 * BLOCK_ROWS
NO_FORECAST = "This model makes no forecast, so harm is not warned of ahead. The levels still work."
TOO_SLOW_TO_FORECAST = "Readings come less often than hourly, which is too seldom for a forecast."


class Detector:
    """Scores one station's readings. How the rows are cut into calls changes no result."""

    def __init__(
        self,
        model: Model | None = None,
        station: str = DEFAULT_STATION,
        config: StationConfig | None = None,
        *,
        state: DetectorState | None = None,
    ) -> None:
        self.model = model or load_model()
        self.station = station
        config = config or StationConfig()
        manifest = self.model.manifest
        state = state or DetectorState()
        interval_s = float(config.interval) if config.interval else None
        self._state = state
        self._resampler = Resampler(station, interval_s, state.resampler)
        self._quality = QualityControl(config, state.quality)
        self._features = open_features(manifest.features)
        self._windows = self.model.backend.open()
        self._events = Events(station, config, manifest.thresholds, state.events)
        self._newest: Outlooks | None = None  # what the newest step forecast

    @classmethod
    def restore(
        cls,
        model: Model,
        station: str,
        config: StationConfig,
        state: bytes,
        records: Sequence[bytes],
    ) -> Detector:
        """Carry on from `save()` and the newest `replay_steps` records, with any model."""
        detector = cls(model, station, config, state=decode(state))
        if not detector._state.events.pasts:  # then the records are all the past that there is
            for steps in from_records(records):
                detector._events.learn(steps)
        for steps in from_records(records[:-WINDOW]):
            detector._features.push(steps)
        for steps in from_records(records[-WINDOW:]):
            detector._infer(steps)
        return detector

    def save(self) -> bytes:
        return msgspec.msgpack.encode(self._state)

    def push(self, readings: Readings) -> Results:
        """Score the steps that these readings complete. Rows up to `newest_s` are skipped."""
        self._quality.admit(readings)
        return self._score(self._resampler.push(readings))

    def close_step(self) -> Results:
        """Score the step that is being gathered, because its wait is over or its file has ended."""
        return self._score(self._resampler.close())

    def stream(self, readings: Readings) -> Iterator[Results]:
        """Score a whole series piece by piece, so that memory does not grow with its length."""
        self._quality.admit(readings)
        for start in range(0, len(readings), STREAM_ROWS):
            yield self.push(readings[start : start + STREAM_ROWS])
        yield self.close_step()

    def follow_clock(self, time_s: float) -> Event:
        """Follow a logger's clock that was reset, so that its next reading is dated `time_s`.

        Call `close_step` first. Returns the event that tells of it.
        """
        log = self._events.log
        before_s = self.newest_s
        time_s = float(time_s)
        self._resampler.state.newest_s = None
        self._resampler.state.step = None
        self._events.listener.forget()
        self._quality.follow_clock(time_s)
        was = f" from {log.local(before_s)}" if before_s is not None else ""
        summary = (
            f"The logger's clock jumped{was} to {log.local(time_s)}. Scoring follows the new time."
        )
        event = log.open("sensor", "orange", time_s, time_s, channels=[], summary=summary)
        log.end(event, time_s, "recovered")
        return log.drain()[-1]

    @property
    def newest_s(self) -> float | None:
        return self._resampler.state.newest_s

    @property
    def channels(self) -> tuple[str, ...]:
        return self._quality.channels

    @property
    def interval_s(self) -> float | None:
        return self._state.quality.pace.usual_s or None

    @property
    def open_step_wait_s(self) -> float | None:
        return self._resampler.wait_s

    @property
    def warmup_left(self) -> int:
        return self._state.events.warmup_left

    @property
    def replay_steps(self) -> int:
        return self._features.memory_steps

    @property
    def level(self) -> Level | None:
        return self._events.level

    @property
    def use(self) -> str:
        """What the water is for, which picks the built-in levels."""
        return self._events.levels.use

    @property
    def levels(self) -> list[FixedLevel]:
        return [point.level for point in self._events.levels.points.values()]

    def notes(self) -> list[str]:
        """A sentence for each thing that is not watched."""
        notes = list(self._events.levels.notes)
        if not self.model.manifest.features.forecasts:
            notes.append(NO_FORECAST)
        elif (self.interval_s or 0) > SLOWEST_INTERVAL_S:
            notes.append(TOO_SLOW_TO_FORECAST)
        return notes

    def forecast(self) -> dict[str, list[Outlook]]:
        """The newest step's forecast, for each channel that has one."""
        return self._newest.at(0) if self._newest else {}

    def problems(self) -> list[str]:
        """Why the station is degraded, if it is."""
        if not self._quality.channels:
            return [] if self.newest_s is None else ["No reading has held a value yet."]
        known = {slot.channel for slot in self.model.manifest.features.slots}
        problems = self._events.faults.problems()
        if known and known.isdisjoint(self._quality.channels):
            names = ", ".join(sorted(known))
            problems.insert(0, f"The model knows none of this station's channels, only {names}.")
        return problems

    def open_events(self) -> list[Event]:
        return self._events.open_events()

    def _score(self, readings: Readings) -> Results:
        blocks = [self._score_block(piece) for piece in _pieces(readings)]
        events = self._events.log.drain()
        expand = self._features.expand
        return Results(self.station, self.model.id, self.channels, blocks, events, expand)

    def _score_block(self, readings: Readings) -> Block:
        checked = self._quality.check(readings)
        before = self._newest
        features, outputs, outlooks = self._infer(checked.steps)
        verdict = judge(self.model.manifest, features.inputs, outputs, outlooks, before)
        context = BlockContext(
            self._features.buffer, features.rows, verdict.attribution, outlooks.time_to
        )
        rows = zip(checked.infos, verdict.score.tolist(), verdict.evidence.tolist())
        self._events.name_channels(checked.steps.channels)
        decide = self._events.decide
        decisions = [
            decide(step, score, evidence, context, index)
            for index, (step, score, evidence) in enumerate(rows)
        ]
        return Block(checked, outputs, before, outlooks, decisions)

    def _infer(self, steps: CheckedSteps) -> tuple[Features, Outputs, Outlooks]:
        features = self._features.push(steps)
        outputs = self._advance(features)
        outlooks = Outlooks.of(steps, features, outputs)
        self._newest = outlooks.newest()
        return features, outputs, outlooks

    def _advance(self, features: Features) -> Outputs:
        steps, channels, width = features.inputs.shape
        try:
            if channels:
                outputs = self._windows.advance(features.inputs, features.delta)
            else:  # the graph needs a channel, so give it one that is not present
                blank = np.zeros((steps, 1, width), np.float32)
                outputs = Outputs(self._windows.advance(blank, features.delta).table[:, :2])
        except Exception as error:  # back ends' errors share no narrower base
            raise ModelError(str(error) or type(error).__name__) from error
        if np.count_nonzero(np.isfinite(outputs.table)) < outputs.table.size:
            raise ModelError(f"model {self.model.id} gave a score that is not a number")
        return outputs


def _pieces(readings: Readings) -> list[Readings]:
    """The readings, in blocks of up to `BLOCK_ROWS`."""
    count = len(readings)
    if 0 < count <= BLOCK_ROWS:
        return [readings]
    return [readings[start : start + BLOCK_ROWS] for start in range(0, count, BLOCK_ROWS)]
