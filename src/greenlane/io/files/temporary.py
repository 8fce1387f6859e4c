"""Temporary files, which are removed however the program ends."""

import atexit
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_IN_USE: set[Path] = set()


@contextmanager
def scratch(beside: Path) -> Iterator[Path]:
    """Yield a name for a temporary file or folder, which is then removed."""
    _IN_USE.add(path := beside.with_name(f".{beside.name[:40]}.{os.urandom(6).hex()}.tmp"))
    try:
        yield path
    finally:
        _remove(path)


def remove_all() -> None:
    for path in list(_IN_USE):
        _remove(path)


def _remove(path: Path) -> None:
    shutil.rmtree(path, ignore_errors=True)
    with suppress(OSError):
        path.unlink()
    _IN_USE.discard(path)


atexit.register(remove_all)  # A second Ctrl-C can interrupt a removal.
