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
from aglnn_firmware.doctor.finding import USE_SUDO, Finding
from aglnn_firmware.doctor.instruments import check_instruments
from aglnn_firmware.doctor.probe import Crash, try_model
from aglnn_firmware.site_files import LOCAL_HOSTS

SEE_LOG = "The log says more: journalctl -u aglnn-edge -n 50"
START = (
    f"On a board: sudo systemctl restart aglnn-edge. Elsewhere: aglnn-edge run --mqtt. {SEE_LOG}"
)
FIND_READINGS = (
    "Check the logger's power, link, login and topic. "
    "`aglnn-edge discover --mqtt` shows what is sent."
)
CHECK_BROKER = (
    "Check [mqtt] in the config: the URL, login and certificates. "
    "Then check the link to the broker."
)
START_BROKER = (
    "Start the broker (sudo systemctl restart mosquitto), and check the URL and login in [mqtt]."
)
COPY_AGAIN = "Copy the model again, or install aglnn-edge again."
REINSTALL = (
    "Install aglnn-edge again from a new kit. "
    "If that does not help, try another version of onnxruntime."
)
USE_AUTO = "Do that, or use --backend auto, which falls back to the CPU."
MAX_NAMED = 5  # stations or models in one finding; the rest are counted


class Examination:
    def __init__(
        self,
        config: Path | None,
        state_dir: Path | None,
        model: Path | None,
        backend: str,
        url: str | None,
    ) -> None:
        self.site: SiteConfig | None = None  # None if the config does not load
        self.device: DeviceStatus | None = None  # None unless the service is running
        self.stations: list[StationStatus] = []

        # These two run first, since they fill in what the other checks read.
        config_finding = self._check_config(config)
        folder = find_state_dir(state_dir, self.site or SiteConfig())
        service_finding = self._check_service(folder)

        times_s = [seconds_of(each.last_reading) for each in self.stations if each.last_reading]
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
            fix = REINSTALL if isinstance(error, Crash) else COPY_AGAIN
            yield Finding("model", "fail", str(error), fix)
            yield Finding("backend", "skip", "there is no working model to run")
            return
        name = path or "the starter model"
        yield self._check_service_models(f"{name} ({model.id}) gives its reference scores")
        yield self._check_backend(path, backend)

    def _check_backend(self, path: Path | None, backend: str) -> Finding:
        """Report the service's own back end, unless another one or another model was asked for."""
        device = self.device
        if device and device.backend and backend == "auto" and not path:
            detail = f"the service runs on {device.backend}: {device.backend_reason}"
            return Finding("backend", "ok", detail)
        try:
            return Finding("backend", "ok", try_model(path, backend).backend)
        except AglnnError as error:
            return Finding("backend", "fail", str(error), USE_AUTO)

    def _check_service_models(self, detail: str) -> Finding:
        on_fallback = [each for each in self.stations if each.model_source == "fallback"]
        if on_fallback:
            names = _first_few([f"{each.station} ({each.model_note})" for each in on_fallback])
            fix = f"Install a working one with `aglnn-edge model install FILE`. {SEE_LOG}"
            return Finding("model", "fail", f"a fallback model scores {names}", fix)
        if in_use := sorted({station.model for station in self.stations}):
            detail += f"; the service uses {_first_few(in_use)}"
        return Finding("model", "ok", detail)

    def _check_broker(self, url: str | None) -> Finding:
        if self.site is None:
            return Finding("broker", "skip", "the config must be put right first")
        fix = CHECK_BROKER
        try:
            endpoint = Endpoint.resolve(url, self.site.mqtt)
            if endpoint.host in LOCAL_HOSTS:
                fix = START_BROKER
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
                device = queries.device()
                self.stations = queries.stations()
                self.device = device
        except PermissionError:
            return Finding("service", "fail", f"this user cannot read {folder}", USE_SUDO)
        except (AglnnError, OSError) as error:
            return Finding("service", "fail", str(error), START)
        if device.problems or not device.online:
            detail = "; ".join(device.problems) or "it is running, but not subscribed at the broker"
            return Finding("service", "fail", detail, f"Fix any failure above first. {SEE_LOG}")
        detail = f"running as {device.device}, {device.outbox} messages to send"
        return Finding("service", "ok", detail)

    def _check_upgrades(self, config: Path | None, folder: Path) -> Iterator[Finding]:
        if config is None or self.site is None:
            return
        updates = self.site.updates
        if updates.software and updates.public_key:
            from aglnn_firmware.doctor.upgrades import check_upgrades

            yield check_upgrades(config, updates.public_key, self.site.device, folder, self.device)

    def _check_readings(self) -> Finding:
        if self.device is None:
            return Finding("readings", "skip", "the service must be running first")
        counters = self.device.counters
        if counters.get("received") and self.stations:
            return self._check_stations()
        if refused := counters.get("refused"):
            detail = f"messages arrive, but none can be used; {refused} were refused"
            fix = f"Add a [[source]] that fits them. {SEE_LOG}"
            return Finding("readings", "fail", detail, fix)
        return Finding("readings", "fail", "none has arrived yet", FIND_READINGS)

    def _check_stations(self) -> Finding:
        if stale := self._stations_that_are("stale"):
            return Finding("readings", "fail", f"stale: {stale}", FIND_READINGS)
        if degraded := self._stations_that_are("degraded"):
            fix = "Clean or replace the probes named."
            return Finding("readings", "warn", f"degraded: {degraded}", fix)
        states = [
            f"{each.station} ({each.state}, newest {each.last_reading or 'none'})"
            for each in self.stations
        ]
        return Finding("readings", "ok", _first_few(states))

    def _stations_that_are(self, state: str) -> str:
        """Their names, each with its reason, or "" if there are none."""
        matching = [each for each in self.stations if each.state == state]
        return _first_few([f"{each.station} ({each.why})" for each in matching])


def _first_few(names: list[str]) -> str:
    shown = ", ".join(names[:MAX_NAMED])
    more = len(names) - MAX_NAMED
    return f"{shown} and {more} more" if more > 0 else shown
