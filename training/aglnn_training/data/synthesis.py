"""The settings of anomaly injection and augmentation. A run folder saves them with its recipe.

- A `Range` is drawn from on a log scale, and an `Interval` evenly.
- `Choices` are all equally likely, so a value may be repeated.
- A `_share` is a probability, and a length is in rows.
- A `_size` is in the channel's usual swings, unless its comment says otherwise.
- `_bands` are in widths of the channel's band, which is the middle 98% of its values.
"""

import msgspec

Range = tuple[float, float]
Interval = tuple[float, float]
Choices = tuple[int, ...]


class Table(msgspec.Struct, frozen=True, kw_only=True):
    pass


class Weights(Table, frozen=True):
    """How often each kind is injected. Each name is a method of `Injector`."""

    spill: float = 70
    long_spill: float = 4
    spike: float = 10
    lifted_out: float = 2.5
    dropout: float = 2
    erratic: float = 3.5
    shift: float = 3
    excursion: float = 3
    calibration: float = 3
    outage: float = 6
    dead_channel: float = 5
    service_visit: float = 1
    known_pattern: float = 30  # these two only where events were marked false
    lookalike: float = 15


class Injection(Table, frozen=True):
    weights: Weights = Weights()
    first_row: int = 80  # the features need a past
    rest_rows: int = 24  # always left quiet after an anomaly
    # The mean of the further quiet rows. Some stations are busier than others.
    spacing_rows: Range = (55, 275)
    turbidity_share: float = 0.6  # of spikes and erratic spells

    # Labels. A fault that has lasted should outrank ordinary water, but not a new spill.
    fresh_rows: int = 48
    lasting_target: float = 0.6
    lasting_weight: float = 0.4
    unseen_weight: float = 0.12  # of a row that people flagged, though no deviation shows it
    brief_rows: int = 16  # the rows of a shorter event weigh more
    held_rows: int = 16  # a slow channel shows its last reading this long

    # Severity. A larger or longer anomaly must rank higher.
    severity_gain: float = 1.0  # log odds, for each factor of e in size
    severity_largest: float = 30  # in bands
    severity_half_rows: int = 2  # half of it is due after this many rows
    stale_rows: int = 64  # after this many it is no news: above ordinary water, but under the alarm
    stale_severity: float = -1.2
    stale_gain: float = 0.7  # the share of its severity that it keeps, up to `stale_largest`
    stale_largest: float = 0.5
    outside_bands: float = 0.5  # a change of this size is outside the usual range

    spill_weakest: float = 1.0

    long_spill_rows: Range = (40, 200)
    long_spill_edge_rows: Choices = (1, 1, 4, 12)
    long_spill_size: Range = (2.5, 40)

    spike_rows: Choices = (1, 1, 1, 2, 4, 10)
    spike_size: Range = (8, 400)
    spike_severity: float = 2  # one reading raises an alarm only if it is far over the threshold

    lifted_brief_share: float = 0.7
    lifted_brief_rows: Range = (2, 12)
    lifted_rows: Range = (24, 500)
    lifted_conductivity: Range = (0.001, 0.5)  # of its value in the water
    lifted_channel_share: float = 0.75
    lifted_daily_cycle: Interval = (0, 1.2)
    lifted_noise: Interval = (0, 0.3)
    lifted_size: Range = (1.5, 12)

    dropout_rows: Range = (1, 40)
    dropout_least_value: float = 6  # a fall from nearer to zero is no anomaly
    dropout_left: Interval = (0, 0.4)  # of the value, in the half that do not reach zero

    erratic_rows: Range = (16, 700)
    erratic_channels: int = 3  # at most
    erratic_size: Range = (3, 12)
    erratic_turbidity_size: Range = (3, 80)
    noise_knot_rows: Range = (1, 30)
    noise_white: Interval = (0.02, 0.4)

    shift_step_share: float = 0.5
    shift_step_size: Range = (2, 14)
    shift_slide_rows: Range = (16, 160)
    shift_slide_size: Range = (4, 16)
    shift_rows: Range = (150, 1200)
    shift_visible_size: float = 1.5
    shift_settling_rows: int = 100  # then the new level is ordinary

    excursion_bands: Range = (0.7, 8)
    excursion_step_share: float = 0.4
    excursion_rise_rows: Range = (4, 800)
    excursion_rows: Range = (24, 800)
    excursion_fall_rows: Choices = (1, 1, 1, 4, 16, 64)
    excursion_cycling_share: float = 0.3  # these come and go with the tide or the night
    excursion_cycle_hours: tuple[float, ...] = (12.42, 24)
    excursion_cycle_depth: Interval = (0.5, 1)
    excursion_cycle_power: Range = (0.5, 3)
    # Some steps come unseen, during a break. They must be larger than any calibration.
    excursion_break_share: float = 0.3
    excursion_break_bands: Range = (7, 25)
    break_rows: Range = (2, 100)
    calibration_bands: Range = (0.3, 5)
    calibration_rows: Range = (200, 1500)

    # Frequent anomalies inflate the scales, so the patterns must also be met among none.
    pattern_alone_share: float = 0.4
    pattern_alone_spacing_rows: Range = (300, 1200)
    pattern_size: Range = (0.7, 1.4)  # times its own
    pattern_weight: float = 2
    pattern_severity: float = -4  # so that it stays quiet after averaging with the starter
    lookalike_larger_share: float = 0.25
    lookalike_larger: Range = (3, 10)
    lookalike_longer: Range = (2, 6)

    outage_brief_share: float = 0.5
    outage_brief_rows: Range = (1, 12)
    outage_rows: Range = (12, 300)
    dead_rows: Range = (1, 400)
    visit_rows: Range = (2, 12)


class Augmentation(Table, frozen=True):
    strides: Choices = (1, 2, 4)
    stride_shares: tuple[float, ...] = (0.67, 0.08, 0.25)
    faster_share: float = 0.12
    faster_by: Choices = (3, 15)
    subset_share: float = 0.3
    unnamed_share: float = 0.25  # of stations; half of their channels lose their names
    patchy_share: float = 0.08
    patchy_missing: Interval = (0.02, 0.2)

    # Other sensors. Sizes are in the channel's usual change from one row to the next.
    noisy_share: float = 0.15
    noisy_size: Range = (0.2, 2)
    noisy_freedom: int = 5  # of Student's t
    timer_share: float = 0.06
    timer_size: float = 3
    timer_hours: Choices = (2, 4, 6, 24)
    impulse_share: float = 0.03  # of stations
    impulse_channel_share: float = 0.8
    impulse_rate: Range = (0.025, 0.08)
    impulse_size: Range = (1, 5)  # in standard deviations
    coarse_share: float = 0.25
    coarse_channel_share: float = 0.7
    coarse_size: Range = (0.5, 8)

    # Simulated nutrient analysers. Sizes are shares of the value.
    analyser_share: float = 0.12
    analyser_strided_share: float = 0.6
    analyser_hours: Choices = (2, 4, 4, 4)
    analyser_turbidity_share: float = 0.5  # the others follow any channel
    analyser_smoothing_rows: int = 11  # at most
    analyser_swing: Interval = (0.2, 1.2)
    analyser_noise: Range = (0.015, 0.12)
    analyser_freedom: int = 4
    analyser_noise_limit: float = 8
    standard_share: float = 0.5  # of stations, whose analysers report a standard now and then
    standard_every: tuple[int, int] = (40, 110)  # readings
    standard_channel_share: float = 0.7
    standard_size: Range = (1.5, 6)
    blank_share: float = 0.2
    blank_size: float = 0.05
