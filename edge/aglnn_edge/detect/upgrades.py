"""Brings a detector's saved state from each earlier format to the next. Open events keep their ids."""

from __future__ import annotations

import math
from array import array
from typing import Any, Dict

from aglnn_edge.config import StationConfig
from aglnn_edge.detect.checks.usual import SLOT_S, SLOTS
from aglnn_edge.detect.levels import choose_use
from aglnn_edge.detect.watchers.conditions import key_of
from aglnn_edge.times import seconds_of

Saved = Dict[str, Any]

# Version 1 saved these by position.
_PACE_1 = "memory usual_s gaps_s"
_SENSOR_1 = (
    "name pace fault adjusted value offset corrections count seen_s accepted_s fresh_s changed_s missed age settled"
    " cold_steps repeats stillness runs_s hold_s finest_step rare_step last_jump usual lowest lowest_visits"
)


def from_version_1(old: Saved) -> Saved:
    resampler = old["gathering"]
    quality = old["marking"]
    events = old["events"]
    quality["checks"] = [_named(_SENSOR_1, check) for check in quality["checks"]]
    for check in quality["checks"]:
        check.update(reading=check["value"], flat_since_s=check["changed_s"])
    for paced in (resampler, quality, *quality["checks"]):
        paced["pace"] = _named(_PACE_1, paced["pace"])
    events.update(
        log=events["journal"], above_s=events["incidents"]["recent"], levels={}, water={"open": []}
    )
    incident = events["incidents"]["incident"]
    if incident:
        excursions = {
            name: {
                "expected": part["value"] - part["departure"],
                "lowest": part["value"],
                "highest": part["value"],
                "side": 1 if part["departure"] > 0 else -1,
                "attribution": part["blame"],
                "readings": incident["loud_steps"],
                "red": incident["level"] == "red",
                "phase": "away",
            }
            for name, part in incident["parts"].items()
        }
        events["water"]["open"].append(
            {**incident, "onset_s": incident["onset_clock_s"], "excursions": excursions}
        )
    return {"resampler": resampler, "quality": quality, "events": events}


def from_version_2(old: Saved) -> Saved:
    quality = old["quality"]
    events = old["events"]
    clock_s = (quality["newest_s"] or 0) + quality["clock_offset_s"]
    read = [check for check in quality["checks"] if check["count"]]
    levels: Saved = {"conditions": {}, "runs": {}}
    if read:
        levels.update(
            use=choose_use(StationConfig(), [check["name"] for check in read]), use_fixed_s=clock_s
        )
    new = {
        **{
            name: events[name]
            for name in ("warmup_left", "log", "faults", "gaps")
            if name in events
        },
        "pasts": {name: _past(level["past"]) for name, level in events["levels"].items()},
        "sight": {
            "newest": {check["name"]: check["value"] for check in read},
            "read_s": {check["name"]: check["accepted_s"] for check in read},
        },
        "levels": levels,
        "network": {"above_s": events["above_s"], "budget": events["budget"]},
        "change": {"conditions": {}},
    }
    incidents = [_water_incident(each, new, clock_s) for each in events["water"]["open"]]
    incidents += [
        _limit_incident(key, each["event"], new, clock_s)
        for key, each in events["limits"]["open"].items()
    ]
    new["grouping"] = {"open": incidents}
    return {"resampler": old["resampler"], "quality": quality, "events": new}


def _past(old: Saved) -> Saved:
    """Today's samples had no times, so they are put into the slots before the newest one's."""
    samples = old["samples"][-SLOTS:]
    if not samples:
        return {"days": old["packed"]}
    slot_of_day = max(int(old["due_s"] // SLOT_S) - old["today"] * SLOTS - 1, len(samples) - 1)
    slot_of_day = min(slot_of_day, SLOTS - 1)
    slots = (
        [math.nan] * (slot_of_day + 1 - len(samples))
        + samples
        + [math.nan] * (SLOTS - 1 - slot_of_day)
    )
    return {
        "days": old["packed"],
        "samples": array("f", slots).tobytes(),
        "slot": old["today"] * SLOTS + slot_of_day,
    }


def _water_incident(old: Saved, new: Saved, clock_s: float) -> Saved:
    parts = []
    for name, each in old["excursions"].items():
        part = _part(
            name,
            each["side"],
            each["highest" if each["side"] > 0 else "lowest"],
            old["start_s"],
            clock_s,
        )
        part.update(
            expected=each["expected"], weight=each["attribution"], readings=each["readings"]
        )
        part["touched"] = each.get("harmful_past")
        grounds = {
            "change": True,
            "outside": each.get("outside") or each["red"],
            "large_change": each["red"] and each["expected"] is not None,
            "harmful": each["red"] and part["touched"] is not None,
        }
        for ground in (ground for ground, had in grounds.items() if had):
            part["bounds"][ground] = part["touched"] if ground == "harmful" else None
            if each["phase"] == "away":
                _keep_on(part, ground, new, clock_s)
        parts.append(part)
    return {
        **_incident("water", old["event"], parts),
        "start_s": old["start_s"],
        "onset_s": old["onset_s"],
    }


def _limit_incident(key: str, event: Saved, new: Saved, clock_s: float) -> Saved:
    """The key of a breach was its sign and its channel, as in "+1turbidity"."""
    cause = event["causes"][0]
    start_s = seconds_of(event["start"])
    part = _part(key[2:], int(key[:2]), cause["value"], start_s, clock_s)
    part["source"] = "site"
    # The bounds were not saved. The extreme is past them all, so it stands in until the config gives them.
    grounds = ("limit", "critical") if event["level"] == "red" else ("limit",)
    for ground in grounds:
        part["bounds"] = {ground: cause["value"]}
        _keep_on(part, ground, new, clock_s)
    return {**_incident("limit", event, [part]), "start_s": start_s, "onset_s": start_s}


def _incident(kind: str, event: Saved | None, parts: list[Saved]) -> Saved:
    red = event is not None and event["level"] == "red"
    return {"kind": kind, "parts": parts, "raised": int(red), "event": event}


def _part(name: str, side: int, extreme: float, start_s: float, clock_s: float) -> Saved:
    """The time of the extreme was not saved, so the start stands in for it."""
    times = {"start_s": start_s, "extreme_s": start_s, "read_s": clock_s}
    return {
        "channel": name,
        "side": side,
        "extreme": extreme,
        "off_scale": False,
        **times,
        "bounds": {},
        "on": [],
    }


def _keep_on(part: Saved, ground: str, new: Saved, clock_s: float) -> None:
    """Give the part's condition to its watcher, so that it stays on, and does not turn red anew."""
    condition = {
        name: part[name]
        for name in ("channel", "side", "start_s", "extreme", "extreme_s", "off_scale")
    }
    condition.update(ground=ground, on=True, bound=part["bounds"][ground])
    condition["source"] = part.get("source", "")
    key = key_of(part["channel"], 0 if ground == "change" else part["side"], ground)
    if condition["bound"] is None:
        new["change"]["conditions"][key] = {**condition, "expected": part["expected"]}
    else:
        new["levels"]["conditions"][key] = condition
        new["levels"]["runs"][key] = (clock_s, clock_s)
    part["on"].append(ground)


def _named(names: str, values: list[Any]) -> Saved:
    return dict(zip(names.split(), values))
