"""Quality flags in files and messages: which value each one judges, and which codes reject it."""

from __future__ import annotations

import re
from typing import Sequence

from aglnn_edge.channels.words import kinds_of, words_of

# NERRS marks rejected data <-3>, and values outside the sensor's range <-4> and <-5>.
_REJECTED = re.compile(
    r"^<?-[345]\b|\b(?:reject(?:ed)?|bad|fail(?:ed)?|invalid|ungültig|unplausibel)\b|无效",
    re.IGNORECASE,
)
# Codes that reject a value, by a word in their flag's name. QARTOD's 4 is a fail. China's HJ 212
# has F for stopped, M for maintenance, D for a fault, C for calibration and B for a lost link.
_REJECTING_CODES = {
    "qc": {"4", "4.0"},
    "qartod": {"4", "4.0"},
    "标识": set("FMDCB"),
    "标记": set("FMDCB"),
}


def rejects(name: str, flag: str) -> bool:
    """Whether this text, in the flag of that name, says that the value must not be used."""
    if _REJECTED.search(flag):
        return True
    return any(flag in _REJECTING_CODES.get(word, ()) for word in words_of(name))


def subjects_of(
    names: Sequence[str], flagging: Sequence[int], others: Sequence[int]
) -> dict[int, int | None]:
    """For the position of each flag among the names, that of the value which it judges.

    F_Temp, Temp_flag and 00010_cd each name their value. A lone "Flag" judges every value, which is
    given as None. Where there are several of those, each judges the name before it.
    """
    subjects = {index: _subject(names[index]) for index in flagging}
    bare = [index for index in flagging if not subjects[index]]
    known = {_subject(names[index]): index for index in reversed(others)}
    judged: dict[int, int | None] = {index: index - 1 if len(bare) > 1 else None for index in bare}
    for index, subject in subjects.items():
        if subject in known:
            matches = [known[subject]]
        else:
            matches = [place for name, place in known.items() if name.startswith(subject)]
        if subject and len(matches) == 1:
            judged[index] = matches[0]
    return judged


def _subject(name: str) -> str:
    """The name without the words that make it a flag's, so that Temp_flag and Temp match."""
    words = words_of(re.sub(r"^[Ff]_", "", name))
    kept = [word for word in words if kinds_of(word) != {"flag"} and word not in ("data", "value")]
    return "".join(kept)
