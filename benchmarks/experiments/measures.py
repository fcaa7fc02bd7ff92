"""From scores to figures, the same way for every variant."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from aglnn_edge.evaluation import measures

MEASURES = ("precision", "recall", "f1", "roc_auc", "pr_auc", "caught")


class Scored(NamedTuple):
    case: str
    score: np.ndarray
    truth: np.ndarray  # NaN for rows that do not count
    part: str = ""  # a variant may give several results for a case: one per stage, say

    def measure(self) -> dict[str, object] | None:
        """Precision, recall and F1 are at the threshold of `caught`, so all variants get as many false alarms."""
        counted = ~np.isnan(self.truth)
        score, label = np.nan_to_num(self.score[counted], nan=-1e9), self.truth[counted] > 0
        quiet = measures.quiet_rows(label)
        if not label.any() or not quiet.any():
            return None
        found = measures.measure(
            score, score > measures.threshold_for(score, quiet), label, interval_s=1
        )
        return {
            "part": self.part,
            "case": self.case,
            **{name: round(found[name] or 0.0, 4) for name in MEASURES},
        }
