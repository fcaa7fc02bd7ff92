"""A header or a field's name, cut into the words that the tables know."""

from __future__ import annotations

import re
import unicodedata
from functools import lru_cache
from itertools import accumulate, filterfalse

from aglnn_edge.channels import tables, vocabulary

ALIAS_OF = {  # each alias's channel and group
    alias: (channel, group)
    for channel, groups in tables.ALIASES.items()
    for group, aliases in enumerate(groups)
    for alias in aliases.split()
}
UNITS_OF = {
    channel: {spelling: unit for unit in units for spelling in unit.spellings.split()}
    for channel, units in {**tables.UNITS, "": tables.OTHER_UNITS}.items()
}
ANY_UNIT = {spelling: unit for units in UNITS_OF.values() for spelling, unit in units.items()}
KIND_OF = {word: kind for kind, words in vocabulary.WORDS.items() for word in words.split()}
KNOWN_WORDS = {*ALIAS_OF, *ANY_UNIT, *KIND_OF}

_ROLES = {
    name: (role, rank)
    for role, names in vocabulary.ROLES.items()
    for rank, name in enumerate(names.split())
}
_LONGEST_PHRASE = 8  # in tokens
_MAX_NAME_LENGTH = 300  # what lies beyond these is not read, so that a huge cell costs no time
_MAX_STATUS_LENGTH = 64
_FIRST_CJK = "\N{CJK RADICAL REPEAT}"
_RESPELLINGS = {
    re.compile(pattern): spelling for pattern, spelling in vocabulary.RESPELLINGS.items()
}
# Chinese has no spaces, so its known words are matched whole, longest first.
_CHINESE_WORDS = [word for word in KNOWN_WORDS if word > _FIRST_CJK]
_CHINESE = "|".join(sorted(_CHINESE_WORDS, key=len, reverse=True))
_TOKEN = re.compile(rf"{_CHINESE}|[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+|%|[^\W\d_]")
_MAINTENANCE = re.compile(
    r"(?:in|under)?(?:maint|maintenance|mnt|calibrate|calibrating|calibration|wartung|kalibrierung)"
    r"(?:mode|s?modus|on|active|inprogress)?|[^\W已未需待无]*(?:维护|校准)(?:中|状态|模式)?"
)


@lru_cache(maxsize=4096)
def squash(text: str) -> str:
    """A name as the tables spell it."""
    return "".join(_tokens(text))


@lru_cache(maxsize=4096)
def words_of(text: str) -> tuple[str, ...]:
    """The text cut into the longest phrases that the tables know, and whatever lies between."""
    tokens = _tokens(text)
    words: list[str] = []
    while tokens:
        sizes = range(min(len(tokens), _LONGEST_PHRASE), 1, -1)
        size = next((n for n in sizes if _known(tokens[:n])), 1)
        words.extend(_known(tokens[:size]) or tokens[:1])
        del tokens[:size]
    return tuple(words)


@lru_cache(maxsize=4096)
def role_of(name: str) -> str:
    """The name's key in `vocabulary.ROLES`, or ""."""
    return ranked_role(name)[0]


def ranked_role(name: str) -> tuple[str, int]:
    """The name's role, and its place among that role's names. The best name sorts first."""
    return _ROLES.get(squash(name), ("", 0))


def kinds_of(text: str) -> set[str]:
    """The keys of `vocabulary.WORDS` under which its words stand."""
    return {KIND_OF[word] for word in KIND_OF.keys() & words_of(text)}


def has_unit(text: str) -> bool:
    return not ANY_UNIT.keys().isdisjoint(words_of(text))


def is_unit(text: str) -> bool:
    """Whether the text is a unit and nothing else, such as "mg/L as N" or "pH"."""
    words = set(words_of(text)) - {"as", "n", "of", "unit", "units"}
    return bool(words) and words - {"ph"} <= ANY_UNIT.keys()


@lru_cache(maxsize=256)
def is_maintenance(status: str) -> bool:
    """Whether a status says that work is going on now.

    "Calibrated" and "maintenance due" do not: they must not switch a station's alarms off.
    """
    return bool(_MAINTENANCE.fullmatch(squash(status[:_MAX_STATUS_LENGTH])))


@lru_cache(maxsize=4096)
def readable(text: str) -> str:
    """The text without accents or full-width forms, and with ° and µ spelt out."""
    text = text[:_MAX_NAME_LENGTH].replace("º", "°").replace("\N{GREEK CAPITAL LETTER MU}", "µ")
    text = "".join(filterfalse(unicodedata.combining, unicodedata.normalize("NFKD", text)))
    text = text.replace("μ", "u").replace("°", " deg ")
    for pattern, spelling in _RESPELLINGS.items():
        text = pattern.sub(spelling, text)
    return text


def _known(tokens: list[str]) -> tuple[str, ...]:
    """The tokens as one known word, or as an alias and a unit run together (DOmgL), or else ()."""
    phrase = "".join(tokens)
    if phrase in KNOWN_WORDS:
        return (phrase,)
    # Cuts between tokens come first, so that "SpCond S/m" is not read as "SpCon dS/m".
    for cut in (*accumulate(map(len, tokens)), *range(len(phrase) - 1, 0, -1)):
        alias, unit = phrase[:cut], phrase[cut:]
        if alias in ALIAS_OF and unit in (*UNITS_OF[ALIAS_OF[alias][0]], "sat", "pct"):
            return alias, unit
    return ()


def _tokens(text: str) -> list[str]:
    return [token.lower() for token in _TOKEN.findall(readable(text))]
