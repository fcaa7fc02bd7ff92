"""A detector for each station in a file. The commands and the Python API share this."""

from __future__ import annotations

from functools import lru_cache
from pathlib import Path
from typing import Callable, Iterable, Iterator

from aglnn_edge.config import SiteConfig
from aglnn_edge.detect import Detector
from aglnn_edge.model import Model, load_model
from aglnn_edge.model.folder import match_model
from aglnn_edge.readings import Readings


def detectors_for(
    stations: Iterable[Readings],
    model: Model | str | Path | None,
    site: SiteConfig,
    tell: Callable[[str], None],
    backend: str = "auto",
) -> Iterator[tuple[Readings, Detector]]:
    """Each station with a detector of its own model and settings.

    `tell` is told of any station whose model is missing, and which one stands in.
    """
    load = lru_cache(maxsize=2)(load_model)
    for readings in stations:
        chosen = model
        if not isinstance(chosen, Model):
            path, fallback = match_model(Path(chosen) if chosen else None, readings.station)
            chosen = load(path, backend)
            if fallback:
                tell(fallback)
        yield readings, Detector(chosen, readings.station, site.station(readings.station))
