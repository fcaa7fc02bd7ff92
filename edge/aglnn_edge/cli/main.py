"""The `aglnn-edge` command. Nothing is imported until its command is called, so help is instant."""

from __future__ import annotations

import importlib
import sys
from typing import NamedTuple, NoReturn

import click

from aglnn_edge import __version__
from aglnn_edge.errors import AglnnError, InputError

ENTRY_POINT_GROUP = "aglnn_edge.commands"


class Listing(NamedTuple):
    summary: str
    extra: str | None = None  # the optional install that the command needs
    module: str | None = None  # in cli/, if it has another name than the command


SECTIONS = {
    "Try it": {
        "demo": Listing("Watch simulated stations go through the real service.", "demo"),
        "simulate": Listing("Write a labelled series of simulated readings."),
    },
    "Files": {
        "score": Listing("Score a file of readings."),
        "report": Listing("Write a file's or a board's record as one HTML page."),
        "evaluate": Listing("Measure detection against a file's labels."),
        "convert": Listing("Turn an instrument's export into a clean table."),
    },
    "Live service": {
        "init": Listing("Write a commented site.toml."),
        "run": Listing("Score readings from an MQTT broker."),
        "status": Listing("Show how each station is doing."),
        "events": Listing("List, acknowledge and mark events."),
        "history": Listing("Show, export or import readings, figures, visits and the log."),
        "maintenance": Listing(
            "Pause a station's water events while you work on it.", module="events"
        ),
        "discover": Listing("Listen to a broker and suggest [[source]] blocks."),
        "poll": Listing("Read Modbus instruments and publish their readings.", "modbus"),
        "replay": Listing("Publish a file as a sensor would."),
        "notify": Listing("Send a test notification."),
    },
    "Models": {
        "train": Listing("Fit AG-LNN to a station's history.", "train"),
        "export": Listing("Make a model bundle from a training run.", "train"),
        "inspect": Listing("Describe a model bundle.", module="model"),
        "model": Listing("Install, list and roll back the service's models."),
        "fleet": Listing("Train one model per station.", "fleet"),
    },
    "Boards": {
        "provision": Listing("Write an offline install kit for a board."),
        "doctor": Listing("Check an installation and say how to fix it."),
        "keygen": Listing("Make the key that signs updates."),
        "push": Listing("Send boards a model, station settings or software over MQTT."),
        "dashboard": Listing("Serve one dashboard for all boards on a broker."),
        "backup": Listing("Write all that a board knows to one file."),
        "restore": Listing("Bring a new card up as the old board.", module="backup"),
        "engine": Listing("Build a TensorRT engine on this board.", "tensorrt", module="model"),
        "bench": Listing("Time the detector on this machine."),
    },
}
COMMANDS = {name: listing for section in SECTIONS.values() for name, listing in section.items()}


class LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, name: str) -> click.Command | None:
        return _load(name) if name in COMMANDS else None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, COMMANDS))
        for title, section in SECTIONS.items():
            with formatter.section(title):
                rows = [(name.ljust(width), listing.summary) for name, listing in section.items()]
                formatter.write_dl(rows)

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except ModuleNotFoundError as error:
            name = ctx.invoked_subcommand or ""
            extra = COMMANDS[name].extra if name in COMMANDS else None
            if extra is None:
                raise
            advice = f"in the source folder, run: pip install '.[{extra}]'"
            _fail(AglnnError(f"{name} needs {error.name}; {advice}"))
        except AglnnError as error:
            _fail(error)
        except MemoryError:
            advice = "use a larger machine, or give it less at a time"
            _fail(AglnnError(f"there is not enough memory for this; {advice}"))
        except BrokenPipeError:
            raise  # click ends quietly when the reader of a pipe leaves
        except OSError as error:
            if error.filename:
                _fail(InputError(f"{error.filename}: {error.strerror}"))
            _fail(AglnnError(str(error)))


def _load(name: str) -> click.Command:
    """The command of that name in `cli/`, or else another package's entry point."""
    module = f"{__package__}.{COMMANDS[name].module or name}"
    try:
        return getattr(importlib.import_module(module), name)
    except ModuleNotFoundError as error:
        if error.name != module:
            raise
    from importlib.metadata import distribution

    points = distribution("aglnn-edge").entry_points
    ours = {point.name: point for point in points if point.group == ENTRY_POINT_GROUP}
    return ours[name].load()


def _fail(error: AglnnError) -> NoReturn:
    click.echo(f"error: {error}", err=True)
    sys.exit(error.exit_status)


@click.group("aglnn-edge", cls=LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="aglnn-edge")
def main() -> None:
    """Say when the water is harmful, soon will be or has changed, or a probe has failed."""
