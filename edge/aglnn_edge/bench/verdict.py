"""Whether this machine keeps up with a site's stations, in plain words."""

from __future__ import annotations

import math
from typing import Any

from aglnn_edge.config import SiteConfig
from aglnn_edge.times import MINUTE_S
from aglnn_edge.wording.text import plural

# The service also wakes, parses, stores and publishes. In `benchmarks/wear.py` a lone reading took
# 3 ms of CPU time, where the detector alone takes under 0.2.
SERVICE_TO_DETECTOR = 20
WRITES_PER_READING = 2  # a commit for the reading and its score, and one when the broker confirms
GPU_SAVING = 0.05  # of the machine's time; less is not worth CUDA's memory and start-up
# Each holds under this share of the machine's time.
_OUTCOMES = {0.5: "keeps up", 1.0: "barely keeps up", math.inf: "cannot keep up"}


def share_of_time(report: dict[str, Any], site: SiteConfig) -> float:
    """The share of one core that the site takes. Waits for the disk count, as they block it."""
    work_s = SERVICE_TO_DETECTOR / report["live_per_s"]
    wait_s = WRITES_PER_READING * report["synced_write_us"].get("p95", 0.0) / 1e6
    return (work_s + wait_s) * _readings_per_s(site)


def give_verdict(report: dict[str, Any], site: SiteConfig) -> str:
    share = share_of_time(report, site)
    outcome = next(words for limit, words in _OUTCOMES.items() if share < limit)
    stations = plural(len(_reading_gaps_s(site)), "station")
    pace = f"{round(_readings_per_s(site) * MINUTE_S, 2):,g} a minute"
    sentences = [
        f"This machine {outcome}: "
        f"the readings of {stations}, {pace}, take {_percent(share)} of its time."
    ]
    if not report["synced_write_us"]:
        sentences.append(
            "That leaves out the disk, where this user cannot write; use sudo, or give --state-dir."
        )
    if gpu := _judge_gpu(report, site):
        sentences.append(gpu)
    return " ".join(sentences)


def _reading_gaps_s(site: SiteConfig) -> list[float]:
    """The time between readings, for each station in the config, or for one if it names none.

    Only Modbus states a pace, so the other stations are given a fast logger's.
    """
    gaps_s = dict.fromkeys([*site.stations, *site.mqtt.stations], MINUTE_S)
    for name in {instrument.station for instrument in site.modbus}:
        gaps_s[name] = min(each.every for each in site.modbus if each.station == name)
    return list(gaps_s.values()) or [MINUTE_S]


def _readings_per_s(site: SiteConfig) -> float:
    return sum(1 / gap_s for gap_s in _reading_gaps_s(site))


def _judge_gpu(report: dict[str, Any], site: SiteConfig) -> str:
    """A sentence on whether the GPU is worth using, or "" if there is none to speak of."""
    backends = report["backends"]
    if backends.keys() != {"cpu", "tensorrt"}:
        if "tensorrt" in report["skipped"] and "Jetson" in (report["hardware"]["board"] or ""):
            return "The GPU could not be timed, so that is on the CPU."
        return ""
    cpu_s = 1 / backends["cpu"]["live_per_s"]
    gpu_s = 1 / backends["tensorrt"]["live_per_s"]
    saving = (cpu_s - gpu_s) * _readings_per_s(site)
    if saving <= 0:
        return "The GPU is not worth using, as the CPU is faster."
    saved = f"{_percent(saving)} of the machine's time"
    if saving < GPU_SAVING:
        return f"The GPU is not worth using, as it saves only {saved}."
    return f"The GPU is worth using, as it saves {saved}."


def _percent(share: float) -> str:
    if share < 0.001:
        return "under 0.1%"
    return f"about {share:.1%}" if share < 0.1 else f"about {share:.0%}"
