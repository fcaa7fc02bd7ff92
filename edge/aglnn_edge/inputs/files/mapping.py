"""--map: what a user says a column holds, which overrules its name."""

from __future__ import annotations

import re
import shlex
import unicodedata
from typing import Iterable, Sequence

from aglnn_edge.channels.meanings import Meaning, interpret
from aglnn_edge.channels.words import ranked_role, role_of
from aglnn_edge.errors import InputError
from aglnn_edge.inputs.names import assign
from aglnn_edge.wording.text import listed, printable

_FORMS = '"Header=channel", "Header=channel:unit" or "Header=ignore"'
_AFTER_WHOLE_NAMES = 100  # added to the rank of a name that only a part of the header has
# What --map may give in place of a channel, with the role that it gives the column.
_ROLES = {
    "timestamp": "time",
    "date": "time",
    "time": "time",
    "ignore": "ignore",
    "station": "station",
    "label": "label",
    "maintenance": "maintenance",
    "parameter": "parameter",
    "value": "value",
    "unit": "unit",
}


class ColumnMap:
    def __init__(self, mappings: Sequence[str]) -> None:
        self._targets: dict[str, tuple[str, str]] = {}
        self._unused: dict[str, str] = {}
        for mapping in mappings:
            header, _, target = mapping.rpartition("=")
            channel, _, unit = (part.strip() for part in target.partition(":"))
            if not header.strip() or not channel:
                raise InputError(f"--map {mapping!r} must read {_FORMS}")
            assign(channel, unit)  # refuses a unit that the channel lacks
            self._targets[header_key(header)] = channel, unit
            self._unused[header_key(header)] = header

    def role(self, name: str) -> str:
        """A column's role: a key of `channels.vocabulary.ROLES`, or "" if it has none.

        --map can also make it "time", "ignore" or "channel".
        """
        target = self._target(name)
        return _ROLES.get(target[0].lower(), "channel") if target else column_role(name)[0]

    def covers(self, name: str) -> bool:
        return self._target(name) is not None

    def interpret(self, name: str, stated_unit: str = "") -> Meaning:
        target = self._target(name)
        if target is None:
            return interpret(name, stated_unit)
        if target[0].lower() in _ROLES:
            return Meaning(kind="housekeeping", why_not="as --map says")
        return assign(*target, header=f"{name} {stated_unit}")

    def check_all_used(self, names: Iterable[str]) -> None:
        for header in self._unused.values():
            columns = listed(dict.fromkeys(filter(None, names)))
            raise InputError(f"--map names {header!r}, which is no column; there are: {columns}")

    def _target(self, name: str) -> tuple[str, str] | None:
        self._unused.pop(header_key(name), None)
        return self._targets.get(header_key(name))


def column_role(name: str) -> tuple[str, int]:
    """A header's `ranked_role`. It may have a unit, or two languages, as "Value/Valeur (m)" has."""
    if role_of(name) or interpret(name).channel:
        return ranked_role(name)
    for role, rank in map(ranked_role, re.findall(r"[一-龥]+|[^一-龥/(\[（]+", name)):
        if role not in ("", "housekeeping"):
            return role, rank + _AFTER_WHOLE_NAMES
    return "", 0


def map_option(name: str, target: str) -> str:
    """The option that settles a column, ready to paste into a shell."""
    text = f"{printable(name, 300)}={target}"
    return f"--map {shlex.quote(text)}" if re.search(r'["$`!\\]', text) else f'--map "{text}"'


def header_key(name: str) -> str:
    """The name without the differences that typing makes: letter case, spaces and a final dot."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split()).rstrip(".")
