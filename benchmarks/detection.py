"""The figures of docs/research/detection.md and forecast.md, as Markdown tables.

    python benchmarks/detection.py DATA water       # real water that no model has trained on
    python benchmarks/detection.py DATA gross       # the same, with gross changes added
    python benchmarks/detection.py DATA cases       # labelled stations, against nearest neighbour
    python benchmarks/detection.py DATA cases --site   # the same, with a model trained on each history

DATA holds clean tables as `unseen/*.csv.gz`, `waters/*.csv.gz` and `cases/*/{history,live,truth}.csv.gz`.
"""

from __future__ import annotations

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from held_out.foresight import foresight
from held_out.intervals import with_intervals

import aglnn_edge
from aglnn_edge.evaluation import measures
from aglnn_edge.times import DAY_S, HOUR_S, WEEK_S

GROSS = {
    "do": lambda usual: 1.0,
    "ph": lambda usual: usual - 2.5,
    "conductivity": lambda usual: 3 * usual,
}
RISES_S = (0, 16 * HOUR_S, 7 * DAY_S)  # at once, inside an outage, and over a week


def detect(readings, model=None):
    """Each step's score, alarm and light, and every revision of every event."""
    pieces = list(aglnn_edge.Detector(model).stream(readings))
    steps = [(step.score, step.alarm, step.level) for piece in pieces for step in piece.decisions]
    return pd.DataFrame(steps, columns=["score", "alarm", "light"]), [
        e for piece in pieces for e in piece.events
    ]


def figures_of(steps, readings, label):
    steps, interval_s = steps.tail(len(label)), np.median(np.diff(readings.times_s))
    score, alarm = steps["score"].fillna(steps["score"].min()).to_numpy(), steps["alarm"].to_numpy()
    found = measures.measure(score, alarm, label, interval_s)
    paged = measures.measure(
        score, alarm & (steps["light"] != "green").to_numpy(), label, interval_s
    )
    return {**found, "paged_caught": paged["alarm_caught"]}


def read(path):
    return aglnn_edge.to_readings(aglnn_edge.read_file(path))[0]


def gross_trials(readings, rng):
    """Whether each gross change, added after four real weeks and held for two days, turned red in its channel."""
    times_s = readings.times_s
    for name in (name for name in readings.channels if name in GROSS):
        for rise_s in RISES_S:
            for start_s in rng.choice(times_s[times_s > times_s[0] + 4 * WEEK_S], 50):
                trial = readings[
                    (times_s >= start_s - 4 * WEEK_S) & (times_s < start_s + rise_s + 2 * DAY_S)
                ]
                values, since_s = trial.column(name), trial.times_s - start_s
                past, held = (
                    values[rows & np.isfinite(values)] for rows in (since_s < 0, since_s >= rise_s)
                )
                if (
                    len(past) < 100
                    or len(held) < 8
                    or abs(GROSS[name](np.median(past)) - np.median(past)) < 2 * np.ptp(past)
                ):
                    continue
                share = np.clip((since_s + 1) / max(rise_s, 1), 0, 1)
                values[:] = np.maximum(
                    values + share * (GROSS[name](np.median(past)) - np.median(past)), 0.1
                )
                events = detect(trial[(share == 0) | (share == 1) | (rise_s != RISES_S[1])])[1]
                yield any(event.level == "red" and name in event.channels for event in events)
                break


def water(path):
    """The measures of a series as it was recorded."""
    readings = read(path)
    results = aglnn_edge.Detector().push(readings)
    weeks = len(results) * np.median(np.diff(readings.times_s)) / WEEK_S
    return {
        "pages a week": len({event.id for event in results.events if not event.minor}) / weeks,
        "time not green": np.mean([step.level in ("orange", "red") for step in results.decisions]),
        **foresight(results),
    }


def nearest_neighbour(history, live):
    """The mean distance to the 10 nearest of 5,000 history rows, in each channel's change and departure."""
    from sklearn.neighbors import NearestNeighbors

    def features(table):
        table = table[live.columns].ffill().bfill()
        return pd.concat(
            [table.diff(), table - table.rolling(96, min_periods=1).median().shift()], axis=1
        ).fillna(0)

    past, now = features(history).to_numpy(), features(live).to_numpy()
    sizes = np.abs(past)
    scale = np.quantile(sizes, 0.9, axis=0) + np.nan_to_num(
        np.where(sizes > 0, sizes, np.inf).min(axis=0), posinf=1
    )
    nearest = NearestNeighbors(n_neighbors=10).fit(past[:: len(past) // 5000 + 1] / scale)
    return nearest.kneighbors(now / scale)[0].mean(axis=1)


def site_model(history):
    with tempfile.TemporaryDirectory() as folder:
        for words in (
            ["train", history, "--out", f"{folder}/run"],
            ["export", f"{folder}/run", "--out", f"{folder}/m"],
        ):
            subprocess.run(
                [sys.executable, "-m", "aglnn_edge", *words], check=True, stdout=sys.stderr
            )
        return aglnn_edge.load_model(Path(folder, "m"))


def case(folder, site):
    history, live, truth = (
        pd.read_csv(folder / f"{name}.csv.gz", index_col=0) for name in ("history", "live", "truth")
    )
    readings, label = read(folder / "live.csv.gz"), truth["label"].to_numpy(bool)
    found = figures_of(
        detect(readings, site_model(folder / "history.csv.gz") if site else None)[0],
        readings,
        label,
    )
    peer = measures.measure(nearest_neighbour(history, live)[-len(label) :], label, label, 1)
    names = ("caught", "pr_auc", "alarm_caught", "paged_caught", "false_per_week", "false_time")
    return {
        **{name: found[name] for name in names},
        "NN caught": peer["caught"],
        "NN pr_auc": peer["pr_auc"],
    }


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("data", type=Path)
    parser.add_argument("table", choices=["water", "gross", "cases"])
    parser.add_argument("--site", action="store_true")
    args = parser.parse_args()
    unseen = sorted(args.data.glob("unseen/*.csv.gz"))
    if args.table == "water":
        paths = [*unseen, *sorted(args.data.glob("waters/*.csv.gz"))]
        print(*with_intervals({path.name: water(path) for path in paths}), sep="\n")
    elif args.table == "gross":
        red = [
            found for path in unseen for found in gross_trials(read(path), np.random.default_rng(0))
        ]
        print(f"{sum(red)} of {len(red)} gross changes turned red.")
    else:
        lives = sorted(args.data.glob("cases/*/live.csv.gz"))
        print_cases({path.parent.name: case(path.parent, args.site) for path in lives})


def print_cases(rows):
    table = pd.DataFrame(rows, dtype=float).T
    table.loc["Mean"] = table.mean()
    print("| Station |", " | ".join(table), "|\n|---|" + "---:|" * table.shape[1])
    for name, row in table.iterrows():
        print("|", name, "|", " | ".join(f"{value:.3g}" for value in row.round(3)), "|")


if __name__ == "__main__":
    main()
