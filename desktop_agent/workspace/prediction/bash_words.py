"""The values of bash's words, with variables filled in and patterns expanded."""

import os
import re
from collections.abc import Callable, Iterator
from fnmatch import fnmatchcase

from tree_sitter import Node

from desktop_agent.workspace.explain.words import Word, expand
from desktop_agent.workspace.prediction.interpreter import Interpreter

_SUBSTITUTIONS = ("command_substitution", "process_substitution")
_EXPANSIONS = ("simple_expansion", "expansion", "arithmetic_expansion", *_SUBSTITUTIONS)
_PARAMETER = re.compile(r"\$(\w+)|\$\{(\w+)(?:(%%?|##?|//?|,,|\^\^)([^$`'\"\\{}]*))?\}")
_RANGE = re.compile(r"([\w./-]*)\{(0|[1-9]\d{0,3})\.\.([1-9]\d{0,3})\}([\w./-]*)")
_WILD = re.compile(r"[*?[]")


def text_of(node: Node) -> str:
    return (node.text or b"").decode(errors="replace")


class Expander:
    """`substitute` follows the commands of a substitution, for what they change."""

    OPTIONS = frozenset(("nullglob", "dotglob", "nocaseglob"))

    def __init__(self, shell: Interpreter, substitute: Callable[[Node], None]) -> None:
        self.options: set[str] = set()
        self._shell = shell
        self._substitute = substitute

    def expand(self, node: Node) -> list[Word]:
        """The words that an argument becomes."""
        if counted := _RANGE.fullmatch(text_of(node)):
            before, first, last, after = counted.groups()
            if int(first) <= int(last):
                return [Word(f"{before}{n}{after}") for n in range(int(first), int(last) + 1)]
        return [match for word in self._words(node, split=True) for match in self._matches(word)]

    def single(self, node: Node) -> Word:
        """A value that is neither split nor expanded, as in an assignment."""
        words = self._words(node, split=False)
        return words[0] if len(words) == 1 else Word(text_of(node), known=False)

    def run_substitutions(self, node: Node) -> None:
        for inner, _ in _expansions(node):
            if inner.type in _SUBSTITUTIONS:
                self._substitute(inner)

    def _words(self, node: Node, *, split: bool) -> list[Word]:
        whole, source, at = node.text or b"", "", 0
        values: dict[str, Word] = {}
        for number, (inner, quoted) in enumerate(_expansions(node)):
            if (value := self._value(inner)) is not None:
                values[f"_{number}"] = Word(value)
            # Within quotes, the parser counts the spaces before an expansion as part of it.
            start = inner.end_byte - node.start_byte - len((inner.text or b"").lstrip())
            quote = '"' * (not split and not quoted)
            source += f"{whole[at:start].decode(errors='replace')}{quote}${{_{number}}}{quote}"
            at = inner.end_byte - node.start_byte
        return expand(source + whole[at:].decode(errors="replace"), text_of(node), values)

    def _value(self, node: Node) -> str | None:
        if node.type in _SUBSTITUTIONS:
            self._substitute(node)
            return self._output(node) if node.type == "command_substitution" else None
        if not (parts := _PARAMETER.fullmatch(text_of(node).lstrip())):
            for child in node.named_children:
                self.run_substitutions(child)
            return None
        name = parts[1] or parts[2]
        value = self._shell.folder if name == "PWD" else self._shell.environment.get(name)
        return _altered(value, parts[3], parts[4]) if value and parts[3] else value

    def _output(self, node: Node) -> str | None:
        """What the few programs print that only work on a name."""
        if [child.type for child in node.named_children] != ["command"]:
            return None
        name, *given = node.named_children[0].named_children
        if text_of(name) not in ("pwd", "basename", "dirname"):
            return None
        words = [word for part in given for word in self.expand(part) if word.text != "--"]
        if not all(word.known and word.text.strip("/") and word.text[0] != "-" for word in words):
            return None
        match text_of(name), [word.text.rstrip("/") for word in words]:
            case "pwd", []:
                return self._shell.folder
            case "dirname", [path]:
                return os.path.dirname(path) or "."
            case "basename", [path, *suffix] if len(suffix) < 2:
                base = os.path.basename(path)
                return base.removesuffix("".join(suffix)) or base
        return None

    def _matches(self, word: Word) -> list[Word]:
        if not word.pattern:
            return [word]
        if re.search(r"\[[\^:]", word.pattern) or not (self._shell.folder or word.text[0] == "/"):
            return [Word(word.text, known=False)]
        files, found = self._shell.files, [""]
        *folders, last = word.pattern.split("/")
        for part, end in (*((folder, "/") for folder in folders), (last, "")):
            found = [f"{start}{name}{end}" for start in found for name in self._names(start, part)]
        found = [
            text
            for text in found
            if (files.isdir if text.endswith("/") else files.status)(self._shell.path(text))
        ]
        return list(map(Word, found)) or [Word(word.text)] * ("nullglob" not in self.options)

    def _names(self, folder: str, pattern: str) -> list[str]:
        if not _WILD.search(pattern):
            return [pattern]
        names = self._shell.files.names(self._shell.path(folder or ".", follow=True))
        dots = pattern.startswith(".") or "dotglob" in self.options
        case = str.lower if "nocaseglob" in self.options else str
        return [n for n in names if (dots or n[0] != ".") and fnmatchcase(case(n), case(pattern))]


def _expansions(node: Node, quoted: bool = False) -> Iterator[tuple[Node, bool]]:
    """The outermost ones, and whether each is between double quotes."""
    if node.type in _EXPANSIONS:
        yield node, quoted
    else:
        for child in node.named_children:
            yield from _expansions(child, quoted or node.type == "string")


def _altered(value: str, operator: str, pattern: str) -> str | None:
    """The value of `${name%pattern}` and its kind."""
    if operator in (",,", "^^"):
        return None if pattern else value.lower() if operator == ",," else value.upper()
    if operator.startswith("/"):
        old, _, new = pattern.partition("/")
        plain = old and not re.search(r"^[#%]|[*?[]", old) and "&" not in new
        return value.replace(old, new, -1 if operator == "//" else 1) if plain else None
    if "[^" in pattern or "[:" in pattern:
        return None
    cuts = range(len(value) + 1)
    for cut in cuts if operator in ("#", "%%") else reversed(cuts):
        head, tail = value[:cut], value[cut:]
        if fnmatchcase(head if operator[0] == "#" else tail, pattern):
            return tail if operator[0] == "#" else head
    return value
