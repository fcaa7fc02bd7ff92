"""scores.csv: a row for each step."""

from __future__ import annotations

import csv
from typing import Sequence, TextIO

import numpy as np

from aglnn_edge.detect.checks.steps import realign
from aglnn_edge.detect.forecast import MEDIAN_COLUMNS
from aglnn_edge.detect.results import DECIMALS, Results
from aglnn_edge.inputs.tables import number_cells, safe_cell, time_cells
from aglnn_edge.readings import DEFAULT_STATION, Readings

# The start of a column's name, and the array of `Results` that fills it.
DETAIL = {"value": "values", "expected": "expected", "low": "low", "high": "high", "flag": "flags"}


class ScoreTable:
    def __init__(self, file: TextIO, stations: Sequence[Readings], detail: bool) -> None:
        self._fields = {"attention": "attention", **(DETAIL if detail else {})}
        self._forecasts = MEDIAN_COLUMNS if detail else {}
        self._channels = tuple(
            dict.fromkeys(name for readings in stations for name in readings.channels)
        )
        self._named = any(readings.station != DEFAULT_STATION for readings in stations)
        self._writer = csv.writer(file, lineterminator="\n")
        header = [
            "timestamp",
            "score",
            "alarm",
            *["station"] * self._named,
            "level",
            "threshold",
            "lambda",
        ]
        header += [
            f"{field}_{name}"
            for field in (*self._fields, *self._forecasts)
            for name in self._channels
        ]
        self._writer.writerow(header)

    def write(self, results: Results) -> None:
        columns = [
            time_cells(results.times_s),
            number_cells(results.score),
            results.alarm.astype(int).tolist(),
            *[[safe_cell(results.station)] * len(results)] * self._named,
            [decision.level for decision in results.decisions],
            *(
                number_cells(column.round(3))
                for column in (results.threshold, results.time_constant)
            ),
            *(
                number_cells(column)
                for field in self._fields.values()
                for column in self._table(results, field).T
            ),
        ]
        for hours, part in self._forecasts.values():
            table = realign(
                results.forecast[..., hours, part], results.channels, self._channels, np.nan
            )
            columns += [number_cells(column) for column in table.round(DECIMALS).T]
        self._writer.writerows(zip(*columns))

    def _table(self, results: Results, field: str) -> np.ndarray:
        table = realign(
            getattr(results, field).astype(float), results.channels, self._channels, np.nan
        )
        return table if field == "values" else table.round(3 if field == "attention" else DECIMALS)
