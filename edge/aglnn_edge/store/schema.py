"""The tables of the state database. Nothing here needs more than SQLite 3.31."""

from __future__ import annotations

import hashlib
from typing import Sequence

VERSION = 3
# A commit writes each page that it touches whole, so small pages spare the card. A store that an
# earlier release made keeps its pages of 4096 bytes, and its `steps` without a rowid.
PAGE_BYTES = 2048
LANE = 1 << 62  # in the outbox, scores are numbered up from 0, and events from -LANE
UNPLACED = -1  # the epoch of a reading whose date is in doubt

# `station` is key_of(name). Times are seconds since 1970 UTC. A station's `epoch` goes up by one
# each time its logger's clock is reset, so that a time which comes round again overwrites nothing.
TABLES = {
    "meta": "(key TEXT PRIMARY KEY, value BLOB) WITHOUT ROWID",
    "stations": """(station INTEGER PRIMARY KEY, name TEXT NOT NULL, epoch INTEGER NOT NULL,
        replay_steps INTEGER NOT NULL, status BLOB NOT NULL, state BLOB NOT NULL)""",
    # States of each detector, to score on from after a restart or a late reading. `time` is that
    # of its newest reading.
    "checkpoints": """(station INTEGER, epoch INTEGER, time REAL, replay_steps INTEGER NOT NULL,
        state BLOB NOT NULL, PRIMARY KEY (station, epoch, time))""",
    # Each change of a station's settings. They hold for the readings after `time`.
    "settings": """(station INTEGER, epoch INTEGER, time REAL, config BLOB NOT NULL,
        PRIMARY KEY (station, epoch, time))""",
    # As they came: `vals` is a MessagePack map from channel to value. So is `borrowed`, which
    # repeats the values of unplaced readings that are scored with this one.
    "readings": """(station INTEGER, time REAL, epoch INTEGER, vals BLOB NOT NULL,
        maintenance INTEGER NOT NULL, label INTEGER, borrowed BLOB,
        PRIMARY KEY (station, time, epoch)) WITHOUT ROWID""",
    # As they were scored: codec.py packs `data`, and `record` is the detector's own. With a rowid,
    # a new step is appended, and no page is split for it.
    "steps": """(station INTEGER NOT NULL, epoch INTEGER NOT NULL, time REAL NOT NULL, score REAL,
        layout INTEGER NOT NULL, data BLOB NOT NULL, record BLOB NOT NULL,
        PRIMARY KEY (station, epoch, time))""",
    # The last value of each channel that the newest step lacks. For a dead channel, that may be
    # any number of steps back.
    "last_values": """(station INTEGER, channel TEXT, epoch INTEGER NOT NULL, time REAL NOT NULL,
        value REAL NOT NULL, flag INTEGER NOT NULL,
        PRIMARY KEY (station, channel)) WITHOUT ROWID""",
    # The names of the numbers in a step's `data`.
    "layouts": "(layout INTEGER PRIMARY KEY, names BLOB NOT NULL)",
    # Lists are in the order of `listed`. It is `start`, or the time of storing if the logger's
    # clock has been reset. `epoch` is that of the newest revision.
    "events": """(id TEXT PRIMARY KEY, station INTEGER NOT NULL, start REAL NOT NULL, end REAL,
        message BLOB NOT NULL, peak TEXT NOT NULL, acknowledged REAL, label TEXT, kind TEXT,
        minor INTEGER NOT NULL DEFAULT 0, listed REAL, epoch INTEGER NOT NULL DEFAULT 0)""",
    "outbox": "(id INTEGER PRIMARY KEY, topic TEXT NOT NULL, payload BLOB NOT NULL)",
    # `body` is the revision that waits until `due`, if that is set. `told` is the one that was
    # sent last, or JSON's null.
    "notices": """(target TEXT, event TEXT, queued REAL NOT NULL, due REAL, body BLOB NOT NULL,
        told BLOB NOT NULL, PRIMARY KEY (target, event))""",
    # Messages that are acknowledged and not yet scored, with their time of arrival on both clocks.
    "inbox": """(id INTEGER PRIMARY KEY, topic TEXT NOT NULL, payload BLOB NOT NULL,
        retained INTEGER NOT NULL, wall REAL NOT NULL, steady REAL NOT NULL)""",
    # The newest messages, by which to know one that the broker sends again.
    "receipts": "(slot INTEGER PRIMARY KEY, digest INTEGER NOT NULL)",
    # From the command line to the service. That writes `answer`: empty, or what went wrong.
    "requests": """(id INTEGER PRIMARY KEY, station TEXT NOT NULL, body BLOB NOT NULL,
        time REAL NOT NULL, answer TEXT)""",
    # `station` is NULL for all. The newest install that has not been withdrawn is the one in use.
    "installs": """(id INTEGER PRIMARY KEY, station TEXT, model TEXT NOT NULL, file TEXT NOT NULL,
        time REAL NOT NULL, withdrawn TEXT)""",
    # `what` is for people. `action` is for programs: a word such as acknowledge, or empty.
    "audit": """(time REAL NOT NULL, station TEXT, what TEXT NOT NULL,
        action TEXT NOT NULL DEFAULT '', event TEXT, who TEXT NOT NULL DEFAULT '',
        note TEXT NOT NULL DEFAULT '')""",
}
INDEXES = [
    # These two hold all that a list can be filtered by, so that counting reads no message.
    "events_by_station ON events (station, listed, start, end, kind, peak, minor, acknowledged)",
    "events_by_time ON events (listed, start, end, kind, peak, minor, acknowledged)",
    "events_labelled ON events (station, start) WHERE label IS NOT NULL",
    "events_open ON events (station) WHERE end IS NULL",
    "requests_waiting ON requests (id) WHERE answer IS NULL",
    "notices_due ON notices (target, due) WHERE due IS NOT NULL",
    "audit_by_station ON audit (station, time)",
    "audit_by_event ON audit (event) WHERE event IS NOT NULL",
    "readings_in_maintenance ON readings (station, time) WHERE maintenance",
]


def upgrade_script(statements: Sequence[str] = ()) -> str:
    """One transaction that runs the statements, makes what is missing, and sets today's format."""
    tables = [f"CREATE TABLE IF NOT EXISTS {name} {columns}" for name, columns in TABLES.items()]
    indexes = [f"CREATE INDEX IF NOT EXISTS {index}" for index in INDEXES]
    version = f"PRAGMA user_version = {VERSION}"
    return ";".join(["BEGIN IMMEDIATE", *statements, *tables, *indexes, version, "COMMIT"])


def key_of(text: str | bytes) -> int:
    """A number for a name. It is the same in every database, so rows can move between two."""
    raw = text.encode(errors="surrogatepass") if isinstance(text, str) else text
    return int.from_bytes(hashlib.blake2b(raw, digest_size=7).digest(), "big")
