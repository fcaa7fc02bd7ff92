"""What real stations would have told the person on call, with no config.

    python benchmarks/stations.py FILE...

Each file is a clean table of one station. Files whose names share their first word make one row.
It prints the table of docs/research/stations.md.
"""

import sys
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
import pandas as pd

import aglnn_edge
from aglnn_edge.detect.checks.sensor import FAIL
from aglnn_edge.notify.pager import replay
from aglnn_edge.times import WEEK_S

TOPICS = ("harm", "warning", "forecast", "change", "probe")
# Harm that has lasted both of these must be red, whatever the delay.
LASTING_READINGS = 3
LASTING_S = 1800


def topic(event):
    if event.kind == "sensor":
        return "probe"
    reason = event.causes[0].reason
    return {"harmful": "harm", "warning": "warning", "forecast": "forecast"}.get(reason, "change")


def lasting_harm(results, levels):
    """The steps at which a channel has been past a harmful level for some readings in a row."""
    lasting = np.zeros(len(results), bool)
    for level in levels:
        if level.reason != "harmful" or level.channel not in results.channels:
            continue
        column = results.channels.index(level.channel)
        rows = np.flatnonzero(results.flags[:, column] < FAIL)
        values = pd.Series(results.values[rows, column])
        past = values < level.bound if level.direction == "fall" else values > level.bound
        times_s = pd.Series(results.times_s[rows])
        runs = times_s.groupby((past != past.shift()).cumsum())
        enough_readings = runs.cumcount() + 1 >= LASTING_READINGS
        lasted = enough_readings & (times_s - runs.transform("first") >= LASTING_S)
        lasting[rows[past & lasted]] = True
    return lasting


def counts(path):
    """One station's pages by topic, and its numbers of weeks and of steps of each sort."""
    (readings,) = aglnn_edge.to_readings(aglnn_edge.read_file(path))
    detector = aglnn_edge.Detector()
    results = detector.push(readings)
    light = np.array([step.level for step in results.decisions])
    harm = lasting_harm(results, detector.levels)
    found = Counter(topic(page.event) for page in replay(results.events) if page.is_news)
    weeks = len(results) * np.median(np.diff(results.times_s)) / WEEK_S
    found.update(stations=1, weeks=weeks, steps=len(results), red=np.sum(light == "red"))
    found.update(harmful=harm.sum(), harmful_red=np.sum(light[harm] == "red"))
    return found


def row(name, found):
    weeks = found["weeks"]
    pages = " | ".join(f"{found[each] / weeks:.2f}" for each in TOPICS)
    red_share = found["red"] / found["steps"]
    return f"| {name} | {found['stations']} | {weeks:,.0f} | {pages} | {red_share:.0%} |"


def main():
    groups = defaultdict(Counter)
    for path in map(Path, sys.argv[1:]):
        groups[path.name.split("-")[0]].update(counts(path))
    total = sum(groups.values(), Counter())
    print(f"| Water | Stations | Weeks | {' | '.join(map(str.capitalize, TOPICS))} | Time red |")
    print("|---|" + "---:|" * (len(TOPICS) + 3))
    for name, found in [*groups.items(), ("All", total)]:
        print(row(name, found))
    print(f"\n{total['harmful_red']:,} of {total['harmful']:,} readings in lasting harm were red.")


if __name__ == "__main__":
    main()
