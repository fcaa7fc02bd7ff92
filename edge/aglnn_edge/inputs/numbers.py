"""Numbers as instruments and people write them."""

from __future__ import annotations

import math
import re
import unicodedata
from functools import lru_cache
from typing import Iterable, TypeVar, cast

import numpy as np

from aglnn_edge.channels import SENTINELS, SENTINELS_OUT_OF_RANGE, Unit, describe, quantity_of
from aglnn_edge.channels.words import is_unit
from aglnn_edge.errors import InputError

Values = TypeVar("Values", float, np.ndarray)

NO_VALUE = (
    "", "nan", "NaN", "NAN", "NA", "N/A", "n/a", "null", "NULL", "None", "#N/A",
    "-", "--", "---", "*", "***",
)  # fmt: skip
_RARER_NO_VALUE = {"—", "/", "inf", "-inf", "unknown", "unavailable"}
_NO_VALUE = {text.lower() for text in NO_VALUE} | _RARER_NO_VALUE
_LARGEST = 1e290  # leaves room for any unit's scale, so that a failed sensor cannot overflow
_PLAIN = re.compile(r"-?[0-9]{1,20}(?:\.[0-9]+)?")
# A limit of detection, <0.01 or China's 0.01L, is read as the limit itself.
_NUMBER = re.compile(r"(?:[<>≤≥]=? ?)?([-+]?(?:\d[\d.,' ]*|[.,]\d+)(?:[eE][-+]?\d+)?)L?")
_WITH_UNIT = re.compile(r"\s*([-+−<>≤≥=\d., ]*\d) *((?:[%°º℃℉]|[^\W\d_]).{0,30})")
# A number whose last mark stands only once, and cannot be that of its thousands.
_SHOWS_DECIMALS = re.compile(r"(?![-+]?[1-9]\d{0,2}[.,]\d{3}$)[-+<>]?(?:[\d.]*,|[\d,]*\.)\d+")
_LIMIT = re.compile(r"^\s*[<>≤≥＜＞]|L\s*$")
# A number with a mark between its thousands, which the group captures.
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([.,' ])\d{3}(?:\1\d{3})*(?:(?!\1)[.,]\d+)?")


def parse_number(text: str, decimal: str | None = ".") -> float | None:
    """The number in a cell: NaN if the cell says that there is none, None if it is unreadable."""
    if _PLAIN.fullmatch(text) and decimal != ",":  # as nearly all are
        return float(text)
    text = unicodedata.normalize("NFKC", text).strip().replace("−", "-")
    if text.lower() in _NO_VALUE:
        return math.nan
    match = _NUMBER.fullmatch(text)
    if not match:
        return None
    digits = match[1].strip()
    if grouped := _GROUPED.fullmatch(digits):
        digits = _without_thousands(digits, grouped[1], decimal)
    try:
        number = float(digits.replace(",", "."))
    except ValueError:
        return None
    return number if math.isfinite(number) else math.nan


def _without_thousands(digits: str, mark: str, decimal: str | None) -> str:
    """The digits without their thousands' mark. In 1,234 only the file's `decimal` mark tells."""
    alone = len(re.findall(r"[.,' ]", digits)) == 1
    if alone and mark == "," and decimal is None:
        raise InputError(
            f"the comma in {digits} could mark decimals or thousands; save it without separators"
        )
    return digits if alone and mark == (decimal or ".") else digits.replace(mark, "")


def split_unit(text: str) -> tuple[str, str]:
    """The number and the unit in "14.20 °C". Any other text comes back whole, with no unit."""
    parts = _WITH_UNIT.fullmatch(text)
    if parts and (is_unit(parts[2]) or "/" in parts[2][1:]):  # any rate, such as L/s
        return parts[1], parts[2].strip()
    return text, ""


def is_limit(text: str) -> bool:
    return bool(_LIMIT.search(text))


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The mark that most of the cells show to be the decimal one. 1,234 and 1.234 show nothing."""
    numbers = filter(_SHOWS_DECIMALS.fullmatch, (split_unit(cell)[0].strip() for cell in cells))
    marks = [re.findall("[.,]", number)[-1] for number in numbers]
    return max(".,", key=marks.count) if marks else None


def to_channel_unit(values: Values, unit: Unit | None) -> Values:
    if unit is None or not unit.converts:
        return values
    converted = np.clip(values, -_LARGEST, _LARGEST) * unit.scale + unit.offset
    return cast(Values, np.round(converted, 9))  # 0.893 mS/cm is 893, not 892.9999999999999


@lru_cache(maxsize=256)
def sentinels(channel: str, unit: Unit | None) -> tuple[float, ...]:
    """The numbers by which an instrument says that it has no reading."""
    known = describe(quantity_of(channel) or channel)
    impossible = [
        code
        for code in SENTINELS_OUT_OF_RANGE
        if not known.low <= to_channel_unit(float(code), unit) <= known.high
    ]
    return *SENTINELS, *impossible
