"""How well fouled probes are found: `python benchmarks/fouling.py FILE...`.

A file is a clean table, with a `label` column if people marked its faults. It may also be an
original of the Logan River Observatory, with a corrected column beside each raw one. Files with no
turbidity are skipped. See docs/research/probes.md.
"""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

import click
import numpy as np
import pandas as pd

from aglnn_edge import Detector, to_readings
from aglnn_edge.detect.checks.sizes import SIZES

DAY = pd.Timedelta(days=1)
LONG = 3 * DAY  # a shorter fault is too brief to be fouling
LOGAN_COLUMNS = {
    "temp": "temperature",
    "cond": "conductivity",
    "ph": "ph",
    "do": "do",
    "turb": "turbidity",
}

# A storm makes water muddy and dilute, against the medians of the days before.
USUAL_OVER = 30 * DAY
STORM_TIMES = 5  # of the usual turbidity
STORM_DILUTION = 0.9  # of the usual conductivity
STORM_AFTERMATH = 7 * DAY

# A simulated fouling climbs to `RAMP_NTU`, or to `RAMP_TIMES` the median if that is more.
CLEAN_DAYS = 21  # before it
RAMP_DAYS = 21
RAMP_NTU = 30
RAMP_TIMES = 5
LEAST_COVER = 0.9  # of those days must have readings


class Spell(NamedTuple):
    start: pd.Timestamp
    end: pd.Timestamp

    def meets(self, other: Spell) -> bool:
        return self.start <= other.end and other.start <= self.end

    def holds(self, time: pd.Timestamp) -> bool:
        return self.start <= time <= self.end


def read(path: Path) -> pd.DataFrame:
    """The file as a clean table.

    In a Logan original, a row is labelled if its correction is more than calibration could explain.
    """
    table = pd.read_csv(path, index_col=0, na_values=["NULL"])
    table.index = pd.to_datetime(table.index, utc=True, format="ISO8601").rename("timestamp")
    if "turb_cor" not in table:
        return table
    table = table.replace(-9999, np.nan)
    label = np.zeros(len(table), bool)
    for raw, name in LOGAN_COLUMNS.items():
        corrected = table[f"{raw}_cor"]
        tolerance = corrected.map(SIZES[name].tolerance.at)
        label |= ((table[raw] - corrected).abs() > tolerance).to_numpy()
    return table[list(LOGAN_COLUMNS)].rename(columns=LOGAN_COLUMNS).assign(label=label)


def days_with_turbidity(table: pd.DataFrame) -> int:
    return int((table["turbidity"].resample("D").count() > 0).sum())


def spells(marked: pd.Series) -> list[Spell]:
    """The runs of marked times. More than a day without a mark parts two runs."""
    times = marked.index[marked].to_series()
    runs = times.groupby((times.diff() > DAY).cumsum())
    return [Spell(run.iloc[0], run.iloc[-1]) for _, run in runs]


def long_faults(table: pd.DataFrame) -> list[Spell]:
    """The long spells in which most rows are labelled, which leaves out runs of spikes."""
    labelled = table["label"] == 1
    long = [spell for spell in spells(labelled) if spell.end - spell.start >= LONG]
    return [spell for spell in long if labelled[spell.start : spell.end].mean() > 0.5]


def storms(table: pd.DataFrame) -> list[Spell]:
    """The days of muddy and diluted water, each run with the week after it."""
    if "conductivity" not in table:
        return []
    days = table[["turbidity", "conductivity"]].resample("D").median()
    usual = days.rolling(USUAL_OVER).median()
    muddy = days["turbidity"] > STORM_TIMES * usual["turbidity"].clip(lower=1)
    diluted = days["conductivity"] < STORM_DILUTION * usual["conductivity"]
    return [Spell(start, end + STORM_AFTERMATH) for start, end in spells(muddy & diluted)]


def fouling_events(table: pd.DataFrame) -> list[Spell]:
    """The detector's events of a fouled probe, each from when it was told until it ended."""
    (readings,) = to_readings(table.drop(columns="label", errors="ignore"))
    told: dict[str, pd.Timestamp] = {}
    ended: dict[str, pd.Timestamp] = {}
    for results in Detector().stream(readings):
        for event in results.events:
            if event.kind == "sensor" and "may need cleaning" in event.summary:
                told.setdefault(event.id, pd.Timestamp(event.timestamp))
                ended[event.id] = pd.Timestamp(event.end or table.index[-1])
    return [Spell(told[key], ended[key]) for key in told]


def days_to_find_ramp(table: pd.DataFrame) -> float | None:
    """How long the detector takes to find a steady climb that is added to the middle of the file.

    It is NaN if the climb is missed, and None if the file has too few days for one.
    """
    first = table.index[len(table) // 2]
    start = first + CLEAN_DAYS * DAY
    piece = table[first : start + RAMP_DAYS * DAY].copy()
    if days_with_turbidity(piece) < LEAST_COVER * (CLEAN_DAYS + RAMP_DAYS):
        return None
    height = max(RAMP_NTU, RAMP_TIMES * piece["turbidity"].median())
    piece["turbidity"] += height * np.maximum((piece.index - start) / DAY, 0) / RAMP_DAYS
    for event in fouling_events(piece):
        if event.start > start:
            return (event.start - start) / DAY
    return np.nan


def measure(name: str, table: pd.DataFrame) -> dict[str, object]:
    """One station's row of the table. It also prints each of the station's events."""
    events = fouling_events(table)
    for event in events:
        open_days = (event.end - event.start) / DAY
        print(f"{name}: told on {event.start:%Y-%m-%d}, and open for {open_days:.0f} days")
    faults = long_faults(table) if "label" in table else []
    wet = storms(table)
    mistaken = [storm for storm in wet if any(storm.holds(event.start) for event in events)]
    ramp_days = days_to_find_ramp(table)
    return {
        "station": name,
        "years": days_with_turbidity(table) / 365,
        "events": len(events),
        "on_a_fault": sum(any(map(event.meets, faults)) for event in events),
        "faults": len(faults),
        "found": sum(any(map(fault.meets, events)) for fault in faults),
        "storms": len(wet),
        "mistaken": len(mistaken),
        "ramps": int(ramp_days is not None),
        "ramp_days": np.nan if ramp_days is None else ramp_days,
    }


@click.command()
@click.argument(
    "files", nargs=-1, required=True, type=click.Path(exists=True, dir_okay=False, path_type=Path)
)
def main(files: tuple[Path, ...]) -> None:
    tables = ((path.name.split(".")[0], read(path)) for path in files)
    rows = [measure(name, table) for name, table in tables if "turbidity" in table]
    figures = pd.DataFrame(rows).set_index("station")
    ramp_days = figures["ramp_days"].copy()
    figures.loc["all"] = figures.sum()
    figures.loc["all", "ramp_days"] = ramp_days.median()
    print(figures.to_string(float_format="{:.3g}".format))
    print(
        f"{ramp_days.count()} of the ramps were found. The last row has the median of their days."
    )


if __name__ == "__main__":
    main()
