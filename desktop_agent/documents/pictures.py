"""Opening pictures, and preparing them for a vision model: upright, scaled, without metadata."""

from functools import cache
from importlib.util import find_spec
from pathlib import Path, PurePath
from typing import TYPE_CHECKING, BinaryIO

from desktop_agent.core.errors import Problem
from desktop_agent.core.messages import new_id
from desktop_agent.documents.sources import stat_source
from desktop_agent.system.optional import require_package
from desktop_agent.system.platform import host

if TYPE_CHECKING:
    from PIL.Image import Image

_HEIF_SUFFIXES = (".heic", ".heif")
SUFFIXES = (
    *(".png", ".jpg", ".jpeg", ".gif", ".webp", ".bmp", ".tif", ".tiff", ".avif"),
    *_HEIF_SUFFIXES,
)
# Pillow would hand some others, such as PostScript, to a program.
_FORMATS = ("PNG", "JPEG", "GIF", "WEBP", "BMP", "DIB", "TIFF", "AVIF", "ICO", "JPEG2000")
LONGEST_SIDE = 1568  # pixels; vision models scale anything larger down themselves
_SHARP_SIDE = 2 * LONGEST_SIDE
MOST_PIXELS = 150_000_000


def is_picture(path: PurePath) -> bool:
    return path.suffix.lower() in SUFFIXES


def open_picture(
    source: str | Path | BinaryIO, name: str = "It", *, fit: int = 0, frame: int = 0
) -> "Image":
    """Load a picture upright and on white, at most `fit` pixels a side if that is given.

    Its `info` has the file's "format" and its number of "frames".
    """
    from PIL import Image, ImageOps

    formats = (*_FORMATS, "HEIF") if register_heif() else _FORMATS
    Image.MAX_IMAGE_PIXELS = MOST_PIXELS // 2  # it refuses twice its limit
    try:
        with Image.open(source, formats=formats) as opened:
            facts = {"format": opened.format, "frames": getattr(opened, "n_frames", 1)}
            opened.seek(frame or opened.tell())
            if fit:
                opened.draft("RGB", (fit, fit))
            picture = ImageOps.exif_transpose(opened)
            if picture.mode.startswith("I;16"):  # which converting would turn all white
                picture = picture.convert("I").point(lambda value: value * (1 / 256))
            picture = picture.convert("RGBA")
    except Image.DecompressionBombError:
        raise Problem(f"{name} has over {MOST_PIXELS // 10**6} million pixels.") from None
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError):
        require_heif_for(name)
        raise Problem(f"{name} is damaged, or not a picture in a known format.") from None
    if fit:
        picture.thumbnail((fit, fit))
    flat = Image.new("RGB", picture.size, "white")
    flat.paste(picture, mask=picture)
    flat.info.update(facts.items())
    return flat


def prepare(path: Path, folder: Path) -> str:
    """Write the copy that a model gets into `folder`, and return its path. For a worker."""
    stat_source(str(path))
    with host.files.stable_file(path) as held:
        picture = open_picture(held, path.name, fit=_SHARP_SIDE)
    photo = picture.info["format"] in ("JPEG", "MPO", "HEIF")
    copy = folder / new_id() / f"{path.stem[:100]}{'.jpg' if photo else '.png'}"
    copy.parent.mkdir(parents=True)
    if not photo and max(picture.size) > LONGEST_SIDE:
        picture.convert("L").save(sharp_copy(copy), "PNG", compress_level=1)
    picture.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
    picture.save(copy, quality=88)
    return str(copy)


def sharp_copy(prepared: Path) -> Path:
    """Where a large screenshot is kept for recognising its text, which scaling would blur."""
    return prepared.with_name(f"{prepared.name}.sharp")


@cache
def register_heif() -> bool:
    """Let Pillow open HEIC pictures. False where their library has no wheel."""
    if not find_spec("pi_heif"):
        return False
    from pi_heif import register_heif_opener

    register_heif_opener()
    return True


def require_heif_for(name: str) -> None:
    """Refuse a file that is named as a HEIC picture, if no such picture can be opened."""
    if name.lower().endswith(_HEIF_SUFFIXES):
        require_package("pi_heif", f"Opening {name}")
