"""Runs each variant with each of its seeds, and keeps what is done in results.csv."""

from __future__ import annotations

import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from functools import cache
from multiprocessing import get_context
from pathlib import Path

import pandas as pd
from cases import Setup
from measures import MEASURES
from threadpoolctl import threadpool_limits
from variants import VARIANTS

from aglnn_edge.host.disk import replacing

COLUMNS = ["setup", "variant", "seed", "cpu_s", "part", "case", *MEASURES]


def read_results(path: Path) -> pd.DataFrame:
    if not path.exists():
        return pd.DataFrame(columns=COLUMNS)
    return pd.read_csv(path, dtype={"setup": str, "part": str, "case": str}, keep_default_na=False)


def run_missing(setup: Setup, names: Sequence[str], path: Path, jobs: int) -> Iterator[str]:
    """Run the trials that `path` lacks, and yield a line of progress as each is saved.

    They go seed by seed, so that a worker can keep its dataset.
    """
    rows = read_results(path).to_dict("records")
    done = {(row["variant"], row["seed"]) for row in rows}
    trials = [
        (name, seed)
        for seed in setup.seeds
        for name in names
        if (VARIANTS[name].repeated or seed == setup.seeds[0]) and (name, seed) not in done
    ]
    pool = ProcessPoolExecutor(jobs, get_context("spawn"))
    try:
        futures = {pool.submit(_run, setup, *trial): trial for trial in trials}
        for count, future in enumerate(as_completed(futures), 1):
            rows += future.result()
            with replacing(path) as draft:
                pd.DataFrame(rows, columns=COLUMNS).to_csv(draft, index=False)
            name, seed = futures[future]
            yield f"[{count}/{len(trials)}] {name}, seed {seed}"
    finally:
        pool.shutdown(cancel_futures=True)


def _run(setup: Setup, name: str, seed: int) -> list[dict[str, object]]:
    setup = _first_equal(setup)
    start_s = time.process_time()
    with threadpool_limits(1):
        found = [scored.measure() for scored in VARIANTS[name].run(setup, seed)]
    trial = {
        "setup": setup.fingerprint,
        "variant": name,
        "seed": seed,
        "cpu_s": round(time.process_time() - start_s),
    }
    return [trial | row for row in found if row]


@cache
def _first_equal(setup: Setup) -> Setup:
    """The first equal setup that this worker was sent, which has its cases and features cached."""
    return setup
