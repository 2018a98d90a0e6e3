"""Recognises the text in a picture, on this computer: with Tesseract, or else with RapidOCR."""

import io
import os
import subprocess
from functools import cache
from typing import Any, NamedTuple

from PIL import Image, ImageOps, ImageStat

from desktop_agent.core.errors import Problem
from desktop_agent.documents import extras
from desktop_agent.documents.layout import Box, arrange
from desktop_agent.documents.sources import find_tesseract, require_ocr
from desktop_agent.system.libraries import Libraries
from desktop_agent.system.platform import host

OCR = Libraries("ocr", "text recognition")
MOST_PIXELS = 3300 * 2550  # a letter at 300 dpi
_DOUBT = "[?]"


class _Word(NamedTuple):
    box: Box
    sure: bool


def recognise(picture: Image.Image) -> str:
    """The text in a picture, laid out as it stands there. Empty if there is none."""
    picture = picture.convert("L")
    darkest, lightest = ImageStat.Stat(picture).extrema[0]
    if lightest - darkest < 16:
        return ""
    # Letters on a screen are too small for the engines, and those of a photo needlessly large.
    scale = min((MOST_PIXELS / (picture.width * picture.height)) ** 0.5, 32_000 / max(picture.size))
    picture = _straightened(ImageOps.scale(picture, min(scale, 1 + (picture.width < 1500))))
    engine = _tesseract if find_tesseract() else _rapid_ocr
    words = engine(picture)
    if len(words) >= 3 and _legible(words) < sum(len(word.box.text) for word in words) / 2:
        turned = (engine(picture.rotate(angle, expand=True)) for angle in (90, 180, 270))
        words = max(words, *turned, key=_legible)
    if _legible(words) < 2:  # specks and textures pass for single letters
        return ""
    return arrange(box if sure else box._replace(text=box.text + _DOUBT) for box, sure in words)


def _legible(words: list[_Word]) -> int:
    """Count the characters that were recognised with confidence, on level lines."""
    return sum(
        sum(map(str.isalnum, box.text))
        for box, sure in words
        if sure and box.right - box.left > box.height
    )


def _straightened(picture: Image.Image) -> Image.Image:
    """Undo a scan's slant, which would shift a table's cells into other rows."""
    small = ImageOps.contain(picture, (800, 800))
    paper = int(ImageStat.Stat(small).median[0])

    def contrast(angle: float) -> float:
        turned = small.rotate(angle, Image.Resampling.BILINEAR, fillcolor=paper)
        return float(ImageStat.Stat(turned.resize((1, small.height), Image.Resampling.BOX)).var[0])

    best = max(sorted((n / 4 for n in range(-12, 13)), key=abs), key=contrast)
    return picture.rotate(best, Image.Resampling.BICUBIC, expand=True, fillcolor=paper)


def _tesseract(picture: Image.Image) -> list[_Word]:
    picture.save(data := io.BytesIO(), "PPM")
    table = _run("-", "-", *_languages(), "-c", "tessedit_create_tsv=1", picture=data.getvalue())
    words = []
    top = bottom = 0
    for line in table.splitlines()[1:]:
        level, *_, x, y, width, height, confidence, text = line.split("\t")
        if level == "4":  # a line, whose height does not depend on a word's letters
            top, bottom = int(y), int(y) + int(height)
        elif text.strip():
            margin = (bottom - top) * 0.15
            box = Box(text.strip(), int(x), top - margin, int(x) + int(width), bottom + margin)
            words.append(_Word(box, float(confidence) >= 50))
    return words


@cache
def _languages() -> list[str]:
    """Use the languages that the person installed, if they chose a few."""
    installed = _run("--list-langs").splitlines()[1:]
    languages = [name for name in installed if name not in ("osd", "snum", "equ")]
    return ["-l", "+".join(languages)] if 0 < len(languages) <= 4 else []


def _run(*arguments: str, picture: bytes = b"") -> str:
    # Tesseract's threads spin, and cost more than they gain.
    environment = os.environ | {"OMP_THREAD_LIMIT": "1"}
    command = (find_tesseract() or "", *arguments)
    try:
        done = subprocess.run(
            command,
            input=picture,
            capture_output=True,
            env=environment,
            timeout=120,
            check=True,
            creationflags=host.creation_flags,
        )
    except (subprocess.SubprocessError, OSError):
        raise Problem("Tesseract failed.") from None
    return done.stdout.decode(errors="replace")


def _rapid_ocr(picture: Image.Image) -> list[_Word]:
    found = _rapid_engine()(picture.convert("RGB"))
    if not getattr(found, "txts", None):
        return []
    words = []
    for corners, text, score in zip(found.boxes, found.txts, found.scores, strict=True):
        edges = map(float, (*corners.min(axis=0), *corners.max(axis=0)))
        words.append(_Word(Box(text.strip() or "…", *edges), score >= 0.9))
    return words


@cache
def _rapid_engine() -> Any:
    require_ocr()
    extras.use(OCR)
    from rapidocr import RapidOCR

    # By default it drops, in silence, the lines that it cannot make out.
    settings = {"text_score": 0.0, "use_cls": False, "log_level": "critical", "max_side_len": 4000}
    return RapidOCR(params={f"Global.{name}": value for name, value in settings.items()})
