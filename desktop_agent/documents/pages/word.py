"""Lays a Word document out as a PDF, in a simple form."""

from html import escape

from PySide6.QtCore import QRectF, QSizeF, QUrl
from PySide6.QtGui import QTextDocument

from desktop_agent.documents.pages import canvas
from desktop_agent.documents.pages.charts import chart_image
from desktop_agent.documents.readers.markup import Element, attribute, child, local_name, setting
from desktop_agent.documents.readers.package import Part
from desktop_agent.documents.structure.charts import read_chart
from desktop_agent.documents.structure.word import Run, Word, blocks

EMU = 9525  # in a pixel
_TWIPS = 15
_ALIGNMENTS = {"center": "center", "right": "right", "end": "right", "both": "justify"}
_STYLES = {"b": "font-weight:600", "i": "font-style:italic", "u": "text-decoration:underline"}
_STYLES |= {"strike": "text-decoration:line-through", "highlight": "background:#fff3a3"}
_TRACKED = {
    "added": "color:#17713c;background:#e9f7ee;text-decoration:underline",
    "removed": "color:#be2630;background:#fdeeee;text-decoration:line-through",
}


def word_pdf(part: Part, most_blocks: int | None = None) -> bytes:
    word = Word(part)
    size = child(word.body, "sectPr", "pgSz")
    width, height = (
        float(attribute(size, k) or n) / _TWIPS for k, n in (("w", 11906), ("h", 16838))
    )
    paper, margin = canvas.Paper(width, height), min(width, height) / 10
    room = QSizeF(width - 2 * margin, height - 2 * margin)
    writer = _Writer(word, room)
    html = "".join(writer.block(each, part) for each in list(blocks(word.body))[:most_blocks])
    for name, other in word.margins():
        if "".join(other.root.itertext("{*}t")).strip():
            html += f"<hr><p style='color:{canvas.MUTED}'>{name}</p>{writer.all(other.root, other)}"
    document = writer.document
    document.setDefaultFont(canvas.font(15))
    document.setDocumentMargin(0)
    document.setHtml(f"<body style='color:{canvas.INK}'>{html}</body>")
    document.setPageSize(room)
    for top in (number * room.height() for number in range(document.pageCount())):
        with paper.page() as painter:
            painter.translate(margin, margin - top)
            document.drawContents(painter, QRectF(0, top, room.width(), room.height()))
    return paper.finish()


class _Writer:
    """Writes the HTML that Qt lays out. Nothing in it names a file or an address."""

    def __init__(self, word: Word, room: QSizeF) -> None:
        self.document = QTextDocument()
        self._word = word
        self._room = room
        self._comments = word.comments()
        self._pictures = 0

    def all(self, parent: Element, part: Part) -> str:
        return "".join(self.block(element, part) for element in blocks(parent))

    def block(self, element: Element, part: Part) -> str:
        if local_name(element) == "p":
            return self._paragraph(element, part)
        rows = (
            "".join(self._cell(cell, part) for cell in row.iterfind("{*}tc"))
            for row in element.iterfind("{*}tr")
        )
        look = f"border-collapse:collapse;border-color:{canvas.RULE};margin:6px 0 12px"
        body = "".join(f"<tr>{row}</tr>" for row in rows)
        return f"<table width=100% border=1 cellpadding=5 style='{look}'>{body}</table>"

    def _cell(self, cell: Element, part: Part) -> str:
        fill = attribute(child(cell, "tcPr", "shd"), "fill")
        shade = f" bgcolor='#{escape(fill)}'" if len(fill) == 6 else ""
        span = int(setting(cell, "tcPr", "gridSpan") or 1)
        return f"<td colspan={span}{shade}>{self.all(cell, part)}</td>"

    def _paragraph(self, paragraph: Element, part: Part) -> str:
        prefix = self._word.styles.prefix(paragraph)
        heading, label = prefix.startswith("\n#"), prefix.lstrip("\n#").strip()
        runs = self._word.runs(paragraph, part)
        if label:
            look = runs[0].look if runs and heading else ()
            runs.insert(0, Run("•  " if label == "-" else f"{label}  ", look=look))
        text = "".join(map(_span, runs)) + "".join(self._drawings(paragraph, part))
        gap = 0 if local_name(paragraph.getparent()) == "tc" else 9
        indent = 20 * bool(label and not heading)
        style = f"white-space:pre-wrap;margin:{16 * heading}px 0 {gap}px {indent}px"
        if any(attribute(br, "type") == "page" for br in paragraph.iter("{*}br")):
            style += ";page-break-after:always"
        align = _ALIGNMENTS.get(setting(paragraph, "pPr", "jc"), "left")
        html = f"<p align={align} style='{style}'>{text or '&nbsp;'}</p>"
        for mark in paragraph.iter("{*}commentReference"):
            if comment := self._comments.get(attribute(mark, "id")):
                note = "margin:0 0 9px 40px;background:#fdf4e0;color:#875700;font-size:13px"
                html += (
                    f"<p style='{note}'><b>{escape(comment.author)}:</b> {escape(comment.text)}</p>"
                )
        return html

    def _drawings(self, paragraph: Element, part: Part) -> list[str]:
        tags = []
        for drawing in paragraph.iter("{*}inline", "{*}anchor"):
            extent = child(drawing, "extent")
            size = QSizeF(*(max(1, int(attribute(extent, k) or 0) / EMU) for k in ("cx", "cy")))
            size *= min(1, self._room.width() / size.width(), self._room.height() / size.height())
            for found in drawing.iter("{*}blip", "{*}chart"):
                if not (linked := part.follow(attribute(found, "embed") or attribute(found, "id"))):
                    continue
                if local_name(found) == "chart":
                    image = chart_image(read_chart(linked.root), size.width(), size.height())
                else:
                    image = canvas.picture(linked.data)
                self._pictures += 1
                name = f"picture:{self._pictures}"
                self.document.addResource(
                    QTextDocument.ResourceType.ImageResource, QUrl(name), image
                )
                tags.append(
                    f"<img src='{name}' width={size.width():.0f} height={size.height():.0f}>"
                )
        return tags


def _span(run: Run) -> str:
    look = dict(run.look)
    styles = [_STYLES[name] for name in look if name in _STYLES]
    if look.get("sz", "").isdecimal():
        styles.append(f"font-size:{round(int(look['sz']) * 2 / 3)}px")
    if look.get("color", "").isalnum():
        styles.append(f"color:#{look['color']}")
    if "script" in look.get("vertAlign", ""):
        styles.append(f"vertical-align:{'sub' if look['vertAlign'] == 'subscript' else 'super'}")
    styles.append(_TRACKED.get(run.mark, ""))
    return "" if "vanish" in look else f"<span style='{';'.join(styles)}'>{escape(run.text)}</span>"
