"""What the lines above a header state about the rows under it."""

from __future__ import annotations

import re
from itertools import product
from typing import Iterator, NamedTuple, Sequence

from aglnn_edge.channels.meanings import interpret
from aglnn_edge.channels.words import has_unit, kinds_of, ranked_role, squash, words_of
from aglnn_edge.inputs.stamps import stated_order

_ZONE_KEYS = ("timezone", "zeitbezug", "zeitzone", "utcoffset", "timeoffset", "时区")
_TITLE_WORDS = 3  # a channel that stands later in a sentence is not its subject
_KEY_AND_VALUE = re.compile(r'[\s#,;|"\ufeff]*([^,;|\t:=："]+)[\s,;|:=："]*([^\t"]*)')


class Preamble(NamedTuple):
    station: str | None = None
    zones: tuple[str, ...] = ()
    date_order: str | None = None
    # The one channel that the lines name, in their words. It names a column that is only "Value".
    parameter: str = ""
    # Pairs of a channel and its unit. With "" for the channel, it is for any that the unit fits.
    units: tuple[tuple[str, str], ...] = ()

    def units_of(self, name: str) -> str:
        """Every unit that is stated for a column, if its name has none."""
        meaning = interpret(name)
        if meaning.unit or not meaning.likeliest:
            return ""
        own = [text for subject, text in self.units if subject == meaning.likeliest]
        general = [text for subject, text in self.units if not subject]
        fitting = [text for text in general if interpret(meaning.likeliest, text).channel]
        return "; ".join(own or fitting)


def read_preamble(lines: Sequence[str], earlier: Preamble) -> Preamble:
    """What the lines state. Whatever they do not stays as in the `earlier` preamble."""
    stations: dict[int, str] = {}  # by the rank of the key
    zones = []
    others = []
    order = None
    for match in filter(None, map(_KEY_AND_VALUE.match, lines)):
        key = match[1]
        value = match[2].strip(" ,;|")
        line = match.string[:300].strip(' #,;|\t"')
        first_cell = re.split("[,;|]", value)[0].strip()
        role, rank = ranked_role(key)
        if role == "station" and first_cell and not squash(key).startswith("device"):
            stations[rank] = first_cell
        elif squash(key).endswith(_ZONE_KEYS) and value:
            zones.append(value)
        elif "date" in words_of(line) and stated_order(line):
            order = stated_order(line)
        else:
            others.append((role, line))
    own = Preamble(
        station=stations.get(min(stations, default=0)),
        zones=tuple(dict.fromkeys(zones)),
        date_order=order,
        parameter=_parameter([line for _, line in others]),
        units=tuple(dict.fromkeys(_units(others))),
    )
    return Preamble._make(new or old for new, old in zip(own, earlier))


def _parameter(lines: Sequence[str]) -> str:
    """The text that names the lines' one channel, or "" if they name none or several.

    Examples are "Parameter: Turbidity" and "Export - Water Temp.Working@Weir".
    """
    titles = [line for line in lines if not _is_setting(line)]
    texts = [_after_key(line).partition("@")[0].replace(".", ", ") for line in titles]
    named = {interpret(" ".join(words_of(text)[:_TITLE_WORDS])).likeliest: text for text in texts}
    named.pop("", None)
    return named.popitem()[1] if len(named) == 1 else ""


def _is_setting(line: str) -> bool:
    return "another quantity" in kinds_of(line.rpartition(":")[0])


def _after_key(line: str) -> str:
    return re.split(r"[:;=\t]| - ", line)[-1].strip()


def _units(lines: Sequence[tuple[str, str]]) -> Iterator[tuple[str, str]]:
    """The pairs of `Preamble.units`, from the lines and the roles of their keys.

    It reads "Level (ft), Temp (°F)", "Conductivity is in mS/cm", "Units: m, °C", and "UNIT: ft"
    under the heading "LEVEL".
    """
    heading = ""
    for role, line in lines:
        clauses = _clauses(line)
        subject = heading if len(clauses) == 1 else ""
        for clause in clauses:
            words = words_of(clause)
            meaning = interpret(clause)
            if any(number.isdigit() and has_unit(word) for number, word in zip(words, words[1:])):
                continue  # "Depth: 3 ft" is a setting
            announces_unit = {"in", "unit", "units"} & set(words)
            if meaning.unit and (meaning.channel or meaning.kind or announces_unit):
                yield meaning.likeliest, meaning.unit.spellings.split()[0]
            elif role == "unit" or all(map(has_unit, words_of(line))):
                yield from product([subject], filter(has_unit, words))
        if clauses:
            heading = ""
        elif (title := interpret(_after_key(line))).plain:
            heading = title.channel


def _clauses(line: str) -> list[str]:
    """The line, cut after each cell that has a unit. What follows the last one is dropped."""
    clauses = [""]
    for cell in re.split(r"[,;|\t]", line):
        clauses[-1] += f"{cell}, "
        if has_unit(cell):
            clauses.append("")
    return clauses[:-1]
