"""Trying a model on stations' recent readings and then installing it, from outside the service's loop."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Mapping

import numpy as np

from aglnn_edge.config import SiteConfig, StationConfig
from aglnn_edge.detect import Detector
from aglnn_edge.errors import AglnnError
from aglnn_edge.evaluation.comparison import Mark, compare_pages
from aglnn_edge.model import Model, load_model
from aglnn_edge.readings import Readings
from aglnn_edge.store import admin
from aglnn_edge.store.reader import Queries
from aglnn_edge.wording.text import Say, listed

TRIAL_STATIONS = 20  # for each model
TRIAL_STEPS = 20_000  # shared between those stations
MIN_JUDGED_STEPS = 48
MAX_ADDED_ALARM_SHARE = 0.5


def try_and_install(
    folder: Path, site: SiteConfig, files: Mapping[str | None, Path], say: Say, new: Any = None
) -> str:
    """Install bundles by station (None is all), and any `new` settings. If one fails its trial, none is installed."""
    ids = []
    with Queries(folder) as queries:
        site = site.with_settings(new or queries.meta("settings"))
        stations = [status.station for status in queries.stations()]
        for scope, file in files.items():
            model = load_model(file, "cpu")
            names = [name for name in stations if scope in (None, name)]
            ids.append(model.id)
            tried = names[:TRIAL_STATIONS]
            trials = [
                try_model(model, queries, name, site.station(name), TRIAL_STEPS // len(tried))
                for name in tried
            ]
            for trial in filter(None, trials):
                say(f"trial on {trial}")
            if not any(trials):
                lack = (
                    "there are too few readings yet"
                    if names or not scope
                    else f"{scope} has not been heard yet"
                )
                say(f"no trial, since {lack}; the model gives its reference scores")
        admin.install(folder, files, new)
        when = admin.tell_service(folder)
        newest = {each.model: each for each in admin.list_installs(queries)[::-1]}
    for model_id in ids:
        if failure := newest[model_id].withdrawn:
            raise AglnnError(
                f"the service went back to the model before, since {model_id} {failure}"
            )
    return f"installed {listed(ids)} for {listed([scope or 'all stations' for scope in files])}; {when}"


def try_model(
    model: Model, queries: Queries, station: str, config: StationConfig, count: int
) -> str | None:
    """Say what the model would have changed in the newest `count` steps. None if there are too few.

    Raises if the model fails on the station, cannot see it, or would keep it in alarm.
    """
    steps = queries.newest_steps(station, count)
    if not len(steps):
        return None
    known = {slot.channel for slot in model.manifest.features.slots}
    if known and known.isdisjoint(steps.channels):
        raise AglnnError(
            f"the model knows none of the channels of {station}, only {', '.join(sorted(known))}"
        )
    readings = Readings(
        station, steps.channels, steps.times_s, steps.values.astype(float), steps.maintenance
    )
    try:
        results = Detector(model, station, config).push(readings)
    except Exception as error:  # back ends' errors share no narrower base
        raise AglnnError(f"the model failed on the recent readings of {station}: {error}") from None
    judged = results.times_s[~np.isnan(results.score)]
    if len(judged) < MIN_JUDGED_STEPS:
        return None
    old, new = (int(each.alarm[np.isin(each.times_s, judged)].sum()) for each in (steps, results))
    if new - old > MAX_ADDED_ALARM_SHARE * len(judged):
        raise AglnnError(
            f"the model is in alarm for {new} of the last {len(judged)} steps of {station},"
            f" against {old} now; was it trained for another station?"
        )
    stored = queries.events(station, since_s=judged[0])
    marks = [
        Mark(each.start_s, each.end_s or judged[-1], each.label == "real")
        for each in stored
        if each.label
    ]
    pages = compare_pages(
        [each.event for each in stored], results.events, marks, judged[0], judged[-1]
    )
    return (
        f"{len(judged):,} recent steps of {station}: {pages}; {new} steps in alarm ({old} before)"
    )
