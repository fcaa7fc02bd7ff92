"""What a column's header or a message's field name means. A name in doubt means no channel."""

from __future__ import annotations

import re
from functools import lru_cache
from itertools import takewhile
from typing import Mapping, NamedTuple, Sequence

from aglnn_edge.channels import tables, vocabulary
from aglnn_edge.channels.tables import SATURATION, UNITS, Unit
from aglnn_edge.channels.words import (
    ALIAS_OF,
    ANY_UNIT,
    KIND_OF,
    KNOWN_WORDS,
    UNITS_OF,
    kinds_of,
    readable,
    role_of,
    words_of,
)

WHERE = ("place", "position")  # the kinds of word that tell one probe from another
NESTED = "nested"  # the kind of a number that is no channel, inside an object of a message

_PART_NUMBER = re.compile(r"(?i)[a-z]+\d+[a-z]\d+")  # such as DS18B20
_CLAUSE_END = re.compile(r"[/(\[,;@|]| - ")
# F_Temp, or a name with its alarm settings in brackets
_FLAG_NAME = re.compile(r"[Ff]_(?!\d)|\[.*_[-\d._]+\]$")
_AS_NITROGEN = {"n", "asnitrogen", "mgnl", "ugnl"}
_USGS_NAMES = {code: name for name, codes in tables.USGS_CODES.items() for code in codes.split()}
_USGS_HEADER = re.compile(r"(?:\w+?_)??(\d{5})([_ ]0000\d|)")  # series, parameter and statistic
_DEGREES_ALONE = re.compile(r"deg[cf](?: \d+)*")  # perhaps with a serial number
_BY_UNIT_ALONE = 4  # the alias group of a name that has no alias
# How far a word such as "specific" or "raw" moves a name's alias group.
_GROUP_SHIFTS = {"better": -2, "worse": 3}
_SHORT_WORD = 3  # letters; words this short combine into other abbreviations
_NO_MEASUREMENT = ("flag", "spread", "housekeeping", "time")


class Meaning(NamedTuple):
    """What a name stands for, or why it is left out."""

    channel: str = ""  # empty if the name is left out
    unit: Unit | None = None
    rank: tuple[int, int] = (0, 0)  # among names for one channel, the lowest wins
    plain: bool = False  # nothing in the name but the channel and its unit
    kind: str = ""  # a key of `vocabulary.WORDS` that rules the name out
    why_not: str = ""
    resembles: str = ""  # the channel that a name which is left out may yet stand for
    probe: tuple[str, ...] = ()  # the words and numbers that tell one probe from another

    @property
    def likeliest(self) -> str:
        """Its channel, or the one that it resembles."""
        return self.channel or self.resembles

    @property
    def converts(self) -> bool:
        return self.unit is not None and self.unit.converts

    @property
    def may_be_measured(self) -> bool:
        """Whether the user should be told when a number under this name is left out."""
        return self.kind not in _NO_MEASUREMENT

    @property
    def may_be_scored(self) -> bool:
        """Whether it could be a channel of its own, where unknown numbers are scored."""
        return self.may_be_measured and self.kind != NESTED


@lru_cache(maxsize=1024)
def quantity_of(name: str) -> str | None:
    """What a channel measures: a key of `CHANNELS`, or `SATURATION`. `do2` and `do_top` are "do".

    None if the name says that it is something else (`ph_max`, `do_temp`), or in another unit
    (`ph_mv`, `temp2_f`).
    """
    meaning = interpret(name)
    is_own = meaning.channel and not meaning.converts and not _is_secondary(name)
    return meaning.channel if is_own else None


def units_of(channel: str) -> Mapping[str, Unit]:
    """The units in which a channel may come, by spelling. A site's own channel has none."""
    quantity = quantity_of(channel)
    return UNITS_OF[quantity] if quantity else {}


@lru_cache(maxsize=4096)
def interpret(name: str, stated_unit: str = "") -> Meaning:
    """The channel and unit that a name stands for, or why it stands for none."""
    text = _spell_out_code(name.strip())
    words, makers = _without_makers(words_of(text))
    stated = _units_in(words_of(stated_unit))
    units = stated + _units_in(words)[::-1]  # the likeliest first
    named = _named_channels(words, units)
    likeliest, group = next(iter(named), ("", 0))
    kinds = _kinds_in(text, words)
    # Beside a board's name, a temperature is the board's, unless its alias says "water" (group 0).
    if "board" in kinds and likeliest == "temperature" and group > 0:
        kinds.add("elsewhere")
    for kind, why_not in vocabulary.RULED_OUT.items():
        if kind in kinds:
            resembles = "" if kind in _NO_MEASUREMENT else likeliest
            return Meaning(kind=kind, why_not=why_not, resembles=resembles)
    if not named:
        return Meaning(why_not="not a known channel")

    sure_units = {*stated, *(set(units) - set(tables.UNITS_THAT_MAY_BE_WORDS))}
    fitting = [(each, group) for each, group in named if sure_units <= UNITS_OF[each].keys()]
    if not fitting:
        foreign = min(sure_units - UNITS_OF[likeliest].keys(), key=units.index)
        return _in_another_unit(likeliest, ANY_UNIT[foreign])
    channel, group = fitting[0]
    unit = unit_among([*words, *stated], UNITS_OF[channel])
    aliases = [word for word in words if _channel_of(word) == family_of(channel)]
    alias = aliases[0] if aliases else ""
    if doubt := _doubt(text, stated_unit, channel, alias, unit, makers):
        return Meaning(unit=unit, why_not=doubt, resembles=channel)

    others = [word for word in words if word not in (*UNITS_OF[channel], *aliases)]
    extras = [word for word in others if KIND_OF.get(word, "label") in ("label", "board", *WHERE)]
    group += sum(_GROUP_SHIFTS[kind] for kind in kinds & _GROUP_SHIFTS.keys())
    rank = group, len([word for word in extras if not word.isdigit()])
    plain = not extras and "worse" not in kinds and channel != SATURATION
    return Meaning(channel, unit, rank, plain, probe=probe_words(name))


def family_of(channel: str) -> str:
    """The channel whose probes give this one: a probe of DO gives its saturation too."""
    return "do" if channel == SATURATION else channel


def unit_among(words: Sequence[str], units: Mapping[str, Unit]) -> Unit | None:
    """The last of those units that the words name."""
    return next(filter(None, map(units.get, reversed(words))), None)


def probe_words(name: str) -> tuple[str, ...]:
    """The places, numbers and unknown words in a name."""
    words = () if _is_secondary(name) else words_of(_PART_NUMBER.sub(" ", name))
    return tuple(word for word in words if word not in KNOWN_WORDS or KIND_OF.get(word) in WHERE)


def _in_another_unit(channel: str, unit: Unit) -> Meaning:
    """The meaning of a name that has the channel's alias but not its unit, such as pH in mV."""
    why_not = f"{tables.CHANNELS[family_of(channel)].label} in {unit.label} is another quantity"
    return Meaning(unit=unit, kind="another unit", why_not=why_not, resembles=channel)


def _units_in(words: Sequence[str]) -> list[str]:
    return [word for word in words if word in ANY_UNIT]


def _kinds_in(name: str, words: Sequence[str]) -> set[str]:
    """The kinds of its words, and those that its form shows."""
    kinds = kinds_of(name)
    if _FLAG_NAME.match(name):
        kinds.add("flag")
    if not words or role_of(name):
        kinds.add("housekeeping")
    return kinds


def _is_secondary(name: str) -> bool:
    """Whether it is a probe's by-product: its raw value, or its thermometer's, as in EC1_Temp."""
    named = set(map(_channel_of, words_of(name))) - {"", "level"}
    kinds = kinds_of(name)
    return "worse" in kinds or (len(named) > 1 and "better" not in kinds)


def _channel_of(word: str) -> str:
    return ALIAS_OF.get(word, ("", 0))[0]


def _without_makers(words: tuple[str, ...]) -> tuple[tuple[str, ...], list[str]]:
    """Drop the words before the alias that only look like units, as in Meter_Depth.

    Returns the other words, and the dropped ones that may be a unit after all. One that has a
    number behind it, such as MS5, is surely a model.
    """
    start = next((index for index, word in enumerate(words) if word in ALIAS_OF), 0)
    kept = [word for word in words[:start] if word not in tables.UNITS_THAT_MAY_BE_NAMES]
    pairs = zip(words[:start], words[1:])
    makers = [word for word, following in pairs if word not in kept and not following.isdigit()]
    return (*kept, *words[start:]), makers


def _doubt(
    name: str, stated_unit: str, channel: str, alias: str, unit: Unit | None, makers: list[str]
) -> str:
    """Why a name that has a channel's alias may yet mean something else, or "" if it cannot."""
    stated = words_of(stated_unit)
    if unknown := _unknown_words(name, stated, channel, alias, unit):
        return f"{unknown[0]!r} may change the meaning or the unit"
    if len({UNITS_OF[channel][word].scale for word in ANY_UNIT.keys() & stated}) > 1:
        return "more than one unit is stated"
    if unit is None:
        perhaps = unit_among(makers, UNITS_OF[channel])
        if perhaps and perhaps.converts:
            return f"{perhaps.label} may be its unit, or part of its name"
        return ""
    says_nitrogen = _AS_NITROGEN.intersection([*words_of(name), *stated])
    in_doubt = alias in tables.ION_ALIASES and unit.label in ("mg/L", "µg/L") and not says_nitrogen
    return "it may be as N, or as the whole ion" if in_doubt else ""


def _unknown_words(
    name: str, stated: tuple[str, ...], channel: str, alias: str, unit: Unit | None
) -> list[str]:
    """Words that no table has, and that stand where they may change what the alias means.

    The last word of a phrase says what it is: "tank pH" is a pH, and "pH drift" is not. So an
    unknown word is harmless before the alias. After it, one is harmless only past a known unit,
    or in a clause of its own.
    """
    words = words_of(name)
    text = readable(name)
    suspects = words[words.index(alias) :] if alias else ()
    if unit or not UNITS[channel]:
        clauses = map(words_of, _CLAUSE_END.split(text))
        own_clause = next((clause for clause in clauses if alias in clause), words)
        before_unit = takewhile(lambda word: word not in ANY_UNIT, suspects)
        suspects = tuple(word for word in before_unit if word in own_clause)
    elif channel == "level":  # anything may have a level, so the words before it count too
        suspects = words + stated
    else:
        suspects += stated
    # A word with a number behind it is a model, such as PT100.
    models = {word for word, following in zip(words, words[1:]) if following.isdigit()}
    doubtful = [word for word in suspects if word not in models]
    if len(alias) <= _SHORT_WORD:  # joined to other short words it is another thing, such as ClO2
        for run in map(words_of, re.findall(r"[A-Za-z\d]+", text)):
            if alias in run:
                doubtful += [word for word in run if len(word) <= _SHORT_WORD]
    return [word for word in doubtful if word not in KNOWN_WORDS and not word.isdigit()]


def _spell_out_code(name: str) -> str:
    """A name in words, where a portal gives a USGS code or a URL. Any other stays as it is."""
    code = _USGS_HEADER.fullmatch(name)
    if code and code[1] in _USGS_NAMES:
        return f"{_USGS_NAMES[code[1]]} {code[2]}"
    if re.match("https?://", name):
        path = re.split("[/#]", name.strip("/"))[3:]
        return " ".join(path[-2:])
    return name


def _named_channels(words: Sequence[str], units: Sequence[str]) -> list[tuple[str, int]]:
    """The channels that the words may name, each with its alias group, likeliest first."""
    if _DEGREES_ALONE.fullmatch(" ".join(words)):
        return [("temperature", _BY_UNIT_ALONE)]
    short = filter(None, map(tables.SHORT_ALIASES.get, words))
    named = [ALIAS_OF[word] for word in words if word in ALIAS_OF]
    named += [(channel, group) for channel, group in short if unit_among(units, UNITS_OF[channel])]
    if not named:
        told = filter(None, map(tables.TELLING_UNITS.get, units))
        return [(channel, _BY_UNIT_ALONE) for channel in told]
    # PH_Temp is a temperature and pH_ORP an ORP, but "DO level" is no level.
    compensated = {"compensated", "comp"}.intersection(words)
    order = {"temperature": 1 if compensated else -2, "orp": -1, "level": 2}
    named.sort(key=lambda entry: (order.get(entry[0], 0), entry[1]))
    named += [(SATURATION, group) for channel, group in named if channel == "do"]
    return [entry for entry in named if entry[0] != "level" or named[0][0] == "level"]
