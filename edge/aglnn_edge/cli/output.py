"""What commands print: remarks, JSON, tables and progress."""

from __future__ import annotations

import sys
from typing import Iterable, Sequence, TypeVar

import click
import msgspec

from aglnn_edge.wording.text import escaped

T = TypeVar("T")


def echo_remark(text: str) -> None:
    click.echo(escaped(text), err=True)


def echo_json(value: object) -> None:
    click.echo(msgspec.json.format(msgspec.json.encode(value)).decode())


def echo_table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    """Print plain columns that grep can read. No cell can move the cursor or start a new line."""
    from rich.cells import cell_len

    lines = [list(map(_cell_text, row)) for row in (header, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines)]
    for line in lines:
        padded = [cell + " " * (width - cell_len(cell)) for cell, width in zip(line, widths)]
        click.echo("  ".join(padded).rstrip())


def _cell_text(cell: object) -> str:
    return "-" if cell in (None, "") else escaped(str(cell))


def progress(items: Iterable[T], total: int, what: str) -> Iterable[T]:
    """The items, with a progress bar on stderr if that is a terminal."""
    from rich.console import Console
    from rich.progress import track

    console = Console(stderr=True)
    is_terminal = sys.stderr.isatty()
    return track(items, what, total, console=console, transient=True, disable=not is_terminal)
