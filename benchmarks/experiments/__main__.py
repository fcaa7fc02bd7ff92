"""The paper's experiments on a folder of cases: `python benchmarks/experiments CASES`.

See docs/research/experiments.md.
"""

from __future__ import annotations

from pathlib import Path

import click
import pages
from cases import SEEDS, Setup
from trials import read_results, run_missing
from variants import TABLES

DOCS = Path(__file__).parents[2] / "docs"
# Far less than the paper's training, so that the whole set takes about an hour of CPU time.
EPOCHS = 16
HISTORY_ROWS = 10_000


@click.command()
@click.argument(
    "cases", required=False, type=click.Path(exists=True, file_okay=False, path_type=Path)
)
@click.option(
    "--out",
    default="build/experiments",
    show_default=True,
    type=click.Path(file_okay=False, path_type=Path),
)
@click.option(
    "--only", multiple=True, type=click.Choice(list(TABLES)), help="Run this table alone."
)
@click.option(
    "--basin", "basins", multiple=True, metavar="WORD,...", help="Leave these cases out together."
)
@click.option("--jobs", default=2, show_default=True, type=click.IntRange(min=1))
@click.option("--docs", is_flag=True, help="Also rewrite the tables and the plot in docs/.")
def main(
    cases: Path | None,
    out: Path,
    only: tuple[str, ...],
    basins: tuple[str, ...],
    jobs: int,
    docs: bool,
) -> None:
    """Each folder in CASES holds history.csv.gz, live.csv.gz and truth.csv.gz.

    With no CASES, it makes a tiny simulated run. What is in OUT/results.csv is not run again.
    """
    groups = tuple(tuple(words.split(",")) for words in basins)
    if cases:
        setup = Setup(cases, groups, EPOCHS, HISTORY_ROWS, SEEDS)
    else:
        setup = Setup(None, groups, epochs=1, history_rows=0, seeds=SEEDS[:1])
    if not setup.cases:
        raise click.UsageError(f"no folder in {cases} has a truth.csv.gz")
    path = out / "results.csv"
    if set(read_results(path)["setup"]) - {setup.fingerprint}:
        raise click.UsageError(f"{path} is from other cases or settings; choose another --out")
    out.mkdir(parents=True, exist_ok=True)
    titles = [title for title in TABLES if not only or title in only]
    names = list(dict.fromkeys(name for title in titles for name in TABLES[title]))
    for line in run_missing(setup, names, path, jobs):
        click.echo(line, err=True)
    results = read_results(path)
    tables = pages.tables(results)
    for title in titles:
        click.echo(f"## {title}\n\n{tables[title]}")
    pages.plot(results, DOCS / "images/experiments.png" if docs else out / "experiments.png")
    if docs:
        pages.fill_in(DOCS / "research" / "experiments.md", results)


if __name__ == "__main__":
    main()
