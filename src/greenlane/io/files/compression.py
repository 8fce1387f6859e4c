"""Read a file that may be gzipped."""

import gzip
import io
import zlib
from collections.abc import Callable
from typing import BinaryIO

from greenlane.errors import InputError
from greenlane.io.limits import check_unpacked

GZIP = b"\x1f\x8b"


class Unpacking:
    """The content of an open file, unpacked if need be."""

    def __init__(self, file: BinaryIO, name: str) -> None:
        self.is_packed = file.read(len(GZIP)) == GZIP
        self._file, self._name, self._size = file, name, file.seek(0, io.SEEK_END)
        file.seek(0)
        self._content = gzip.GzipFile(fileobj=file) if self.is_packed else file

    @property
    def share(self) -> float:
        """How much of the file has been read."""
        return self._file.tell() / max(self._size, self._file.tell(), 1)

    def read(self, size: int) -> bytes:
        return self._checked(self._content.read, size)

    def readline(self, size: int) -> bytes:
        return self._checked(self._content.readline, size)

    def read_all(self) -> bytes:
        content = io.BytesIO()
        content.writelines(iter(lambda: self.read(1 << 24), b""))
        return content.getvalue()

    def _checked(self, read: Callable[[int], bytes], size: int) -> bytes:
        try:
            content = read(size)
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise InputError(
                f"{self._name} is damaged ({error}). Compress or copy it again."
            ) from None
        if self.is_packed:
            check_unpacked(self._content.tell(), self._size, self._name)
        return content
