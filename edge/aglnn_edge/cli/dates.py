"""The --from and --to options of the commands that hand in a period's record."""

from __future__ import annotations

import functools
from datetime import date, datetime
from typing import Any, Callable

import click

from aglnn_edge.record.dates import Dates


def date_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add --from and --to. The command gets them as one argument, `dates`."""

    @click.option(
        "--from",
        "first",
        metavar="DATE",
        callback=_read_date,
        help="The first day, in the station's zone.",
    )
    @click.option(
        "--to", "last", metavar="DATE", callback=_read_date, help="The last day. It counts too."
    )
    @functools.wraps(command)
    def with_dates(first: date | None, last: date | None, **arguments: Any) -> None:
        command(dates=Dates(first, last), **arguments)

    return with_dates


def _read_date(_context: click.Context, _option: click.Parameter, text: str | None) -> date | None:
    if text is None:
        return None
    try:
        return datetime.strptime(text.strip(), "%Y-%m-%d").date()
    except ValueError:
        raise click.BadParameter(
            f"{text!r} is no date; write year, month and day, as in 2026-05-01"
        ) from None
