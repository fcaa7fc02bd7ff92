"""Quality flags that come with values: which value each judges, and which reject it. Files and messages go by this."""

from __future__ import annotations

import re
from typing import Sequence

from aglnn_edge.channels.words import kinds_of, words_of

# NERRS marks rejected data <-3>, and values outside the sensor's range <-4> and <-5>.
_REJECTED = re.compile(
    r"^<?-[345]\b|\b(?:reject(?:ed)?|bad|fail(?:ed)?|invalid|ungültig|unplausibel)\b|无效",
    re.IGNORECASE,
)
# Codes that reject a value, by a word in their flag's name. QARTOD's 4 is a fail. China's HJ 212 has F for
# stopped, M for maintenance, D for a fault, C for calibration and B for a lost link.
_REJECTING_CODES = {
    "qc": {"4", "4.0"},
    "qartod": {"4", "4.0"},
    "标识": set("FMDCB"),
    "标记": set("FMDCB"),
}


def rejects(name: str, flag: str) -> bool:
    return bool(_REJECTED.search(flag)) or any(
        flag in _REJECTING_CODES.get(word, ()) for word in words_of(name)
    )


def subjects_of(
    names: Sequence[str], flagging: Sequence[int], others: Sequence[int]
) -> dict[int, int | None]:
    """F_Temp, Temp_flag and 00010_cd each judge one name. A plain Flag judges all (None), or the name before it."""
    subjects = {index: _subject(names[index]) for index in flagging}
    bare = [index for index in flagging if not subjects[index]]
    known = {_subject(names[index]): index for index in reversed(others)}
    judged: dict[int, int | None] = {index: index - 1 if len(bare) > 1 else None for index in bare}
    for index, subject in subjects.items():
        matches = (
            [known[subject]]
            if subject in known
            else [i for s, i in known.items() if s.startswith(subject)]
        )
        if subject and len(matches) == 1:
            judged[index] = matches[0]
    return judged


def _subject(name: str) -> str:
    words = words_of(re.sub(r"^[Ff]_", "", name))
    return "".join(
        word for word in words if kinds_of(word) != {"flag"} and word not in ("data", "value")
    )
