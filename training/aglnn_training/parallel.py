"""Makes training data on the other cores, a little ahead of its use."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator
from itertools import count
from typing import Any, TypeVar

import numpy as np
from torch.utils.data import DataLoader, Dataset

Argument = TypeVar("Argument")
Made = TypeVar("Made")

MAX_WORKERS = 15  # more would outrun one GPU


def in_parallel(make: Callable[[Argument], Made], arguments: Iterable[Argument]) -> Iterator[Made]:
    """Like `map`, in worker processes. `arguments` may be endless."""
    workers = min((os.cpu_count() or 1) - 1, MAX_WORKERS)
    loader = DataLoader(
        _Calls(make), batch_size=None, sampler=arguments, num_workers=workers, collate_fn=_unchanged
    )
    return iter(loader)


def random_draws(
    make: Callable[[np.random.Generator], Made], rng: np.random.Generator
) -> Iterator[Made]:
    """Endless results of `make`. Each has its own seed, so the number of cores changes none."""
    seed = int(rng.integers(2**63))
    return in_parallel(make, (np.random.default_rng([seed, index]) for index in count()))


class _Calls(Dataset):
    def __init__(self, make: Callable[[Any], Any]) -> None:
        self._make = make

    def __getitem__(self, argument: Any) -> Any:
        return self._make(argument)


def _unchanged(made: Any) -> Any:
    return made
