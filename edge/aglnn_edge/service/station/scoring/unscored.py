"""Holds readings that the detector will not see against the fixed levels, which need no past."""

from __future__ import annotations

from typing import Sequence, cast

import numpy as np
from msgspec.structs import replace

from aglnn_edge.config.station import Use
from aglnn_edge.detect import levels_only
from aglnn_edge.host.logs import log
from aglnn_edge.service.station.assembly import as_block, assemble
from aglnn_edge.service.station.context import Context
from aglnn_edge.service.station.events.ledger import EventLedger, findings
from aglnn_edge.service.station.events.matching import span
from aglnn_edge.service.station.events.own import is_own, own_id
from aglnn_edge.service.station.scoring.settings import settings_from
from aglnn_edge.store.codec import Checkpoint

MARGIN_STEPS = 24  # the levels are shown this much on each side, since some have a delay


def judge_by_levels(station: Context, ledger: EventLedger, times_s: Sequence[float]) -> None:
    """Publish the events of the stored readings at these times, which rise."""
    margin_s = MARGIN_STEPS * station.state.summary.step_s
    run_starts = np.flatnonzero(np.diff(times_s) > margin_s) + 1
    for run_s in np.split(np.array(times_s), run_starts):
        try:
            _judge(station, ledger, float(run_s[0]), float(run_s[-1]), margin_s)
        except Exception as error:  # it shares code with a detector that may just have failed
            log.error("%s: the fixed levels could not be checked either: %s", station.name, error)


def _judge(
    station: Context, ledger: EventLedger, first_s: float, last_s: float, margin_s: float
) -> None:
    """Judge one run of readings, widened to take in any event that was found this way before."""
    state = station.state
    epoch = state.timeline.epoch
    told = ledger.told(first_s - margin_s, last_s + margin_s)
    ends_s = [first_s, last_s]
    for event in told:
        if is_own(event) and event.channels:
            ends_s.extend(span(event))
    after_s = min(ends_s) - margin_s
    until_s = max(ends_s) + margin_s
    rows = station.store.readings_between(station.key, epoch, after_s, until_s)
    block = as_block(station.name, assemble(rows, state.parts.join_s), {})
    config = settings_from(station, Checkpoint(epoch, first_s))[0].config
    revisions = levels_only(station.name, config, cast(Use, state.summary.use), block)
    as_own = [replace(event, id=own_id(station.name, event.id)) for event in revisions]
    ledger.add(findings(as_own, first_s, last_s), told)
