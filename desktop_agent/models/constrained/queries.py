"""Gets SQL from a weak model, once it has seen a table's columns."""

import csv
import io
import json
import re
from collections.abc import Sequence

from desktop_agent.core.errors import Fix, Problem
from desktop_agent.core.messages import Message, ToolCall
from desktop_agent.core.model import Request
from desktop_agent.core.resources import prompt
from desktop_agent.core.text import clip
from desktop_agent.models.constrained.choices import Asker
from desktop_agent.models.constrained.forms import shape
from desktop_agent.models.constrained.marked_data import split_marked
from desktop_agent.models.constrained.plans import call

NO_ROWS = "[No rows.]"
_MORE_ROWS = "[There are more rows"
_NOTE = re.compile(r'In "[^\n]*", [^\n]*\.')
_TRIES = 2
_SQL = shape({"sql": {"type": "string", "pattern": r'^SELECT [^"\\\n]+$'}})


async def next_call(
    asker: Asker, wish: str, results: Sequence[Message], save_as: str | None
) -> ToolCall | None:
    """The query, another if that failed or found nothing, or the saving of its rows."""
    columns, *tries = results
    assert columns.call
    if columns.state != "done":
        return None
    if tries and tries[-1].state == "done" and NO_ROWS not in tries[-1].text:
        return _saving(tries[-1], save_as) if save_as else None
    if len(tries) >= _TRIES:
        return None
    table = text_of(columns).partition("First rows:\n")[2] or text_of(columns)
    purpose = (
        "starts with SELECT * and gives the rows to save"
        if save_as
        else "answers it, with only the columns needed"
    )
    asked = prompt("constrained-query").format(table=clip(table, 1500), wish=wish, purpose=purpose)
    messages = [Message("user", asked)]
    for each in tries:
        problem = (
            "It finds no rows; try LIKE." if each.state == "done" else each.text.split("\n")[0]
        )
        messages.append(Message("assistant", json.dumps({"sql": sql_of(each)}, ensure_ascii=False)))
        messages.append(Message("user", prompt("constrained-again").format(problem=problem)))
    sql = (await asker.json(Request("", tuple(messages), schema=_SQL))).get("sql")
    if not isinstance(sql, str) or not sql.strip():
        raise Problem("This model could not work out the query; try other words.", fix=Fix.MODEL)
    if sql in map(sql_of, tries):
        return None
    return call("query_table", json.loads(columns.call.arguments) | {"sql": sql})


def sql_of(result: Message) -> str:
    return str(json.loads(result.call.arguments).get("sql", "")) if result.call else ""


def text_of(result: Message) -> str:
    return next((data.text for data in split_marked(result.text)[1]), "")


def rows_of(result: Message) -> tuple[list[list[str]], list[str]]:
    """A query's heading and rows, and the notes below them."""
    rows, notes = list[list[str]](), list[str]()
    for line in text_of(result).split("\n"):
        if line.startswith((_MORE_ROWS, NO_ROWS)) or _NOTE.fullmatch(line):
            notes.append(line)
        else:
            cells = [cell.strip().replace("\\|", "|") for cell in re.split(r"(?<!\\)\|", line)]
            cells += [""] * (len(rows[0]) - len(cells) if rows else 0)
            rows.append(["" if cell == "NULL" else cell for cell in cells])
    return rows, notes


def _saving(result: Message, path: str) -> ToolCall:
    rows, notes = rows_of(result)
    whole = result.card and result.card.output.endswith(text_of(result))
    if not whole or any(note.startswith(_MORE_ROWS) for note in notes):
        raise Problem("That is more rows than this model can save.", fix=Fix.MODEL)
    csv.writer(text := io.StringIO(), lineterminator="\n").writerows(rows)
    return call("write_file", {"path": path, "content": text.getvalue()})
