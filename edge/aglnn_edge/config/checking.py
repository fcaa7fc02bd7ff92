"""Turn TOML tables into typed settings, with errors that place a mistake and suggest a fix."""

from __future__ import annotations

import difflib
import os
import re
from functools import partial
from pathlib import Path
from typing import Any, Callable, Iterable, Iterator, TypeVar

import msgspec
from msgspec import inspect

from aglnn_edge.config.sections import Secret
from aglnn_edge.config.station import Duration
from aglnn_edge.errors import InputError
from aglnn_edge.times import parse_duration

T = TypeVar("T")
Decode = Callable[[type, object], object]

_TYPE_NAME = re.compile(r"`(\w+)(?: \| null)?`")
_TOML_WORDS = {
    "object": "a table",
    "array": "a list",
    "str": "text",
    "int": "a whole number",
    "float": "a number",
    "bool": "true or false",
}


def convert(tables: dict[str, Any], kind: type[T], folder: Path) -> T:
    """The tables as checked settings of that type. Relative paths are taken from `folder`."""
    decode = partial(_decode, folder)
    try:
        settings = msgspec.convert(tables, kind, dec_hook=decode)
    except msgspec.ValidationError as error:
        _raise_innermost(tables, inspect.type_info(kind), "", decode)
        raise InputError(_reword(error, "")) from None
    for key, secret in find_all(settings, Secret):
        secret.at(key)
    return settings


def _decode(folder: Path, custom: type, value: object) -> object:
    """Make the two types that msgspec does not know: a duration and a path."""
    if custom is Duration:
        return Duration(parse_duration(str(value)))
    if not isinstance(value, str):
        raise TypeError("expected a path in quotes")
    # Path.expanduser raises on "~secret", and its error would quote the secret.
    return folder / os.path.expanduser(value)  # noqa: PTH111


def _raise_innermost(value: Any, expected: inspect.Type, place: str, decode: Decode) -> None:
    """Raise for the innermost mistake. msgspec alone names neither a station nor the valid keys."""
    for option in getattr(expected, "types", [expected]):
        if isinstance(option, inspect.StructType) and isinstance(value, dict):
            _check_table(value, option, place, decode)
        elif isinstance(option, inspect.DictType) and isinstance(value, dict):
            for key, inner in value.items():
                _raise_innermost(inner, option.value_type, _join(place, key), decode)
        elif isinstance(option, inspect.ListType) and isinstance(value, list):
            for number, inner in enumerate(value, 1):
                _raise_innermost(inner, option.item_type, f"{place}[{number}]", decode)
        elif isinstance(option, inspect.ListType) and isinstance(value, dict):
            raise InputError(f"write [[{place}]], with two brackets")
        elif isinstance(option, inspect.LiteralType) and value not in option.values:
            choices = ", ".join(map(str, option.values))
            raise InputError(f"{place} cannot be {value!r}; use one of {choices}")
        elif getattr(option, "cls", None) is Secret and place.endswith("password"):
            raise InputError(
                f'keep {place} out of this file; write {{ file = "..." }} or {{ env = "NAME" }}'
            )


def _check_table(
    table: dict[str, Any], expected: inspect.StructType, place: str, decode: Decode
) -> None:
    fields = {field.encode_name: field.type for field in expected.fields}
    for key, inner in table.items():
        if key not in fields:
            raise InputError(f"unknown key {_join(place, key)}; {suggest(key, fields)}")
        _raise_innermost(inner, fields[key], _join(place, key), decode)
    try:
        msgspec.convert(table, expected.cls, dec_hook=decode)
    except msgspec.ValidationError as error:
        raise InputError(_reword(error, place)) from None


def find_all(value: object, kind: type[T], place: str = "") -> Iterator[tuple[str, T]]:
    """Every value of that type in the settings, however deep, with its key."""
    if isinstance(value, kind):
        yield place, value
    elif isinstance(value, msgspec.Struct):
        yield from find_all(msgspec.structs.asdict(value), kind, place)
    elif isinstance(value, dict):
        for key, inner in value.items():
            yield from find_all(inner, kind, _join(place, str(key)))
    elif isinstance(value, list):
        for number, inner in enumerate(value, 1):
            yield from find_all(inner, kind, f"{place}[{number}]")


def suggest(word: str, valid: Iterable[str]) -> str:
    names = list(valid)
    nearest = difflib.get_close_matches(word.lower(), names, n=1, cutoff=0.5)
    return f"did you mean {nearest[0]}?" if nearest else f"the valid ones are {', '.join(names)}"


def _join(place: str, key: str) -> str:
    shown = key if re.fullmatch(r"[\w-]+", key) else repr(key)
    return f"{place}.{shown}" if place else shown


def _reword(error: msgspec.ValidationError, place: str) -> str:
    """msgspec's error in the words of TOML, after the key that it is about."""
    cause, _, path = str(error).partition(" - at `$")
    cause = _TYPE_NAME.sub(lambda found: _TOML_WORDS.get(found[1], found[1]), cause)
    cause = cause.replace("Object missing required field", "it needs")
    cause = cause.replace("Expected", "expected")
    place = (place + path.rstrip("`")).lstrip(".")
    return f"{place}: {cause}" if place else cause
