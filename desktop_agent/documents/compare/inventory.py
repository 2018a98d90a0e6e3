"""Counts what a document holds besides its text, since a loss of that is easy to miss."""

import re
from collections import Counter

from desktop_agent.documents.pages.rendering import Document
from desktop_agent.documents.readers.package import Part

_PARTS = {
    "chart": r"/charts/chart(ex)?\d*\.xml$",
    "macro project": r"vbaproject\.bin$",
    "pivot table": r"/pivottables/[^/]+\.xml$",
    "Excel table": r"^xl/tables/[^/]+\.xml$",
    "slicer": r"/slicers/[^/]+\.xml$",
    "diagram": r"/diagrams/data\d*\.xml$",
    "control": r"/(ctrlprops|activex)/[^/]+\.xml$",
    "embedded object": r"/embeddings/oleobject",
    "signature": r"^_xmlsignatures/sig",
}
_TAGS = {
    b"pic": "picture",
    b"comment": "comment",
    b"cm": "comment",
    b"tbl": "table",
    b"oMath": "equation",
    b"footnoteReference": "footnote",
    b"hyperlink": "link",
    b"cfRule": "conditional format",
    b"dataValidation": "entry rule",
    b"sparkline": "sparkline",
    b"xdr:sp": "shape",
}
_TAG = re.compile(rb"<(?:\w+:)?(%s)[ >]" % b"|".join(_TAGS))


def inventory(main: Part) -> Counter[str]:
    found = Counter[str]()
    for part in main.all_parts():
        found.update(noun for noun, name in _PARTS.items() if re.search(name, part.name))
        if part.name.endswith(".xml") and not re.search("sharedstrings|styles|layout", part.name):
            data = part.data
            if b"</sheetData>" in data:  # rows hold none of these
                data = data.rpartition(b"</sheetData>")[2]
            found.update(_TAGS[tag] for tag in _TAG.findall(data))
    return found


def pdf_inventory(document: Document) -> Counter[str]:
    pdf = document.pdf
    found = Counter(noun for n in range(len(pdf)) for noun, _ in document.marks(n + 1))
    found.update({"bookmark": len(list(pdf.get_toc())), "attached file": pdf.count_attachments()})
    return found
