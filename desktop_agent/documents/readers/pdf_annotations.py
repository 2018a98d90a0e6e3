"""Reads what lies over a PDF's page: form fields, links, comments and stamps."""

import ctypes
from collections.abc import Callable
from contextlib import closing
from typing import Any, Literal, NamedTuple

import pypdfium2 as pdfium
from pypdfium2 import raw

from desktop_agent.documents.notation import checkbox, unread
from desktop_agent.documents.readers.pdf_text import Edges

Kind = Literal["value", "note", "link", "strike", "highlight", "underline"]

_HIDDEN = raw.FPDF_ANNOT_FLAG_HIDDEN | raw.FPDF_ANNOT_FLAG_NOVIEW
_TICKED = (raw.FPDF_FORMFIELD_CHECKBOX, raw.FPDF_FORMFIELD_RADIOBUTTON)
_TYPED = (raw.FPDF_FORMFIELD_TEXTFIELD, raw.FPDF_FORMFIELD_COMBOBOX, raw.FPDF_FORMFIELD_LISTBOX)
_MARKINGS: dict[int, Kind] = {
    raw.FPDF_ANNOT_HIGHLIGHT: "highlight",
    raw.FPDF_ANNOT_UNDERLINE: "underline",
    raw.FPDF_ANNOT_SQUIGGLY: "underline",
    raw.FPDF_ANNOT_STRIKEOUT: "strike",
}
_DRAWN = {raw.FPDF_ANNOT_FREETEXT, raw.FPDF_ANNOT_STAMP, raw.FPDF_ANNOT_WATERMARK}
_SILENT = (raw.FPDF_ANNOT_POPUP, raw.FPDF_ANNOT_TEXT)
_NAMES = {raw.FPDF_ANNOT_INK: "handwriting", raw.FPDF_ANNOT_FILEATTACHMENT: "attached file"}


class Mark(NamedTuple):
    """A field's value, a note, or what is done to the words beneath."""

    kind: Kind
    edges: Edges  # left, bottom, right, top
    text: str = ""  # for a link, its address


def take_marks(document: pdfium.PdfDocument, index: int, page: pdfium.PdfPage) -> list[Mark]:
    """List a page's marks. The others, such as stamps, are merged into its content, in memory."""
    marks: list[Mark] = []
    for number in reversed(range(raw.FPDFPage_GetAnnotCount(page))):
        if annotation := raw.FPDFPage_GetAnnot(page, number):
            hidden = raw.FPDFAnnot_GetFlags(annotation) & _HIDDEN
            own, drawn = ([], False) if hidden else _marks(document, annotation)
            if not drawn:
                raw.FPDFAnnot_SetFlags(annotation, _HIDDEN)
            raw.FPDFPage_CloseAnnot(annotation)
            marks[:0] = own
    with closing(document[index]) as again:
        raw.FPDFPage_Flatten(again, raw.FLAT_NORMALDISPLAY)
    return marks


def listed_marks(document: pdfium.PdfDocument, page: pdfium.PdfPage) -> list[tuple[str, str]]:
    """The noun and the words of each field, link and comment. The page stays as it is."""
    listed = []
    for number in range(raw.FPDFPage_GetAnnotCount(page)):
        if annotation := raw.FPDFPage_GetAnnot(page, number):
            kind, form = raw.FPDFAnnot_GetSubtype(annotation), document.formenv
            words = " ".join(mark.text or mark.kind for mark in _marks(document, annotation)[0])
            if kind == raw.FPDF_ANNOT_WIDGET and form:
                name = _string(raw.FPDFAnnot_GetFormFieldName, form, annotation)
                listed.append(("form field", f"{name}: {words}"))
            elif kind != raw.FPDF_ANNOT_POPUP:
                listed.append(("link" if kind == raw.FPDF_ANNOT_LINK else "comment", words))
            raw.FPDFPage_CloseAnnot(annotation)
    return listed


def _marks(document: pdfium.PdfDocument, annotation: Any) -> tuple[list[Mark], bool]:
    """An annotation's marks, and whether its own drawing is to be read."""
    raw.FPDFAnnot_GetRect(annotation, box := raw.FS_RECTF())
    (left, right), (bottom, top) = sorted((box.left, box.right)), sorted((box.bottom, box.top))
    edges, kind = (left, bottom, right, top), raw.FPDFAnnot_GetSubtype(annotation)
    has_drawing = bool(raw.FPDFAnnot_HasKey(annotation, b"AP"))
    if kind == raw.FPDF_ANNOT_LINK:
        address = _address(document, annotation)
        return [Mark("link", edges, address)] if address else [], False
    if kind == raw.FPDF_ANNOT_WIDGET:
        value = _value(document, annotation)
        return [Mark("value", edges, value)] if value else [], value is None
    comment, author = (
        _string(raw.FPDFAnnot_GetStringValue, annotation, key) for key in (b"Contents", b"T")
    )
    if kind == raw.FPDF_ANNOT_FREETEXT and comment:
        return [Mark("value", edges, comment)], False
    marks = []
    if kind in _MARKINGS:
        areas = _areas(annotation) or [edges]
        marks = [Mark(_MARKINGS[kind], area) for area in areas]
    elif kind not in _SILENT and not (kind in _DRAWN and has_drawing):
        name = _string(raw.FPDFAnnot_GetStringValue, annotation, b"Name")
        what = f"stamp {name}" if kind == raw.FPDF_ANNOT_STAMP else _NAMES.get(kind, "drawn mark")
        marks = [Mark("note", edges, unread(what))]
    if comment and kind != raw.FPDF_ANNOT_POPUP:
        marks.append(Mark("note", edges, f"[comment{author and f' by {author}'}: {comment}]"))
    return marks, kind in _DRAWN


def _value(document: pdfium.PdfDocument, widget: Any) -> str | None:
    """What is entered in a field. None for a button or signature, of which only a drawing tells."""
    if not (form := document.formenv):
        return None
    kind = raw.FPDFAnnot_GetFormFieldType(form, widget)
    if kind in _TICKED:
        state = _string(raw.FPDFAnnot_GetStringValue, widget, b"AS")
        return checkbox(state != "Off" if state else raw.FPDFAnnot_IsChecked(form, widget))
    if kind not in _TYPED:
        return None
    if raw.FPDFAnnot_GetFormFieldFlags(form, widget) & raw.FPDF_FORMFLAG_TEXT_PASSWORD:
        return "•••"
    chosen = [
        _string(raw.FPDFAnnot_GetOptionLabel, form, widget, n)
        for n in range(raw.FPDFAnnot_GetOptionCount(form, widget))
        if raw.FPDFAnnot_IsOptionSelected(form, widget, n)
    ]
    return ", ".join(chosen) or _string(raw.FPDFAnnot_GetFormFieldValue, form, widget)


def _address(document: pdfium.PdfDocument, annotation: Any) -> str:
    action = raw.FPDFLink_GetAction(raw.FPDFAnnot_GetLink(annotation))
    size = raw.FPDFAction_GetURIPath(document, action, None, 0) if action else 0
    raw.FPDFAction_GetURIPath(document, action, buffer := ctypes.create_string_buffer(size), size)
    return buffer.value.decode(errors="replace")


def _areas(annotation: Any) -> list[Edges]:
    """The piece of each line that a marking covers."""
    areas = []
    for number in range(raw.FPDFAnnot_CountAttachmentPoints(annotation)):
        raw.FPDFAnnot_GetAttachmentPoints(annotation, number, q := raw.FS_QUADPOINTSF())
        across, down = (q.x1, q.x2, q.x3, q.x4), (q.y1, q.y2, q.y3, q.y4)
        areas.append((min(across), min(down), max(across), max(down)))
    return areas


def _string(get: Callable[..., int], *arguments: object) -> str:
    size = get(*arguments, None, 0)
    buffer = ctypes.create_string_buffer(size)
    get(*arguments, ctypes.cast(buffer, ctypes.POINTER(raw.FPDF_WCHAR)), size)
    return " ".join(buffer.raw[:-2].decode("utf-16-le", "replace").split())
