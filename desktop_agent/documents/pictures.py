"""Preparing pictures for a vision model: upright, scaled, and without their metadata."""

from pathlib import Path, PurePath

from desktop_agent.core.errors import Problem
from desktop_agent.core.messages import new_id
from desktop_agent.documents.sources import stat_source
from desktop_agent.system.platform import host

SUFFIXES = (".png", ".jpg", ".jpeg", ".gif", ".webp", ".bmp", ".tif", ".tiff", ".avif", ".heic")
LONGEST_SIDE = 1568  # pixels; vision models scale anything larger down themselves
MOST_PIXELS = 150_000_000


def is_picture(path: PurePath) -> bool:
    return path.suffix.lower() in SUFFIXES


def prepare(path: Path, folder: Path) -> str:
    """Write the copy that a model gets into `folder`, and return its path. For a worker."""
    from PIL import Image, ImageOps

    stat_source(str(path))
    Image.MAX_IMAGE_PIXELS = MOST_PIXELS // 2  # it refuses twice its limit
    try:
        with host.files.stable_file(path) as held, Image.open(held) as opened:
            photo = opened.format in ("JPEG", "MPO")
            opened.draft("RGB", (LONGEST_SIDE, LONGEST_SIDE))
            picture = ImageOps.exif_transpose(opened)
            if picture.mode.startswith("I;16"):  # which converting would turn all white
                picture = picture.convert("I").point(lambda value: value * (1 / 256))
            picture = picture.convert("RGBA")
    except Image.DecompressionBombError:
        raise Problem(f"{path.name} has over {MOST_PIXELS // 10**6} million pixels.") from None
    except (OSError, ValueError, SyntaxError):
        raise Problem(f"{path.name} is damaged, or not a picture in a known format.") from None
    picture.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
    flat = Image.new("RGB", picture.size, "white")
    flat.paste(picture, mask=picture)
    copy = folder / new_id() / f"{path.stem[:100]}{'.jpg' if photo else '.png'}"
    copy.parent.mkdir(parents=True)
    flat.save(copy, quality=88)
    return str(copy)
