"""Anomaly injection: spills, sensor faults and harmless breaks, added to raw values before any check sees them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import msgspec
import numpy as np

from aglnn_edge.channels import describe
from aglnn_edge.detect.checks.sensor import BREAK_READINGS
from aglnn_edge.simulate.events import (
    Change,
    apply_change,
    draw_change,
    draw_directions,
    draw_envelope,
    log_uniform,
    usual_swing,
)
from aglnn_edge.times import DAY_S, HOUR_S, MINUTE_S
from aglnn_training.data.series import LabelledSeries, within_span
from aglnn_training.data.synthesis import Injection, Range

SENTINEL = -9999.0
PATTERN_KINDS = ("known_pattern", "lookalike")
USUAL_INTERVAL_S = 15 * MINUTE_S


def inject_anomalies(
    series: LabelledSeries,
    settings: Injection,
    rng: np.random.Generator,
    patterns: Sequence[np.ndarray] = (),
) -> LabelledSeries:
    """A copy with labelled anomalies of every kind, at random rows."""
    injector, by_kind = (
        Injector(series, settings, rng, patterns),
        msgspec.structs.asdict(settings.weights),
    )
    spacing_rows = settings.spacing_rows
    if not patterns:
        by_kind.update(dict.fromkeys(PATTERN_KINDS, 0))
    elif rng.random() < settings.pattern_alone_share:
        by_kind, spacing_rows = (
            {kind: by_kind[kind] for kind in PATTERN_KINDS},
            settings.pattern_alone_spacing_rows,
        )
    kinds, weights = [getattr(injector, kind) for kind in by_kind], np.array(list(by_kind.values()))
    spacing = log_uniform(rng, *spacing_rows)
    row = settings.first_row + int(rng.exponential(spacing))
    while row < len(series) - 1:
        row += kinds[rng.choice(len(kinds), p=weights / weights.sum())](row)
        row += settings.rest_rows + int(rng.exponential(spacing))
    return injector.finish()


def length_weight(rows: np.ndarray, settings: Injection) -> np.ndarray:
    """The weight of each row of an event this long. A spike of one row is as much a miss as a spill of twenty."""
    return np.sqrt(np.maximum(settings.brief_rows / np.maximum(rows, 1), 1))


class Injector:
    """Alters a copy of a series. Each kind of anomaly starts at `row`, and returns how many rows it takes up."""

    def __init__(
        self,
        series: LabelledSeries,
        settings: Injection,
        rng: np.random.Generator,
        patterns: Sequence[np.ndarray] = (),
    ) -> None:
        self.settings, self.rng, self.clean, self.series = settings, rng, series.readings, series[:]
        self.values, self.channels = self.series.readings.values, series.readings.channels
        self.bands, self.patterns = _band_widths(series), patterns
        self.kept = np.ones(len(series), bool)
        self.maintenance = (
            np.zeros(len(series), bool)
            if self.clean.maintenance is None
            else self.clean.maintenance.copy()
        )

    def spill(self, row: int) -> int:
        change = draw_change(self.clean, row, self.rng, self.settings.spill_weakest)
        return self._label(row, apply_change(self.values, self.channels, change))

    def long_spill(self, row: int) -> int:
        """A plateau that outlasts the short baselines, so the return at its end must be told from a new event."""
        settings, sizes = self.settings, self._swings(row)
        steps = np.arange(self._lasting(settings.long_spill_rows))
        envelope = np.minimum(
            (np.minimum(steps, steps[::-1]) + 1) / self.rng.choice(settings.long_spill_edge_rows), 1
        )
        change = Change(row, envelope, sizes * self._draw(settings.long_spill_size))
        return (
            self._label(row, apply_change(self.values, self.channels, change), len(steps))
            + settings.rest_rows
        )

    def spike(self, row: int) -> int:
        """A few wild readings: a leaf on the lens, a wiper parked over it, or a bad contact."""
        column = self._column(favourite="turbidity")
        envelope = self.rng.random(self.rng.choice(self.settings.spike_rows)) ** 2
        envelope[0] = 1
        direction = 1 if self.channels[column] == "turbidity" else self._sign()
        length = self._label(
            row, self._add(row, envelope, column, direction * self._draw(self.settings.spike_size))
        )
        self.series.severity[row : row + length] += self.settings.spike_severity
        return length

    def lifted_out(self, row: int) -> int:
        """The sonde is in the air: no conductivity, the air's temperature, and whatever the other probes make of it."""
        settings, rng = self.settings, self.rng
        brief = rng.random() < settings.lifted_brief_share
        length = (
            self._length(settings.lifted_brief_rows)
            if brief
            else self._lasting(settings.lifted_rows)
        )
        rows = slice(row, row + length)
        shown = np.zeros(self.values[rows].shape, bool)
        daily = np.sin(2 * np.pi * (self.clean.times_s[rows] / DAY_S + rng.random()))
        for column, name in enumerate(self.channels):
            if name == "conductivity":
                self.values[rows, column] *= self._draw(settings.lifted_conductivity)
            if name == "conductivity" or rng.random() < settings.lifted_channel_share:
                envelope = 1 + rng.uniform(*settings.lifted_daily_cycle) * daily
                envelope += rng.uniform(*settings.lifted_noise) * self._noise(len(daily))
                shown |= self._add(
                    row, envelope, column, self._sign() * self._draw(settings.lifted_size)
                )
        return self._label(row, shown)

    def dropout(self, row: int) -> int:
        """One channel falls to zero, or near it."""
        settings = self.settings
        rows, column = slice(row, row + self._length(settings.dropout_rows)), self._column()
        shown = np.zeros(self.values[rows].shape, bool)
        least = settings.dropout_least_value * usual_swing(self.clean, row)[column]
        shown[:, column] = np.abs(self.values[rows, column]) > least
        if not shown.any():
            return 0
        self.values[rows, column] *= self.rng.choice([0, self.rng.uniform(*settings.dropout_left)])
        return self._label(row, shown)

    def erratic(self, row: int) -> int:
        """Far more noise than usual, for hours or days: ice, silt or growth."""
        settings = self.settings
        length, shown = self._lasting(settings.erratic_rows), False
        count = self.rng.integers(settings.erratic_channels) + 1
        for column in {self._column(favourite="turbidity") for _ in range(count)}:
            envelope, size = self._noise(length), settings.erratic_size
            if self.channels[column] == "turbidity":
                envelope, size = (
                    np.abs(envelope) + self.rng.random(),
                    settings.erratic_turbidity_size,
                )
            shown = shown | self._add(row, envelope, column, self._draw(size))
        return self._label(row, np.asarray(shown))

    def shift(self, row: int) -> int:
        """A step or a slow slide to a level that lasts, until a calibration takes it away unseen."""
        settings = self.settings
        rise = (
            1
            if self.rng.random() < settings.shift_step_share
            else self._lasting(settings.shift_slide_rows)
        )
        length = rise + self._length(settings.shift_rows)
        size = self._draw(settings.shift_step_size if rise == 1 else settings.shift_slide_size)
        envelope = np.minimum(np.arange(1, length + 1) / rise, 1)
        shown = apply_change(
            self.values, self.channels, Change(row, envelope, self._swings(row) * size)
        )
        shown &= (envelope * size > settings.shift_visible_size)[: len(shown), None]
        labelled, settled = rise + settings.rest_rows, rise + settings.shift_settling_rows
        self._label(row, shown[:labelled], labelled)
        self.series.weight[row + labelled : row + settled] = 0
        far = (
            self._bands_moved(slice(row + settled, row + length)).max(axis=1)
            > settings.outside_bands
        )
        self.series.weight[row + settled : row + length][far] = 0
        self.maintenance[row + length - 2 : row + length + 1] = True
        return settled  # spills go on at the new level

    def excursion(self, row: int) -> int:
        """Far outside the past weeks, for long: at once, by a slow decline or across a break. Recovery is no event."""
        settings, rng = self.settings, self.rng
        rise = (
            1
            if rng.random() < settings.excursion_step_share
            else self._lasting(settings.excursion_rise_rows)
        )
        stay, fall = (
            self._lasting(settings.excursion_rows),
            rng.choice(settings.excursion_fall_rows),
        )
        envelope = np.interp(
            np.arange(1, rise + stay + fall), np.cumsum([0, rise, stay, fall]), [0, 1, 1, 0]
        )
        if rng.random() < settings.excursion_cycling_share:
            envelope *= self._cycle(row, len(envelope))
        unseen = rise == 1 and rng.random() < settings.excursion_break_share
        sizes = self._bands(settings.excursion_break_bands if unseen else settings.excursion_bands)
        shown = apply_change(self.values, self.channels, Change(row, envelope, sizes))
        shown &= self._bands_moved(slice(row, row + len(shown))) > settings.outside_bands
        self._label(row, shown, fresh_rows=settings.fresh_rows if rise < settings.fresh_rows else 0)
        if unseen:
            self._break(row, min(self._length(settings.break_rows), stay // 2))
        return len(shown) + settings.rest_rows

    def calibration(self, row: int) -> int:
        """An offset that comes with one service visit and goes with the next. It is no event."""
        settings, length = self.settings, self._length(self.settings.calibration_rows)
        apply_change(
            self.values,
            self.channels,
            Change(row, np.ones(length), self._bands(settings.calibration_bands)),
        )
        self.maintenance[row + length - 2 : row + length + 1] = True
        return self._break(row, self._length(settings.break_rows))  # spills go on at the new level

    def known_pattern(self, row: int) -> int:
        """A shape that people marked false. Neither it nor the return from it is an event."""
        settings, pattern = self.settings, self._pattern()
        self._replay(row, pattern * self._draw(settings.pattern_size))
        rows = slice(row, row + len(pattern) + 2)
        self.series.weight[rows] = settings.pattern_weight * length_weight(
            np.array(len(pattern)), settings
        )
        self.series.target[rows], self.series.attribution[rows] = 0, 0
        self.series.severity[rows], self.series.ordinary[rows] = settings.pattern_severity, False
        return len(pattern)

    def lookalike(self, row: int) -> int:
        """A spill in the channels of a harmless pattern: far larger, or as large and an event once it outlasts it."""
        settings, pattern = self.settings, self._pattern()
        if self.rng.random() < settings.lookalike_larger_share:
            return self._label(
                row, self._replay(row, pattern * self._draw(settings.lookalike_larger))
            )
        peaks = np.take_along_axis(pattern, np.abs(pattern).argmax(axis=0)[None], axis=0)[0]
        envelope = draw_envelope(
            self.rng, round((len(pattern) + 1) * self._draw(settings.lookalike_longer))
        )
        shown = self._replay(row, np.outer(envelope, peaks * self._draw(settings.pattern_size)))
        shown[: len(pattern)] = False
        return self._label(row, shown)

    def outage(self, row: int) -> int:
        """Rows that never arrive."""
        settings = self.settings
        brief = self.rng.random() < settings.outage_brief_share
        length = self._length(settings.outage_brief_rows if brief else settings.outage_rows)
        self.kept[row : row + length] = False
        return length

    def dead_channel(self, row: int) -> int:
        """Missing, impossible or frozen values. The sensor checks report these, so the network should not."""
        rows, column = slice(row, row + self._length(self.settings.dead_rows)), self._column()
        frozen = self.values[row, column]
        kind = self.rng.choice([np.nan, SENTINEL, frozen])
        self.values[rows, column] = np.where(np.isnan(self.values[rows, column]), np.nan, kind)
        if kind == frozen:  # the jump on release is news, but no spill
            self.series.weight[rows.stop : rows.stop + self.settings.rest_rows] = 0
            return rows.stop - row
        return 0  # spills go on meanwhile

    def service_visit(self, row: int) -> int:
        """Rows marked as maintenance."""
        length = self._length(self.settings.visit_rows)
        self.maintenance[row : row + length] = True
        return length

    def finish(self) -> LabelledSeries:
        """The altered series. Added values get the sensor's own resolution, so that no digit gives them away."""
        changes = np.abs(np.diff(self.clean.values, axis=0))
        finest = np.where(changes > 1e-9, changes, np.inf).min(axis=0, initial=np.inf)
        step = np.where(
            np.isfinite(finest), finest, [describe(name).resolution for name in self.channels]
        )
        altered = (self.values != self.clean.values) & (self.values != SENTINEL)
        values = np.where(
            altered,
            self.clean.values + np.rint((self.values - self.clean.values) / step) * step,
            self.values,
        )
        readings = replace(
            self.series.readings, values=values.round(8), maintenance=self.maintenance
        )
        return replace(self.series, readings=readings)[self.kept]

    def _label(self, row: int, shown: np.ndarray, fresh_rows: int | None = None) -> int:
        """Label the rows that show the anomaly. Those where it is too faint to see get no loss.

        After `fresh_rows` it counts as lasting. By default, only a long anomaly ever does.
        """
        settings, series, rows = self.settings, self.series, slice(row, row + len(shown))
        shown = _held(shown, ~np.isnan(self.values[rows]), settings.held_rows)
        seen = shown.any(axis=1)
        if fresh_rows is None:
            fresh_rows = settings.fresh_rows if len(shown) > 2 * settings.fresh_rows else len(shown)
        old = np.arange(len(shown)) >= fresh_rows
        target = np.where(old, settings.lasting_target, 1.0)
        series.target[rows] = target * seen
        series.weight[rows] = (
            np.where(old, settings.lasting_weight, length_weight(seen.sum(), settings)) * seen
        )
        series.attribution[rows], series.ordinary[row : rows.stop + 1] = (
            shown * target[:, None],
            False,
        )
        size, age = (self._bands_moved(rows) * shown).max(axis=1), np.cumsum(seen)
        severity = (
            np.log1p(size.clip(max=settings.severity_largest))
            * age
            / (age + settings.severity_half_rows)
        )
        stale = np.minimum(
            settings.stale_severity + settings.stale_gain * severity, settings.stale_largest
        )
        series.severity[rows] = np.where(
            age > settings.stale_rows, stale, settings.severity_gain * severity
        )
        for column in np.flatnonzero(shown[-1]):  # a slow channel shows it until its next reading
            unread = np.isnan(self.values[rows.stop : rows.stop + settings.held_rows, column])
            series.weight[rows.stop : rows.stop + int(np.cumprod(unread).sum())] = 0
        return len(shown)

    def _bands_moved(self, rows: slice) -> np.ndarray:
        """[rows, channels]: how far the values have been moved. A slow channel keeps its last figure."""
        moved = np.abs(self.values[rows] - self.clean.values[rows]) / self.bands
        return np.nan_to_num(_held(np.nan_to_num(moved), ~np.isnan(moved), self.settings.held_rows))

    def _add(self, row: int, envelope: np.ndarray, column: int, swings: float) -> np.ndarray:
        sizes = np.zeros(len(self.channels))
        sizes[column] = swings * np.nan_to_num(usual_swing(self.clean, row)[column])
        return apply_change(self.values, self.channels, Change(row, envelope, sizes))

    def _break(self, row: int, length: int) -> int:
        """Maintenance, or an outage if it is long enough for the jump across it to be taken out."""
        if length > BREAK_READINGS and self.rng.random() < 0.5:
            self.kept[row : row + length] = False
        else:
            self.maintenance[row : row + length] = True
        return length

    def _bands(self, bands: Range) -> np.ndarray:
        """So many bands, up or down, for each of a few channels; 0 for the rest."""
        return np.nan_to_num(
            draw_directions(self.rng, self.channels) * self.bands * self._draw(bands)
        )

    def _pattern(self) -> np.ndarray:
        return self.patterns[int(self.rng.integers(len(self.patterns)))]

    def _replay(self, row: int, moves: np.ndarray) -> np.ndarray:
        """Add [rows, channels] to the values. Returns which of them show it."""
        shown = np.zeros(self.values[row : row + len(moves)].shape, bool)
        for column, moved in enumerate(moves.T):
            if peak := moved[np.abs(moved).argmax()]:
                sizes = peak * (np.arange(len(self.channels)) == column)
                shown |= apply_change(self.values, self.channels, Change(row, moved / peak, sizes))
        return shown

    def _swings(self, row: int) -> np.ndarray:
        """One usual swing, up or down, for each of a few channels; 0 for the rest."""
        return np.nan_to_num(
            draw_directions(self.rng, self.channels) * usual_swing(self.clean, row)
        )

    def _column(self, favourite: str = "") -> int:
        if favourite in self.channels and self.rng.random() < self.settings.turbidity_share:
            return self.channels.index(favourite)
        return int(self.rng.integers(len(self.channels)))

    def _sign(self) -> int:
        return self.rng.choice([-1, 1])

    def _draw(self, bounds: Range) -> float:
        return log_uniform(self.rng, *bounds)

    def _length(self, rows: Range) -> int:
        return round(self._draw(rows))

    def _lasting(self, rows: Range) -> int:
        """A length, with fewer rows at a slow station, where weeks of change are the weather and the seasons."""
        slowness = max(1.0, float(np.median(np.diff(self.clean.times_s))) / USUAL_INTERVAL_S)
        return max(2, round(self._length(rows) / slowness))

    def _cycle(self, row: int, length: int) -> np.ndarray:
        """From 0 or more up to 1 and back, with each tide or each day."""
        settings, times_s = (
            self.settings,
            self.clean.times_s.take(np.arange(row, row + length), mode="clip"),
        )
        turns = (
            times_s / (self.rng.choice(settings.excursion_cycle_hours) * HOUR_S) + self.rng.random()
        )
        ebb = np.abs(np.sin(np.pi * turns)) ** self._draw(settings.excursion_cycle_power)
        return 1 - self.rng.uniform(*settings.excursion_cycle_depth) * ebb

    def _noise(self, length: int) -> np.ndarray:
        """Noise of about unit size, from white to slowly wandering."""
        knots = self.rng.standard_normal(length // self._length(self.settings.noise_knot_rows) + 2)
        slow = np.interp(np.linspace(0, len(knots) - 1, length), np.arange(len(knots)), knots)
        return slow + self.rng.uniform(*self.settings.noise_white) * self.rng.standard_normal(
            length
        )


def _band_widths(series: LabelledSeries) -> np.ndarray:
    """The width of the middle 98% of each channel's values. NaN for an absent channel."""
    bands = []
    for name, column in zip(series.readings.channels, series.readings.values.T, strict=True):
        values = column[within_span(name, column, series.config)]
        bands.append(
            np.ptp(np.quantile(values, [0.01, 0.99])) + 2 * describe(name).resolution
            if len(values)
            else np.nan
        )
    return np.array(bands)


def _held(shown: np.ndarray, read: np.ndarray, held_rows: int) -> np.ndarray:
    """`shown`, carried on through the rows between a slow channel's readings."""
    rows = np.arange(len(shown))[:, None]
    last = np.maximum.accumulate(np.where(read, rows, 0), axis=0)
    return np.take_along_axis(shown, last, axis=0) * (rows - last <= held_rows)
