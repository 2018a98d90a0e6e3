"""Reads PDF, with OCR of scanned pages where Tesseract is installed."""

import io
import os
import subprocess
from collections import defaultdict
from collections.abc import Generator
from contextlib import closing
from functools import cache
from itertools import groupby
from typing import BinaryIO

import pypdfium2 as pdfium
from pypdfium2 import raw

from desktop_agent.core.errors import Problem
from desktop_agent.core.protocols import Progress
from desktop_agent.documents.content import Content, Section
from desktop_agent.documents.readers import MAX_TEXT_BYTES, File, too_large
from desktop_agent.documents.readers.pdf_text import dehyphenate, layer_text
from desktop_agent.documents.sources import find_tesseract

MAX_PAGES = 20_000
MAX_OCR_PAGES = 300
_OCR_PIXELS = 3300  # along the longer side: 300 dpi for a letter
_FEW_CHARACTERS = 200  # characters; a scan often carries a typed stamp, header or page number


class _UnreadablePage(Exception):
    """Why a page could not be read."""


def read(file: File) -> Generator[Progress, None, Content]:
    with open(file.path, "rb") as stream:  # given the path, pypdfium2 would resolve it anew
        return (yield from _document(file, stream))


def _document(file: File, stream: BinaryIO) -> Generator[Progress, None, Content]:
    try:
        document = pdfium.PdfDocument(stream)
    except pdfium.PdfiumError as error:
        if error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY):
            raise Problem(f"{file.name} is locked with a password.") from None
        raise
    texts = []
    unread = defaultdict(list)
    scans = size = 0
    cut_short = _is_cut_short(file)
    with closing(document):
        total = len(document)
        if total > MAX_PAGES:
            raise Problem(f"{file.name} has more than {MAX_PAGES:,} pages, too many to read.")
        for number in range(1, total + 1):
            yield Progress(f"Page {number} of {total}", number - 1, total)
            text = cause = ""
            try:
                with closing(document[number - 1]) as page:
                    text = layer_text(page)
                    if len(text) < _FEW_CHARACTERS and _is_scan(page, text):
                        scans += 1
                        text = _ocr(page, text, scans)
                    elif cut_short and not text:
                        cause = "the file is cut short"
            except _UnreadablePage as reason:
                cause = str(reason)
            except pdfium.PdfiumError:
                cause = "damaged"
            if cause:
                unread[cause].append(number)
                text += f"\n(unread: {cause})"
            texts.append(text)
            if (size := size + len(text)) > MAX_TEXT_BYTES:
                raise too_large(file, MAX_TEXT_BYTES)
    notes = [f"{_pages(numbers)} unread: {cause}." for cause, numbers in unread.items()]
    sections = [Section(text, f"page {n}", n) for n, text in enumerate(dehyphenate(texts), 1)]
    return Content(sections, " ".join(notes))


def _is_cut_short(file: File) -> bool:
    """Whether the file's end is missing. PDFium may show the pages that it lacks as blank."""
    with open(file.path, "rb") as stream:
        stream.seek(max(0, stream.seek(0, os.SEEK_END) - 2048))
        return b"%%EOF" not in stream.read()


def _is_scan(page: pdfium.PdfPage, text: str) -> bool:
    """Whether pictures cover much of a page, or it has no text but many drawn outlines."""
    parts = list(page.get_objects())
    boxes = [part.get_bounds() for part in parts if part.type == raw.FPDF_PAGEOBJ_IMAGE]
    if not text:
        return bool(boxes) or len(parts) > 50
    width, height = page.get_size()
    area = sum((right - left) * (top - bottom) for left, bottom, right, top in boxes)
    return bool(area > width * height / 2)


def _ocr(page: pdfium.PdfPage, typed: str, scans: int) -> str:
    if not (program := find_tesseract()):
        raise _UnreadablePage("scanned, and Tesseract is not installed")
    if scans > MAX_OCR_PAGES:
        raise _UnreadablePage(f"scanned, and only {MAX_OCR_PAGES} scans a file are recognised")
    picture = io.BytesIO()
    scale = min(300 / 72, _OCR_PIXELS / max(page.get_size()))
    page.render(scale=scale, grayscale=True).to_pil().save(picture, "PPM")
    try:
        text = _run(program, "-", "-", *_options(program), picture=picture.getvalue()).strip()
    except (subprocess.SubprocessError, OSError):
        raise _UnreadablePage("scanned, and Tesseract failed") from None
    if not text and not typed:
        raise _UnreadablePage("a picture in which no text was recognised")
    lost = [line for line in typed.splitlines() if line.strip() not in text]
    return "\n".join([*lost, text])


@cache
def _options(program: str) -> list[str]:
    """Use the languages that the person installed, if they chose a few, and turn pages upright."""
    installed = _run(program, "--list-langs").splitlines()[1:]
    languages = [name for name in installed if name not in ("osd", "snum", "equ")]
    options = ["-l", "+".join(languages)] if 0 < len(languages) <= 4 else []
    return [*options, "--psm", "1" if "osd" in installed else "3"]


def _run(*command: str, picture: bytes = b"") -> str:
    # Tesseract's threads spin, and cost more than they gain.
    environment = os.environ | {"OMP_THREAD_LIMIT": "1"}
    done = subprocess.run(
        command, input=picture, capture_output=True, env=environment, timeout=120, check=True
    )
    return done.stdout.decode(errors="replace").replace("\r", "")


def _pages(numbers: list[int]) -> str:
    runs = [[n for _, n in run] for _, run in groupby(enumerate(numbers), lambda p: p[1] - p[0])]
    spans = [f"{run[0]}–{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs]
    more = f" and {sum(map(len, runs[30:]))} more" if runs[30:] else ""
    return f"Pages {', '.join(spans[:30])}{more} are" if numbers[1:] else f"Page {numbers[0]} is"
