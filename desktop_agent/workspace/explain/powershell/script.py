"""Walks the syntax tree of a PowerShell command. Only plain constructs can be read-only."""

import re
from pathlib import Path

from desktop_agent.core.errors import Problem
from desktop_agent.system.environment import command_environment
from desktop_agent.workspace.explain.findings import Findings
from desktop_agent.workspace.explain.powershell.commands import CommandAnalyser, Fed
from desktop_agent.workspace.explain.powershell.parser import Invalid, Node, parse
from desktop_agent.workspace.explain.powershell.words import WRAPPERS, as_path, words
from desktop_agent.workspace.explain.words import Word

_PLAIN = WRAPPERS | {
    *("ScriptBlock", "NamedBlock", "ScriptBlockExpression", "MergingRedirection", "Hashtable"),
    *("StringConstantExpression", "ConstantExpression", "ExpandableStringExpression"),
    *("ArrayLiteral", "IndexExpression", "MemberExpression", "ConvertExpression"),
    *("CommandParameter", "BinaryExpression", "UnaryExpression"),
}
_BRANCHES = {"IfStatement", "PipelineChain", "TernaryExpression"}
# They do nothing but what their parts do, and are too rare in a mere look to be checked as one.
_CONTROL = re.compile(
    r"(Switch|Try|While|DoWhile|DoUntil|For|Exit|Return|Break|Continue|Throw)Statement|CatchClause"
)
# A cast to another type can make a file: [IO.StreamWriter]'a'.
TYPES = re.compile(
    r"(system\.)?(int(32|64)?|long|double|decimal|string|bool|char|array|datetime|timespan|math"
    r"|ordered|hashtable|pscustomobject|regex|io\.path)"
)
METHODS = re.compile(
    r"to(lower|upper)(invariant)?|tostring|trim(start|end)?|(starts|ends)with|contains(key)?|split"
    r"|substring|(last)?indexof|pad(left|right)|add(days|hours|minutes|months|years)|getenumerator"
    r"|round|floor|ceiling|min|max|abs|get(extension|filename(withoutextension)?)"
)
_OF_A_STRING = re.compile(r"(base)?name|fullname|extension", re.IGNORECASE)


def analyse_powershell(command: str, found: Findings) -> None:
    try:
        root = parse(command)
    except Invalid as invalid:
        found.refuse(f"PowerShell cannot run it: {invalid}")
    except Problem as problem:
        found.doubt(str(problem))
    else:
        _Visitor(found).visit(root)


def is_harmless_call(node: Node) -> bool:
    """Whether a method only computes. A file has a `Replace` too, which moves it."""
    owner, method = node.children[:2]
    name = method.value.lower() if method.kind == "StringConstantExpression" else ""
    is_text = owner.kind == "MemberExpression" and _OF_A_STRING.fullmatch(owner.children[1].value)
    return bool(METHODS.fullmatch(name) or (name == "replace" and is_text))


class _Visitor:
    def __init__(self, found: Findings) -> None:
        self._found = found
        self._variables = {f"env:{n.lower()}": [Word(v)] for n, v in command_environment().items()}
        self._variables["home"] = [Word(str(Path.home()))]
        self._commands = CommandAnalyser(found, self._words)

    def visit(self, node: Node) -> None:
        found, kind, before = self._found, node.kind, self._found.folders
        found.count_step()
        if kind == "Pipeline":
            self._pipeline(node)
        elif kind == "FileRedirection":
            self._redirect(node)
        elif kind == "AssignmentStatement":
            self._assign(node)
        elif kind == "ForEachStatement":
            variable, values, body = node.children
            self._with(variable.value, self._source(values), body)
            found.read_only &= bool(re.fullmatch(r"[a-z]\w{0,7}", variable.value, re.IGNORECASE))
            found.may_also_be_in(before)
        else:
            self._check(node)
            for child in node.children:
                self.visit(child)
                if kind not in _PLAIN or kind == "ScriptBlockExpression":  # it may not be run
                    found.may_also_be_in(before)

    def _check(self, node: Node) -> None:
        found, kind = self._found, node.kind
        if kind == "VariableExpression":
            if ":" in node.value and not re.match(r"(env|script|local|global):", node.value, re.I):
                found.use("read", as_path(Word(node.value), literal=True))  # as ${C:\a.txt} does
                found.read_only = False
        elif kind.startswith("Type"):
            if not TYPES.fullmatch(node.value.lower()):
                found.doubt(f"Uses the .NET type {node.value}.", node.value)
        elif kind == "InvokeMemberExpression":
            if not is_harmless_call(node):
                name = node.children[1].text
                found.doubt(f"Calls the method {name}, whose effect is not known.", name)
        elif node.value in ("As", "PlusPlus", "MinusMinus") or node.value.startswith("Postfix"):
            found.read_only &= kind not in ("BinaryExpression", "UnaryExpression")
            if node.value == "As" and kind == "BinaryExpression":
                found.doubt("Converts a value to a type.")
        elif kind == "FunctionDefinition":
            found.doubt("Defines a function, which can change what other commands mean.")
        elif _CONTROL.fullmatch(kind):
            found.read_only = False
        elif kind not in _PLAIN and kind not in _BRANCHES:
            found.doubt("Part of it is not explained; read it yourself.")

    def _words(self, node: Node) -> list[Word]:
        return words(node, self._variables | {"pwd": [Word(str(self._found.folders[0]))]})

    def _source(self, node: Node) -> Fed:
        """Visit what gives values; they are the files that it lists, or else its words."""
        while node.kind in WRAPPERS and len(node.children) == 1:
            if node.children[0].kind == "Command":
                break
            node = node.children[0]
        if node.kind == "Pipeline":
            return self._pipeline(node) or self._words(node)
        self.visit(node)
        return self._words(node)

    def _pipeline(self, node: Node) -> Fed:
        """Returns the files that come out at its end, where that is known."""
        found, connections = self._found, self._found.connections
        fed: Fed = []
        if node.value == "True":
            found.doubt("Starts a job in the background.")
        for at, part in enumerate(node.children):
            if part.kind != "Command":
                fed = [word for word in self._source(part) if word.known]
                continue
            for child in part.children:
                blocks = child.children if child.kind == "CommandParameter" else [child]
                for block in blocks:
                    if block.kind == "ScriptBlockExpression":
                        self._with("_", fed, block)
                    else:
                        self.visit(block)
            downloaded = found.connections > connections
            fed = self._commands.run(part, fed, piped=bool(at), downloaded=downloaded)
        return fed

    def _with(self, name: str, values: Fed, body: Node) -> None:
        outer = self._variables.get(name := name.lower(), [])
        self._variables[name] = values
        self.visit(body)
        self._variables[name] = outer if name == "_" else []

    def _assign(self, node: Node) -> None:
        target, value = node.children
        values, name = self._source(value), target.value.lower()
        self._found.read_only = False
        if target.kind != "VariableExpression" or re.match(r"(?!env:).*:|ps\w{6}", name):
            self.visit(target)
            self._found.doubt(f"Sets {target.text}.")
            return
        if name != "null":
            self._found.say(f"Sets the variable {target.value}.")
        # Which of two values it then has can depend on a branch.
        first = name not in self._variables or name.startswith("env:")
        self._variables[name] = values if node.value == "Equals" and first else []

    def _redirect(self, node: Node) -> None:
        (target,) = node.children
        self.visit(target)
        for word in self._words(target) if target.text.lower() != "$null" else ():
            name = self._found.use("write", as_path(word, literal=False))
            self._found.say(f"{'Appends' if node.value == 'True' else 'Writes'} output to {name}.")
