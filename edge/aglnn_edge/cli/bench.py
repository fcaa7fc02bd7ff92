from __future__ import annotations

import json
from pathlib import Path
from typing import Any

import click

from aglnn_edge.cli.live import mqtt_option, service_options
from aglnn_edge.cli.options import INPUT_FILE, backend_option, json_option, model_option
from aglnn_edge.cli.output import echo_json, echo_table
from aglnn_edge.config import SiteConfig
from aglnn_edge.errors import InputError

_LATENCIES = {
    "step_us": "network step",
    "detector_us": "whole detector",
    "mqtt_us": "publish to score",
}
_FIGURES = {
    "live_per_s": "readings a second, one by one",
    "backlog_per_s": "readings a second, in a backlog",
    "cold_start_s": "cold start (s)",
    "peak_memory_mb": "peak memory (MB)",
}


@click.command()
@model_option
@backend_option
@click.option(
    "--steps",
    type=click.IntRange(10, 1_000_000),
    default=3000,
    show_default=True,
    help="How many to time.",
)
@click.option(
    "--compare",
    "old_path",
    type=INPUT_FILE,
    help="An earlier --json report to set beside this one.",
)
@mqtt_option
@json_option
@service_options
def bench(
    model_path: Path | None,
    backend: str,
    steps: int,
    old_path: Path | None,
    url: str | None,
    site: SiteConfig,
    folder: Path,
    as_json: bool,
) -> None:
    """Say whether this machine keeps up with the config's stations.

    It times the detector on seven simulated channels, and a synced write on the state folder's
    disk. With --mqtt, also time publish to score, through a private service on topics of its own.
    """
    from aglnn_edge.bench.suite import run_suite
    from aglnn_edge.model import STARTER_PATH
    from aglnn_edge.mqtt.endpoint import Endpoint

    old = _read_figures(old_path) if old_path else {}
    broker = None if url is None else Endpoint.resolve(url, site.mqtt)
    report = run_suite(model_path or STARTER_PATH, backend, steps, site, folder, broker)
    figures = _figures(report)
    ratios = {key: value / old[key] for key, value in figures.items() if old.get(key)}
    if as_json:
        compared = {": ".join(key): round(ratio, 3) for key, ratio in ratios.items()}
        echo_json({**report, "new_over_old": compared} if old_path else report)
        return
    facts = {"model": report["model"], **report["hardware"], **report["versions"]}
    for name, fact in facts.items():
        click.echo(f"{name.replace('_', ' ') + ':':<15}{'unknown' if fact is None else fact}")
    click.echo()
    columns: dict[str, dict[Any, Any]] = {"now": figures}
    if old_path:
        columns["before"] = old
        columns["change"] = {key: f"{ratio - 1:+.0%}" for key, ratio in ratios.items()}
    rows = [[*key, *(column.get(key) for column in columns.values())] for key in figures]
    echo_table(["back end", "measure", *columns], rows)
    for name, reason in report["skipped"].items():
        click.echo(f"\n{name} was skipped: {reason}")
    click.echo(f"\n{report['verdict']}")


def _figures(report: dict[str, Any]) -> dict[tuple[str, str], float]:
    """The report's numbers, by back end and title."""
    figures = {}
    for backend, found in report["backends"].items():
        for key, title in _LATENCIES.items():
            for name, value in found.get(key, {}).items():
                figures[backend, f"{title}, {name} (µs)"] = value
        for key, title in _FIGURES.items():
            figures[backend, title] = found[key]
    for name, value in report.get("synced_write_us", {}).items():
        figures["disk", f"synced write, {name} (µs)"] = value
    return figures


def _read_figures(path: Path) -> dict[tuple[str, str], float]:
    try:
        return {key: float(value) for key, value in _figures(json.loads(path.read_bytes())).items()}
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        raise InputError(f"{path} is not a report from `aglnn-edge bench --json`") from None
