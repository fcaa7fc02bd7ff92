"""Tries a model on stations' recent readings and installs it, from outside the service's loop."""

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
MIN_JUDGED_STEPS = 48  # fewer scores than this say nothing of a model
MAX_ADDED_ALARM_SHARE = 0.5  # a model that adds more alarm than this was made for other water


def try_and_install(
    folder: Path, site: SiteConfig, files: Mapping[str | None, Path], say: Say, settings: Any = None
) -> str:
    """Install bundles by station (None is all), and any new settings. Says what was done.

    If one bundle fails its trial, nothing is installed.
    """
    model_ids = []
    with Queries(folder) as queries:
        site = site.with_settings(settings or queries.meta("settings"))
        stations = [status.station for status in queries.stations()]
        for scope, file in files.items():
            model = load_model(file, "cpu")
            model_ids.append(model.id)
            names = [name for name in stations if scope in (None, name)]
            trials = _try_on_stations(model, queries, site, names[:TRIAL_STATIONS])
            for trial in trials:
                say(f"trial on {trial}")
            if not trials:
                lack = "there are too few readings yet"
                if scope and not names:
                    lack = f"{scope} has not been heard yet"
                say(f"no trial, since {lack}; the model gives its reference scores")
        admin.install(folder, files, settings)
        when = admin.tell_service(folder)
        newest = {each.model: each for each in admin.list_installs(queries)[::-1]}
    for model_id in model_ids:
        if why := newest[model_id].withdrawn:
            raise AglnnError(f"the service went back to the model before, since {model_id} {why}")
    scopes = [scope or "all stations" for scope in files]
    return f"installed {listed(model_ids)} for {listed(scopes)}; {when}"


def _try_on_stations(
    model: Model, queries: Queries, site: SiteConfig, stations: list[str]
) -> list[str]:
    """The outcome at each station that has enough steps for a trial."""
    outcomes = [
        try_model(model, queries, name, site.station(name), TRIAL_STEPS // len(stations))
        for name in stations
    ]
    return [outcome for outcome in outcomes if outcome]


def try_model(
    model: Model, queries: Queries, station: str, config: StationConfig, count: int
) -> str | None:
    """Say what the model would have changed in the newest `count` steps. None if they are few.

    Raises if the model fails on the station, cannot see it, or would keep it in alarm.
    """
    steps = queries.newest_steps(station, count)
    if not len(steps):
        return None
    known = {slot.channel for slot in model.manifest.features.slots}
    if known and known.isdisjoint(steps.channels):
        names = ", ".join(sorted(known))
        raise AglnnError(f"the model knows none of the channels of {station}, only {names}")
    values = steps.values.astype(float)
    readings = Readings(station, steps.channels, steps.times_s, values, steps.maintenance)
    try:
        results = Detector(model, station, config).push(readings)
    except Exception as error:  # back ends' errors share no narrower base
        raise AglnnError(f"the model failed on the recent readings of {station}: {error}") from None
    judged = results.times_s[~np.isnan(results.score)]
    if len(judged) < MIN_JUDGED_STEPS:
        return None
    old = int(steps.alarm[np.isin(steps.times_s, judged)].sum())
    new = int(results.alarm[np.isin(results.times_s, judged)].sum())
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
    published = [each.event for each in stored]
    pages = compare_pages(published, results.events, marks, judged[0], judged[-1])
    alarms = f"{new} steps in alarm ({old} before)"
    return f"{len(judged):,} recent steps of {station}: {pages}; {alarms}"
