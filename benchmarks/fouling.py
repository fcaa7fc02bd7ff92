"""How well fouled probes are found: `python benchmarks/fouling.py FILE...`. See docs/research/probes.md.

A file is a clean table, with a `label` column if people marked its faults, or an original of the Logan River
Observatory, with a corrected column beside each raw one. Files with no turbidity are skipped.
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
LONG = 3 * DAY
LOGAN_COLUMNS = {
    "temp": "temperature",
    "cond": "conductivity",
    "ph": "ph",
    "do": "do",
    "turb": "turbidity",
}
STORM_TIMES, STORM_DILUTION = 5, 0.9  # of the last 30 days' median turbidity and conductivity
CLEAN_DAYS, RAMP_DAYS = 21, 21
RAMP_NTU, RAMP_TIMES = (
    30,
    5,
)  # a ramp ends this high, or at this many times the median, whichever is more


class Spell(NamedTuple):
    start: pd.Timestamp
    end: pd.Timestamp

    def meets(self, other: Spell) -> bool:
        return self.start <= other.end and other.start <= self.end


def read(path: Path) -> pd.DataFrame:
    """In a Logan original, a row is labelled if its correction is larger than calibration leaves uncertain."""
    table = pd.read_csv(path, index_col=0, na_values=["NULL"])
    table.index = pd.to_datetime(table.index, utc=True, format="ISO8601").rename("timestamp")
    if "turb_cor" not in table:
        return table
    table = table.replace(-9999, np.nan)
    corrected = [
        (table[raw] - table[f"{raw}_cor"]).abs() > table[f"{raw}_cor"].map(SIZES[name].tolerance.at)
        for raw, name in LOGAN_COLUMNS.items()
    ]
    return (
        table[list(LOGAN_COLUMNS)]
        .rename(columns=LOGAN_COLUMNS)
        .assign(label=np.any(corrected, axis=0))
    )


def spells(marked: pd.Series) -> list[Spell]:
    """The runs of marked times. More than a day without a mark parts two runs."""
    times = marked.index[marked].to_series()
    return [
        Spell(run.iloc[0], run.iloc[-1]) for _, run in times.groupby((times.diff() > DAY).cumsum())
    ]


def long_faults(table: pd.DataFrame) -> list[Spell]:
    """The labelled spells of three days or more in which most rows are labelled, so not mere runs of spikes."""
    labelled = table["label"] == 1
    long = [spell for spell in spells(labelled) if spell.end - spell.start >= LONG]
    return [spell for spell in long if labelled[spell.start : spell.end].mean() > 0.5]


def storms(table: pd.DataFrame) -> list[Spell]:
    """The days of muddy and diluted water, each run with the week after it."""
    if "conductivity" not in table:
        return []
    days = table[["turbidity", "conductivity"]].resample("D").median()
    usual = days.rolling(30 * DAY).median()
    muddy = days["turbidity"] > STORM_TIMES * usual["turbidity"].clip(lower=1)
    diluted = days["conductivity"] < STORM_DILUTION * usual["conductivity"]
    return [Spell(start, end + 7 * DAY) for start, end in spells(muddy & diluted)]


def fouling_events(table: pd.DataFrame) -> list[Spell]:
    """From when each was told until it ended."""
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
    """Add a steady climb to the middle of the file. NaN if it is missed, and None if the file has too few days."""
    first = table.index[len(table) // 2]
    start = first + CLEAN_DAYS * DAY
    piece = table[first : start + RAMP_DAYS * DAY].copy()
    if piece["turbidity"].resample("D").count().astype(bool).sum() < 0.9 * (CLEAN_DAYS + RAMP_DAYS):
        return None
    height = max(RAMP_NTU, RAMP_TIMES * piece["turbidity"].median())
    piece["turbidity"] += height * np.maximum((piece.index - start) / DAY, 0) / RAMP_DAYS
    return next(
        ((event.start - start) / DAY for event in fouling_events(piece) if event.start > start),
        np.nan,
    )


def measure(name: str, table: pd.DataFrame) -> dict[str, object]:
    events, wet = fouling_events(table), storms(table)
    faults = long_faults(table) if "label" in table else []
    for event in events:
        print(
            f"{name}: told on {event.start:%Y-%m-%d}, and open for {(event.end - event.start) / DAY:.0f} days"
        )
    ramp_days = days_to_find_ramp(table)
    return {
        "station": name,
        "years": table["turbidity"].resample("D").count().astype(bool).sum() / 365,
        "events": len(events),
        "on_a_fault": sum(any(map(event.meets, faults)) for event in events),
        "faults": len(faults),
        "found": sum(any(map(fault.meets, events)) for fault in faults),
        "storms": len(wet),
        "mistaken": sum(
            any(storm.start <= event.start <= storm.end for event in events) for storm in wet
        ),
        "ramps": int(ramp_days is not None),
        "ramp_days": np.nan if ramp_days is None else ramp_days,
    }


@click.command()
@click.argument(
    "files", nargs=-1, required=True, type=click.Path(exists=True, dir_okay=False, path_type=Path)
)
def main(files: tuple[Path, ...]) -> None:
    tables = ((path.name.split(".")[0], read(path)) for path in files)
    figures = pd.DataFrame(
        measure(name, table) for name, table in tables if "turbidity" in table
    ).set_index("station")
    ramp_days = figures["ramp_days"]
    figures.loc["all"] = figures.sum()
    figures.loc["all", "ramp_days"] = ramp_days.median()
    print(figures.to_string(float_format="{:.3g}".format))
    print(
        f"{ramp_days.count()} of the ramps were found. The last row has the median of their days."
    )


if __name__ == "__main__":
    main()
