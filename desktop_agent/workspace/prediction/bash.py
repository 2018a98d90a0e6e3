"""Follows a bash script through its syntax tree."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from fnmatch import fnmatchcase
from functools import partial

from tree_sitter import Node

from desktop_agent.workspace.explain.findings import TooComplex
from desktop_agent.workspace.explain.syntax import parse
from desktop_agent.workspace.explain.words import Word
from desktop_agent.workspace.prediction import coreutils
from desktop_agent.workspace.prediction.bash_words import Expander, text_of
from desktop_agent.workspace.prediction.find import find
from desktop_agent.workspace.prediction.forecast import Forecast, TooMuch, Unknown
from desktop_agent.workspace.prediction.interpreter import Interpreter, Jump, Status

_SEQUENCES = {"program", "compound_statement", "do_group", "else_clause"}
_REDIRECTS = {"file_redirect", "heredoc_redirect", "herestring_redirect"}
_WRAPPERS = ("sudo", "command", "time", "nohup", "nice")


class BashInterpreter(Interpreter):
    def __init__(self, forecast: Forecast) -> None:
        super().__init__(forecast)
        self._words = Expander(self, self._substitute)
        self._halts = False  # set -e
        self._conditions = 0  # how many enclose the current part; in one, a failure never halts

    def script(self, text: str) -> Status:
        self._halts, self._words.options = False, set()
        return self._parsed(text)

    def _parsed(self, text: str) -> Status:
        try:
            root = parse(text.encode(errors="replace"))
        except TooComplex:
            raise TooMuch from None
        if root.has_error:
            raise Unknown("a script that could not be read for certain")
        return self._visit(root)

    def _visit(self, node: Node) -> Status:
        return self.attempt(partial(self._statement, node))

    def _statement(self, node: Node) -> Status:
        parts = [child for child in node.named_children if child.type != "comment"]
        match node.type:
            case kind if kind in _SEQUENCES and not text_of(node).startswith("(("):
                return self._sequence(parts)
            case "command":
                return self._command(parts)
            case "redirected_statement":
                return self._redirected(parts)
            case "list":
                return self._list(
                    parts[0],
                    "&&" in (c.type for c in node.children),
                    partial(self._visit, parts[1]),
                )
            case "pipeline":
                return [self._apart(partial(self._visit, part)) for part in parts][-1]
            case "subshell":
                return self._apart(partial(self._sequence, parts))
            case "negated_command":
                return None if (status := self._condition(parts)) is None else not status
            case "variable_assignment":
                return self._assign(node)
            case "variable_assignments":
                return self._sequence(parts)
            case "declaration_command" if text_of(node).startswith("export "):
                return self._sequence([p for p in parts if p.type == "variable_assignment"])
            case "test_command":
                return self._test(node)
            case "for_statement" if node.children[0].type == "for":
                return self._for(node)
            case "if_statement":
                return self._if(node)
            case "case_statement":
                return self._case(parts)
        self.environment = {"HOME": self.environment.get("HOME", "")}  # it may set any other
        self.folder = None if re.search(r"\b(cd|pushd|popd)\b", text_of(node)) else self.folder
        raise Unknown(f"“{text_of(node)}”")

    def _sequence(self, parts: Sequence[Node]) -> Status:
        status: Status = True
        for part in parts:
            if (after := part.next_sibling) and after.type == "&":
                self._apart(partial(self._visit, part))
                status = True
                continue
            status = self._visit(part)
            tested = self._conditions or part.type in ("list", "negated_command")
            if status is False and self._halts and not tested:
                raise Jump("exit", False)
        return status

    def _condition(self, parts: Sequence[Node]) -> Status:
        self._conditions += 1
        try:
            return self._sequence(parts)
        finally:
            self._conditions -= 1

    def _apart(self, work: Callable[[], Status]) -> Status:
        """In a subshell."""
        before = self.folder, dict(self.environment), self._halts, set(self._words.options)
        try:
            return work()
        except Jump as jump:
            return jump.status
        finally:
            self.folder, self.environment, self._halts, self._words.options = before

    def _substitute(self, node: Node) -> None:
        self._apart(partial(self._sequence, node.named_children))

    def _list(self, first: Node, needs_success: bool, then: Callable[[], Status]) -> Status:
        if (status := self._condition([first])) is None:
            if needs_success and self.files.gap:  # as for the next step of a plan
                return then() and None
            self.possibly(then)
            return None
        if status != needs_success:
            return status
        if (status := then()) is False and self._halts and not self._conditions:
            raise Jump("exit", False)
        return status

    def _redirected(self, parts: Sequence[Node]) -> Status:
        body, *redirects = parts
        if body.type == "list":  # the parser gives the list what belongs to its last command
            first, last = body.named_children[0], body.named_children[-1]
            then = partial(self.attempt, partial(self._redirected, [last, *redirects]))
            return self._list(first, "&&" in (c.type for c in body.children), then)
        if body.type == "command":
            return self._command([*body.named_children, *redirects])
        strays = [
            stray for part in parts if part.type in _REDIRECTS for stray in self._redirect(part)
        ]
        if strays:
            raise Unknown(text_of(body))
        return True if body.type in _REDIRECTS else self._visit(body)

    def _redirect(self, node: Node) -> list[Node]:
        """Open its file. Returns the arguments that follow, which the parser files with it."""
        if node.type != "file_redirect":
            for child in node.named_children:
                if child.type == "file_redirect":
                    self._redirect(child)
                elif child.type in ("heredoc_body", "string"):
                    self._words.run_substitutions(child)
                elif child.type in ("pipeline", "command", "list", "redirected_statement"):
                    self.possibly(partial(self._visit, child))
            return []
        operator = next(child.type for child in node.children if not child.is_named)
        target, *strays = node.children_by_field_name("destination") or [node]
        if ">" not in operator or operator == ">&-":
            return strays
        words = self._words.expand(target)
        if len(words) != 1 or not words[0].known:
            raise Unknown(text_of(node))
        copies = operator == ">&" and words[0].text.isdigit()
        if not (copies or words[0].text.startswith("/dev/")):
            self.files.write(self.path(words[0].text, follow=True))
        return strays

    def _assign(self, node: Node) -> Status:
        name, value = text_of(node.children[0]), node.child_by_field_name("value")
        word = self._words.single(value) if value else Word("")
        if word.known and node.children[1].type == "=" and name not in ("IFS", "GLOBIGNORE"):
            self.environment[name] = word.text
        else:
            self.environment.pop(name.partition("[")[0], None)
        return True

    def _command(self, parts: Sequence[Node]) -> Status:
        own = [part for part in parts if part.type not in (*_REDIRECTS, "variable_assignment")]
        words = [word for part in own for word in self._words.expand(part)]
        for redirect in (part for part in parts if part.type in _REDIRECTS):
            words += (
                word for part in self._redirect(redirect) for word in self._words.expand(part)
            )
        return self._call(words) if words else True

    def _call(self, words: Sequence[Word]) -> Status:
        while len(words) > 1 and words[0].text in _WRAPPERS and words[1].text[:1] != "-":
            words = words[1:]
        name, *arguments = (word.text for word in words)
        name, known = re.sub(r"^(/usr)?/bin/", "", name), all(word.known for word in words)
        if name in ("echo", "true", ":", "wait") or (name == "printf" and "-v" not in arguments):
            return True
        if name in ("false", "break", "continue", "exit"):
            if name == "false":
                return False
            raise Jump(name, arguments in ([], ["0"]))
        if name == "cd" and known and len(arguments) < 2 and arguments != ["-"]:
            self.enter(arguments[0] if arguments else os.path.expanduser("~"))
            return True
        if name in ("cd", "pushd", "popd", "source", ".", "eval"):
            self.folder = None if name not in ("source", ".") else self.folder
            raise Unknown(name)
        if name == "read":
            self.environment = {n: v for n, v in self.environment.items() if n not in arguments}
        if name == "set" and re.fullmatch(r"(-[euxo]+|pipefail| )+", " ".join(arguments)):
            self._halts |= any(re.match(r"-\w*e", argument) for argument in arguments)
            return True
        if (
            name == "shopt"
            and arguments[:1] == ["-s"]
            and Expander.OPTIONS.issuperset(arguments[1:])
        ):
            self._words.options.update(arguments[1:])
            return True
        if name in (*coreutils.PROGRAMS, "find") and not known:
            raise Unknown(f"“{' '.join((name, *arguments))}”")
        if name in coreutils.PROGRAMS:
            return coreutils.PROGRAMS[name](self, arguments)
        if name == "find":
            return find(self, arguments, lambda texts: self._call(list(map(Word, texts))))
        return self.other_program(words, lambda text: self._apart(partial(self._parsed, text)))

    def _test(self, node: Node) -> Status:
        inner = list(_terms(node))[1:-1]
        if node.children[0].type == "[[":
            words = [self._words.single(term) for term in inner]
            if len(words) == 3 and words[1].text in ("=", "==", "!=") and words[2].pattern:
                same = fnmatchcase(words[0].text, words[2].pattern)
                return same != (words[1].text == "!=") if words[0].known else None
        else:
            words = [word for term in inner for word in self._words.expand(term)]
        known = all(word.known for word in words)
        return coreutils.test(self, [word.text for word in words]) if known else None

    def _for(self, node: Node) -> Status:
        name, body = text_of(node.children[1]), node.children[-1]
        values = [
            w for one in node.children_by_field_name("value") for w in self._words.expand(one)
        ]
        status: Status = True
        for value in values:
            self.environment.pop(name, None)
            if not value.known:
                self.possibly(partial(self._visit, body))
                continue
            self.environment[name] = value.text
            try:
                status = self._visit(body)
            except Jump as jump:
                if jump.kind == "exit":
                    raise
                status = True
                if jump.kind == "break":
                    break
        return status

    def _if(self, node: Node, others: Sequence[Node] = ()) -> Status:
        if node.type == "else_clause":
            return self._visit(node)
        at = next(at for at, child in enumerate(node.children) if child.type == "then")
        condition, rest = (
            [child for child in part if child.is_named and child.type != "comment"]
            for part in (node.children[:at], node.children[at:])
        )
        others = [*(part for part in rest if part.type.endswith("_clause")), *others]
        then = partial(self._sequence, [part for part in rest if part not in others])

        def otherwise() -> Status:
            return self._if(others[0], others[1:]) if others else True

        if (status := self._condition(condition)) is not None:
            return then() if status else otherwise()
        self._either(then, otherwise)
        return None

    def _either(self, *branches: Callable[[], Status]) -> None:
        """Follow each. A variable that one of them sets is no longer known."""
        for branch in branches:
            before = dict(self.environment)
            self.possibly(branch)
            self.environment = dict(before.items() & self.environment.items())

    def _case(self, parts: Sequence[Node]) -> Status:
        value = self._words.single(parts[0])
        for item in parts[1:]:
            choices = item.children_by_field_name("value")
            body = [p for p in item.named_children if p not in choices and p.type != "comment"]
            patterns = list(map(self._words.single, choices))
            if item.child_by_field_name("fallthrough"):
                raise Unknown("a case that falls through")
            if not all(word.known for word in (value, *patterns)):
                value = Word("", known=False)
                self._either(partial(self._sequence, body))
            elif any(
                fnmatchcase(value.text, each.pattern) if each.pattern else value.text == each.text
                for each in patterns
            ):
                return self._sequence(body)
        return True if value.known else None


def _terms(node: Node) -> Iterator[Node]:
    """The words of a test."""
    for child in node.children:
        yield from _terms(child) if child.type.endswith("ary_expression") else (child,)
