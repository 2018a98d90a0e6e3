"""Walks a script's syntax tree.

tree-sitter is more forgiving than bash, and reads a few things differently. So only plain
constructs can be read-only, the text between nodes is checked, and words are read again.
"""

import re
import time
from collections.abc import Iterator
from functools import cache
from itertools import pairwise
from pathlib import Path

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

from desktop_agent.workspace.explain.findings import UNCLEAR, Findings, TooComplex
from desktop_agent.workspace.explain.programs import ProgramAnalyser
from desktop_agent.workspace.explain.words import SUBSTITUTED, Word, expand

_SEQUENCES = {"program", "compound_statement", "do_group", "negated_command"}
_BRANCHES = {"if_statement", "elif_clause", "else_clause"}
_SUBSTITUTIONS = {"command_substitution", "process_substitution"}
_REDIRECTS = {"file_redirect", "heredoc_redirect", "herestring_redirect"}
_UNCHECKED = {
    "function_definition": "Defines a function, which can change what other commands mean.",
    "while_statement": "Repeats commands in a loop.",
}
_BETWEEN_WORDS = re.compile(rb"(\\\n)*[ \t]([ \t]|\\\n)*")
_BETWEEN_COMMANDS = re.compile(rb"([ \t\n]|(?<=[ \t])\\\n)*")
_TEST = re.compile(r"""\[( +([\w./!=:+-]+|"[\w./ $-]*"|'[\w./ -]*'))+ +]""")
_PARSE_SECONDS = 1  # some broken syntax takes quadratic time
_CHUNK = 1 << 16


@cache
def _bash() -> Language:
    return Language(tree_sitter_bash.language())


def analyse_script(command: str, found: Findings) -> None:
    found.variables["HOME"] = Word(str(Path.home()))
    _script(command, found)


def parse(source: bytes) -> Node:
    deadline = time.thread_time() + _PARSE_SECONDS
    try:
        tree = Parser(_bash()).parse(
            lambda at, _: source[at : at + _CHUNK],
            progress_callback=lambda *_: time.thread_time() > deadline,
        )
    except ValueError:
        raise TooComplex from None
    return tree.root_node


def _script(text: str, found: Findings) -> None:
    source = text.replace("\0", "?").encode(errors="replace")
    root = parse(source)
    around = source[: root.start_byte] + source[root.end_byte :]
    if root.has_error or around.strip(b" \t\n"):
        found.doubt(UNCLEAR)
    _Visitor(source, found).visit(root)


class _Visitor:
    def __init__(self, source: bytes, found: Findings) -> None:
        self._source = source
        self._found = found
        self._piped: int | None = None  # the connections made before the current pipeline

    def visit(self, node: Node) -> None:
        found, kind, before = self._found, node.type, self._found.folders
        if not node.is_named:
            found.read_only &= kind not in (";;", "((", "coproc")
        elif kind == "comment":
            if node.start_byte and self._source[node.start_byte - 1] not in b" \t\n;":
                found.doubt(UNCLEAR)
        elif kind == "command":
            self._command(node, [])
        elif kind == "redirected_statement":
            self._redirected(node)
        elif kind == "list":
            self._list(node)
        elif kind == "pipeline":
            self._pipeline(node)
        elif kind == "for_statement":
            self._for(node)
        elif kind == "variable_assignment":
            self._assign(node)
        elif kind == "test_command" and _TEST.fullmatch(text := self._text(node)):
            words = [
                word for one in text.split()[1:-1] for word in expand(one, one, found.variables)
            ]
            self._run([Word("test"), *words], found.connections)
        elif kind in _REDIRECTS:
            self._redirect(node)
        elif kind in _SEQUENCES:
            self._children(node)
        elif kind == "subshell" or kind in _SUBSTITUTIONS:
            self._children(node)
            found.folders = before
        else:
            if kind not in _BRANCHES:
                found.read_only = False
            if kind in _UNCHECKED:
                found.say(_UNCHECKED[kind])
            self._children(node)
            found.may_also_be_in(before)

    def _text(self, node: Node) -> str:
        return self._source[node.start_byte : node.end_byte].decode(errors="replace")

    def _parts(self, node: Node, gap: re.Pattern[bytes] = _BETWEEN_COMMANDS) -> list[Node]:
        """The children, after checking that the parser skipped nothing that bash would not."""
        self._found.count_step()
        for left, right in pairwise(children := node.children):
            joined = left.end_byte == right.start_byte and right.type in _REDIRECTS
            if not (joined or gap.fullmatch(self._source, left.end_byte, right.start_byte)):
                self._found.read_only = False
        return children

    def _children(self, node: Node) -> None:
        before = self._found.folders
        for child in self._parts(node):
            if child.type == "&":  # what ran in the background changed no folder of ours
                self._found.folders = before
            before = self._found.folders
            self.visit(child)

    def _list(self, node: Node) -> None:
        parts: list[Node] = []
        while node.type == "list":  # nested to the left, as deep as the list is long
            node, *rest = self._parts(node)
            parts += reversed(rest)
        self.visit(node)
        stops: list[Path] = []
        for part in reversed(parts):
            stops += self._found.folders
            if part.type == "||":
                self._found.may_also_be_in(tuple(stops))
            self.visit(part)
        self._found.may_also_be_in(tuple(stops))

    def _pipeline(self, node: Node) -> None:
        outer, before = self._piped, self._found.folders
        self._piped = self._found.connections if outer is None else outer
        for child in self._parts(node):
            self.visit(child)
            # The parser puts all of `cd a && b 2>&1 | c` in the pipeline; bash only b and c.
            body = child.child_by_field_name("body") or child
            if body.type == "list":
                before = self._found.folders
            self._found.folders = before
        self._piped = outer

    def _for(self, node: Node) -> None:
        found, parts = self._found, self._parts(node)
        name = self._text(parts[1])
        found.read_only &= parts[0].type == "for" and name.islower()  # PATH and such are capitals
        values = [word for one in node.children_by_field_name("value") for word in self._words(one)]
        before = found.folders
        for value in values or [Word("", known=False)]:
            found.variables[name] = value
            self.visit(parts[-1])
        found.variables.pop(name, None)
        found.may_also_be_in(before)

    def _assign(self, node: Node) -> None:
        name, value = self._text(node.children[0]), node.child_by_field_name("value")
        self._found.doubt(f"Sets the variable {name}.")
        words = self._words(value) if value else [Word("")]
        self._found.variables[name] = words[0] if len(words) == 1 else Word("", known=False)

    def _redirected(self, node: Node) -> None:
        body, before = node.child_by_field_name("body"), self._found.folders
        redirects = [part for part in self._parts(node, _BETWEEN_WORDS) if part != body]
        # Arguments after a redirection are filed as more destinations.
        strays = [
            one for part in redirects for one in part.children_by_field_name("destination")[1:]
        ]
        if body and body.type == "command":
            self._command(body, strays)
        elif body:
            self._found.read_only &= not strays
            self.visit(body)
        after = self._found.folders
        # After a list, the redirection belongs to its last command alone.
        self._found.folders = after if body and body.type == "list" else before
        for part in redirects:
            self.visit(part)
        if self._found.folders == before:
            self._found.folders = after

    def _redirect(self, node: Node) -> None:
        found = self._found
        if node.type == "heredoc_redirect":
            found.read_only = False
            for child in node.named_children:
                self.visit(child)
            return
        parts = [part for part in self._parts(node) if part.type != "file_descriptor"]
        found.read_only &= "\n" not in self._text(node)
        operator, *targets = parts
        for target in targets[1:] if node.type == "file_redirect" else ():
            found.read_only &= self._source[target.start_byte - 1] in b" \t"
        for word in self._words(targets[0]) if targets else ():
            copies = operator.type in (">&", "<&") and re.fullmatch(r"\d+|-", word.text)
            if copies or operator.type == "<<<":
                continue
            if word.text.startswith(("/dev/tcp/", "/dev/udp/")):
                found.connect(proxied=False)
            elif operator.type == "<":
                found.use("read", word)
            elif not (name := found.use("write", word)).startswith("/dev/"):
                found.say(f"{'Appends' if '>>' in operator.type else 'Writes'} output to {name}.")

    def _command(self, node: Node, strays: list[Node]) -> None:
        connections, words = self._found.connections, list[Word]()
        for part in (*self._parts(node, _BETWEEN_WORDS), *strays):
            if part.type == "variable_assignment" or part.type in _REDIRECTS:
                self._found.read_only &= len(part.children_by_field_name("destination")) < 2
                self.visit(part)
            else:
                words += self._words(part)
        if words:
            self._run(words, connections)

    def _run(self, words: list[Word], connections: int) -> None:
        found = self._found
        downloaded = found.connections > (connections if self._piped is None else self._piped)
        ProgramAnalyser(found, lambda text: _script(text, found), downloaded).run(words)

    def _words(self, node: Node) -> list[Word]:
        self._found.count_step()
        source, at = b"", node.start_byte
        for inner in _substitutions(node):
            self.visit(inner)
            # Bash reads the text between backticks twice, taking off backslashes.
            self._found.read_only &= not re.match(r"\$?`.*[\\`#'\"].*`", self._text(inner), re.S)
            source += self._source[at : inner.start_byte] + SUBSTITUTED.encode()
            at = inner.end_byte
        source += self._source[at : node.end_byte]
        variables = self._found.variables | {"PWD": Word(str(self._found.folders[0]))}
        words = expand(source.decode(errors="replace"), self._text(node), variables)
        if not all(word.harmless for word in words):
            self._found.doubt(UNCLEAR)
        return words


def _substitutions(node: Node) -> Iterator[Node]:
    if node.type in _SUBSTITUTIONS:
        yield node
    else:
        for child in node.named_children:
            yield from _substitutions(child)
