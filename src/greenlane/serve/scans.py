"""The images and PDFs under `--files`: which one a row names, and a page of it as a picture."""

import io
import os
import re
import threading
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np

from greenlane.errors import InputError
from greenlane.io.roles import plain_name
from greenlane.serve.messages import ScanPlace

_KINDS = (".pdf", ".png", ".jpg", ".jpeg", ".tif", ".tiff", ".webp", ".gif", ".bmp")
_FORMATS = ("PNG", "JPEG", "TIFF", "WEBP", "GIF", "BMP")
_FILE_COLUMNS = ("file", "filename", "file_name", "path", "file_path", "image", "scan", "pdf")
_LONG_SIDE = 2400  # Pixels: A4 at about 200 dots an inch.
_pdfium_lock = threading.Lock()  # PDFium is not thread-safe.


class Picture(NamedTuple):
    jpeg: bytes
    pages: int


class Scans:
    def __init__(self, folder: Path) -> None:
        if not folder.is_dir():
            raise InputError(f"There is no folder {folder}. Give `files` the one with the scans.")
        self.folder = folder.resolve()

    def path(self, name: str) -> Path | None:
        """Return the scan so named, unless it or a link on the way leads out of the folder."""
        # The first test asks no disk, since on Windows a path can name another machine.
        if "\0" in name or not Path(os.path.abspath(self.folder / name)).is_relative_to(
            self.folder
        ):
            return None
        path = Path(os.path.realpath(self.folder / name))
        is_scan = path.is_relative_to(self.folder) and path.suffix.lower() in _KINDS
        return path if is_scan and os.path.isfile(path) else None

    def place(self, cells: Mapping[str, str], document: str | None) -> ScanPlace | None:
        """Return where a row's value is. With no column for a file, its document may name one."""
        plain = {plain_name(column): cell for column, cell in cells.items()}
        names = [plain[column] for column in _FILE_COLUMNS if column in plain]
        # A service's second document in a file is `name#2`.
        names = names or [re.sub(r"#\d+$", "", document or "")]
        endings = ("", *_KINDS, *map(str.upper, _KINDS))
        for file in (name + ending for name in names if name for ending in endings):
            if self.path(file):
                page = re.fullmatch(r"[1-9][0-9]{0,5}", plain.get("page", ""))
                box = _box(plain.get("box", ""))
                return ScanPlace(file=file, page=int(page[0]) if page else 1, box=box)
        return None


def _box(text: str) -> tuple[float, float, float, float] | None:
    """Return None for anything but fractions, since a misplaced mark is worse than none."""
    try:
        left, top, right, bottom = map(float, re.split(r"[\s,]+", text.strip("[]() ")))
    except ValueError:
        return None
    return (left, top, right, bottom) if 0 <= left < right <= 1 and 0 <= top < bottom <= 1 else None


def picture(path: Path, page: int) -> Picture:
    """Draw a page afresh, so that a browser is never given the file itself."""
    try:
        return _drawn(path, page)
    except Exception:  # Pillow's decoders meet damage with errors of any kind.
        raise InputError(
            f"Page {page} of {path.name} cannot be shown. It may be missing, damaged or locked."
        ) from None


def _drawn(path: Path, page: int) -> Picture:
    import pypdfium2 as pdfium
    from PIL import Image, ImageOps

    if path.suffix.lower() == ".pdf":
        with _pdfium_lock, pdfium.PdfDocument(path) as document:
            document.init_forms()
            pages, sheet = len(document), document[page - 1]
            bitmap = sheet.render(scale=_LONG_SIDE / max(sheet.get_size()))
            image = bitmap.to_pil().copy()
            bitmap.close()
    else:
        with Image.open(path, formats=_FORMATS) as file:
            pages = getattr(file, "n_frames", 1)
            file.seek(page - 1)
            image = ImageOps.exif_transpose(file)
    if image.mode.startswith("I;16"):
        image = image.point(lambda level: level / 256)
    elif image.mode in ("I", "F"):  # These have no fixed level for white.
        white = float(np.asarray(image).max()) or 1
        image = image.point(lambda level: level * (255 / white))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    image = image.convert("RGB")
    image.thumbnail((_LONG_SIDE, 4 * _LONG_SIDE))  # A till receipt is long, and must stay legible.
    image.save(content := io.BytesIO(), "JPEG", quality=88)
    return Picture(content.getvalue(), pages)
