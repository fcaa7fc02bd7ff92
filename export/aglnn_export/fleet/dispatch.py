"""One run over a fleet: decide what to make, have workers make it, and keep each result."""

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
from aglnn_edge.readings import Readings
from aglnn_export.fleet.histories import Histories
from aglnn_export.fleet.registry import Registry
from aglnn_export.fleet.worker import JobResult, TrainingConfig, TrainingJob, run_job

WORKER_BYTES = 2 << 30  # to allow for each local worker
CONNECT_S = 15  # to wait for a scheduler


class Outcome(NamedTuple):
    station: str
    result: str  # trained, unchanged, kept old or failed
    model: str | None = None
    old: float | None = None  # PR-AUC, if there was a baseline to compare with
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
        for name, why in histories.unreadable.items():
            yield Outcome(name, "failed", why=why)
        jobs = []
        for name, readings in histories.stations.items():
            try:
                job = self._job_for(readings)
            except InputError as error:
                yield Outcome(name, "failed", why=str(error))
                continue
            nothing_to_compare = job.baseline in (None, job.candidate)
            if job.candidate and nothing_to_compare:
                yield self._keep(job, JobResult(job.candidate))
            else:
                jobs.append(job)
        if jobs:
            # The longest go first, so that the workers finish at about the same time.
            yield from self._submit(sorted(jobs, key=lambda job: -len(job.readings)))

    def carry_over(self) -> list[str]:
        """Copy the baseline's bundles that got no successor, and return their names.

        Without them, those stations would drop back to the starter.
        """
        found = sorted(self.baseline.folder.glob(f"*{SUFFIX}")) if self.baseline else []
        missing = [path for path in found if not (self.out.folder / path.name).exists()]
        for path in missing:
            with replacing(self.out.folder / path.name) as draft:
                shutil.copyfile(path, draft)
        return [path.name for path in missing]

    def _job_for(self, readings: Readings) -> TrainingJob:
        """The station's job, with its baseline and any model already made from the same data."""
        station = readings.station
        job = TrainingJob(readings, self.site.station(station), self.training)
        fingerprint = job.fingerprint()
        job.candidate = self.out.current(station, fingerprint)
        if self.baseline:
            job.baseline = self.baseline.bundle(station)
            job.candidate = job.candidate or self.baseline.current(station, fingerprint)
        return job

    def _submit(self, jobs: list[TrainingJob]) -> Iterator[Outcome]:
        # A job goes in its task, which the scheduler keeps. Scattered data dies with its worker.
        with self._connect(len(jobs)) as client:
            futures = {client.submit(run_job, job, pure=False): job for job in jobs}
            for future in as_completed(list(futures)):
                job = futures.pop(future)
                result = _result_of(future)
                if isinstance(result, str):
                    yield Outcome(job.readings.station, "failed", why=result)
                else:
                    yield self._keep(job, result)

    def _keep(self, job: TrainingJob, result: JobResult) -> Outcome:
        station, bundle = job.readings.station, result.bundle
        self.out.put(station, job.fingerprint(), bundle)
        if bundle == job.candidate:
            status = "unchanged"
        elif bundle == job.baseline:
            status = "kept old"
        else:
            status = "trained"
        return Outcome(station, status, bundle.id, result.old, result.new)

    @contextmanager
    def _connect(self, stations: int) -> Iterator[Client]:
        if self.scheduler:
            with _remote_client(self.scheduler) as client:
                yield client
        else:
            affordable = max(1, min(os.cpu_count() or 1, MEMORY_LIMIT // WORKER_BYTES))
            workers = min(self.workers or affordable, stations)
            with _local_cluster(workers) as cluster, Client(cluster) as client:
                yield client


def _remote_client(scheduler: str) -> Client:
    try:
        return Client(scheduler, timeout=CONNECT_S)
    except (OSError, ValueError) as error:
        raise AglnnError(f"cannot reach a Dask scheduler at {scheduler}: {error}") from None


def _local_cluster(workers: int) -> LocalCluster:
    return LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        processes=True,
        memory_limit=None,  # or Dask pauses a worker over its share, which has nothing to spill
        host="127.0.0.1",
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        silence_logs=logging.CRITICAL,
    )


def _result_of(future: Future) -> JobResult | str:
    """The job's result, or why it has none."""
    try:
        return future.result()
    except KilledWorker:
        return "every worker that tried it died, perhaps for want of memory"
    except Exception as error:  # whatever one station raises, the others go on
        return f"{type(error).__name__}: {error}"
