"""The values that a PowerShell expression has whatever the files are."""

import glob
import os
import re
from collections.abc import Iterator, Mapping
from itertools import product

from desktop_agent.workspace.explain.powershell.parser import Node
from desktop_agent.workspace.explain.powershell.rules import bind
from desktop_agent.workspace.explain.words import Word

# Nodes that only wrap their one child.
WRAPPERS = {
    *("ParenExpression", "SubExpression", "ArrayExpression"),
    *("CommandExpression", "StatementBlock", "Pipeline"),
}
OF_A_PROVIDER = re.compile(r"[^\\/:]{2,}:")  # such as HKCU: and env:, or else a stream of a file
_WILD = re.compile(r"[*?[]")
_MOST = 100


def unknown(node: Node) -> list[Word]:
    return [Word(node.text.strip("\"'")[:200], known=False, loose=True)]


def words(node: Node, variables: Mapping[str, list[Word]]) -> list[Word]:
    """One word, or one for each element of a list. `variables` are by name in lower case."""
    parts: list[list[Word]] = []
    joint = ""
    match node.kind, node.children:
        case "StringConstantExpression", _:
            return [Word(node.value)]
        case "ConstantExpression", _:
            return [Word(node.text)]
        case "VariableExpression", _:
            return variables.get(node.value.lower()) or unknown(node)
        case "ArrayLiteral", children:
            return [word for child in children for word in words(child, variables)]
        case kind, [only] if kind in WRAPPERS:
            return words(only, variables)
        case "MemberExpression", [owner, member] if member.value.lower() == "fullname":
            return words(owner, variables)
        case "ExpandableStringExpression", _:
            parts = [
                [Word(piece)] if isinstance(piece, str) else words(piece, variables)
                for piece in pieces(node)
            ]
        case "Command", _ if (call := bind(node)) and call.rule.name == "Join-Path":
            given = [call.values.get(name) for name in ("Path", "ChildPath")]
            if all(given) and not call.unbound and len(call.values) == 2:
                parts, joint = [words(one, variables) for one in given if one], os.sep
    sure = all(word.known and not word.loose for part in parts for word in part)
    if not (parts and sure) or len(parts) > _MOST or sum(len(part) > 1 for part in parts) > 1:
        return unknown(node)
    return [Word(joint.join(word.text for word in each)) for each in product(*parts)]


def pieces(string: Node) -> Iterator[str | Node]:
    """The text and the expressions of a string in double quotes; itself if that is unclear."""
    rest = string.value
    if "`$" in string.text:
        yield Node("Unclear", "", string.start, string.end, string.source)
        return
    for child in string.children:
        before, found, rest = rest.partition(child.text)
        yield from (before, child if found else Node("Unclear", "", 0, 0, b""))
    yield rest


def with_home(text: str) -> str:
    return os.path.expanduser("~") + text[1:] if re.match(r"~([\\/]|$)", text) else text


def as_path(word: Word, *, literal: bool) -> Word:
    """The word as a cmdlet reads a path, with / between its names."""
    if not word.known or word.loose:
        return word
    if OF_A_PROVIDER.match(word.text) or "`" in word.text or "\0" in word.text or not word.text:
        return Word(word.text.replace("\0", "?"), known=False)
    text = with_home(word.text).replace("\\", "/")
    wild = not literal and _WILD.search(word.text)
    start = text[: len(text) - len(word.text) + 1] if word.text[0] == "~" else ""
    return Word(text, pattern=glob.escape(start) + text[len(start) :] if wild else "")
