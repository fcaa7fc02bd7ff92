"""Shows training's progress on stderr: a bar in a terminal, or a line now and then in a log."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

if TYPE_CHECKING:
    from aglnn_training.fit import Record, Report


def figure(value: float | None) -> str:
    return "-" if value is None else f"{value:.3f}"


@contextmanager
def showing_progress(title: str) -> Iterator[Report]:
    """Gives the function that training is to call after each epoch."""
    console = Console(stderr=True)
    columns = (
        TextColumn(title),
        BarColumn(),
        MofNCompleteColumn(),
        TimeRemainingColumn(),
        TextColumn("{task.description}"),
    )
    bar = Progress(*columns, console=console, disable=not console.is_terminal, transient=True)
    task = bar.add_task("", total=None)

    def report(record: Record, epochs: int) -> None:
        bar.update(task, advance=1, total=epochs)
        if "validation_pr_auc" not in record:
            return
        loss, pr_auc = figure(record["loss"]), figure(record["validation_pr_auc"])
        news = f"loss {loss}, validation PR-AUC {pr_auc}"
        bar.update(task, description=news)
        if not console.is_terminal:
            console.out(f"{title}: epoch {record['epoch']} of {epochs}, {news}", highlight=False)

    with bar:
        yield report
