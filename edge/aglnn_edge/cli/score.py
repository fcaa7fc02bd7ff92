from __future__ import annotations

import os
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING

import click
import msgspec

from aglnn_edge.cli.options import OUTPUT_FILE, refuse_overwriting
from aglnn_edge.cli.output import echo_remark
from aglnn_edge.cli.scoring import Job, scoring_options
from aglnn_edge.wording.text import plural

if TYPE_CHECKING:
    from aglnn_edge.config import SiteConfig
    from aglnn_edge.detect import Detector
    from aglnn_edge.messages import Event


@click.command()
@scoring_options
@click.option("--out", required=True, type=OUTPUT_FILE, help="The CSV of scores to write.")
@click.option(
    "--events",
    "events_path",
    type=OUTPUT_FILE,
    help="Also write events: FILE.csv, or else JSON lines.",
)
@click.option(
    "--detail",
    is_flag=True,
    help="Add each channel's value, expected value, band, QC flag and forecasts.",
)
def score(job: Job, out: Path, events_path: Path | None, detail: bool) -> None:
    """Score each reading in FILE as the live service would."""
    from aglnn_edge.cli.score_table import ScoreTable
    from aglnn_edge.detect.river import River
    from aglnn_edge.host.disk import replacing

    refuse_overwriting([out, events_path], job.inputs)
    stations = job.read()
    river = River(job.site)
    # Both files are begun before the long work, so that a bad path is refused at once.
    with replacing(out) as scores_draft, replacing(events_path or Path(os.devnull)) as events_draft:
        with scores_draft.open("w", encoding="utf-8", newline="") as file:
            table = ScoreTable(file, stations, detail)
            for readings, detector in job.detectors(stations):
                for results in river.stream(detector, readings):
                    table.write(results)
                _tell_problems(readings.station, detector)
        revisions = river.replay()
        if events_path:
            as_csv = events_path.suffix.lower() == ".csv"
            _write_events(events_draft, revisions, job.site, as_csv=as_csv)
    hint = "; --events FILE lists them" if revisions and not events_path else ""
    steps = plural(table.row_count, "step")
    click.echo(f"Scored {steps} into {out}: {_count_by_kind(revisions)}{hint}.", err=True)


def _tell_problems(station: str, detector: Detector) -> None:
    unwarmed = ["too few readings to finish warming up"] if detector.warmup_left else []
    for remark in detector.problems() + unwarmed:
        echo_remark(f"{station}, at the end: {remark}")


def _write_events(path: Path, revisions: list[Event], site: SiteConfig, *, as_csv: bool) -> None:
    """Write a row for each event as it last stood, or else a line of JSON for each revision."""
    from aglnn_edge.web.event_table import as_stored, write_events

    with path.open("wb") as file:
        if as_csv:
            write_events(file, as_stored(revisions), site)
        else:
            file.write(msgspec.json.Encoder().encode_lines(revisions))


def _count_by_kind(revisions: list[Event]) -> str:
    """As in "2 sensor events, 5 water events"."""
    last_kinds = {event.id: event.kind for event in revisions}
    counts = sorted(Counter(last_kinds.values()).items())
    return ", ".join(plural(count, f"{kind} event") for kind, count in counts) or "no events"
