"""The format of a signed update.

It travels in pieces, since on a slow link one long message would always outlast the keepalive.
A piece is a header that names the format, an Ed25519 signature, and a `Piece` in MessagePack.
"""

import hashlib
from contextlib import suppress
from pathlib import Path
from typing import Any, Dict, List, Optional

import msgspec
from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization as pem
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from aglnn_edge.errors import InputError

HEADER = b"aglnn update 1\n"
KIT_HEADER = b"aglnn kit 1\n"  # see kits.py
SIGNATURE_BYTES = 64
PIECE_BYTES = 64 << 10
MAX_MESSAGE_BYTES = 2 * PIECE_BYTES  # leaves ample room for the header and the other fields
MAX_BYTES = 32 << 20  # of a whole update, which a board holds in memory


class Update(msgspec.Struct):
    models: Dict[str, bytes] = {}  # bundles by station; "" is all of them
    settings: Optional[Dict[str, Any]] = None  # [defaults] and [stations]
    expected: List[str] = []  # the stations of settings that were written for this board alone


class Piece(msgspec.Struct):
    device: str
    serial: int  # rises with each update, so that an old one cannot be played again
    number: int  # from 0
    count: int
    content: bytes  # joined, they give the `Update` in MessagePack


def write_keys(private: Path, public: Path) -> None:
    """Make a new pair of keys. An existing private key is never overwritten."""
    key = Ed25519PrivateKey.generate()
    private_pem = key.private_bytes(pem.Encoding.PEM, pem.PrivateFormat.PKCS8, pem.NoEncryption())
    public_format = pem.PublicFormat.SubjectPublicKeyInfo
    private.touch(mode=0o600, exist_ok=False)
    private.write_bytes(private_pem)
    public.write_bytes(key.public_key().public_bytes(pem.Encoding.PEM, public_format))


def read_key(path: Path, *, private: bool) -> Any:
    with suppress(ValueError, TypeError, UnsupportedAlgorithm):
        text = path.read_bytes()
        key = pem.load_pem_private_key(text, None) if private else pem.load_pem_public_key(text)
        if isinstance(key, (Ed25519PrivateKey, Ed25519PublicKey)):
            return key
    which = "private" if private else "public"
    raise InputError(f"{path} is not the {which} key that `aglnn-edge keygen` writes")


def id_of(payload: bytes) -> str:
    return hashlib.sha256(payload).hexdigest()[:12]


def seal(update: Update, device: str, serial: int, key: Ed25519PrivateKey) -> List[bytes]:
    """The update's signed pieces, for one board."""
    whole = msgspec.msgpack.encode(update)
    if len(whole) > MAX_BYTES:
        megabytes = MAX_BYTES >> 20
        raise InputError(f"an update may have {megabytes} MB at most; push fewer models at a time")
    parts = [whole[start : start + PIECE_BYTES] for start in range(0, len(whole), PIECE_BYTES)]
    pieces = [Piece(device, serial, number, len(parts), part) for number, part in enumerate(parts)]
    return [signed(HEADER, piece, key) for piece in pieces]


def unseal(payload: bytes, key: Ed25519PublicKey, device: str) -> Piece:
    piece: Piece = verified(payload, HEADER, Piece, key, device)
    if piece.count * PIECE_BYTES > MAX_BYTES:
        raise InputError("it is too large")
    return piece


def signed(header: bytes, message: msgspec.Struct, key: Ed25519PrivateKey) -> bytes:
    """Encode and sign it. The header is signed too, so it cannot pass for another format."""
    body = msgspec.msgpack.encode(message)
    return header + key.sign(header + body) + body


def verified(payload: bytes, header: bytes, kind: Any, key: Ed25519PublicKey, device: str) -> Any:
    """Check the signature, and only then decode a `kind`. Raises InputError to refuse it."""
    if len(payload) > MAX_MESSAGE_BYTES:
        raise InputError("it is too large")
    if not payload.startswith(header):
        raise InputError("it is not a signed update of format 1")
    body_start = len(header) + SIGNATURE_BYTES
    signature = payload[len(header) : body_start]
    body = payload[body_start:]
    try:
        key.verify(signature, header + body)
        message = msgspec.msgpack.decode(body, type=kind)
    except (InvalidSignature, msgspec.DecodeError):
        why = "it was altered, or signed with a key that this board does not trust"
        raise InputError(why) from None
    if message.device != device:
        raise InputError(f"it is meant for the board {message.device!r}, not {device!r}")
    return message
