"""Which model scores a station: the newest installed, else the one given, else the starter."""

from __future__ import annotations

import time
from pathlib import Path
from typing import Iterator, NamedTuple

from aglnn_edge.errors import AglnnError, InputError
from aglnn_edge.host.logs import log
from aglnn_edge.model import Model, load_model
from aglnn_edge.model.folder import bundles_in, match_model
from aglnn_edge.store.state_dir import INSTALLED, installed_path
from aglnn_edge.store.writer import Store

MAX_PROBLEMS = 3  # that a status names


class Choice(NamedTuple):
    path: Path | None
    source: str  # installed, given or starter
    install: int | None = None
    note: str = ""  # why it stands in for another


class Models:
    def __init__(self, store: Store, given: Path | None, backend: str) -> None:
        self.default: Model  # for a station that has none of its own
        self.generation = 0  # goes up whenever a station's choice may have changed
        self._store = store
        self._given = given
        self._backend = backend
        self._loaded: dict[Path | None, Model] = {}
        self._failed: dict[Path | None, str] = {}  # why each given bundle was set aside
        self._withdrawn: dict[str | None, str] = {}  # why an install was, by station; None is all
        if given:
            bundles_in(given)
        self._shared = Choice(None, "starter")
        if given and not given.is_dir():
            self._shared = Choice(given, "given")
        self.load(self._shared)  # a mistake on the command line ends the command
        self.reload()

    def reload(self) -> None:
        """Take up a change in what is installed."""
        self._withdrawn.clear()
        self._read_installs()

    def choices(self, station: str | None, known: Choice | None = None) -> Iterator[Choice]:
        """The station's model, then those that it would fall back on. None gives the shared ones.

        The one that is `known` to be in use comes first, which spares a search of the folder.
        """
        if known:
            yield known
        yield from (choice for choice in self._in_order(station) if choice != known)

    def _in_order(self, station: str | None) -> Iterator[Choice]:
        note = self._withdrawn.get(station) or self._withdrawn.get(None, "")
        for install, scope, model_id in self._installs:
            if scope in (None, station):
                installed = installed_path(self._store.folder, model_id)
                yield Choice(installed, "installed", install, note)
        path, why_none = self._given_for(station)
        if path and path not in self._failed:
            yield Choice(path, "given", note=note)
        yield Choice(None, "starter", note=note or why_none or self._failed.get(path, ""))

    def _given_for(self, station: str | None) -> tuple[Path | None, str]:
        """The station's bundle by `--model`, or else why that has none for it."""
        if station is None:
            return self._shared.path, ""
        try:
            return match_model(self._given, station)
        except InputError as error:  # the folder has been emptied since the start
            return None, str(error)

    def load(self, choice: Choice) -> Model:
        if choice.path not in self._loaded:
            self._loaded[choice.path] = load_model(choice.path, self._backend)
        return self._loaded[choice.path]

    def give_up(self, choice: Choice, error: Exception) -> None:
        """The model failed where another did not, so no station uses it again."""
        name = choice.path and choice.path.name
        why = f"the {choice.source} model {name} failed and was set aside: {error}"
        log.error("%s", why)
        scopes = {install: scope for install, scope, _ in self._installs}
        scope = None if choice.install is None else scopes.get(choice.install)
        self._store.audit(time.time(), scope, why)
        if choice.install is None:
            self._failed[choice.path] = why
        else:
            self._withdrawn[scope] = why
            self._store.withdraw(choice.install, f"failed: {error}")
        self._read_installs()

    def problems(self) -> list[str]:
        return [*self._withdrawn.values(), *self._failed.values()][:MAX_PROBLEMS]

    def _read_installs(self) -> None:
        self._installs = self._store.installs()
        folder = self._store.folder
        standing = {installed_path(folder, model_id) for _, _, model_id in self._installs}
        for path in self._loaded.keys() - standing:
            if path and path.parent == folder / INSTALLED:
                del self._loaded[path]
        self.generation += 1
        self.default = self._first_that_loads()

    def _first_that_loads(self) -> Model:
        choice = next(self.choices(None))
        try:
            return self.load(choice)
        except AglnnError as error:
            if choice.path is None:
                raise
            self.give_up(choice, error)
            return self.default
