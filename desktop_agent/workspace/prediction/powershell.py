"""Follows a PowerShell command through its syntax tree."""

import os
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from desktop_agent.core.errors import Problem
from desktop_agent.workspace.explain.findings import TooComplex
from desktop_agent.workspace.explain.powershell.commands import native_words
from desktop_agent.workspace.explain.powershell.parser import Invalid, Node, parse
from desktop_agent.workspace.explain.powershell.rules import arguments, bind
from desktop_agent.workspace.explain.powershell.script import TYPES, is_harmless_call
from desktop_agent.workspace.explain.powershell.words import pieces, unknown
from desktop_agent.workspace.explain.words import Word
from desktop_agent.workspace.prediction import cmdlets
from desktop_agent.workspace.prediction.forecast import Fails, TooMuch, Unknown
from desktop_agent.workspace.prediction.interpreter import Interpreter, Jump, Status
from desktop_agent.workspace.prediction.powershell_values import (
    UNCLEAR,
    Unclear,
    as_list,
    as_text,
    as_value,
    binary,
    entry,
    is_true,
    member,
    method,
)

_BLOCKS = ("ScriptBlockExpression", "ScriptBlock", "StatementBlock")
_JUMPS = ("BreakStatement", "ContinueStatement", "ReturnStatement", "ExitStatement")
Output = list[Any]


class PowerShellInterpreter(Interpreter):
    _status: Status = True  # as $? has it

    def script(self, text: str) -> Status:
        try:
            root = parse(text)
        except TooComplex:
            raise TooMuch from None
        except Invalid:
            raise Fails("PowerShell cannot run it") from None
        except Problem:
            raise Unknown("a script that could not be read") from None
        self.environment = {name.upper(): value for name, value in self.environment.items()}
        self._variables: dict[str, Any] = {"true": True, "false": False, "null": None}
        self._variables["home"] = os.path.expanduser("~")
        self._status = True
        self._run(root)
        return self._status

    def _run(self, node: Node) -> Output:
        """Follow a statement, and return what it puts out."""
        output: Output = [UNCLEAR]

        def work() -> Status:
            output[:] = self._statement(node)
            return self._status

        self._status = self.attempt(work)
        return output

    def _statement(self, node: Node) -> Output:
        match node.kind, node.children:
            case kind, parts if kind in _BLOCKS or (kind, node.value) == ("NamedBlock", "True"):
                return [each for part in parts for each in self._run(part)]
            case "Pipeline", parts if node.value != "True":
                return self._pipeline(parts)
            case "CommandExpression", _:
                return self._pipeline([node])
            case "PipelineChain", [first, second]:
                output = self._run(first)
                if self._status is None and not (node.value == "AndAnd" and self.files.gap):
                    return self._either(partial(self._run, second))
                goes_on = (self._status is not False) == (node.value == "AndAnd")
                return output + self._run(second) if goes_on else output
            case "AssignmentStatement", [target, value] if target.kind == "VariableExpression":
                self._assign(target.value, node.value, value)
                return []
            case "IfStatement", parts:
                return self._if(parts)
            case "ForEachStatement", [variable, values, body]:
                return self._loop(variable.value.lower(), self._run(values), body)
            case "SwitchStatement", [subject, *clauses] if node.value in ("None", "Wildcard"):
                return self._switch(as_value(self._run(subject)), clauses, node.value)
            case "TryStatement", [body, *others]:
                return self._try(body, others)
            case kind, parts if kind in _JUMPS and not (parts and kind != "ExitStatement"):
                raise Jump(
                    kind.removesuffix("Statement").lower(), not parts or parts[0].text == "0"
                )
        self._forget()
        raise Unknown(f"“{node.text}”")

    def _forget(self) -> None:
        """After a part that was not followed, which may have set any variable."""
        kept = ("true", "false", "null", "home")
        self._variables = {name: self._variables[name] for name in kept}

    def _assign(self, name: str, operator: str, source: Node) -> None:
        name = name.lower()
        plain = source.kind == "CommandExpression" and len(source.children) == 1
        value = self.value(source.children[0]) if plain else as_value(self._run(source))
        if operator != "Equals":
            combine = partial(binary, operator.removesuffix("Equals"), self._variable(name), value)
            value = _or_unclear(combine)
        if name.startswith("env:"):
            self.environment.pop(name[4:].upper(), None)
            self.environment |= {name[4:].upper(): value} if isinstance(value, str) else {}
        elif ":" in name or name.startswith(("psdefault", "whatif")):
            raise Unknown(f"setting ${name}")
        elif name != "null":
            self._variables[name] = value
        self._status = True if plain else self._status

    def _variable(self, name: str) -> Any:
        if name.startswith("env:"):
            return self.environment.get(name[4:].upper(), UNCLEAR)
        if name in ("?", "pwd"):
            known = self._status if name == "?" else self.folder
            return UNCLEAR if known is None else known
        return self._variables.get("_" if name == "psitem" else name, UNCLEAR)

    def _either(self, *branches: Callable[[], Output]) -> Output:
        """Follow each. A variable that one of them sets is no longer known."""
        for branch in branches:
            before = dict(self._variables)
            self.possibly(branch)
            self._variables = {
                n: v for n, v in self._variables.items() if before.get(n, UNCLEAR) is v
            }
        self._status = None
        return [UNCLEAR]

    def _if(self, parts: Sequence[Node]) -> Output:
        if len(parts) < 2:
            self._status = True
            return self._run(parts[0]) if parts else []
        then, otherwise = partial(self._run, parts[1]), partial(self._if, parts[2:])
        holds = _or_unclear(partial(is_true, as_value(self._run(parts[0]))))
        return (
            self._either(then, otherwise) if holds is UNCLEAR else (then if holds else otherwise)()
        )

    def _loop(self, name: str, values: Output, body: Node) -> Output:
        output: Output = []
        for value in values:
            self._variables[name] = value
            try:
                run = partial(self._run, body)
                output += self._either(run) if value is UNCLEAR else run()
            except Jump as jump:
                if jump.kind == "break":
                    break
                if jump.kind != "continue":
                    raise
        return output

    def _switch(self, subject: Any, clauses: Sequence[Node], flags: str) -> Output:
        pairs = [(c, clauses[at + 1]) for at, c in enumerate(clauses) if c.kind != "StatementBlock"]
        default = [
            c for c in clauses if c.kind == "StatementBlock" and c not in dict(pairs).values()
        ]

        def fits(label: Node) -> bool:
            if label.kind == "ScriptBlockExpression":
                return is_true(as_value(self.call(label, subject)))
            test = "Ilike" if flags == "Wildcard" else "Ieq"
            return is_true(binary(test, as_text(subject), self.value(label)))

        try:
            if isinstance(subject, list):
                raise Unclear
            chosen = [body for label, body in pairs if fits(label)] or default
        except Unclear:
            bodies = (*(body for _, body in pairs), *default)
            return self._either(*(partial(self._run, body) for body in bodies))
        output: Output = []
        outer, self._variables["_"] = self._variable("_"), subject
        try:
            for statement in (each for body in chosen for each in body.children):
                output += self._run(statement)
        except Jump as jump:
            if jump.kind not in ("break", "continue"):
                raise
        finally:
            self._variables["_"] = outer
        return output

    def _try(self, body: Node, others: Sequence[Node]) -> Output:
        catches = [part.children[-1] for part in others if part.kind == "CatchClause"]
        output: Output = []
        try:
            output = self._run(body)
        except Jump as jump:
            if jump.kind != "error" or not catches:
                raise
            output = self._run(catches[0])
        finally:
            if others[-1].kind == "StatementBlock":
                output += self._run(others[-1])
        return output

    def call(self, block: Node, item: Any) -> Output:
        """Follow a script block, with `item` as $_."""
        outer, self._variables["_"] = self._variable("_"), item
        run = partial(self._run, block)
        try:
            return self._either(run) if item is UNCLEAR else run()
        except Jump as jump:
            if jump.kind != "return":
                raise
            return []
        finally:
            self._variables["_"] = outer

    def _pipeline(self, parts: Sequence[Node]) -> Output:
        fed: Output | None = None
        statuses: list[Status] = []
        for part in parts:
            output: Output = [UNCLEAR]
            statuses.append(self.attempt(partial(self._stage, part, fed, output)))
            fed = [] if statuses[-1] is False and output == [UNCLEAR] else output
            stops = self._variables.get("erroractionpreference") or ""
            told = f"{part.text} {stops}".lower().split()
            if statuses[-1] is False and "stop" in told:
                raise Jump("error", False)
        self._status = False if False in statuses else None if None in statuses else True
        return fed or []

    def _stage(self, node: Node, fed: Output | None, output: Output) -> Status:
        """Follow one part of a pipeline, and replace `output` with its own."""
        redirected = False
        for redirect in (child for child in node.children if child.kind == "FileRedirection"):
            if (target := self.value(redirect.children[0])) is not None:
                cmdlets.write(self, [target], node.text)
            redirected |= redirect.text[0] in ">1*"
        status: Status = True
        if node.kind == "CommandExpression":
            output[:] = as_list(self.value(node.children[0]))
        elif call := bind(node):
            values = {
                name: self.value(given) if given else True for name, given in call.values.items()
            }
            rest = [self.value(each) for each in call.unbound if each.kind != "CommandParameter"]
            if (call.unbound and not call.rule.read_only) or (
                rest and call.rule.name == "ForEach-Object"
            ):
                raise Unknown(f"“{node.text}”")
            if not call.unbound:
                status = cmdlets.Run(self, self.call, call.rule, values, fed, node.text).into(
                    output
                )
        else:
            status = self._program(node)
        output[:] = [] if redirected else output
        return status

    def _program(self, command: Node) -> Status:
        values = {part: self.value(part) for part in (command.children[0], *arguments(command))}

        def words(node: Node) -> list[Word]:
            text = _or_unclear(partial(as_text, values[node]))
            return (
                unknown(node) if text is UNCLEAR or isinstance(values[node], list) else [Word(text)]
            )

        def inner(script: str) -> None:
            raise Unknown(command.children[0].text)

        if command.cmdlet or command.value == "Dot":
            moves = command.value == "Dot" or "Location" in (
                command.cmdlet.name if command.cmdlet else ""
            )
            self.folder = None if moves else self.folder
            raise Unknown(command.children[0].text)
        return self.other_program(native_words(command, words), inner)

    def value(self, node: Node) -> Any:
        """The value of an expression, or `UNCLEAR`."""
        return _or_unclear(partial(self._evaluate, node))

    def _evaluate(self, node: Node) -> Any:
        match node.kind, node.children:
            case "StringConstantExpression", _:
                return node.value
            case "ConstantExpression", _ if node.text[0] != "0" or node.text == "0":
                return int(node.value)
            case "ConstantExpression", _:
                return node.text  # as a name, 01 keeps its zero
            case "ExpandableStringExpression", _:
                parts = [p if isinstance(p, str) else self.value(p) for p in pieces(node)]
                return "".join(map(as_text, parts))
            case "VariableExpression", _:
                return self._variable(node.value.lower())
            case "ScriptBlockExpression", _:
                return node
            case "ArrayLiteral", parts:
                return UNCLEAR if UNCLEAR in (values := list(map(self.value, parts))) else values
            case "ParenExpression" | "SubExpression" | "ArrayExpression", [inner]:
                value = as_value(self._run(inner))
                is_list = node.kind == "ArrayExpression" and value is not UNCLEAR
                return as_list(value) if is_list else value
            case "Hashtable", parts:
                pairs = zip(parts[::2], parts[1::2], strict=True)
                return {as_text(self.value(key)): as_value(self._run(each)) for key, each in pairs}
            case "MemberExpression", [owner, name]:
                return member(self.value(owner), as_text(self.value(name)).lower(), self.files)
            case "InvokeMemberExpression", [owner, name, *given]:
                value, values = self.value(owner), list(map(self.value, given))
                if not (isinstance(value, str) or is_harmless_call(node)):
                    self._forget()
                    raise Unknown(f"the method {name.text}")
                return method(value, name.value.lower(), values)
            case "IndexExpression", [owner, index]:
                value, key = self.value(owner), self.value(index)
                return entry(value, key) if isinstance(value, dict) else value[key]
            case "UnaryExpression", [operand]:
                return self._unary(node.value, operand)
            case "BinaryExpression", [left, right]:
                return self._binary(node.value, left, right)
            case "ConvertExpression", [kind, operand]:
                self.value(kind)
                value = self.value(operand)
                return value if isinstance(value, dict) else UNCLEAR
            case "TypeExpression" | "TypeConstraint", _ if not TYPES.fullmatch(node.value.lower()):
                raise Unknown(f"the .NET type {node.value}")
            case kind, _ if kind.startswith(("Type", "Unclear", "CommandParameter")):
                return UNCLEAR
        raise Unknown(f"“{node.text}”")

    def _unary(self, operator: str, operand: Node) -> Any:
        value = self.value(operand)
        if operator in ("Not", "Exclaim"):
            return not is_true(value)
        if operator.endswith(("PlusPlus", "MinusMinus")) and operand.kind == "VariableExpression":
            step = 1 if operator.endswith("Plus") else -1
            self._variables[operand.value.lower()] = _or_unclear(
                partial(binary, "Plus", value, step)
            )
        return binary("Minus", 0, value) if operator == "Minus" else UNCLEAR

    def _binary(self, operator: str, left: Node, right: Node) -> Any:
        first = self.value(left)
        if operator not in ("And", "Or"):
            return binary(operator, first, self.value(right))
        if first is UNCLEAR:
            self._either(lambda: [self.value(right)])
        return (
            is_true(first) if is_true(first) == (operator == "Or") else is_true(self.value(right))
        )


def _or_unclear(compute: Callable[[], Any]) -> Any:
    """What Python cannot compute from these values, PowerShell may, in a way of its own."""
    try:
        return compute()
    except (Unclear, TypeError, ValueError, LookupError, OverflowError):
        return UNCLEAR
