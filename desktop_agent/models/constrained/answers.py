"""Reports on steps and checks of answers, since a weak model calls anything a success."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from desktop_agent.core.messages import Card, Message, ToolCall
from desktop_agent.core.resources import prompt
from desktop_agent.core.text import visible
from desktop_agent.core.workspace import Change
from desktop_agent.models.constrained.choices import REVERTING
from desktop_agent.models.constrained.marked_data import split_marked

_CLAIM = re.compile(
    r"\b(I(?:'ve| have)?|(?:has|have) been|was successfully)(?: just| now| successfully)? "
    r"(created|made|deleted|removed|moved|renamed|copied|saved|written|added|installed|updated"
    r"|edited|changed|fixed|replaced|(?P<ran>ran|run|executed))\b"
)
_CITATION = re.compile(r"^(\[.*\]\(memory:\S+\))\n", re.M)
_MOST_LISTED = 8  # changes


def report(results: Sequence[Message]) -> str:
    """Report a turn's steps from their record. Empty if the model has a result to put in words."""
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
        opening = "The first try failed, so I tried another." * (results[0].state == "failed")
    elif last.card and last.card.command and not last.card.output.strip():
        opening = "The command printed nothing, and no file in the workspace changed."
    else:
        return ""
    return f"{opening}\n\n{changes}".strip()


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


def plain_history(messages: Sequence[Message]) -> Iterator[Message]:
    """The history in plain turns, for a template that knows nothing of tools."""
    for message in messages:
        if message.role == "tool":
            name = "constrained-result" if message.state == "done" else "constrained-failure"
            text = re.sub(
                r"\[Exit code 0\.( It ran confined\.)?\]$", "", _without_tags(message.text)
            )
            text = text.strip()
            yield Message("user", prompt(name).format(result=text or "(it printed nothing)"))
        elif message.calls:
            yield Message("assistant", "\n".join(map(_describe_call, message.calls)))
        elif message.role == "user":
            yield replace(message, text=_without_tags(message.text))
        else:
            yield message


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w{4,}|\d+", text.casefold()))


def _changes(cards: Sequence[Card]) -> str:
    lines = [_line(change) for card in cards for change in card.changes][:_MOST_LISTED]
    if more := sum(card.changed for card in cards) - len(lines):
        lines.append(f"- and {more:,} more")
    return "\n".join(["What changed:", "", *lines]) if lines else ""


def _line(change: Change) -> str:
    if change.group:
        return f"- {_code(change.label)}"
    names = " to ".join(map(_code, filter(None, (change.moved_from, change.path))))
    return f"- {change.kind} {'the folder ' * change.folder}{names}"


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
    return "\n\n".join([*(quote(name=d.name or f"the {d.tag}", text=d.text) for d in data), words])


def _describe_call(call: ToolCall) -> str:
    values = ", ".join(map(str, json.loads(call.arguments).values()))
    return f"I will {call.name.replace('_', ' ')}: {values}"
