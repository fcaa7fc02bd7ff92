"""scores.csv: a row for each step."""

from __future__ import annotations

from typing import Iterator, Sequence, TextIO

import numpy as np

from aglnn_edge.detect.checks.steps import realign
from aglnn_edge.detect.forecast import MEDIAN_COLUMNS
from aglnn_edge.detect.results import DECIMALS, Results
from aglnn_edge.inputs.tables import csv_line, csv_lines, number_cells, station_cell, time_cells
from aglnn_edge.readings import DEFAULT_STATION, Readings

# The start of a column's name, and the array of `Results` that fills it.
DETAIL = {"value": "values", "expected": "expected", "low": "low", "high": "high", "flag": "flags"}
_COARSE_DECIMALS = 3  # for the threshold, λ and attention, which only explain a score


class ScoreTable:
    """Writes the header at once, with the channels of all stations, and then rows as they come."""

    def __init__(self, file: TextIO, stations: Sequence[Readings], detail: bool) -> None:
        self.row_count = 0
        self._file = file
        self._fields = {"attention": "attention", **(DETAIL if detail else {})}
        self._forecasts = MEDIAN_COLUMNS if detail else {}
        self._channels = tuple(dict.fromkeys(name for each in stations for name in each.channels))
        self._named = any(readings.station != DEFAULT_STATION for readings in stations)
        header = ["timestamp", "score", "alarm"]
        if self._named:
            header.append("station")
        header += ["level", "threshold", "lambda"]
        for prefix in (*self._fields, *self._forecasts):
            header += [f"{prefix}_{name}" for name in self._channels]
        file.write(csv_line(header) + "\n")

    def write(self, results: Results) -> None:
        alarms = np.where(results.alarm, "1", "0").tolist()
        columns = [time_cells(results.times_s), number_cells(results.score), alarms]
        if self._named:
            columns.append([station_cell(results.station)] * len(results))
        columns.append([decision.level or "" for decision in results.decisions])
        columns.append(number_cells(results.threshold.round(_COARSE_DECIMALS)))
        columns.append(number_cells(results.time_constant.round(_COARSE_DECIMALS)))
        for table in self._channel_tables(results):
            aligned = realign(table, results.channels, self._channels, np.nan)
            columns += map(number_cells, aligned.T)
        self._file.write(csv_lines(columns))
        self.row_count += len(results)

    def _channel_tables(self, results: Results) -> Iterator[np.ndarray]:
        """Each rounded table that has a column for each channel, in the header's order."""
        for field in self._fields.values():
            table = getattr(results, field).astype(float)
            decimals = _COARSE_DECIMALS if field == "attention" else DECIMALS
            yield table if field == "values" else table.round(decimals)
        for hours, part in self._forecasts.values():
            yield results.forecast[..., hours, part].round(DECIMALS)
