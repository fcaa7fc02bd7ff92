import json

import pytest

from aglnn_edge.bench.suite import cold_start
from aglnn_edge.bench.verdict import give_verdict
from aglnn_edge.config import load_config
from aglnn_edge.errors import AglnnError
from aglnn_edge.host.hardware import describe_hardware
from support.programs import aglnn


def test_bench_reports_percentiles_and_compares_with_an_earlier_report(tmp_path):
    words = ["bench", "--steps", 50, "--state-dir", tmp_path / "state"]
    (tmp_path / "old.json").write_text(aglnn(*words, "--json").stdout)
    report = json.loads((tmp_path / "old.json").read_text())
    table = aglnn(*words, "--compare", tmp_path / "old.json").stdout

    for name in ("step_us", "detector_us", "synced_write_us"):
        assert 0 < report[name]["p50"] <= report[name]["p95"] <= report[name]["p99"] <= report[name]["max"]
    assert {*report["backends"], *report["skipped"]} == {"cpu", "tensorrt"}
    assert str(report["step_us"]["p50"]) in next(line for line in table.splitlines() if "step, p50" in line)
    assert "the readings of 1 station" in table.splitlines()[-1]
    assert [path.name for path in tmp_path.iterdir()] == ["old.json"]


def test_a_new_process_that_cannot_score_is_reported_with_its_last_line_as_plain_text(tmp_path):
    with pytest.raises(AglnnError, match=r"on cpu: [\w.]+: cannot read the model .*No such file or directory$"):
        cold_start(tmp_path / "absent.aglnn", "cpu")


@pytest.mark.parametrize(
    ("every", "write_us", "gpu_per_s", "expected"),
    [
        ("1m", 10_000, None, ["machine keeps up", "3 stations, 3 a minute", "GPU could not be timed"]),
        ("1m", 10_000, 500, ["not worth using, as the CPU is faster"]),
        ("1m", 10_000, 2000, ["not worth using, as it saves only under 0.1%"]),
        ("1s", 300_000, None, ["barely keeps up", "62 a minute"]),
        ("1s", 600_000, None, ["cannot keep up"]),
        ("1m", None, None, ["leaves out the disk"]),
    ],
)
def test_the_verdict_follows_the_stations_the_disk_and_the_gpu(tmp_path, every, write_us, gpu_per_s, expected):
    (tmp_path / "site.toml").write_text(
        f'[stations.a]\n[stations.b]\n[[modbus]]\nname = "p"\nstation = "c"\nbus = "/dev/x"\nevery = "{every}"\n'
        'timeout = "500ms"\nchannels.ph = { register = 0, type = "int16" }'
    )
    report = {
        "live_per_s": 1000,
        "backends": {"cpu": {"live_per_s": 1000}, **({"tensorrt": {"live_per_s": gpu_per_s}} if gpu_per_s else {})},
        "skipped": {} if gpu_per_s else {"tensorrt": "it is not installed"},
        "synced_write_us": {"p95": write_us} if write_us else {},
        "hardware": {"board": "NVIDIA Jetson Xavier NX Developer Kit"},
    }

    verdict = give_verdict(report, load_config(tmp_path / "site.toml"))

    assert [words for words in expected if words not in verdict] == []


def test_bench_refuses_to_compare_with_something_else(tmp_path):
    (tmp_path / "old.json").write_text("[1]")

    assert "is not a report" in aglnn("bench", "--compare", tmp_path / "old.json", status=2).stderr


def test_a_boards_facts_are_read_from_its_files_and_its_tools(tmp_path, monkeypatch):
    files = {
        "proc/device-tree/model": "Raspberry Pi 5 Model B Rev 1.0\0",
        "sys/devices/system/cpu/cpu0/cpufreq/scaling_governor": "ondemand\n",
        "sys/class/thermal/thermal_zone0/temp": "61500\n",
        "bin/vcgencmd": "#!/bin/sh\necho throttled=0x10004",
        "bin/nvpmodel": "#!/bin/sh\necho 'NV Power Mode: MODE_10W_2CORE'; echo 3",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    found = describe_hardware(tmp_path)

    assert (found.board, found.governor, found.temperature_c) == ("Raspberry Pi 5 Model B Rev 1.0", "ondemand", 61.5)
    assert (found.power_mode, found.throttling) == ("MODE_10W_2CORE", "throttled now, under-voltage since boot")
