"""Let a policy, an export or a page replace only a file of its own kind."""

import re
from pathlib import Path

import msgspec

from greenlane.errors import InputError
from greenlane.io.lazy import WORKING

_LARGEST = 256_000_000  # Bytes. No larger file is opened as a policy.
_TOP = 4096
_STARTS = {  # By the start alone, so that a damaged policy may be replaced too.
    "policy": rb'\{\s*"format":\s*"greenlane-(policy|questions)"',
    "lane": rb"(?s)SQLite format 3\x00.{52}GLan",
    "page": rb"(?i)<!doctype html|<html",
    "query": rb"(?s)SELECT\n.*" + WORKING.encode(),
}
_FOREIGN = ({"model", "table"}, {"model", "tables"}, {"alpha", "questions"})  # Mailwoman, vegaml.


def refuse_other_kind(path: Path, content: bytes) -> None:
    """Raise unless the file at `path` is empty or is the kind of thing that `content` is.

    Tables and all else count as one kind.
    """
    with path.open("rb") as file:
        old = file.read(_TOP)
        if not old.strip():
            return
        if re.search(rb"\{|SELECT", old[:100]) and path.stat().st_size < _LARGEST:
            old += file.read()
    if (held := _kind(old)) != (new := _kind(content)):
        what = f"holds a {held}" if held else f"is not a {new}"
        raise InputError(
            f"{path} {what}, so it is not replaced{f' by a {new}' * bool(held and new)}. "
            "Choose another name, or delete the file."
        )


def _kind(content: bytes) -> str | None:
    content = content.removeprefix(b"\xef\xbb\xbf").lstrip()
    for kind, start in _STARTS.items():
        if re.match(start, content):
            return kind
    try:
        members = msgspec.json.decode(content, type=dict[str, msgspec.Raw])
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        return None
    if bytes(members.get("format", b"")) in (b'"greenlane-policy"', b'"greenlane-questions"'):
        return "policy"
    return "calibration file" if any(keys <= members.keys() for keys in _FOREIGN) else None
