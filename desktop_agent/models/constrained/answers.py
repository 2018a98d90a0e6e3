"""Reports on steps and checks of answers, since a weak model calls anything a success."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from desktop_agent.core.messages import Card, Message, ToolCall
from desktop_agent.core.resources import prompt
from desktop_agent.core.text import headline, visible
from desktop_agent.core.workspace import Change
from desktop_agent.models.constrained import queries
from desktop_agent.models.constrained.choices import wish_of
from desktop_agent.models.constrained.marked_data import split_marked
from desktop_agent.models.constrained.steps import REVERTING

_CLAIM = re.compile(
    r"\b(I(?:'ve| have)?|(?:has|have) been|was successfully)(?: just| now| successfully)? "
    r"(created|made|deleted|removed|moved|renamed|copied|saved|written|added|installed|updated"
    r"|edited|changed|fixed|replaced|(?P<ran>ran|run|executed))\b"
)
_CITATION = re.compile(r"^(\[.*\]\(memory:\S+\))\n", re.M)
_HIT = re.compile(r"(.+?):\d+: (.*)")
_MARKUP = re.compile(r"[\\`*_\[\]<>|&$]|~(?!/)")
_MOST_LISTED = 8  # changes
_MOST_HITS = 20


def refusal(problem: str) -> str:
    """The reply when no plan has passed the checks."""
    if not problem:
        return ""
    return f"I found no way to do that, so nothing has changed. My best try: {_plain(problem)}"


def report(results: Sequence[Message]) -> str:
    """Report a turn's steps from their record. Empty if the model has a result to put in words."""
    if not results:
        return ""
    last, cards = results[-1], [result.card for result in results if result.card]
    changes = _changes(cards)
    if last.state == "rejected":
        opening = "That was not approved, so I did not do it."
    elif last.card and last.call and last.call.name in REVERTING:
        first, *rest = last.card.output.split("\n")
        return "\n".join((first, "", *(f"- {_code(line)}" for line in rest))).strip()
    elif last.state != "done":
        opening = "That did not work." if last.state == "failed" else "That did not finish."
    elif changes:
        opening = ""
    elif last.card and last.call and (found := _finding(last.call.name, last.card.output, last)):
        return found.strip()
    elif last.card and last.card.command and not last.card.output.strip():
        opening = "The command printed nothing, and no file in the workspace changed."
    else:
        return ""
    return f"{opening}\n\n{changes}".strip()


def _finding(tool: str, output: str, result: Message) -> str:
    """What a typed tool found, as it is: the model would take time over it, and garble it."""
    first, *rest = output.split("\n")
    if tool in ("find_files", "list_archive", "count_text"):
        files = (line.rpartition("\t") for line in rest)
        return "\n".join((_plain(first), "", *(f"- {_code(p)} ({_plain(s)})" for p, _, s in files)))
    if tool == "search_files":
        lines = [*map(_hit, (first, *rest))]
        more = [f"- and {len(lines) - _MOST_HITS:,} more"] * (len(lines) > _MOST_HITS)
        return "\n".join((*lines[:_MOST_HITS], *more)).replace("(no matches)", "No file has that.")
    if tool == "query_table" and queries.sql_of(result):
        (heading, *rows), notes = queries.rows_of(result)
        table = [heading, ["-"] * len(heading), *rows] if rows else []
        lines = [f"| {' | '.join(map(_plain, cells))} |" for cells in table] or ["No row fits."]
        return "\n".join((*lines, "", *(_plain(n) for n in notes if n != queries.NO_ROWS)))
    return ""


def _hit(line: str) -> str:
    if hit := _HIT.fullmatch(line):
        return f"- {_code(_short(hit[1]))}: {_plain(headline(hit[2], 200))}"
    return f"\n{_plain(line)}"


def correction(answer: str, results: Sequence[Message]) -> str:
    """A note for an answer that claims more than happened."""
    claims = list(_CLAIM.finditer(answer))
    if not results:
        return "Nothing was run or changed for this reply." if claims else ""
    card = results[-1].card
    if card and card.command and not all(claim["ran"] for claim in claims):
        return "No file in the workspace changed."
    return ""


def citation(answer: str, asked: Message) -> str:
    """Find the link of the passage that holds most of what the answer adds to the question.

    A weak model does not cite by itself. With under half of that in any passage, there is none.
    """
    question, data = split_marked(asked.text)
    new = _words(answer) - _words(question)
    parts = _CITATION.split("".join(d.text for d in data if d.tag == "passages"))
    shared = [len(new & _words(text)) for text in parts[2::2]]
    best = max(shared, default=0)
    return parts[1::2][shared.index(best)] if best and best * 2 >= len(new) else ""


def sources(results: Sequence[Message]) -> str:
    """A line with the files that an answer was read from, which also tells where they are."""
    reads = (r.call for r in results if r.call and r.call.name == "read_file" and r.state == "done")
    paths = [_code(json.loads(call.arguments)["path"]) for call in reads]
    return f"From {', '.join(paths)}." if paths else ""


def plain_history(messages: Sequence[Message]) -> Iterator[Message]:
    """The history in plain turns, for a template that knows nothing of tools."""
    wish = ""
    for message, after in zip(messages, (*messages[1:], None), strict=True):
        if message.role == "tool":
            name = "constrained-result" if message.state == "done" else "constrained-failure"
            text = re.sub(
                r"\[Exit code 0\.( It ran confined\.)?\]$", "", _without_tags(message.text)
            )
            text = text.strip() or "(it printed nothing)"
            more = after and after.role == "tool" and message.state == "done"
            yield Message("user", text if more else prompt(name).format(result=text, wish=wish))
        elif message.calls:
            yield Message("assistant", "\n".join(map(_describe_call, message.calls)))
        elif message.role == "user":
            wish = headline(wish_of(message), 300)
            yield replace(message, text=_without_tags(message.text))
        else:
            yield replace(message, replay=None)


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w{4,}|\d+", text.casefold()))


def _changes(cards: Sequence[Card]) -> str:
    lines = [_line(change) for card in cards for change in card.changes][:_MOST_LISTED]
    many = sum(card.changed for card in cards) > _MOST_LISTED
    if many and all(card.output and not card.command for card in cards):  # a tool's own summary
        return "\n".join(f"- {_plain(line)}" for card in cards for line in card.output.split("\n"))
    if more := sum(card.changed for card in cards) - len(lines):
        lines.append(f"- and {more:,} more")
    return "\n".join(["What changed:", "", *lines]) if lines else ""


def _line(change: Change) -> str:
    if change.group:
        return f"- {_code(change.label)}"
    names = " to ".join(_code(_short(path)) for path in (change.moved_from, change.path) if path)
    return f"- {change.kind} {'the folder ' * change.folder}{names}"


def _short(path: str) -> str:
    home = f"{Path.home().as_posix()}/"
    return f"~/{path.removeprefix(home)}" if path.startswith(home) else path


def _plain(text: str) -> str:
    """Text from a file or its name, which Markdown is to show as it is."""
    return _MARKUP.sub(r"\\\g<0>", visible(text).replace("\n", " "))


def _code(name: str) -> str:
    """Quote a name as Markdown code, whatever is in it."""
    name = visible(name).replace("\n", " ")
    if "`" not in name:
        return f"`{name}`"
    ticks = "`" * (name.count("`") + 1)
    return f"{ticks} {name} {ticks}"


def _without_tags(text: str) -> str:
    """Rewrite marked data as plain quotes: a weak model that is shown tags answers in tags."""
    words, data = split_marked(text)
    quote = prompt("constrained-file").format
    return "\n\n".join(
        [*(quote(name=Path(d.name).name or f"the {d.tag}", text=d.text) for d in data), words]
    )


def _describe_call(call: ToolCall) -> str:
    command = json.loads(call.arguments).get("command")
    return f"I will {call.name.replace('_', ' ')}" + (f": {command}" if command else ".")
