"""Gets an edit from a weak model, of a file that it has just read."""

import json
import re
from difflib import SequenceMatcher
from itertools import zip_longest

from desktop_agent.core.errors import Fix, Problem
from desktop_agent.core.mentions import Mentions, words
from desktop_agent.core.messages import Message, ToolCall
from desktop_agent.core.model import Request
from desktop_agent.core.resources import prompt
from desktop_agent.models.constrained.checks import wants_deleting
from desktop_agent.models.constrained.choices import Asker
from desktop_agent.models.constrained.forms import name_of, shape
from desktop_agent.models.constrained.plans import call, is_word
from desktop_agent.models.constrained.queries import text_of

LONGEST_REWRITE = 2000  # characters; of a longer file, a weak model loses parts
_MOST_LINES = 12  # of a longer file, to choose from
_STYLE_MARK = re.compile(r"^\s*(#+|-|\d+\.) ")  # how the reader shows headings and lists
_BLOCK = re.compile(r"^```[^\n]*\n(.+?)\n```", re.M | re.S)


async def edit(asker: Asker, wish: str, read: Message) -> ToolCall:
    """An edit, not a write: it keeps the line ends, and fails if the file has changed meanwhile."""
    assert read.call
    path = json.loads(read.call.arguments)["path"]
    text = text_of(read)
    whole = text and len(text) <= LONGEST_REWRITE and "```" not in text
    name = name_of(path) + ".txt" * is_word(path)  # or it says that it cannot write Word files
    found = await _rewrite(asker, wish, name, text) if whole else None
    if not (found := found or await _change_a_line(asker, wish, name_of(path), text)):
        raise Problem(
            f"This model could not work out the edit of {path}; say which text to replace, and "
            "with what.",
            fix=Fix.MODEL,
        )
    if is_word(path):
        return call("edit_word", {"path": path, "edits": _word_edits(*found), "tracked": False})
    return call("edit_file", {"path": path, "old": found[0], "new": found[1]})


def _word_edits(old: str, new: str) -> list[dict[str, object]]:
    """The change to a Word file's text, paragraph by paragraph, which keeps their formatting."""
    before, after = (
        [_STYLE_MARK.sub("", line) for line in text.split("\n") if line.strip()]
        for text in (old, new)
    )
    edits: list[dict[str, object]] = []
    for kind, a, b, c, d in SequenceMatcher(None, before, after, autojunk=False).get_opcodes():
        if kind == "equal":
            continue
        # What is to come first takes the first paragraph's place, and that follows it.
        gone, come = (before[a:b], after[c:d]) if b else (before[:1], after[: d + 1])
        pairs = zip_longest(gone, come[: len(gone)], fillvalue="")
        edits += [{"find": x, "replace": y} for x, y in pairs] or [{"find": before[a - 1]}]
        edits[-1]["add_after"] = come[len(gone) :]
    return edits


async def _rewrite(asker: Asker, wish: str, name: str, old: str) -> tuple[str, str] | None:
    """Not as JSON, in which it garbles quotes."""
    messages = [Message("user", prompt("constrained-edit").format(path=name, text=old, wish=wish))]
    for _ in range(2):
        answer = await asker.text(Request("", tuple(messages)))
        new = next(
            (b for b in _BLOCK.findall(answer) if b != old), ""
        )  # it may first quote the old
        if not new:
            problem = "Nothing in it has changed."
        elif _is_another_text(old, new, wish):
            problem = "That is not the text of the file."
        elif _loses_lines(old, new) and not await wants_deleting(asker, wish):
            problem = "Lines are missing from it."
        else:
            return old, new
        again = prompt("constrained-again").format(problem=problem)
        messages += Message("assistant", answer or "…"), Message("user", again)
    return None


def _is_another_text(old: str, new: str, wish: str) -> bool:
    """Whether it has made something up in the file's place, such as a script to do the work."""
    before, after = set(words(old)), set(words(new))
    made_up = after - before - set(words(wish))
    return 2 * len(before & after) < len(before) and 2 * len(made_up) > len(after)


def _loses_lines(old: str, new: str) -> bool:
    before, after = ({line.strip() for line in text.split("\n")} - {""} for text in (old, new))
    return len(before - after) > len(after - before)


async def _change_a_line(asker: Asker, wish: str, name: str, text: str) -> tuple[str, str] | None:
    """It chooses among the lines that share most words with the request."""
    mentions = Mentions(wish.replace(name, ""))
    scores = {
        line: sum(len(w) for w in set(words(line)) if mentions.has(w)) for line in text.split("\n")
    }
    fitting = (line for line in scores if scores[line] > 2 and len(line) < 400)
    if not (lines := sorted(fitting, key=lambda line: -scores[line])[:_MOST_LINES]):
        return None
    asked = prompt("constrained-replace").format(path=name, text="\n".join(lines), wish=wish)
    schema = shape({"old": {"enum": lines}, "new": {"type": "string"}})
    match await asker.json(Request("", (Message("user", asked),), schema=schema)):
        case {"old": str(old), "new": str(new)} if old in lines and new != old:
            return old, new
    return None
