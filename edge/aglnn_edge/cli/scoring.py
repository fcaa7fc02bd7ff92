"""What the commands that score a file share: their options, and a detector for each station."""

from __future__ import annotations

import functools
from pathlib import Path
from typing import TYPE_CHECKING, Any, Callable, Iterator, NamedTuple

import click

from aglnn_edge.cli.options import INPUT_FILE, backend_option, config_option, model_option
from aglnn_edge.cli.output import echo_remark
from aglnn_edge.cli.process import collecting_rarely, use_one_blas_thread
from aglnn_edge.cli.reading import pick_station, read_for_command, read_options
from aglnn_edge.config import SiteConfig, load_config
from aglnn_edge.inputs.options import ReadOptions

if TYPE_CHECKING:
    from aglnn_edge.detect.detector import Detector
    from aglnn_edge.readings import Readings


class Job(NamedTuple):
    """What a command was asked to score, and how."""

    files: tuple[Path, ...]
    reading: ReadOptions
    station: str | None
    model_path: Path | None
    backend: str
    config_path: Path | None
    site: SiteConfig

    @property
    def inputs(self) -> list[Path | None]:
        return [*self.files, self.model_path, self.config_path]

    def read(self) -> list[Readings]:
        return pick_station(read_for_command(self.files, self.reading), self.station)

    def detectors(self, stations: list[Readings]) -> Iterator[tuple[Readings, Detector]]:
        from aglnn_edge.detectors import detectors_for

        return detectors_for(stations, self.model_path, self.site, echo_remark, self.backend)


def scoring_options(
    command: Callable[..., None], *, files_required: bool = True
) -> Callable[..., None]:
    """Add FILE... and the options for reading and scoring it. The command gets them as `job`."""

    @click.argument("files", metavar="FILE...", type=INPUT_FILE, nargs=-1, required=files_required)
    @model_option
    @config_option
    @click.option(
        "--station",
        help="The station's name, as in the config; in a file of several, the one to score.",
    )
    @backend_option
    @read_options
    @functools.wraps(command)
    def with_job(**arguments: Any) -> None:
        use_one_blas_thread()
        arguments["site"] = load_config(arguments["config_path"])
        job = Job(*map(arguments.pop, Job._fields))
        with collecting_rarely():
            command(job=job, **arguments)

    return with_job
