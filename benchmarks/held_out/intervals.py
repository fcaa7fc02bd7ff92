"""A table of each measure over many stations, with intervals."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping

import numpy as np
import pandas as pd

# A count, and the count that it is part of.
WARNING_SHARES = {"warned": "spells", "idle": "warnings", "timed": "true", "falls warned": "falls"}
RESAMPLES = 2000


def with_intervals(stations: Mapping[str, Mapping[str, float | None]]) -> Iterator[str]:
    """Lines of Markdown. Events are summed and warnings pooled. The rest are stations' means."""
    table = pd.DataFrame(stations, dtype=float).T
    yield "| Measure | Stations | Figure | 90% interval |\n|---|---:|---:|---|"
    for name in table.columns.difference([*WARNING_SHARES, *WARNING_SHARES.values()], sort=False):
        yield from _row(name, table[[name]], np.sum if name.endswith("events") else np.mean)
    for part, whole in WARNING_SHARES.items():
        if whole not in table:
            continue
        counts = table.loc[table[whole] > 0, [part, whole]]
        yield from _row(
            f"{part}, of {counts[whole].sum():.0f}",
            counts,
            lambda each: np.divide(*each.sum(axis=0)),
        )


def _row(name: str, columns: pd.DataFrame, summary: Callable[[np.ndarray], float]) -> Iterator[str]:
    """The interval is from a bootstrap of whole stations, since one station's events are alike."""
    stations = columns.dropna().to_numpy()
    if len(stations):
        drawn = np.random.default_rng(0).integers(len(stations), size=(RESAMPLES, len(stations)))
        low, high = np.quantile([summary(stations[rows]) for rows in drawn], [0.05, 0.95])
        figure = round(summary(stations), 3)
        yield f"| {name} | {len(stations)} | {figure:g} | {low:.2f} to {high:.2f} |"
