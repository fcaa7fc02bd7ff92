from __future__ import annotations

import os
from collections import Counter
from pathlib import Path

import click
import msgspec

from aglnn_edge.cli.options import OUTPUT_FILE, refuse_overwriting
from aglnn_edge.cli.output import echo_remark
from aglnn_edge.cli.scoring import Job, scoring_options
from aglnn_edge.wording.text import plural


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
    from aglnn_edge.web.event_table import as_stored, write_events

    refuse_overwriting([out, events_path], job.inputs)
    stations, river, steps = job.read(), River(job.site), 0
    with replacing(out) as scores_draft, replacing(events_path or Path(os.devnull)) as events_draft:  # noqa: SIM117
        with scores_draft.open("w", encoding="utf-8", newline="") as scores, events_draft.open(
            "wb"
        ) as events:
            table = ScoreTable(scores, stations, detail)
            for readings, detector in job.detectors(stations):
                for results in river.stream(detector, readings):
                    table.write(results)
                    steps += len(results)
                unwarmed = ["too few readings to finish warming up"] if detector.warmup_left else []
                for remark in detector.problems() + unwarmed:
                    echo_remark(f"{readings.station}, at the end: {remark}")
            latest = as_stored(revisions := river.replay())
            if events_path and events_path.suffix.lower() == ".csv":
                write_events(events, latest, job.site)
            else:
                events.write(msgspec.json.Encoder().encode_lines(revisions))
    kinds = Counter(stored.event.kind for stored in latest)
    found = (
        ", ".join(plural(count, f"{kind} event") for kind, count in sorted(kinds.items()))
        or "no events"
    )
    hint = "; --events FILE lists them" if kinds and not events_path else ""
    click.echo(f"Scored {plural(steps, 'step')} into {out}: {found}{hint}.", err=True)
