"""The rules in resources/commands/powershell, and a cmdlet's arguments by parameter."""

import tomllib
from collections import deque
from dataclasses import dataclass, field
from functools import cache

from desktop_agent.core.resources import resource
from desktop_agent.workspace.explain.powershell.parser import Cmdlet, Node, Parameter
from desktop_agent.workspace.explain.rules import Case

COMMON = frozenset(("ErrorAction", "WarningAction", "Verbose"))  # which change no outcome


@dataclass(frozen=True, slots=True)
class CmdletRule:
    """The fields are described in docs/internals/commands.md."""

    name: str
    does: str
    examples: dict[str, str]
    read_only: bool = False
    network: bool = False
    runs_code: bool = False
    beyond: str = ""
    positions: str = ""
    allows: str = ""
    paths: dict[str, str] = field(default_factory=dict)
    default: str = ""
    cases: tuple[Case, ...] = ()


@dataclass(slots=True)
class Call:
    """A command that has a rule."""

    rule: CmdletRule
    values: dict[str, Node | None] = field(default_factory=dict)  # None for a switch
    unbound: list[Node] = field(default_factory=list)


@cache
def cmdlet_rules() -> dict[str, CmdletRule]:
    """By name in lower case."""
    found: dict[str, CmdletRule] = {}
    for file in sorted(resource("commands/powershell").glob("*.toml")):
        for names, fields in tomllib.loads(file.read_text("utf-8")).items():
            cases = tuple(Case(**case) for case in fields.pop("cases", ()))
            found |= {n.lower(): CmdletRule(n, cases=cases, **fields) for n in names.split(", ")}
    return found


def arguments(command: Node) -> list[Node]:
    return [child for child in command.children[1:] if not child.kind.endswith("Redirection")]


def bind(command: Node) -> Call | None:
    """Give each argument its parameter, as PowerShell does. None if there is no rule."""
    first = command.children[0]
    name = first.value if first.kind == "StringConstantExpression" else ""
    if not (rule := cmdlet_rules().get((command.cmdlet.name if command.cmdlet else name).lower())):
        return None
    cmdlet = command.cmdlet or _as_its_rule_has_it(rule)
    call, queue, operands = Call(rule), deque(arguments(command)), []
    while queue:
        node = queue.popleft()
        if node.kind == "VariableExpression" and node.value.startswith("@"):
            call.unbound.append(node)
        elif node.kind != "CommandParameter":
            operands.append(node)
        elif not (parameter := _parameter(cmdlet, node.value)) or parameter.names[0] in call.values:
            call.unbound.append(node)
        elif node.children or parameter.switch:
            call.values[parameter.names[0]] = next(iter(node.children), None)
        elif queue and queue[0].kind != "CommandParameter":
            call.values[parameter.names[0]] = queue.popleft()
        else:
            call.unbound.append(node)
    taken = {*call.values, *("Path", "FilePath") * ("LiteralPath" in call.values)}
    free = [name for name in rule.positions.split() if name not in taken]
    call.values.update(zip(free, operands, strict=False))
    call.unbound += operands[len(free) :]
    return call


def _parameter(cmdlet: Cmdlet, written: str) -> Parameter | None:
    """By its name, an alias, or the start of just one of those."""
    wanted = written.lower()
    fitting = [p for p in cmdlet.parameters if any(n.lower().startswith(wanted) for n in p.names)]
    exact = [p for p in fitting if wanted in map(str.lower, p.names)]
    early = [p for p in fitting if not p.late]
    own = [p for p in early if not p.names[0].endswith(("Action", "Variable", "Buffer", "Debug"))]
    chosen = exact or own or early or fitting
    return chosen[0] if len(chosen) == 1 else None


def _as_its_rule_has_it(rule: CmdletRule) -> Cmdlet:
    """For a command of a module that the parser has not loaded."""
    named = {*rule.positions.split(), *rule.paths, "ErrorAction"}
    switches = (Parameter([name], switch=True, late=False) for name in ("Force", "Update"))
    return Cmdlet(rule.name, (*(Parameter([n], False, False) for n in named), *switches))
