"""One run over a fleet: decide what must be made, have the workers make it, and keep each result as it comes."""

from __future__ import annotations

import logging
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from distributed import Client, Future, KilledWorker, LocalCluster, as_completed
from distributed.system import MEMORY_LIMIT

from aglnn_edge.config import SiteConfig
from aglnn_edge.errors import AglnnError, InputError
from aglnn_edge.host.disk import replacing
from aglnn_edge.model.folder import SUFFIX
from aglnn_export.fleet.histories import Histories
from aglnn_export.fleet.registry import Registry
from aglnn_export.fleet.worker import JobResult, TrainingConfig, TrainingJob, run_job

WORKER_BYTES = 2 << 30  # to allow for each local worker
CONNECT_S = 15


class Outcome(NamedTuple):
    station: str
    result: str  # trained, unchanged, kept old or failed
    model: str | None = None
    old: float | None = None
    new: float | None = None
    why: str = ""


class Dispatcher(NamedTuple):
    out: Registry
    baseline: Registry | None
    training: TrainingConfig
    site: SiteConfig
    scheduler: str | None
    workers: int | None

    def run(self, histories: Histories) -> Iterator[Outcome]:
        """Each station's outcome, as soon as it is known."""
        yield from (Outcome(name, "failed", why=why) for name, why in histories.unreadable.items())
        jobs = []
        for name, readings in histories.stations.items():
            try:
                job = self._with_earlier_models(
                    TrainingJob(readings, self.site.station(name), self.training)
                )
            except InputError as error:
                yield Outcome(name, "failed", why=str(error))
                continue
            if job.candidate and job.baseline in (None, job.candidate):
                yield self._keep(job, JobResult(job.candidate))
            else:
                jobs.append(job)
        if jobs:
            yield from self._submit(sorted(jobs, key=lambda job: -len(job.readings)))

    def carry_over(self) -> list[str]:
        """Copy the baseline's bundles that got no successor, so that no station drops back to the starter."""
        found = sorted(self.baseline.folder.glob(f"*{SUFFIX}")) if self.baseline else []
        missing = [path for path in found if not (self.out.folder / path.name).exists()]
        for path in missing:
            with replacing(self.out.folder / path.name) as draft:
                shutil.copyfile(path, draft)
        return [path.name for path in missing]

    def _with_earlier_models(self, job: TrainingJob) -> TrainingJob:
        station, fingerprint = job.readings.station, job.fingerprint()
        job.candidate = self.out.current(station, fingerprint)
        if self.baseline:
            job.baseline = self.baseline.bundle(station)
            job.candidate = job.candidate or self.baseline.current(station, fingerprint)
        return job

    def _submit(self, jobs: list[TrainingJob]) -> Iterator[Outcome]:
        # Jobs go in the task itself, which the scheduler keeps. Scattered data would die with its worker.
        with self._connect(len(jobs)) as client:
            futures = {client.submit(run_job, job, pure=False): job for job in jobs}
            for future in as_completed(list(futures)):
                job, result = futures.pop(future), _result_of(future)
                if isinstance(result, str):
                    yield Outcome(job.readings.station, "failed", why=result)
                else:
                    yield self._keep(job, result)

    def _keep(self, job: TrainingJob, result: JobResult) -> Outcome:
        station, bundle = job.readings.station, result.bundle
        self.out.put(station, job.fingerprint(), bundle)
        status = (
            "unchanged"
            if bundle == job.candidate
            else "kept old"
            if bundle == job.baseline
            else "trained"
        )
        return Outcome(station, status, bundle.id, result.old, result.new)

    @contextmanager
    def _connect(self, stations: int) -> Iterator[Client]:
        if self.scheduler:
            try:
                client = Client(self.scheduler, timeout=CONNECT_S)
            except (OSError, ValueError) as error:
                raise AglnnError(
                    f"cannot reach a Dask scheduler at {self.scheduler}: {error}"
                ) from None
            with client:
                yield client
            return
        affordable = max(1, min(os.cpu_count() or 1, MEMORY_LIMIT // WORKER_BYTES))
        with (
            LocalCluster(
                n_workers=min(self.workers or affordable, stations),
                threads_per_worker=1,
                processes=True,
                memory_limit=None,  # Dask would pause a worker that is over its share, though it has nothing to spill
                host="127.0.0.1",
                scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
                silence_logs=logging.CRITICAL,
            ) as cluster,
            Client(cluster) as client,
        ):
            yield client


def _result_of(future: Future) -> JobResult | str:
    try:
        return future.result()
    except KilledWorker:
        return "every worker that tried it died, perhaps for want of memory"
    except Exception as error:  # whatever one station raises, the others go on
        return f"{type(error).__name__}: {error}"
