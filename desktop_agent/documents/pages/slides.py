"""Draws slides as a PDF, in a simple form."""

from collections.abc import Iterable
from html import escape
from typing import Any

from pptx import Presentation
from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QTextDocument

from desktop_agent.documents.pages import canvas
from desktop_agent.documents.pages.charts import draw_chart
from desktop_agent.documents.pages.word import EMU
from desktop_agent.documents.readers.markup import Element, attribute, child, local_name, parse
from desktop_agent.documents.structure.charts import read_chart

_ALIGNMENTS = {"ctr": "center", "r": "right", "just": "justify"}
_ALIASES = {"bg1": "lt1", "tx1": "dk1", "bg2": "lt2", "tx2": "dk2"}


def slides_pdf(path: str) -> bytes:
    deck: Any = Presentation(path)
    page = QRectF(0, 0, deck.slide_width / EMU, deck.slide_height / EMU)
    paper = canvas.Paper(page.width(), page.height())
    for slide in deck.slides:
        with paper.page() as painter:
            _SlidePainter(painter, slide).draw(page)
    return paper.finish()


class _SlidePainter:
    def __init__(self, painter: QPainter, slide: Any) -> None:
        self._painter = painter
        self._layers = slide, slide.slide_layout, slide.slide_layout.slide_master
        themes = (r for r in self._layers[2].part.rels.values() if r.reltype.endswith("/theme"))
        self._colors = {
            local_name(entry): entry[0].get("lastClr") or entry[0].get("val")
            for theme in themes
            for entry in parse(theme.target_part.blob).iterfind("*/{*}clrScheme/*")
            if len(entry)
        }

    def draw(self, page: QRectF) -> None:
        fills = (self._fill(child(layer.element, "cSld", "bg", "bgPr")) for layer in self._layers)
        self._painter.fillRect(page, QColor(next(filter(None, fills), "white")))
        for layer in self._layers[:0:-1]:
            self._shapes(shape for shape in layer.shapes if not shape.is_placeholder)
        self._shapes(self._layers[0].shapes)

    def _shapes(self, shapes: Iterable[Any]) -> None:
        painter = self._painter
        for shape in shapes:
            element = shape.element
            box = QRectF(
                *((n or 0) / EMU for n in (shape.left, shape.top, shape.width, shape.height))
            )
            if local_name(element) == "grpSp":
                self._group(shape, box)
            elif (blip := child(element, "blipFill", "blip")) is not None:
                if key := attribute(blip, "embed"):
                    painter.drawImage(box, canvas.picture(shape.part.related_part(key).blob))
            elif getattr(shape, "has_chart", False):
                painter.fillRect(box, QColor("white"))
                draw_chart(painter, box, read_chart(parse(shape.chart.part.blob)))
            elif getattr(shape, "has_table", False):
                self._table(shape.table, box)
            else:
                self._shape(shape, box)

    def _group(self, group: Any, box: QRectF) -> None:
        frame = child(group.element, "grpSpPr", "xfrm")
        keys = (("chOff", "x"), ("chOff", "y"), ("chExt", "cx"), ("chExt", "cy"))
        x, y, width, height = (int(attribute(child(frame, t), k) or 0) / EMU for t, k in keys)
        with canvas.saved(self._painter):
            if width and height:
                self._painter.translate(box.topLeft())
                self._painter.scale(box.width() / width, box.height() / height)
                self._painter.translate(-x, -y)
            self._shapes(group.shapes)

    def _shape(self, shape: Any, box: QRectF) -> None:
        painter, element = self._painter, shape.element
        own, style = child(element, "spPr"), child(element, "style")
        styled = "" if child(own, "noFill") is not None else self._color(child(style, "fillRef"))
        if local_name(element) == "cxnSp":
            painter.setPen(QColor(self._fill(child(own, "ln")) or canvas.MUTED))
            painter.drawLine(
                *(n / EMU for n in (shape.begin_x, shape.begin_y, shape.end_x, shape.end_y))
            )
        elif fill := self._fill(own) or styled:
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(QColor(fill))
            is_round = attribute(child(own, "prstGeom"), "prst") == "ellipse"
            (painter.drawEllipse if is_round else painter.drawRect)(box)
        if child(element, "txBody") is None:
            return
        bodies, kind, source = [], "other", shape
        while source is not None:  # a placeholder takes after that of its layout, then its master
            bodies.append(child(source.element, "txBody"))
            source = getattr(source, "_base_placeholder", None)
        if shape.is_placeholder:
            kind = "title" if "TITLE" in shape.placeholder_format.type.name.split("_") else "body"
        master = child(self._layers[2].element, "txStyles", f"{kind}Style")
        self._text(bodies, master, box, self._color(child(style, "fontRef")))

    def _table(self, table: Any, box: QRectF) -> None:
        top = box.y()
        for number, row in enumerate(table.rows):
            left, head = box.x(), table.first_row and not number
            for cell, column in zip(row.cells, table.columns, strict=False):
                place = QRectF(left, top, column.width / EMU, row.height / EMU)
                usual = f"#{self._colors.get('accent1', '4472c4')}" if head else "#f0f1f4"
                fill = self._fill(child(cell._tc, "tcPr")) or usual
                self._painter.fillRect(place.adjusted(0, 0, -1, -1), QColor(fill))
                self._text([cell.text_frame._txBody], None, place, "white" * head)
                left = place.right()
            top += row.height / EMU

    def _text(self, bodies: list[Element], master: Element, box: QRectF, ink: str) -> None:
        lists, html = [*(child(body, "lstStyle") for body in bodies), master], ""
        scale = int(attribute(child(bodies[0], "bodyPr", "normAutofit"), "fontScale") or 1e5) / 1e5
        for paragraph in bodies[0].iterfind("{*}p"):
            level = int(attribute(child(paragraph, "pPr"), "lvl") or 0)
            chain = [child(paragraph, "pPr"), *(child(s, f"lvl{level + 1}pPr") for s in lists)]
            marks = (local_name(e) for p in chain if p is not None for e in p)
            bullet = next((m for m in marks if m in ("buNone", "buChar", "buAutoNum")), "buNone")
            lead, spans = "•  " * (bullet != "buNone"), ""
            for run in paragraph.iterchildren("{*}r", "{*}fld", "{*}br"):
                looks = [child(run, "rPr"), *(child(p, "defRPr") for p in chain)]
                size = round(int(_first(looks, "sz") or 1800) / 75 * scale)
                fills = [*map(self._fill, looks)]
                color = next(filter(None, (*fills[:-1], ink, fills[-1])), canvas.INK)
                weight = 600 if _first(looks, "b") == "1" else 400
                text = escape(lead + run.findtext("{*}t", "\n"))
                style = f"font-size:{size}px;color:{escape(color)};font-weight:{weight}"
                lead, spans = "", f"{spans}<span style='{style}'>{text}</span>"
            align = _ALIGNMENTS.get(_first(chain, "algn"), "left")
            style = f"white-space:pre-wrap;margin:0 0 {6 * (bullet != 'buNone')}px {level * 36}px"
            html += f"<p align={align} style='{style}'>{spans}</p>"
        document, frames = QTextDocument(), [child(body, "bodyPr") for body in bodies]
        document.setDefaultFont(canvas.font(24))
        document.setHtml(html)
        document.setTextWidth(-1 if _first(frames, "wrap") == "none" else box.width())
        share = {"ctr": 0.5, "b": 1}.get(_first(frames, "anchor"), 0)
        with canvas.saved(self._painter):
            spare = box.height() - document.size().height()
            self._painter.translate(box.x(), box.y() + spare * share)
            document.drawContents(self._painter)

    def _fill(self, parent: Element) -> str:
        return self._color(child(parent, "solidFill"))

    def _color(self, parent: Element) -> str:
        if parent is None or not len(parent):
            return ""
        name = parent[0].get("val", "")
        value = (
            name
            if local_name(parent[0]) == "srgbClr"
            else self._colors.get(_ALIASES.get(name, name))
        )
        return f"#{value}" if value else ""


def _first(elements: Iterable[Element], name: str) -> str:
    return next(filter(None, (attribute(element, name) for element in elements)), "")
