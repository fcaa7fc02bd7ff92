"""Arguments that several commands share."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Sequence

import click

from aglnn_edge.errors import InputError

INPUT_FILE = click.Path(dir_okay=False, path_type=Path)
OUTPUT_FILE = click.Path(dir_okay=False, writable=True, path_type=Path)

model_option = click.option(
    "--model",
    "model_path",
    type=click.Path(path_type=Path),
    help="A model bundle. Default: the starter model.",
)
config_option = click.option(
    "--config", "config_path", type=INPUT_FILE, envvar="AGLNN_CONFIG", help="The site.toml."
)
backend_option = click.option(
    "--backend",
    type=click.Choice(["auto", "cpu", "tensorrt"]),
    default="auto",
    show_default=True,
    help="What runs the network. auto takes the faster one that gives the right scores.",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def refuse_overwriting(outputs: Sequence[Path | None], inputs: Sequence[Path | None]) -> None:
    """Refuse an output that is also an input, or another output."""
    taken = [path for path in inputs if path]
    for path in filter(None, outputs):
        if path.exists() and not path.is_file():  # such as /dev/stdout
            continue
        if any(_is_same_file(path, other) for other in taken):
            raise InputError(
                f"{path} would be overwritten, and this command uses it; give another name"
            )
        taken.append(path)


def _is_same_file(path: Path, other: Path) -> bool:
    if path.exists() and other.exists():
        return path.samefile(other)
    return os.path.realpath(path) == os.path.realpath(other)
