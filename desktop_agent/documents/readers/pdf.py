"""Reads PDF, page by page."""

import os
from collections import defaultdict
from collections.abc import Generator
from contextlib import closing
from itertools import groupby
from typing import BinaryIO

import pypdfium2 as pdfium
from pypdfium2 import raw

from desktop_agent.core.errors import Problem
from desktop_agent.core.protocols import Progress
from desktop_agent.documents import readers
from desktop_agent.documents.content import Content, Section
from desktop_agent.documents.layout import Ruler
from desktop_agent.documents.notation import unread
from desktop_agent.documents.readers import MAX_TEXT_BYTES, File, too_large
from desktop_agent.documents.readers.pdf_page import read_page
from desktop_agent.documents.readers.pdf_text import dehyphenate

MAX_PAGES = 20_000


def read(file: File) -> Generator[Progress, None, Content]:
    # Given the path, pypdfium2 would resolve it anew.
    with open(file.path, "rb") as stream, closing(_open(file, stream)) as document:
        if len(document) > MAX_PAGES:
            raise Problem(f"{file.name} has more than {MAX_PAGES:,} pages, too many to read.")
        document.init_forms()
        sections, notes = yield from _read_pages(file, document)
        if document.get_formtype() == raw.FORMTYPE_XFA_FULL:
            notes.append(
                "It is a dynamic (XFA) form, whose fields only Adobe Reader shows: unread."
            )
        attached = map(document.get_attachment, range(document.count_attachments()))
        files = (readers.Inner(found.get_name(), bytes(found.get_data())) for found in attached)
        inner = yield from readers.read_inner(file, "attachment", files)
    return Content(sections + inner.sections, " ".join([*notes, inner.unread]).strip())


def _open(file: File, stream: BinaryIO) -> pdfium.PdfDocument:
    try:
        return pdfium.PdfDocument(stream, file.password or None)
    except pdfium.PdfiumError as error:
        if error.err_code == raw.FPDF_ERR_PASSWORD:
            raise readers.Locked(file.name) from None
        if error.err_code == raw.FPDF_ERR_SECURITY:
            raise Problem(
                f"{file.name} is locked in a way that a password does not open."
            ) from None
        raise


def _read_pages(
    file: File, document: pdfium.PdfDocument
) -> Generator[Progress, None, tuple[list[Section], list[str]]]:
    texts, ruler = [], Ruler()
    causes = defaultdict(list)
    size, total = 0, len(document)
    cut_short = _is_cut_short(file)
    for number in range(1, total + 1):
        yield Progress(f"Page {number} of {total}", number - 1, total)
        try:
            text, cause = read_page(document, number - 1, file.pictures, ruler)
        except pdfium.PdfiumError:
            text, cause = "", "damaged"
        if cut_short and not text:
            cause = "the file is cut short"
        if cause:
            causes[cause].append(number)
        texts.append(text or (cause and unread(cause)))
        if (size := size + len(text)) > MAX_TEXT_BYTES:
            raise too_large(file, MAX_TEXT_BYTES)
    sections = [Section(text, f"page {n}", n) for n, text in enumerate(dehyphenate(texts), 1)]
    return sections, [f"{_pages(numbers)} unread: {cause}." for cause, numbers in causes.items()]


def _is_cut_short(file: File) -> bool:
    """Whether the file's end is missing. PDFium may show the pages that it lacks as blank."""
    with open(file.path, "rb") as stream:
        stream.seek(max(0, stream.seek(0, os.SEEK_END) - 2048))
        return b"%%EOF" not in stream.read()


def _pages(numbers: list[int]) -> str:
    runs = [[n for _, n in run] for _, run in groupby(enumerate(numbers), lambda p: p[1] - p[0])]
    spans = [f"{run[0]}–{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs]
    more = f" and {sum(map(len, runs[30:]))} more" if runs[30:] else ""
    return f"Pages {', '.join(spans[:30])}{more} are" if numbers[1:] else f"Page {numbers[0]} is"
