"""Runs every check. One that fails never keeps the others from running."""

from __future__ import annotations

from pathlib import Path
from typing import Iterator

from aglnn_edge.config import SiteConfig, load_config
from aglnn_edge.config.checking import find_all
from aglnn_edge.config.sections import Secret
from aglnn_edge.errors import AglnnError
from aglnn_edge.messages.status import DeviceStatus, StationStatus
from aglnn_edge.mqtt.client import Connection
from aglnn_edge.mqtt.endpoint import Endpoint
from aglnn_edge.mqtt.topics import subscriptions
from aglnn_edge.notify.target import targets_of
from aglnn_edge.service.supervision import Heartbeat
from aglnn_edge.store.reader import Queries
from aglnn_edge.store.state_dir import DATABASE, find_state_dir
from aglnn_edge.times import seconds_of
from aglnn_firmware.doctor import machine
from aglnn_firmware.doctor.finding import Finding
from aglnn_firmware.doctor.instruments import check_instruments
from aglnn_firmware.doctor.probe import Crash, try_model
from aglnn_firmware.site_files import LOCAL_HOSTS

SEE_LOG = "The log says more: journalctl -u aglnn-edge -n 50"
START = (
    f"On a board: sudo systemctl restart aglnn-edge. Elsewhere: aglnn-edge run --mqtt. {SEE_LOG}"
)
FIND_READINGS = "Check the logger's power, link, login and topic. `aglnn-edge discover --mqtt` shows what is sent."
COPY_AGAIN = "Copy the model again, or install aglnn-edge again."
REINSTALL = "Install aglnn-edge again from a new kit. If that does not help, try another version of onnxruntime."
NAMED_STATIONS = 5


class Examination:
    def __init__(
        self,
        config: Path | None,
        state_dir: Path | None,
        model: Path | None,
        backend: str,
        url: str | None,
    ):
        self.site: SiteConfig | None = None
        self.device: DeviceStatus | None = None
        self.stations: list[StationStatus] = []

        config_finding = self._check_config(config)
        folder = find_state_dir(state_dir, self.site or SiteConfig())
        service_finding = self._check_service(folder)
        times_s = [
            seconds_of(station.last_reading) for station in self.stations if station.last_reading
        ]
        self.findings = [
            machine.check_board(),
            machine.check_python(),
            *self._check_model_and_backend(model, backend),
            config_finding,
            self._check_broker(url),
            machine.check_clock(max(times_s, default=None)),
            machine.check_disk(folder),
            service_finding,
            *check_instruments(self.site.modbus if self.site else (), folder),
            *self._check_upgrades(config, folder),
            self._check_readings(),
        ]

    @property
    def passed(self) -> bool:
        return all(finding.status != "fail" for finding in self.findings)

    def _check_config(self, path: Path | None) -> Finding:
        try:
            self.site = site = load_config(path)
            for _, secret in find_all(site, Secret):
                secret.reveal()
            for target in site.notify:
                targets_of(target)  # checks the URL, and sends nothing
            if site.heartbeat:
                Heartbeat(site.heartbeat)
        except AglnnError as error:
            return Finding("config", "fail", str(error), "Correct it, then restart the service.")
        return Finding("config", "ok", str(path or "none given, so the defaults apply"))

    def _check_model_and_backend(self, path: Path | None, backend: str) -> Iterator[Finding]:
        try:
            model = try_model(path, "cpu")
        except AglnnError as error:
            yield Finding(
                "model", "fail", str(error), REINSTALL if isinstance(error, Crash) else COPY_AGAIN
            )
            yield Finding("backend", "skip", "there is no working model to run")
            return
        yield self._check_service_models(
            f"{path or 'the starter model'} ({model.id}) gives its reference scores"
        )
        if self.device and self.device.backend and backend == "auto" and not path:
            yield Finding(
                "backend",
                "ok",
                f"the service runs on {self.device.backend}: {self.device.backend_reason}",
            )
            return
        try:
            yield Finding("backend", "ok", try_model(path, backend).backend)
        except AglnnError as error:
            yield Finding(
                "backend",
                "fail",
                str(error),
                "Do that, or use --backend auto, which falls back to the CPU.",
            )

    def _check_service_models(self, detail: str) -> Finding:
        fallen = [
            f"{each.station} ({each.model_note})"
            for each in self.stations
            if each.model_source == "fallback"
        ]
        if fallen:
            fix = f"Install a working one with `aglnn-edge model install FILE`. {SEE_LOG}"
            return Finding("model", "fail", f"a fallback model scores {_some(fallen)}", fix)
        in_use = sorted({station.model for station in self.stations})
        return Finding(
            "model", "ok", f"{detail}; the service uses {_some(in_use)}" if in_use else detail
        )

    def _check_broker(self, url: str | None) -> Finding:
        if self.site is None:
            return Finding("broker", "skip", "the config must be put right first")
        fix = "Check [mqtt] in the config: the URL, login and certificates. Then check the link to the broker."
        try:
            endpoint = Endpoint.resolve(url, self.site.mqtt)
            if endpoint.host in LOCAL_HOSTS:
                fix = "Start the broker (sudo systemctl restart mosquitto), and check the URL and login in [mqtt]."
            with Connection(endpoint) as broker:
                broker.subscribe(subscriptions(self.site))
        except AglnnError as error:
            return Finding("broker", "fail", str(error), fix)
        return Finding("broker", "ok", f"{endpoint} accepts the login and the subscriptions")

    def _check_service(self, folder: Path) -> Finding:
        try:
            if not (folder / DATABASE).exists():
                return Finding("service", "fail", f"none has run with {folder}", START)
            with Queries(folder) as queries:
                if not queries.running():
                    return Finding("service", "fail", "it is not running", START)
                self.device, self.stations = queries.device(), queries.stations()
        except PermissionError:
            return Finding(
                "service", "fail", f"this user cannot read {folder}", "Run: sudo aglnn-edge doctor"
            )
        except (AglnnError, OSError) as error:
            return Finding("service", "fail", str(error), START)
        if self.device.problems or not self.device.online:
            detail = (
                "; ".join(self.device.problems) or "it is running, but not subscribed at the broker"
            )
            return Finding("service", "fail", detail, f"Fix any failure above first. {SEE_LOG}")
        return Finding(
            "service",
            "ok",
            f"running as {self.device.device}, {self.device.outbox} messages to send",
        )

    def _check_upgrades(self, config: Path | None, folder: Path) -> Iterator[Finding]:
        if (
            config
            and self.site
            and self.site.updates.software
            and (key := self.site.updates.public_key)
        ):
            from aglnn_firmware.doctor.upgrades import check_upgrades

            yield check_upgrades(config, key, self.site.device, folder, self.device)

    def _check_readings(self) -> Finding:
        if self.device is None:
            return Finding("readings", "skip", "the service must be running first")
        counters = self.device.counters
        if not counters.get("received") or not self.stations:
            if counters.get("refused"):
                detail = (
                    f"messages arrive, but none can be used; {counters['refused']} were refused"
                )
                return Finding(
                    "readings", "fail", detail, f"Add a [[source]] that fits them. {SEE_LOG}"
                )
            return Finding("readings", "fail", "none has arrived yet", FIND_READINGS)
        stale, degraded = (
            [f"{each.station} ({each.why})" for each in self.stations if each.state == state]
            for state in ("stale", "degraded")
        )
        if stale:
            return Finding("readings", "fail", f"stale: {_some(stale)}", FIND_READINGS)
        if degraded:
            return Finding(
                "readings",
                "warn",
                f"degraded: {_some(degraded)}",
                "Clean or replace the probes named.",
            )
        states = [
            f"{each.station} ({each.state}, newest {each.last_reading or 'none'})"
            for each in self.stations
        ]
        return Finding("readings", "ok", _some(states))


def _some(names: list[str]) -> str:
    more = len(names) - NAMED_STATIONS
    return ", ".join(names[:NAMED_STATIONS]) + (f" and {more} more" if more > 0 else "")
