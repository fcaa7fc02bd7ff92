"""Tables and a plot, made from results.csv."""

from __future__ import annotations

import re
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure
from measures import MEASURES
from variants import TABLES

HEADINGS = dict(
    zip(MEASURES, ("precision", "recall", "F1", "ROC-AUC", "PR-AUC", "caught"), strict=True)
)
_MARKED = re.compile(r"(<!-- table: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)


def tables(results: pd.DataFrame) -> dict[str, str]:
    """Markdown. A figure is the mean over cases, then over seeds, ± its standard deviation over seeds."""
    made = {}
    for title, variants in TABLES.items():
        rows = [["variant", "cases", *HEADINGS.values()], ["---", *["---:"] * (len(MEASURES) + 1)]]
        for name in variants:
            for part, found in results[results["variant"] == name].groupby("part", sort=False):
                seeds = found.groupby("seed")[list(MEASURES)].mean()
                cells = [
                    f"{s.mean():.3f}" + f" ± {s.std():.3f}" * (len(s) > 1) for _, s in seeds.items()
                ]
                rows.append(
                    [f"{name}: {part}" if part else name, str(found["case"].nunique()), *cells]
                )
        made[title] = "".join(f"| {' | '.join(row)} |\n" for row in rows)
    return made


def fill_in(page: Path, results: pd.DataFrame) -> None:
    made = tables(results)
    text = _MARKED.sub(
        lambda match: match[1] + made[match[2]] + match[3], page.read_text(encoding="utf-8")
    )
    page.write_text(text, encoding="utf-8")


def plot(results: pd.DataFrame, path: Path) -> None:
    """The main comparison: a bar for the mean, a dot for each seed."""
    seeds = (
        results[results["variant"].isin(TABLES["baselines"])]
        .groupby(["variant", "seed"])[list(MEASURES)]
        .mean()
    )
    means = seeds.groupby("variant").mean().sort_values("pr_auc")
    figure = Figure(figsize=(8, 4.2), layout="constrained")
    for axes, measure in zip(figure.subplots(1, 2, sharey=True), ("pr_auc", "caught"), strict=True):
        axes.barh(
            means.index,
            means[measure],
            color=["#1f6fb2" if n == "AG-LNN" else "#b8c4cf" for n in means.index],
        )
        axes.plot(
            seeds[measure].to_numpy(), seeds.index.get_level_values("variant"), "k.", markersize=4
        )
        axes.set(xlabel=f"{HEADINGS[measure]}, mean over cases (dots: seeds)", xlim=(0, 1))
        axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=110)
