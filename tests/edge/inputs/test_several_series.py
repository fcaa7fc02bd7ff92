"""Which rows make one reading, which files make one station, and in which zone a station's times are."""

from datetime import datetime, timedelta

import pytest
from click.testing import CliRunner

from aglnn_edge.cli.convert import convert
from aglnn_edge.cli.score import score


def series(base, steps=range(24), late_s=0.0, header="Time,pH", before=""):
    start = datetime(2024, 3, 25)
    rows = [f"{start + timedelta(seconds=900 * n + late_s)},{before}{base + n % 3 / 100}\n" for n in steps]
    return f"{header}\n" + "".join(rows)


@pytest.mark.parametrize("lag_s", [0.011, 1, 4])
def test_channels_stamped_a_moment_apart_are_one_reading(read, lag_s):
    parts = [series(7, late_s=lag_s * n, header="", before=f"{name},") for n, name in enumerate(["ph", "do", "orp"])]

    table = read("time,parameter,value" + "".join(parts))

    assert table.times[:2] == ["2024-03-25T00:00:00Z", "2024-03-25T00:15:00Z"]
    assert table.columns == dict.fromkeys(["ph", "do", "orp"], [7, 7.01, 7.02] * 8)


def test_a_fast_feed_loses_no_value_to_joining(read):
    rows = [f"2024-03-25T00:00:{n:02}Z,{'' if n % 2 else n},{n if n % 2 else ''}\n" for n in range(6)]

    assert read("timestamp,ph,do\n" + "".join(rows)).columns == {"ph": [0, 2, 4], "do": [1, 3, 5]}


@pytest.mark.parametrize("late_s", [0, 300])
def test_files_that_disagree_about_the_same_times_are_a_station_each(read, late_s):
    table = read(series(7), series(7.2, late_s=late_s), series(8, range(12, 36)), name="a.csv")

    assert {each.station: (len(each), each.values[0, 0]) for each in table.stations} == {
        "a": (24, 7),
        "1-a": (24, 7.2),
        "2-a": (24, 8),
    }
    assert "different ph at the same times" in table.said


def test_a_station_lacks_the_columns_that_only_others_fill(read):
    rows = [f"2024-03-25T0{n}:00:00Z,{cells}\n" for n in range(3) for cells in ("weir,7.1,,", "pond,7.5,8,")]

    table = read("timestamp,station,ph,do,turbidity\n" + "".join(rows))

    assert {each.station: each.channels for each in table.stations} == {
        "weir": ("ph", "turbidity"),
        "pond": ("ph", "do", "turbidity"),
    }


def test_files_that_give_one_name_to_two_stations_keep_it(read):
    files = [series(base, header="Time,Site,pH", before="Default,") for base in (7, 8)]

    assert [each.station for each in read(*files, name="a.csv").stations] == ["Default (a)", "Default (1-a)"]


@pytest.mark.parametrize(
    ("other", "rows"),
    [
        (series(7, range(12, 36)), 36),
        (series(7.004, range(12, 36)), 36),
        (series(8, range(20, 44)), 44),
        (series(8, header="Time,DO"), 24),
    ],
    ids=["overlap", "rounding", "seam", "other channel"],
)
def test_downloads_of_one_station_stay_one(read, other, rows):
    assert len(read(series(7), other).only) == rows


def test_a_file_that_fills_anothers_gap_is_the_same_station(read):
    assert len(read(series(7, [*range(24), *range(48, 72)]), series(8, range(24, 48))).only) == 72


@pytest.mark.parametrize("command", [convert, score])
def test_a_command_takes_times_with_no_zone_in_each_stations_own(tmp_path, command):
    (tmp_path / "site.toml").write_text('[defaults]\ntimezone = "UTC-5"\n[stations.east]\ntimezone = "Asia/Shanghai"\n')
    (tmp_path / "a.csv").write_text("Time,Site,pH\n2024-03-25 12:00,east,7\n2024-03-25 12:00,west,7\n")
    arguments = [f"{tmp_path}/a.csv", "--config", f"{tmp_path}/site.toml", "--out", f"{tmp_path}/out.csv"]

    def times(*more):
        assert CliRunner().invoke(command, [*arguments, *more]).exit_code == 0
        return [line[11:21] for line in (tmp_path / "out.csv").read_text().splitlines()[1:]]

    assert times() == ["04:00:00Z,", "17:00:00Z,"]
    assert times("--timezone", "UTC") == ["12:00:00Z,"] * 2
