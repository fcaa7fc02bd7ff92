"""A station's own model must not forget the falls that its history never held."""

import msgspec
import numpy as np

from aglnn_edge import Detector, load_model
from aglnn_edge.model.bundle import write_bundle
from aglnn_edge.times import HOUR_S, format_time
from aglnn_export.export import export
from aglnn_training.recipes import FIELD
from aglnn_training.train import train
from support.detection import DAY, altered, station


def test_a_model_of_quiet_months_still_warns_of_a_steady_fall(tmp_path):
    readings = station(0, days=97)
    forecast_only = msgspec.structs.replace(FIELD, max_epochs=0, row_budget=None)
    run = train([readings[: 90 * DAY]], forecast_only).run
    write_bundle(export(run, "full"), tmp_path / "site.aglnn")
    hours = (readings.times_s - readings.times_s[94 * DAY]).clip(0) / HOUR_S
    readings = altered(readings, "do", slice(None), lambda do: (do - 0.15 * hours).clip(1))
    onset_s = readings.times_s[np.argmax(readings.column("do") < 3)]

    events = Detector(load_model(tmp_path / "site.aglnn")).push(readings[88 * DAY :]).events

    warning = next(event for event in events if event.forecast)
    assert format_time(onset_s - 6 * HOUR_S) <= warning.timestamp <= format_time(onset_s - HOUR_S)
