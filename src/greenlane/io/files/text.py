"""Turn a file's bytes into UTF-8."""

import codecs
from contextlib import suppress
from typing import NamedTuple

from greenlane.errors import InputError

_CANDIDATES = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")
_REMEDY = "Save it as UTF-8, or name its encoding, as in `encoding=cp1250`."


class Decoded(NamedTuple):
    content: bytes  # In UTF-8, with any byte-order mark.
    codec: str  # The encoding that it was in.
    notes: tuple[str, ...] = ()


def to_utf8(content: bytes, name: str, encoding: str | None, first_line: int = 1) -> Decoded:
    """Decode `content`, which starts on `first_line` of the file."""
    # UTF-16 without a byte-order mark can be all ASCII bytes too, but half of them are NUL.
    if not encoding and b"\0" not in content:
        if content.isascii():
            return Decoded(content, "ascii")
        with suppress(UnicodeDecodeError):  # Text in cp1252 is hardly ever valid UTF-8.
            content.decode()
            return Decoded(content, "utf-8")
    import chardet

    found = encoding or chardet.detect(
        content, include_encodings=_CANDIDATES, max_bytes=len(content) + 1, prefer_superset=False
    ).get("encoding")
    try:
        codec = codecs.lookup(found or "utf-8").name.removesuffix("-sig")
        if codec in ("utf-16", "utf-32"):  # These would drop the mark, and forget the byte order.
            codec += "-be" if content.lstrip(b"\0").startswith(codecs.BOM_UTF16_BE) else "-le"
        is_utf8 = codec in ("ascii", "utf-8")
        if encoding or not found or not is_utf8:
            content = content.decode(codec).encode()
    except LookupError:
        raise InputError(f"`encoding={encoding}` is not known. Try utf-8 or cp1252.") from None
    except UnicodeError as error:
        raise undecodable(name, error, first_line) from None
    note = f"{name}: read as {codec.replace('utf-', 'UTF-')}."
    return Decoded(content, codec, () if encoding or is_utf8 else (note,))


def undecodable(name: str, error: UnicodeError, first_line: int = 1) -> InputError:
    """Return the error for bytes that are not text."""
    if not isinstance(error, UnicodeDecodeError):
        return InputError(f"{name} cannot be decoded: {error}. {_REMEDY}")
    line = first_line + error.object.count(b"\n", 0, error.start)
    found = error.object[error.start : error.end]
    return InputError(f"{name}, line {line}: {found!r} is not valid in this encoding. {_REMEDY}")
