"""Tables and a plot, made from results.csv."""

from __future__ import annotations

import re
from collections.abc import Iterable
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure
from measures import MEASURES, mean_and_spread
from variants import TABLES

HEADINGS = {
    "precision": "precision",
    "recall": "recall",
    "f1": "F1",
    "roc_auc": "ROC-AUC",
    "pr_auc": "PR-AUC",
    "caught": "caught",
}
BLUE, GREY = "#1f6fb2", "#b8c4cf"
_MARKED = re.compile(r"(?P<start><!-- table: (?P<title>\w+) -->\n).*?<!-- end -->", re.DOTALL)


def tables(results: pd.DataFrame) -> dict[str, str]:
    """Each table as Markdown, by its title. A figure is the mean over cases, then over seeds."""
    return {title: _table(results, variants) for title, variants in TABLES.items()}


def fill_in(page: Path, results: pd.DataFrame) -> None:
    """Rewrite each table that the page marks with a comment."""
    made = tables(results)

    def filled(match: re.Match[str]) -> str:
        return f"{match['start']}{made[match['title']]}<!-- end -->"

    page.write_text(_MARKED.sub(filled, page.read_text(encoding="utf-8")), encoding="utf-8")


def plot(results: pd.DataFrame, path: Path) -> None:
    """The main comparison: a bar for the mean, a dot for each seed."""
    compared = results[results["variant"].isin(TABLES["baselines"])]
    seeds = compared.groupby(["variant", "seed"])[list(MEASURES)].mean()
    means = seeds.groupby("variant").mean().sort_values("pr_auc")
    colours = [BLUE if name == "AG-LNN" else GREY for name in means.index]
    seed_variants = seeds.index.get_level_values("variant")
    figure = Figure(figsize=(8, 4.2), layout="constrained")
    for axes, measure in zip(figure.subplots(1, 2, sharey=True), ("pr_auc", "caught"), strict=True):
        axes.barh(means.index, means[measure], color=colours)
        axes.plot(seeds[measure].to_numpy(), seed_variants, "k.", markersize=4)
        axes.set(xlabel=f"{HEADINGS[measure]}, mean over cases (dots: seeds)", xlim=(0, 1))
        axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=110)


def _table(results: pd.DataFrame, variants: Iterable[str]) -> str:
    rows = [["variant", "cases", *HEADINGS.values()], ["---", *["---:"] * (len(HEADINGS) + 1)]]
    for name in variants:
        for part, found in results[results["variant"] == name].groupby("part", sort=False):
            by_seed = found.groupby("seed")
            cells = [mean_and_spread(by_seed[measure].mean()) for measure in HEADINGS]
            rows.append([f"{name}: {part}" if part else name, str(found["case"].nunique()), *cells])
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)
