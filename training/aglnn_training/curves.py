"""A run's learning curves, as a table and a picture."""

from __future__ import annotations

from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from aglnn_training.fit import Fit

PANELS = {
    "Training loss": ("loss", "event", "forecast"),
    "Validation ranking": ("validation_pr_auc", "validation_roc_auc"),
    "Validation forecast error": ("validation_forecast_error",),
}


def write_curves(fit: Fit, folder: Path) -> None:
    table = pd.DataFrame(fit.curve)
    table.to_csv(folder / "curves.csv", index=False, float_format="%.6g")
    figure = Figure(figsize=(12, 3.5), layout="constrained")
    for axes, (title, names) in zip(figure.subplots(1, len(PANELS)), PANELS.items(), strict=True):
        for name in table.columns.intersection(names):
            known = table.dropna(subset=name)
            legend = name.removeprefix("validation_").replace("_", " ")
            axes.plot(known["epoch"], known[name], ".-", label=legend)
        axes.axvline(fit.best_epoch, color="grey", linestyle=":", label="kept")
        axes.set(title=title, xlabel="epoch")
        axes.legend()
    figure.savefig(folder / "curves.png", dpi=100)
