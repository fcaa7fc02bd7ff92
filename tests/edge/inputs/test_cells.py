"""Cells are read and written in bulk, and come out as they would one by one."""

import csv
import io
from datetime import datetime, timedelta

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from aglnn_edge.inputs.tables import number_cells, time_cells, write_readings
from aglnn_edge.readings import Readings

MANY_ROWS = 10_000  # several blocks


def long_file(last_cell):
    rows = [f"{1_777_000_000 + 60 * row},{7 + row % 100 / 100}" for row in range(MANY_ROWS)]
    return "\n".join(["timestamp,ph", *rows, f"{1_777_000_000 + 60 * MANY_ROWS},{last_cell}", ""])


@given(st.lists(st.floats().filter(bool), max_size=20))
@example([0.0, 7.0, 100.0, 1e-4, 9.9e-5, 1e15, 1e16, np.inf, -np.inf, np.nan])
def test_a_number_is_written_as_python_spells_it_without_an_idle_zero(values):
    spelt = ["" if np.isnan(value) else repr(value) for value in values]

    assert number_cells(np.array(values)) == [text[:-2] if text.endswith(".0") else text for text in spelt]


@given(st.lists(st.integers(-2 * 10**12, 7 * 10**12), max_size=20))
@example([0, -1, 86_399_999, 86_400_000])
def test_a_time_is_written_in_utc_with_milliseconds_only_if_it_has_any(times_ms):
    moments = [datetime(1970, 1, 1) + timedelta(milliseconds=time_ms) for time_ms in times_ms]
    spelt = [each.isoformat(timespec="milliseconds" if each.microsecond else "seconds") + "Z" for each in moments]

    assert time_cells(np.array(times_ms) / 1000) == spelt


def test_names_with_commas_and_quotes_keep_their_columns(tmp_path):
    readings = Readings('weir, "upper"', ("ph", "a,b"), np.array([0.0]), np.array([[7.5, 1.0]]))

    write_readings(tmp_path / "clean.csv", readings)

    assert list(csv.reader(io.StringIO((tmp_path / "clean.csv").read_text()))) == [
        ["timestamp", "station", "ph", "a,b"],
        ["1970-01-01T00:00:00Z", 'weir, "upper"', "7.5", "1"],
    ]


@pytest.mark.parametrize(("last_cell", "value"), [("7.25", 7.25), ("<6", 6), ("1_0", None), ('"7.5', 7.5)])
def test_an_odd_cell_at_the_end_of_a_long_file_leaves_the_rows_before_it_whole(read, last_cell, value):
    table = read(long_file(last_cell))

    assert table.columns["ph"] == [*(round(7 + row % 100 / 100, 6) for row in range(MANY_ROWS)), value]
