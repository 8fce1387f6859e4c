"""Turn a file's bytes into UTF-8."""

import codecs

from greenlane.errors import InputError

_CANDIDATES = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")
_REMEDY = "Save it as UTF-8, or name its encoding, as in `encoding=cp1250`."


def to_utf8(content: bytes, name: str, encoding: str | None) -> tuple[bytes, str]:
    """Return the content as UTF-8, with any byte-order mark, and the codec that restores it."""
    import chardet

    found = encoding or chardet.detect(
        content, include_encodings=_CANDIDATES, max_bytes=len(content) + 1, prefer_superset=False
    ).get("encoding")
    try:
        codec = codecs.lookup(found or "utf-8").name.removesuffix("-sig")
        if codec in ("utf-16", "utf-32"):  # These would drop the mark, and forget the byte order.
            codec += "-be" if content.lstrip(b"\0").startswith(codecs.BOM_UTF16_BE) else "-le"
        is_utf8 = found and not encoding and codec in ("ascii", "utf-8")
        return content if is_utf8 else content.decode(codec).encode(), codec
    except LookupError:
        raise InputError(f"`encoding={encoding}` is not known. Try utf-8 or cp1252.") from None
    except UnicodeError as error:
        raise undecodable(name, error) from None


def undecodable(name: str, error: UnicodeError) -> InputError:
    """Return the error for bytes that are not text."""
    if not isinstance(error, UnicodeDecodeError):
        return InputError(f"{name} cannot be decoded: {error}. {_REMEDY}")
    line = error.object.count(b"\n", 0, error.start) + 1
    found = error.object[error.start : error.end]
    return InputError(f"{name}, line {line}: {found!r} is not valid in this encoding. {_REMEDY}")
