"""Reads text, code, CSV and notebooks."""

import json
import re
from collections.abc import Iterable
from itertools import islice
from typing import Any

from desktop_agent.documents.content import Content, Section
from desktop_agent.documents.notation import unread
from desktop_agent.documents.readers import File

_COLOUR = re.compile(r"\x1b\[[0-9;]*m")


def text_of(file: File) -> str:
    return _normalise(file.decoded().text)


def _normalise(text: str) -> str:
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    return re.sub("\0+", "␀", text) if "\0" in text else text


def table_header(rows: Iterable[str]) -> str:
    """Find the header: the first top row about as full as any, since a title has fewer cells."""
    top = list(islice(rows, 12))
    cells = [sum(bool(cell.strip()) for cell in re.split(r"[,;\t|]", row)) for row in top]
    full = (row for row, n in zip(top, cells, strict=True) if n > max(cells) / 2)
    return next(full, "")[:400]


def read(file: File) -> Content:
    """Read text as it is written. Nothing guesses at a table's dates or decimal marks."""
    decoded = file.decoded()
    text = _normalise(decoded.text)
    header = table_header(text[:20_000].split("\n")) if file.suffix in (".csv", ".tsv") else ""
    return Content([Section(text, header=header)], decoded.doubt, verbatim=True)


def read_notebook(file: File) -> Content:
    sections = []
    for number, cell in enumerate(json.loads(text_of(file))["cells"], 1):
        text = "".join(cell["source"])
        if outputs := [_output(output) for output in cell.get("outputs", [])]:
            text += "\nOutput:\n" + "\n".join(outputs)
        sections.append(Section(text, f"cell {number}, {cell['cell_type']}"))
    return Content(sections)


def _output(output: dict[str, Any]) -> str:
    if output["output_type"] == "error":
        return _COLOUR.sub("", f"{output['ename']}: {output['evalue']}")
    data = output.get("data", {})
    if any(kind.startswith("image/") for kind in data):
        return unread("picture")
    text = output.get("text") or data.get("text/markdown") or data.get("text/plain", "")
    if "text/html" in data and (not text or "".join(text).startswith("<IPython.")):
        from desktop_agent.documents.readers.html import visible_text

        text = visible_text("".join(data["text/html"]))
    return _COLOUR.sub("", "".join(text)).rstrip()
