"""Brings a detector's saved state from each earlier format to the next.

Version 1 is that of release 0.1.0, and version 2 that of 0.2.0. Open events keep their ids.
"""

from __future__ import annotations

import math
from array import array
from typing import Any, Dict

from aglnn_edge.config import StationConfig
from aglnn_edge.detect.checks.usual import SLOTS, slot_of
from aglnn_edge.detect.levels import FALL, RISE, choose_use
from aglnn_edge.detect.watchers.change import EITHER_SIDE
from aglnn_edge.detect.watchers.conditions import key_of
from aglnn_edge.times import seconds_of

Saved = Dict[str, Any]

# Version 1 saved these by position.
_PACE_1 = "memory usual_s gaps_s"
_SENSOR_1 = (
    "name pace fault adjusted value offset corrections count seen_s accepted_s fresh_s changed_s "
    "missed age settled cold_steps repeats stillness runs_s hold_s finest_step rare_step "
    "last_jump usual lowest lowest_visits"
)
_UNCHANGED_SINCE_2 = ("warmup_left", "log", "faults", "gaps")  # of the events' state
_EXCURSION = ("channel", "side", "start_s", "extreme", "extreme_s", "off_scale")


def from_version_1(old: Saved) -> Saved:
    """The same state in version 2."""
    resampler = old["gathering"]
    quality = old["marking"]
    quality["checks"] = [_named(_SENSOR_1, check) for check in quality["checks"]]
    for check in quality["checks"]:
        check.update(reading=check["value"], flat_since_s=check["changed_s"])
    for paced in (resampler, quality, *quality["checks"]):
        paced["pace"] = _named(_PACE_1, paced["pace"])

    events = old["events"]
    incident = events["incidents"]["incident"]
    events["log"] = events["journal"]
    events["above_s"] = events["incidents"]["recent"]
    events["levels"] = {}
    events["water"] = {"open": [_incident_of_version_1(incident)] if incident else []}
    return {"resampler": resampler, "quality": quality, "events": events}


def _incident_of_version_1(old: Saved) -> Saved:
    excursions = {
        name: {
            "expected": part["value"] - part["departure"],
            "lowest": part["value"],
            "highest": part["value"],
            "side": RISE if part["departure"] > 0 else FALL,
            "attribution": part["blame"],
            "readings": old["loud_steps"],
            "red": old["level"] == "red",
            "phase": "away",
        }
        for name, part in old["parts"].items()
    }
    return {**old, "onset_s": old["onset_clock_s"], "excursions": excursions}


def from_version_2(old: Saved) -> Saved:
    """The same state in version 3. What is left out takes its default."""
    quality = old["quality"]
    events = old["events"]
    clock_s = (quality["newest_s"] or 0) + quality["clock_offset_s"]
    read = {check["name"]: check for check in quality["checks"] if check["count"]}

    new = {name: events[name] for name in _UNCHANGED_SINCE_2 if name in events}
    new["pasts"] = {name: _past(level["past"]) for name, level in events["levels"].items()}
    new["sight"] = {
        "newest": {name: check["value"] for name, check in read.items()},
        "read_s": {name: check["accepted_s"] for name, check in read.items()},
    }
    new["network"] = {"above_s": events["above_s"], "budget": events["budget"]}
    new["change"] = {"conditions": {}}
    new["levels"] = {"conditions": {}, "runs": {}}
    if read:
        new["levels"]["use"] = choose_use(StationConfig(), list(read))
        new["levels"]["use_fixed_s"] = clock_s

    # These also give the watchers in `new` their conditions.
    incidents = [_water_incident(each, new, clock_s) for each in events["water"]["open"]]
    for key, breach in events["limits"]["open"].items():
        incidents.append(_limit_incident(key, breach["event"], new, clock_s))
    new["grouping"] = {"open": incidents}
    return {"resampler": old["resampler"], "quality": quality, "events": new}


def _past(old: Saved) -> Saved:
    """Today's samples had no times, so they are put into the slots up to the newest one's."""
    samples = old["samples"][-SLOTS:]
    if not samples:
        return {"days": old["packed"]}
    midnight = old["today"] * SLOTS
    due = slot_of(old["due_s"]) - midnight  # the slot of the day that the next sample would take
    filled = min(max(due, len(samples)), SLOTS)
    slots = [math.nan] * SLOTS
    slots[filled - len(samples) : filled] = samples
    return {
        "days": old["packed"],
        "samples": array("f", slots).tobytes(),
        "slot": midnight + filled - 1,
    }


def _water_incident(old: Saved, new: Saved, clock_s: float) -> Saved:
    parts = []
    for name, excursion in old["excursions"].items():
        side = excursion["side"]
        extreme = excursion["highest" if side == RISE else "lowest"]
        part = _part(name, side, extreme, old["start_s"], clock_s)
        part["expected"] = excursion["expected"]
        part["weight"] = excursion["attribution"]
        part["readings"] = excursion["readings"]
        part["touched"] = excursion.get("harmful_past")
        part["bounds"] = _bounds(excursion)
        if excursion["phase"] == "away":
            for ground in part["bounds"]:
                _keep_on(part, ground, new, clock_s)
        parts.append(part)
    return _incident("water", old["event"], parts, old["start_s"], old["onset_s"])


def _bounds(excursion: Saved) -> dict[str, float | None]:
    """The grounds that an excursion has had, each with its fixed level if it has one."""
    red = excursion["red"]
    bounds: dict[str, float | None] = {"change": None}
    if red or excursion.get("outside"):
        bounds["outside"] = None
    if red and excursion["expected"] is not None:
        bounds["large_change"] = None
    if red and excursion.get("harmful_past") is not None:
        bounds["harmful"] = excursion["harmful_past"]
    return bounds


def _limit_incident(key: str, event: Saved, new: Saved, clock_s: float) -> Saved:
    """The key of a breach was its side and its channel, as in "+1turbidity"."""
    side = int(key[:2])
    name = key[2:]
    extreme = event["causes"][0]["value"]
    start_s = seconds_of(event["start"])
    part = _part(name, side, extreme, start_s, clock_s)
    part["source"] = "site"
    grounds = ("limit", "critical") if event["level"] == "red" else ("limit",)
    for ground in grounds:
        # No bound was saved. The extreme is past them all, and stands in until the config is read.
        # The part keeps only the gravest, because a critical limit may have no plain one beside it.
        part["bounds"] = {ground: extreme}
        _keep_on(part, ground, new, clock_s)
    return _incident("limit", event, [part], start_s, onset_s=start_s)


def _incident(
    kind: str, event: Saved | None, parts: list[Saved], start_s: float, onset_s: float
) -> Saved:
    red = event is not None and event["level"] == "red"
    return {
        "kind": kind,
        "start_s": start_s,
        "onset_s": onset_s,
        "parts": parts,
        "raised": int(red),
        "event": event,
    }


def _part(name: str, side: int, extreme: float, start_s: float, clock_s: float) -> Saved:
    return {
        "channel": name,
        "side": side,
        "start_s": start_s,
        "extreme": extreme,
        "extreme_s": start_s,  # it was not saved, so the start stands in
        "off_scale": False,
        "read_s": clock_s,
        "bounds": {},
        "on": [],
    }


def _keep_on(part: Saved, ground: str, new: Saved, clock_s: float) -> None:
    """Give the part's condition to its watcher, so that it stays on, and does not turn red anew."""
    bound = part["bounds"][ground]
    condition = {name: part[name] for name in _EXCURSION}
    condition.update(ground=ground, on=True, bound=bound, source=part.get("source", ""))
    side = EITHER_SIDE if ground == "change" else part["side"]
    key = key_of(part["channel"], side, ground)
    if bound is None:
        new["change"]["conditions"][key] = {**condition, "expected": part["expected"]}
    else:
        new["levels"]["conditions"][key] = condition
        new["levels"]["runs"][key] = (clock_s, clock_s)
    part["on"].append(ground)


def _named(names: str, values: list[Any]) -> Saved:
    return dict(zip(names.split(), values))
