"""`aglnn-edge export`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from aglnn_edge.cli.options import INPUT_FILE, OUTPUT_FILE
from aglnn_training.progress import figure, showing_progress

if TYPE_CHECKING:
    from aglnn_edge.model.bundle import Bundle
    from aglnn_export.export import Stage, Variant
    from aglnn_training.run import Run

_ROW = "{:<14}{:>11}{:>11}{:>15}{:>9}{:>9}{:>17}{:>14}"
_SIZE_HEADINGS = ("stored", "non-zero", "FLOPs/window")
_METRIC_HEADINGS = ("PR-AUC", "ROC-AUC", "next-step error", "3-hour error")

variant_option = click.option(
    "--variant", type=click.Choice(["light", "full"]), default="light", show_default=True
)


@click.command()
@click.argument("run_folder", metavar="RUN", type=click.Path(path_type=Path))
@click.option(
    "--out", required=True, type=OUTPUT_FILE, help="The bundle to write, such as model.aglnn."
)
@variant_option
@click.option(
    "--engine", type=click.Choice(["tensorrt"]), help="Also build and check an engine for this GPU."
)
@click.option(
    "--against",
    type=INPUT_FILE,
    help="The bundle in use now, to compare with. Default: the starter model.",
)
def export(
    run_folder: Path, out: Path, variant: Variant, engine: str | None, against: Path | None
) -> None:
    """Make a model bundle from the training run in the folder RUN, and say what it changes."""
    from aglnn_edge.model import STARTER_PATH
    from aglnn_edge.model.bundle import read_bundle, write_bundle
    from aglnn_export.compare import report
    from aglnn_training.run import Run

    run = Run.load(run_folder)
    old = read_bundle(against or STARTER_PATH)
    bundle, stages = export_with_progress(run, variant)
    write_bundle(bundle, out)
    old_name = against.name if against else "the starter"
    for steps in run.stations:
        for line in report(old, bundle, old_name, steps, run.settings.config(steps.station)):
            click.echo(line)
    click.echo(f"\n{stages}")
    click.echo(
        f"Wrote {out}: model {bundle.id}, checked against torch and the operators of TensorRT 8.5."
    )
    if engine:
        from aglnn_edge.model.tensorrt import build_engine

        click.echo(f"Built {build_engine(bundle)}")


def export_with_progress(run: Run, variant: Variant) -> tuple[Bundle, str]:
    """The bundle, and a table of each stage's size and validation metrics."""
    from aglnn_export import export as exporting

    stages: list[Stage] = []
    with showing_progress("fine-tuning") as report:
        bundle = exporting.export(run, variant, stages.append, report)
    lines = [_ROW.format("stage", *_SIZE_HEADINGS, *_METRIC_HEADINGS)]
    for stage in stages:
        counts = [f"{count:,}" for count in stage.size.values()]
        metrics = [figure(value) for value in stage.validation.values()]
        lines.append(_ROW.format(stage.name, *counts, *metrics))
    if variant == "light":
        full, light = stages[0].size, stages[-1].size
        parameters, flops = (1 - light[name] / full[name] for name in ("parameters", "flops"))
        lines.append(
            f"Light has {parameters:.0%} fewer stored parameters and {flops:.0%} fewer FLOPs."
        )
    return bundle, "\n".join(lines)
