"""An update travels in pieces, since one long message would outlast a slow link's keepalive at every attempt.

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
MAX_MESSAGE_BYTES = 2 * PIECE_BYTES
MAX_BYTES = 32 << 20


class Update(msgspec.Struct):
    models: Dict[str, bytes] = {}  # bundles by station; "" is all of them
    settings: Optional[Dict[str, Any]] = None  # [defaults] and [stations]
    expected: List[str] = []  # the stations of settings that were written for this board alone


class Piece(msgspec.Struct):
    device: str
    serial: int
    number: int  # from 0
    count: int
    content: bytes  # joined, they give the `Update` in MessagePack


def write_keys(private: Path, public: Path) -> None:
    key = Ed25519PrivateKey.generate()
    private.touch(mode=0o600, exist_ok=False)
    private.write_bytes(
        key.private_bytes(pem.Encoding.PEM, pem.PrivateFormat.PKCS8, pem.NoEncryption())
    )
    public.write_bytes(
        key.public_key().public_bytes(pem.Encoding.PEM, pem.PublicFormat.SubjectPublicKeyInfo)
    )


def read_key(path: Path, *, private: bool) -> Any:
    with suppress(ValueError, TypeError, UnsupportedAlgorithm):
        text = path.read_bytes()
        key = pem.load_pem_private_key(text, None) if private else pem.load_pem_public_key(text)
        if isinstance(key, (Ed25519PrivateKey, Ed25519PublicKey)):
            return key
    raise InputError(
        f"{path} is not the {'private' if private else 'public'} key that `aglnn-edge keygen` writes"
    )


def id_of(payload: bytes) -> str:
    return hashlib.sha256(payload).hexdigest()[:12]


def seal(update: Update, device: str, serial: int, key: Ed25519PrivateKey) -> List[bytes]:
    whole = msgspec.msgpack.encode(update)
    if len(whole) > MAX_BYTES:
        raise InputError(
            f"an update may have {MAX_BYTES >> 20} MB at most; push fewer models at a time"
        )
    parts = [whole[start : start + PIECE_BYTES] for start in range(0, len(whole), PIECE_BYTES)]
    return [
        signed(HEADER, Piece(device, serial, n, len(parts), part), key)
        for n, part in enumerate(parts)
    ]


def unseal(payload: bytes, key: Ed25519PublicKey, device: str) -> Piece:
    piece: Piece = verified(payload, HEADER, Piece, key, device)
    if piece.count * PIECE_BYTES > MAX_BYTES:
        raise InputError("it is too large")
    return piece


def signed(header: bytes, message: msgspec.Struct, key: Ed25519PrivateKey) -> bytes:
    """The header is signed too, so that no message can pass for one of another format."""
    body = msgspec.msgpack.encode(message)
    return header + key.sign(header + body) + body


def verified(payload: bytes, header: bytes, kind: Any, key: Ed25519PublicKey, device: str) -> Any:
    """Nothing in it is parsed until the signature has been checked."""
    start = len(header) + SIGNATURE_BYTES
    if len(payload) > MAX_MESSAGE_BYTES:
        raise InputError("it is too large")
    if not payload.startswith(header):
        raise InputError("it is not a signed update of format 1")
    try:
        key.verify(payload[len(header) : start], header + payload[start:])
        message = msgspec.msgpack.decode(payload[start:], type=kind)
    except (InvalidSignature, msgspec.DecodeError):
        raise InputError(
            "it was altered, or signed with a key that this board does not trust"
        ) from None
    if message.device != device:
        raise InputError(f"it is meant for the board {message.device!r}, not {device!r}")
    return message
