"""The figures of docs/research/detection.md and forecast.md, as Markdown tables.

    python benchmarks/detection.py DATA water         # real water that no model has trained on
    python benchmarks/detection.py DATA gross         # the same, with gross changes added
    python benchmarks/detection.py DATA cases         # labelled stations, beside nearest neighbour
    python benchmarks/detection.py DATA cases --site  # the same, with a model of each history

DATA holds clean tables as `unseen/*.csv.gz`, `waters/*.csv.gz` and
`cases/*/{history,live,truth}.csv.gz`.
"""

from __future__ import annotations

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from held_out.falls import fall_counts
from held_out.foresight import foresight
from held_out.intervals import with_intervals

import aglnn_edge
from aglnn_edge.evaluation import measures
from aglnn_edge.times import DAY_S, HOUR_S, WEEK_S

# What a gross change takes each channel to, from its usual value.
GROSS = {
    "do": lambda usual: 1.0,
    "ph": lambda usual: usual - 2.5,
    "conductivity": lambda usual: 3 * usual,
}
UNSEEN_RISE_S = 16 * HOUR_S  # this one comes inside an outage
RISES_S = (0, UNSEEN_RISE_S, 7 * DAY_S)
PAST_S = 4 * WEEK_S  # of real water before the change
HELD_S = 2 * DAY_S
TRIES = 50  # to find a start with enough readings around it
LEAST_PAST_READINGS = 100
LEAST_HELD_READINGS = 8
LEAST_RANGES = 2  # a change is gross only if it is this many times the past's whole range
LOWEST_VALUE = 0.1  # a probe that reads 0 might be taken for dead

NEIGHBOURS = 10
NEIGHBOUR_ROWS = 5000  # of the history, at most


def read(path):
    return aglnn_edge.to_readings(aglnn_edge.read_file(path))[0]


def gross_trials(readings, rng):
    """For each channel and each kind of rise, whether a gross change turned red in that channel."""
    starts_s = readings.times_s[readings.times_s > readings.times_s[0] + PAST_S]
    for name in readings.channels:
        if name not in GROSS:
            continue
        for rise_s in RISES_S:
            for start_s in rng.choice(starts_s, TRIES):
                trial = with_gross_change(readings, name, start_s, rise_s)
                if trial is not None:
                    yield turns_red(trial, name)
                    break


def with_gross_change(readings, name, start_s, rise_s):
    """The readings around `start_s`, with the change added. None if they are not fit for it."""
    since_s = readings.times_s - start_s
    around = (since_s >= -PAST_S) & (since_s < rise_s + HELD_S)
    trial, since_s = readings[around], since_s[around]
    values = trial.column(name)
    past = values[np.isfinite(values) & (since_s < 0)]
    held = values[np.isfinite(values) & (since_s >= rise_s)]
    if len(past) < LEAST_PAST_READINGS or len(held) < LEAST_HELD_READINGS:
        return None
    size = GROSS[name](np.median(past)) - np.median(past)
    if abs(size) < LEAST_RANGES * np.ptp(past):
        return None
    risen = np.clip((since_s + 1) / max(rise_s, 1), 0, 1)
    values[:] = np.maximum(values + risen * size, LOWEST_VALUE)
    if rise_s == UNSEEN_RISE_S:
        return trial[(risen == 0) | (risen == 1)]
    return trial


def turns_red(readings, name):
    events = (event for piece in aglnn_edge.Detector().stream(readings) for event in piece.events)
    return any(event.level == "red" and name in event.channels for event in events)


def water(path):
    """The measures of a series as it was recorded, and of falls of oxygen that are added to it."""
    readings = read(path)
    results = aglnn_edge.Detector().push(readings)
    weeks = len(results) * np.median(np.diff(readings.times_s)) / WEEK_S
    return {
        "pages a week": len({event.id for event in results.events if not event.minor}) / weeks,
        "time not green": np.mean([step.level in ("orange", "red") for step in results.decisions]),
        **foresight(results),
        **fall_counts(None, readings),
    }


def nearest_neighbour(history, live):
    """Each live row's mean distance to the nearest rows of the history."""
    from sklearn.neighbors import NearestNeighbors

    def features(table):
        """Each channel's last change, and its departure from the last day."""
        table = table[live.columns].ffill().bfill()
        departure = table - table.rolling(96, min_periods=1).median().shift()
        return pd.concat([table.diff(), departure], axis=1).fillna(0).to_numpy()

    past = features(history)
    sizes = np.abs(past)
    smallest = np.nan_to_num(np.where(sizes > 0, sizes, np.inf).min(axis=0), posinf=1)
    scale = np.quantile(sizes, 0.9, axis=0) + smallest
    sample = past[:: len(past) // NEIGHBOUR_ROWS + 1]
    nearest = NearestNeighbors(n_neighbors=NEIGHBOURS).fit(sample / scale)
    distances, _ = nearest.kneighbors(features(live) / scale)
    return distances.mean(axis=1)


def site_model(history):
    """A model of that file, made with the commands that a user would run."""

    def aglnn(*words):
        subprocess.run([sys.executable, "-m", "aglnn_edge", *words], check=True, stdout=sys.stderr)

    with tempfile.TemporaryDirectory() as folder:
        run, bundle = Path(folder, "run"), Path(folder, "model.aglnn")
        aglnn("train", history, "--out", run)
        aglnn("export", run, "--out", bundle)
        return aglnn_edge.load_model(bundle)


def detector_figures(readings, label, model):
    """The measures of the last steps, which are those that `label` covers."""
    pieces = aglnn_edge.Detector(model).stream(readings)
    decisions = [
        (step.score, step.alarm, step.level) for piece in pieces for step in piece.decisions
    ]
    steps = pd.DataFrame(decisions, columns=["score", "alarm", "light"]).tail(len(label))
    score = steps["score"].fillna(steps["score"].min()).to_numpy()
    alarm = steps["alarm"].to_numpy()
    paged = alarm & (steps["light"] != "green").to_numpy()
    interval_s = np.median(np.diff(readings.times_s))
    found = measures.measure(score, alarm, label, interval_s)
    found["paged_caught"] = measures.measure(score, paged, label, interval_s)["alarm_caught"]
    return found


def case(folder, site):
    """The figures of one labelled station, for the detector and for nearest neighbour."""
    history, live, truth = (
        pd.read_csv(folder / f"{name}.csv.gz", index_col=0) for name in ("history", "live", "truth")
    )
    label = truth["label"].to_numpy(bool)
    model = site_model(folder / "history.csv.gz") if site else None
    found = detector_figures(read(folder / "live.csv.gz"), label, model)
    peer_score = nearest_neighbour(history, live)[-len(label) :]
    peer = measures.measure(peer_score, label, label, 1)  # only its ranking is used, not its alarms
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
        red = []
        for path in unseen:
            red += gross_trials(read(path), np.random.default_rng(0))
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
