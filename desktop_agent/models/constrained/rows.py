"""Gets new rows for a table from a weak model, which has just read it."""

import csv
import io
import json
import re

from desktop_agent.core.errors import Fix, Problem
from desktop_agent.core.messages import Message, ToolCall
from desktop_agent.core.model import Request
from desktop_agent.core.resources import prompt
from desktop_agent.core.text import clip
from desktop_agent.models.constrained import editing
from desktop_agent.models.constrained.choices import Asker
from desktop_agent.models.constrained.forms import shape
from desktop_agent.models.constrained.plans import call
from desktop_agent.models.constrained.queries import text_of

_SHEET_ROW = re.compile(r"^\d+: (.*)", re.M)
_NUMBER = re.compile(r"-?(0|[1-9]\d{0,11})(\.\d+)?")  # longer ones, and 0123, are codes
_SAMPLE = 4  # lines


async def addition(asker: Asker, wish: str, read: Message) -> ToolCall:
    """It fills in each column by name, so the rows fit whatever separates the file's cells."""
    assert read.call
    path, text = json.loads(read.call.arguments)["path"], text_of(read)
    if workbook := path.lower().endswith(".xlsx"):
        lines, separator = _SHEET_ROW.findall(text) or [""], "|"
    else:
        lines = text.split("\n")
        separator = max(",;\t", key=lines[0].count)
    columns = [name.strip() for name in next(csv.reader(lines[:1], delimiter=separator), [])]
    if not workbook and len(columns) < 2:
        return await editing.edit(asker, wish, read)
    if not all(columns) or len(set(columns)) != max(len(columns), 1):
        raise Problem(f"This model needs a name for each column of {path}.", fix=Fix.MODEL)
    row = shape({name: {"type": "string"} for name in columns})
    schema = shape({"rows": {"type": "array", "items": row, "minItems": 1, "maxItems": 12}})
    asked = prompt("constrained-rows").format(text=clip("\n".join(lines[:_SAMPLE]), 800), wish=wish)
    answer = await asker.json(Request("", (Message("user", asked),), schema=schema))
    given = [each for each in answer.get("rows", ()) if isinstance(each, dict)]
    if not (rows := [[str(each.get(name, "")) for name in columns] for each in given]):
        raise Problem("This model could not work out the row; try other words.", fix=Fix.MODEL)
    if workbook:
        return call("add_rows", {"path": path, "rows": [[*map(_cell, each)] for each in rows]})
    csv.writer(added := io.StringIO(), delimiter=separator, lineterminator="\n").writerows(rows)
    return call("append_file", {"path": path, "content": added.getvalue()})


def _cell(text: str) -> object:
    return json.loads(text) if _NUMBER.fullmatch(text) else text or None
