"""Opens the files that a tool was given, or says in a sentence why it cannot."""

import io
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any
from zipfile import ZipFile

from desktop_agent.core.errors import Problem
from desktop_agent.documents.making.specs import Source
from desktop_agent.documents.pictures import register_heif, require_heif_for

LARGEST_XML = 60 << 20  # bytes, unpacked
LARGEST_UNPACKED = 500 << 20
LONGEST_SIDE = 2400  # pixels: 300 to the inch across a page
_STRICT = b"purl.oclc.org/ooxml"
_COMPOUND_FILE = b"\xd0\xcf\x11\xe0"


@dataclass(frozen=True)
class Picture:
    data: bytes
    suffix: str
    width: float  # in inches
    height: float

    def fitted(self, width: float, height: float, enlarge: bool = False) -> tuple[float, float]:
        scale = min(width / self.width, height / self.height)
        scale = scale if enlarge else min(scale, 1)
        return self.width * scale, self.height * scale


def open_package(source: Source, kind: str, load: Callable[[io.BytesIO], Any]) -> Any:
    """Load a Word, Excel or PowerPoint file."""
    if source.data.startswith(_COMPOUND_FILE):
        raise Problem(f"{source.name} has a password, or an old format, so it cannot be changed.")
    try:
        parts = (archive := ZipFile(io.BytesIO(source.data))).infolist()
        strict = _STRICT in archive.open("_rels/.rels").read(1 << 16)
        xml = sum(part.file_size for part in parts if part.filename.endswith(".xml"))
        if (
            not strict
            and xml <= LARGEST_XML
            and sum(part.file_size for part in parts) <= LARGEST_UNPACKED
        ):
            return load(io.BytesIO(source.data))
    except Exception as error:  # the libraries raise whatever their parsers meet
        cause = str(error).rstrip(".")[:200]
        raise Problem(f"{source.name} is damaged, or no {kind} to edit ({cause}).") from None
    if strict:
        raise Problem(f"{source.name} is in the Strict format. Save it as a usual {kind} first.")
    raise Problem(f"{source.name} is too big to edit: its text is over {LARGEST_XML >> 20} MiB.")


def open_picture(source: Source) -> Picture:
    """A copy that every program can show: upright, no larger than print needs, with no metadata."""
    from PIL import Image, ImageOps

    register_heif()
    try:
        with Image.open(io.BytesIO(source.data)) as opened:
            photo = opened.format not in ("PNG", "GIF", "BMP") and not opened.has_transparency_data
            density = max(float(opened.info.get("dpi", (0,))[0]), 96)
            picture = ImageOps.exif_transpose(opened).convert("RGB" if photo else "RGBA")
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
        require_heif_for(source.name)
        raise Problem(
            f"{source.name} is damaged, too big, or no PNG, JPEG or HEIC picture."
        ) from None
    width, height = picture.width / density, picture.height / density
    picture.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
    picture.save(data := io.BytesIO(), kind := "jpeg" if photo else "png", quality=90)
    return Picture(data.getvalue(), kind, width, height)
