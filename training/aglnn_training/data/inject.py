"""Anomaly injection: spills, sensor faults and harmless breaks.

They are added to the raw values, so the checks and the features meet them as they would live.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

import msgspec
import numpy as np

from aglnn_edge.detect.checks.sensor import BREAK_READINGS
from aglnn_edge.simulate.events import (
    draw_change,
    draw_directions,
    draw_envelope,
    log_uniform,
    usual_swing,
)
from aglnn_edge.times import DAY_S, HOUR_S, MINUTE_S
from aglnn_training.data.altered import SENTINEL, AlteredSeries, length_weight
from aglnn_training.data.series import LabelledSeries
from aglnn_training.data.synthesis import Injection, Range

PATTERN_KINDS = ("known_pattern", "lookalike")
USUAL_INTERVAL_S = 15 * MINUTE_S  # the pace for which the settings give their lengths
RETURN_ROWS = 2  # after a harmless pattern; the step back to usual water is no event either
OUTAGE_SHARE = 0.5  # of long breaks; the rest are marked as maintenance


def inject_anomalies(
    series: LabelledSeries,
    settings: Injection,
    rng: np.random.Generator,
    patterns: Sequence[np.ndarray] = (),
) -> LabelledSeries:
    """A copy with labelled anomalies of every kind, at random rows.

    `patterns` are the shapes of the events that people marked false.
    """
    weights = msgspec.structs.asdict(settings.weights)
    spacing_rows = settings.spacing_rows
    if not patterns:
        weights |= dict.fromkeys(PATTERN_KINDS, 0)
    elif rng.random() < settings.pattern_alone_share:
        weights = {kind: weights[kind] for kind in PATTERN_KINDS}
        spacing_rows = settings.pattern_alone_spacing_rows
    injector = Injector(series, settings, rng, patterns)
    kinds = [getattr(injector, kind) for kind in weights]
    chances = np.array(list(weights.values()), float)
    chances /= chances.sum()

    spacing = log_uniform(rng, *spacing_rows)
    row = settings.first_row + int(rng.exponential(spacing))
    while row < len(series) - 1:
        inject = kinds[rng.choice(len(kinds), p=chances)]
        row += inject(row)
        row += settings.rest_rows + int(rng.exponential(spacing))
    return injector.altered.finish()


class Injector:
    """Has a method for each kind of anomaly, which draws one and writes it into `altered`.

    Each starts its anomaly at `row`, and returns how many rows must pass before the next one.
    """

    def __init__(
        self,
        series: LabelledSeries,
        settings: Injection,
        rng: np.random.Generator,
        patterns: Sequence[np.ndarray] = (),
    ) -> None:
        self.settings = settings
        self.rng = rng
        self.patterns = patterns
        self.clean = series.readings
        self.channels = series.readings.channels
        self.altered = AlteredSeries(series, settings)

    # Changes in the water

    def spill(self, row: int) -> int:
        """Pollution that passes in a few hours, in a few channels."""
        change = draw_change(self.clean, row, self.rng, self.settings.spill_weakest)
        shown = self.altered.add(row, change.envelope, change.sizes)
        return self.altered.label(row, shown)

    def long_spill(self, row: int) -> int:
        """A plateau that outlasts the short baselines, so that its end looks like a new event."""
        settings = self.settings
        swings = self._signed_swings(row)
        steps = np.arange(self._lasting_length(settings.long_spill_rows))
        from_edge = np.minimum(steps, steps[::-1]) + 1
        envelope = np.minimum(from_edge / self.rng.choice(settings.long_spill_edge_rows), 1)
        shown = self.altered.add(row, envelope, swings * self._draw(settings.long_spill_size))
        return self.altered.label(row, shown, fresh_rows=len(steps)) + settings.rest_rows

    def shift(self, row: int) -> int:
        """A step or a slow slide to a new level, which lasts until a service visit."""
        settings, altered = self.settings, self.altered
        rise = self._rise(settings.shift_step_share, settings.shift_slide_rows)
        length = rise + self._length(settings.shift_rows)
        size = self._draw(settings.shift_step_size if rise == 1 else settings.shift_slide_size)
        envelope = np.minimum(np.arange(1, length + 1) / rise, 1)
        shown = altered.add(row, envelope, self._signed_swings(row) * size)
        shown &= (envelope * size > settings.shift_visible_size)[: len(shown), None]

        # It is an event at first, then in doubt, then ordinary if it is within the usual range.
        labelled = rise + settings.rest_rows
        settled = rise + settings.shift_settling_rows
        altered.label(row, shown[:labelled], fresh_rows=labelled)
        altered.series.weight[row + labelled : row + settled] = 0
        rest = slice(row + settled, row + length)
        outside = altered.bands_moved(rest).max(axis=1) > settings.outside_bands
        altered.series.weight[rest][outside] = 0
        self._hide_jump(row + length)
        return settled  # spills go on at the new level

    def excursion(self, row: int) -> int:
        """A long stay far outside the past weeks. The recovery from it is no event.

        It begins at once, by a slow decline, or unseen during a break.
        """
        settings, rng = self.settings, self.rng
        rise = self._rise(settings.excursion_step_share, settings.excursion_rise_rows)
        stay = self._lasting_length(settings.excursion_rows)
        fall = rng.choice(settings.excursion_fall_rows)
        corners = np.cumsum([0, rise, stay, fall])
        envelope = np.interp(np.arange(1, corners[-1]), corners, [0, 1, 1, 0])
        if rng.random() < settings.excursion_cycling_share:
            envelope *= self._cycle(row, len(envelope))
        unseen = rise == 1 and rng.random() < settings.excursion_break_share
        bands = settings.excursion_break_bands if unseen else settings.excursion_bands
        shown = self.altered.add(row, envelope, self._signed_bands(bands))
        shown &= self.altered.bands_moved(slice(row, row + len(shown))) > settings.outside_bands
        sudden = rise < settings.fresh_rows
        self.altered.label(row, shown, fresh_rows=settings.fresh_rows if sudden else 0)
        if unseen:
            self._break(row, min(self._length(settings.break_rows), stay // 2))
        return len(shown) + settings.rest_rows

    # Faults of the sensors

    def spike(self, row: int) -> int:
        """A few wild readings: a leaf on the lens, a wiper parked over it, or a bad contact."""
        settings = self.settings
        column = self._often_turbidity()
        envelope = self.rng.random(self.rng.choice(settings.spike_rows)) ** 2
        envelope[0] = 1
        direction = 1 if self.channels[column] == "turbidity" else self._sign()
        shown = self._add_swings(row, envelope, column, direction * self._draw(settings.spike_size))
        length = self.altered.label(row, shown)
        self.altered.series.severity[row : row + length] += settings.spike_severity
        return length

    def lifted_out(self, row: int) -> int:
        """The sonde is in the air: conductivity collapses, and most other channels go astray."""
        settings, rng, values = self.settings, self.rng, self.altered.values
        if rng.random() < settings.lifted_brief_share:
            length = self._length(settings.lifted_brief_rows)
        else:
            length = self._lasting_length(settings.lifted_rows)
        rows = slice(row, row + length)
        shown = np.zeros(values[rows].shape, bool)
        daily = np.sin(2 * np.pi * (self.clean.times_s[rows] / DAY_S + rng.random()))
        for column, name in enumerate(self.channels):
            if name == "conductivity":
                values[rows, column] *= self._draw(settings.lifted_conductivity)
            if name == "conductivity" or rng.random() < settings.lifted_channel_share:
                envelope = 1 + rng.uniform(*settings.lifted_daily_cycle) * daily
                envelope += rng.uniform(*settings.lifted_noise) * self._noise(len(daily))
                swings = self._sign() * self._draw(settings.lifted_size)
                shown |= self._add_swings(row, envelope, column, swings)
        return self.altered.label(row, shown)

    def dropout(self, row: int) -> int:
        """One channel falls to zero, or near it."""
        settings, values = self.settings, self.altered.values
        rows = slice(row, row + self._length(settings.dropout_rows))
        column = self._any_column()
        least = settings.dropout_least_value * usual_swing(self.clean, row)[column]
        shown = np.zeros(values[rows].shape, bool)
        shown[:, column] = np.abs(values[rows, column]) > least
        if not shown.any():
            return 0
        values[rows, column] *= self.rng.choice([0, self.rng.uniform(*settings.dropout_left)])
        return self.altered.label(row, shown)

    def erratic(self, row: int) -> int:
        """Far more noise than usual, for hours or days: ice, silt or growth."""
        settings = self.settings
        length = self._lasting_length(settings.erratic_rows)
        shown = np.zeros(self.altered.values[row : row + length].shape, bool)
        count = self.rng.integers(settings.erratic_channels) + 1
        for column in {self._often_turbidity() for _ in range(count)}:
            envelope = self._noise(length)
            sizes = settings.erratic_size
            if self.channels[column] == "turbidity":  # dirt only ever raises it
                envelope = np.abs(envelope) + self.rng.random()
                sizes = settings.erratic_turbidity_size
            shown |= self._add_swings(row, envelope, column, self._draw(sizes))
        return self.altered.label(row, shown)

    # Patterns that people marked false

    def known_pattern(self, row: int) -> int:
        """A shape that people marked false. Neither it nor the return from it is an event."""
        settings, series = self.settings, self.altered.series
        pattern = self._any_pattern()
        self._add_moves(row, pattern * self._draw(settings.pattern_size))
        rows = slice(row, row + len(pattern) + RETURN_ROWS)
        brevity = length_weight(np.array(len(pattern)), settings)
        series.weight[rows] = settings.pattern_weight * brevity
        series.target[rows] = 0
        series.attribution[rows] = 0
        series.severity[rows] = settings.pattern_severity
        series.ordinary[rows] = False
        return len(pattern)

    def lookalike(self, row: int) -> int:
        """A spill in the channels of a harmless pattern, but far larger or longer than it."""
        settings = self.settings
        pattern = self._any_pattern()
        if self.rng.random() < settings.lookalike_larger_share:
            shown = self._add_moves(row, pattern * self._draw(settings.lookalike_larger))
            return self.altered.label(row, shown)
        length = round((len(pattern) + 1) * self._draw(settings.lookalike_longer))
        envelope = draw_envelope(self.rng, length)
        sizes = _peaks(pattern) * self._draw(settings.pattern_size)
        shown = self._add_moves(row, np.outer(envelope, sizes))
        shown[: len(pattern)] = False  # until it outlasts the pattern, nothing tells them apart
        return self.altered.label(row, shown)

    # Breaks in the feed, which are no events

    def calibration(self, row: int) -> int:
        """An offset that comes with one service visit and goes with the next."""
        settings = self.settings
        length = self._length(settings.calibration_rows)
        self.altered.add(row, np.ones(length), self._signed_bands(settings.calibration_bands))
        self._hide_jump(row + length)
        return self._break(row, self._length(settings.break_rows))  # spills go on at the new level

    def outage(self, row: int) -> int:
        """Rows that never arrive."""
        settings = self.settings
        brief = self.rng.random() < settings.outage_brief_share
        length = self._length(settings.outage_brief_rows if brief else settings.outage_rows)
        self.altered.kept[row : row + length] = False
        return length

    def dead_channel(self, row: int) -> int:
        """Missing, impossible or frozen values. The sensor checks report these, not the network."""
        values = self.altered.values
        length = self._length(self.settings.dead_rows)
        rows = slice(row, row + length)
        column = self._any_column()
        frozen = values[row, column]
        reported = self.rng.choice([np.nan, SENTINEL, frozen])
        values[rows, column] = np.where(np.isnan(values[rows, column]), np.nan, reported)
        if reported != frozen:
            return 0  # spills go on meanwhile
        # The jump when it comes back to life is neither ordinary nor a spill.
        self.altered.series.weight[rows.stop : rows.stop + self.settings.rest_rows] = 0
        return length

    def service_visit(self, row: int) -> int:
        """Rows marked as maintenance."""
        length = self._length(self.settings.visit_rows)
        self.altered.maintenance[row : row + length] = True
        return length

    # Steps that several kinds share

    def _add_swings(self, row: int, envelope: np.ndarray, column: int, swings: float) -> np.ndarray:
        """Move one channel by so many of its usual swings. Returns which values show it."""
        sizes = np.zeros(len(self.channels))
        sizes[column] = swings * np.nan_to_num(usual_swing(self.clean, row)[column])
        return self.altered.add(row, envelope, sizes)

    def _add_moves(self, row: int, moves: np.ndarray) -> np.ndarray:
        """Add a table of [rows, channels] to the values. Returns which of them show it."""
        shown = np.zeros(self.altered.values[row : row + len(moves)].shape, bool)
        for column, peak in enumerate(_peaks(moves)):
            if peak:
                sizes = np.zeros(len(self.channels))
                sizes[column] = peak
                shown |= self.altered.add(row, moves[:, column] / peak, sizes)
        return shown

    def _break(self, row: int, length: int) -> int:
        """Hide some rows, by maintenance or an outage.

        An outage will do only if it is so long that the detector ignores the jump across it.
        """
        if length > BREAK_READINGS and self.rng.random() < OUTAGE_SHARE:
            self.altered.kept[row : row + length] = False
        else:
            self.altered.maintenance[row : row + length] = True
        return length

    def _hide_jump(self, row: int) -> None:
        """Put a brief service visit around the row at which an offset goes away."""
        self.altered.maintenance[row - 2 : row + 1] = True

    # Random draws

    def _draw(self, bounds: Range) -> float:
        return log_uniform(self.rng, *bounds)

    def _sign(self) -> int:
        return self.rng.choice([-1, 1])

    def _length(self, rows: Range) -> int:
        return round(self._draw(rows))

    def _lasting_length(self, rows: Range) -> int:
        """A length, with fewer rows at a slow station: a change over weeks would be a season."""
        return max(2, round(self._length(rows) / self._slowness))

    @cached_property
    def _slowness(self) -> float:
        return max(1.0, float(np.median(np.diff(self.clean.times_s))) / USUAL_INTERVAL_S)

    def _rise(self, step_share: float, slide_rows: Range) -> int:
        """The rows that a change takes to reach its full size: 1 for a step."""
        return 1 if self.rng.random() < step_share else self._lasting_length(slide_rows)

    def _any_column(self) -> int:
        return int(self.rng.integers(len(self.channels)))

    def _often_turbidity(self) -> int:
        """A column for a fault. Turbidity is the likeliest, since its probe fouls most easily."""
        if "turbidity" in self.channels and self.rng.random() < self.settings.turbidity_share:
            return self.channels.index("turbidity")
        return self._any_column()

    def _any_pattern(self) -> np.ndarray:
        return self.patterns[int(self.rng.integers(len(self.patterns)))]

    def _signed_swings(self, row: int) -> np.ndarray:
        """One usual swing, up or down, for each of a few channels; 0 for the rest."""
        directions = draw_directions(self.rng, self.channels)
        return np.nan_to_num(directions * usual_swing(self.clean, row))

    def _signed_bands(self, bands: Range) -> np.ndarray:
        """So many band widths, up or down, for each of a few channels; 0 for the rest."""
        directions = draw_directions(self.rng, self.channels)
        return np.nan_to_num(directions * self.altered.band_widths * self._draw(bands))

    def _cycle(self, row: int, length: int) -> np.ndarray:
        """A factor between 0 and 1 that dips once with each tide, or each day."""
        settings = self.settings
        times_s = self.clean.times_s.take(np.arange(row, row + length), mode="clip")
        period_s = self.rng.choice(settings.excursion_cycle_hours) * HOUR_S
        turns = times_s / period_s + self.rng.random()
        ebb = np.abs(np.sin(np.pi * turns)) ** self._draw(settings.excursion_cycle_power)
        return 1 - self.rng.uniform(*settings.excursion_cycle_depth) * ebb

    def _noise(self, length: int) -> np.ndarray:
        """Noise of about unit size, from white to slowly wandering."""
        knot_rows = self._length(self.settings.noise_knot_rows)
        knots = self.rng.standard_normal(length // knot_rows + 2)
        slow = np.interp(np.linspace(0, len(knots) - 1, length), np.arange(len(knots)), knots)
        white_size = self.rng.uniform(*self.settings.noise_white)
        return slow + white_size * self.rng.standard_normal(length)


def _peaks(moves: np.ndarray) -> np.ndarray:
    """Each channel's largest move, with its sign."""
    return moves[np.abs(moves).argmax(axis=0), np.arange(moves.shape[1])]
