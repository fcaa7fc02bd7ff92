from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Iterator

import click
import msgspec

from aglnn_edge.cli.live import DefaultGroup, service_options
from aglnn_edge.cli.options import INPUT_FILE, json_option, model_option
from aglnn_edge.cli.output import echo_json, echo_remark, echo_table
from aglnn_edge.config import SiteConfig
from aglnn_edge.mqtt.topics import decode_name
from aglnn_edge.store.admin import list_installs, roll_back, tell_service
from aglnn_edge.store.connection import transaction
from aglnn_edge.store.reader import Queries
from aglnn_edge.store.state_dir import make_private
from aglnn_edge.times import format_time
from aglnn_edge.wording.text import escaped, listed

if TYPE_CHECKING:
    from aglnn_edge.model import Model

station_option = click.option(
    "--station",
    callback=lambda _context, _option, name: name and decode_name(name),
    help="Default: all stations.",
)


@click.group(cls=DefaultGroup)
def model() -> None:
    """Install, list and roll back the service's models, while it runs or not.

    Alone, it lists them.
    """


@model.command("list")
@json_option
@service_options
def list_models(as_json: bool, site: SiteConfig, folder: Path) -> None:
    """List the installs, newest first, and the models in use."""
    with Queries(folder) as queries:
        installs = [
            [each.model, each.station, each.file, format_time(round(each.time_s)), each.withdrawn]
            for each in list_installs(queries)
        ]
        in_use: dict[tuple[str, str], list[str]] = {}
        for status in sorted(queries.stations(), key=lambda status: status.station):
            in_use.setdefault((status.model, status.model_source), []).append(status.station)
    header = ["model", "station", "file", "installed", "withdrawn"]
    if as_json:
        using = [
            {"model": name, "source": source, "stations": users}
            for (name, source), users in in_use.items()
        ]
        echo_json({"installs": [dict(zip(header, row)) for row in installs], "in_use": using})
        return
    if installs:
        rows = [[name, station or "(all)", *rest] for name, station, *rest in installs]
        echo_table([word.upper() for word in header], rows)
    else:
        click.echo("No model has been installed.")
    if in_use:
        click.echo()
        rows = [[name, source, listed(users)] for (name, source), users in in_use.items()]
        echo_table(["IN USE", "SOURCE", "STATIONS"], rows)


@model.command()
@click.argument("file", type=click.Path(path_type=Path))
@station_option
@service_options
def install(file: Path, station: str | None, site: SiteConfig, folder: Path) -> None:
    """Try a bundle on recent readings, then swap it in with no new warm-up.

    FILE may also be a folder of STATION.aglnn files.
    """
    from aglnn_edge.model.folder import bundle_name, bundles_in
    from aglnn_edge.service.trial import try_and_install

    make_private(folder)
    with transaction(folder), Queries(folder) as queries:  # makes the store, before the first `run`
        files = bundles_in(file, [status.station for status in queries.stations()])
    if station:
        files = {station: files.get(None) or file / bundle_name(station)}
    click.echo(try_and_install(folder, site, files, echo_remark))


@model.command()
@station_option
@service_options
def rollback(station: str | None, site: SiteConfig, folder: Path) -> None:
    """Go back to the model that was in use before the last install."""
    withdrawn = roll_back(folder, station)
    where = escaped(station or "all stations")
    click.echo(f"rolled back {withdrawn.model} for {where}; {tell_service(folder)}")


@click.command()
@click.argument("model_path", metavar="[MODEL]", type=INPUT_FILE, required=False)
@json_option
def inspect(model_path: Path | None, as_json: bool) -> None:
    """Check a model bundle and describe it. Default: the starter model."""
    from aglnn_edge.model import load_model

    model = load_model(model_path, "cpu")
    if as_json:
        echo_json({"id": model.id, **msgspec.to_builtins(model.manifest)})
        return
    for name, text in _facts(model):
        click.echo(escaped(f"{name + ':':<28}{text}"))


def _facts(model: Model) -> Iterator[tuple[str, str]]:
    """The name and the text of each line that describes a model."""
    manifest = model.manifest
    kind = f"AG-LNN {manifest.variant}, {manifest.recipe} recipe"
    yield "model", f"{model.id}: {kind}, bundle format {manifest.format}"
    method = f"{manifest.solver} solver, {manifest.score} score"
    yield "network", f"hidden size {manifest.hidden}, {method}"
    channels = ", ".join(slot.channel for slot in manifest.features.slots)
    yield "channels", channels or "any, from 1 to 16"
    for name, count in manifest.size.items():
        yield name.replace("_", "-"), f"{count:,}"
    thresholds = manifest.thresholds
    yield "thresholds", f"orange {thresholds.orange:.2f}, red {thresholds.red:.2f}"
    for name, figure in manifest.metrics.items():
        if figure is not None:
            yield name.replace("_", " "), f"{figure:.3f}"
    for name, value in manifest.origin.items():
        if name != "stations":
            yield name.replace("_", " "), str(value)
    for station in manifest.origin.get("stations", []):
        yield "trained on", "{station}: {rows:,} rows, {from} to {to}".format(**station)


@click.group()
def engine() -> None:
    """Build a TensorRT engine on this board."""


@engine.command()
@model_option
@click.option(
    "--force", is_flag=True, help="Build and time it again, as after a change of power mode."
)
def build(model_path: Path | None, force: bool) -> None:
    """Build a model's engine, and cache it.

    It is checked against the reference scores, and raced against the CPU.
    """
    from aglnn_edge.model import STARTER_PATH, engines, tensorrt
    from aglnn_edge.model.bundle import read_bundle

    bundle = read_bundle(model_path or STARTER_PATH)
    tensorrt.engine_path(bundle)  # fails here, before the promise below, where there is no TensorRT
    click.echo("Building the engine, unless it is cached. This can take minutes.", err=True)
    path = tensorrt.build_engine(bundle, force=force)
    race = engines.races(bundle)[path]
    winner = "TensorRT" if race.tensorrt_wins else "the CPU"
    click.echo(
        f"It gives the reference scores, and {race}. From its next start, auto takes {winner}.",
        err=True,
    )
    click.echo(path)
