"""From scores to figures, the same way for every variant."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import pandas as pd

from aglnn_edge.evaluation import measures

MEASURES = ("precision", "recall", "f1", "roc_auc", "pr_auc", "caught")
NO_SCORE = -1e9  # a row that got no score ranks last


class Scored(NamedTuple):
    case: str
    score: np.ndarray
    truth: np.ndarray  # NaN for rows that do not count
    part: str = ""  # a variant may give several results for a case: one per stage, say

    def measure(self) -> dict[str, object] | None:
        """A row of results.csv, or None unless there are both events and quiet rows.

        Precision, recall and F1 are at the threshold of `caught`, so that all variants get as many
        false alarms.
        """
        counted = ~np.isnan(self.truth)
        score = np.nan_to_num(self.score[counted], nan=NO_SCORE)
        label = self.truth[counted] > 0
        quiet = measures.quiet_rows(label)
        if not label.any() or not quiet.any():
            return None
        alarm = score > measures.threshold_for(score, quiet)
        found = measures.measure(score, alarm, label, interval_s=1)
        figures = {name: round(found[name] or 0.0, 4) for name in MEASURES}
        return {"part": self.part, "case": self.case, **figures}


def mean_and_spread(by_seed: pd.Series) -> str:
    """The mean, and ± the standard deviation if there are several seeds."""
    if len(by_seed) == 1:
        return f"{by_seed.mean():.3f}"
    return f"{by_seed.mean():.3f} ± {by_seed.std():.3f}"
