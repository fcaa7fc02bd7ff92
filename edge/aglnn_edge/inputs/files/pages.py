"""A file's bytes as pages of delimited UTF-8: one for a text file, or one for each sheet."""

from __future__ import annotations

import codecs
import csv
import gzip
import io
import re
import warnings
import zipfile
import zlib
from datetime import datetime, time
from pathlib import Path
from typing import IO, Any, NamedTuple

from aglnn_edge.errors import InputError

MAX_FILE_BYTES = 2**30
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "cp1252"]  # given more, the detector garbles µS
_BLOCK_BYTES = 2**24
_GZIP_START = b"\x1f\x8b"
_ZIP_START = b"PK\x03\x04"  # as of an .xlsx
_OLE_START = b"\xd0\xcf\x11\xe0"  # as of an .xls
_PADDING = b"\x00\x1a"  # loggers pad their files with NUL, and DOS ends them with ^Z


class Page(NamedTuple):
    content: bytes  # UTF-8, with \n between lines
    sheet: str = ""  # its title, in a workbook


def read_pages(path: Path, encoding: str | None) -> list[Page]:
    try:
        with path.open("rb") as file:
            is_gzipped = file.peek().startswith(_GZIP_START)
            content = _read_all(gzip.GzipFile(fileobj=file) if is_gzipped else file)
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(f"the gzip archive is damaged or cut off ({error})") from None
    except OSError as error:
        raise InputError(str(error.strerror)) from None
    if content.startswith(_ZIP_START):
        return _sheets(content)
    if content.startswith(_OLE_START):
        raise InputError(
            "this is an old or password-protected Excel workbook; save it as .xlsx or CSV"
        )
    if encoding or not content.isascii():
        content = _decode(content, encoding).lstrip("\ufeff").encode(errors="replace")
    content = content.translate(None, _PADDING)
    content = content.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    if not re.search(rb"\S", content):
        raise InputError("the file is empty")
    return [Page(content)]


def _read_all(file: IO[bytes] | gzip.GzipFile) -> bytes:
    content = io.BytesIO()
    while content.write(file.read(_BLOCK_BYTES)):
        _check_size(content.tell())
    return content.getvalue()


def _check_size(size: int) -> None:
    if size > MAX_FILE_BYTES:
        limit = f"{MAX_FILE_BYTES // 2**20} MiB"
        raise InputError(f"the file holds more than {limit}; split it and give the parts together")


def _decode(content: bytes, encoding: str | None) -> str:
    """The text, less a last character that was cut in two."""
    encoding = encoding or _detect_encoding(content)
    try:
        b"".decode(encoding)  # refuses codecs that are not for text
        return codecs.getincrementaldecoder(encoding)().decode(content)
    except LookupError:
        raise InputError(
            f"unknown encoding {encoding!r}; try utf-8, utf-16, gbk or cp1252"
        ) from None
    except ValueError as error:
        raise InputError(
            f"the file is not in {encoding} ({error}); give the right one with --encoding"
        ) from None


def _detect_encoding(content: bytes) -> str:
    import charset_normalizer

    end = content.rfind(b"\n") + 1 or len(content)  # the last line may be cut off
    if end % 2 and content[end : end + 1] == b"\x00":  # the other half of UTF-16's line end
        end += 1
    # Chinese has high bytes in pairs. The lone ones of °F and µS would pass for it too.
    may_be_chinese = re.search(rb"[\x81-\xfe]{2}", content)
    candidates = [*_ENCODINGS, "gb18030"] if may_be_chinese else _ENCODINGS
    matches = charset_normalizer.from_bytes(content[:end], cp_isolation=candidates, threshold=1.0)
    if not matches:
        raise InputError(
            "this is not text in UTF-8, UTF-16, GBK or Windows-1252; if it is text, give --encoding"
        )
    # Other text is hardly ever valid UTF-8, while accents in UTF-8 do pass for Chinese.
    return min(matches, key=lambda match: "utf_8" not in match.could_be_from_charset).encoding


def _sheets(content: bytes) -> list[Page]:
    import openpyxl

    try:
        members = zipfile.ZipFile(io.BytesIO(content)).infolist()
        _check_size(sum(member.file_size for member in members))
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about styles and extensions, which hold no readings
            workbook = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)
            return [_page_of(sheet) for sheet in workbook.worksheets]
    except InputError:
        raise
    except Exception as error:  # openpyxl passes on whatever its zip and XML readers raise
        raise InputError(
            f"this is a zip archive, but not a workbook that can be read ({error}); unpack it"
        ) from None


def _page_of(sheet: Any) -> Page:
    sheet.reset_dimensions()  # some programs state a wrong size, which would cut the table short
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    for row in sheet.values:
        writer.writerow(map(_cell_text, row))
        _check_size(text.tell())
    return Page(text.getvalue().encode(errors="replace"), sheet.title)


def _cell_text(value: object) -> str:
    if isinstance(value, datetime) and value.time() == time():
        return value.date().isoformat()
    if isinstance(value, str):
        return " ".join(value.split())
    return "" if value is None else str(value)
