"""Join blocks of rows, from one file or several, into one sorted series for each station."""

from __future__ import annotations

from dataclasses import replace
from typing import Sequence

import numpy as np

from aglnn_edge.channels import describe
from aglnn_edge.readings import DEFAULT_STATION, Readings
from aglnn_edge.times import HOUR_S, format_time
from aglnn_edge.wording.text import Say, listed, plural, printable

_ROUNDING = 0.002  # the share by which two exports of one value may differ
# Two downloads may disagree for this long where they meet, as at a change of the clocks.
_SEAM_S = 2 * HOUR_S
_GAP_STEPS = 1.5  # readings that are more than this many usual steps apart have a gap between them


def sort_into_stations(sources: dict[str, list[Readings]], say: Say) -> dict[str, list[Readings]]:
    """Each station's blocks, from those of each file or sheet.

    Sources that disagree about the same times become a station each, named by their labels.
    """
    claimed: dict[str, list[tuple[str, Readings]]] = {}
    for label, blocks in sources.items():
        for block in blocks:
            claimed.setdefault(block.station, []).append((label, block))
    stations: dict[str, list[Readings]] = {}
    for station, labelled in claimed.items():
        clash = _find_clash(labelled) if len(sources) > 1 else None
        names = {label: station for label, _ in labelled}
        if clash:
            names = {
                label: label if station == DEFAULT_STATION else f"{station} ({label})"
                for label in names
            }
            say(f"{clash}, so each is taken as a station of its own: {listed(names.values())}")
        for label, block in labelled:
            stations.setdefault(names[label], []).append(replace(block, station=names[label]))
    return stations


def _find_clash(labelled: list[tuple[str, Readings]]) -> str | None:
    """Words for two sources that disagree about the same times, or None if none do."""
    # So that many files cost little, each meets only the earlier series that reaches furthest.
    furthest: dict[str, tuple[str, tuple[np.ndarray, np.ndarray]]] = {}
    for label, block in sorted(labelled, key=lambda pair: pair[1].times_s.min()):
        block = block[np.argsort(block.times_s, kind="stable")]
        for channel, values in zip(block.channels, block.values.T):
            present = ~np.isnan(values)
            if not present.any():
                continue
            series = block.times_s[present], values[present]
            other, earlier = furthest.setdefault(channel, (label, series))
            if other != label and _disagree(channel, *earlier, *series):
                both = f"{printable(other)} and {printable(label)}"
                return f"{both} give different {printable(channel)} at the same times"
            if series[0][-1] > earlier[0][-1]:
                furthest[channel] = label, series
    return None


def _disagree(
    channel: str, times_s: np.ndarray, values: np.ndarray, other_s: np.ndarray, others: np.ndarray
) -> bool:
    """Whether a second series differs from the first, where both have readings."""
    step_s = np.median(np.diff(times_s)) if len(times_s) > 1 else 0.0
    after = np.searchsorted(times_s, other_s).clip(max=len(times_s) - 1)
    inside = (other_s >= times_s[0]) & (other_s <= times_s[-1])
    in_no_gap = times_s[after] - times_s[after - 1] <= _GAP_STEPS * step_s
    among = inside & ((times_s[after] == other_s) | in_no_gap)
    expected = np.interp(other_s, times_s, values)
    close = np.isclose(expected, others, rtol=_ROUNDING, atol=describe(channel).resolution / 2)
    differing_s = other_s[among & ~close]
    if 2 * len(differing_s) <= among.sum():
        return False
    in_most_of_a_series = 2 * len(differing_s) > min(len(times_s), len(other_s))
    return in_most_of_a_series or bool(np.ptp(differing_s) > _SEAM_S)


def merge(blocks: Sequence[Readings], say: Say) -> Readings:
    """One row for each reading, in order of time."""
    rows = _by_time(blocks, say)
    joined = rows.joined()
    if len(joined) < len(rows):
        say("channels that were stamped a moment apart were joined into one row")
    return joined


def _by_time(blocks: Sequence[Readings], say: Say) -> Readings:
    """One row for each time. Where one repeats, a channel's first value stays, as it does live."""
    steps = [np.diff(block.times_s) for block in blocks]
    if any((step < 0).any() for step in steps):
        say("rows were not in order of time, and were sorted")
    if len(blocks) == 1 and (steps[0] > 0).all():
        return blocks[0]

    times_s = np.unique(np.concatenate([block.times_s for block in blocks]))
    channels = tuple(dict.fromkeys(channel for block in blocks for channel in block.channels))
    values = np.full((len(times_s), len(channels)), np.nan)
    labels = np.full(len(times_s), np.nan)
    maintenance = np.zeros(len(times_s), bool)
    repeated = np.zeros(len(times_s), bool)
    conflicting = np.zeros(len(times_s), bool)
    for block in blocks:
        rows = np.searchsorted(times_s, block.times_s)
        for channel, offered in zip(block.channels, block.values.T):
            present = ~np.isnan(offered)
            places = rows[present]
            offered = offered[present]
            kept = values[:, channels.index(channel)]
            distinct, first, counts = np.unique(places, return_index=True, return_counts=True)
            free = np.isnan(kept[distinct])
            kept[distinct[free]] = offered[first[free]]
            repeated[distinct[~free | (counts > 1)]] = True
            conflicting[places[kept[places] != offered]] = True
        if block.labels is not None:
            np.fmax.at(labels, rows, block.labels)
        if block.maintenance is not None:
            maintenance[rows[block.maintenance]] = True

    if repeated.any():
        say(f"{plural(repeated.sum(), 'time')} came more than once, and each was made one row")
    if conflicting.any():
        example = format_time(times_s[conflicting][0])
        say(
            f"at {conflicting.sum():,} of them the values differ, as at {example}; "
            "the first of each was kept"
        )
    labelled = any(block.labels is not None for block in blocks)
    marked = maintenance if maintenance.any() else None
    return Readings(
        blocks[0].station, channels, times_s, values, marked, labels if labelled else None
    )
