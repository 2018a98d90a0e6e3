"""PowerShell's own parser, in a process that stays for a while. Calls block.

tree-sitter's grammar rejects everyday commands (`mkdir a, b`, `git diff -- .`) and misreads others.
"""

import atexit
import json
import os
import re
import subprocess
from base64 import b64decode, b64encode
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from threading import RLock, Timer
from typing import Any

from desktop_agent.core.errors import Problem
from desktop_agent.system.environment import own_environment
from desktop_agent.system.platform import host
from desktop_agent.system.platform.shell import PowerShell
from desktop_agent.workspace.explain.findings import TooComplex

_PATIENCE, _IDLE = 60, 300  # seconds
# Merely to parse these, PowerShell loads what they name.
_LOADS = re.compile(
    r"\busing(\s|`|<#.*?#>)+['\"]?(module|assembly)|import-dscresource"
    r"|(^|[;{}(&|=>\r\n])\s*configuration[\s`<]",
    re.IGNORECASE | re.DOTALL,
)


class Invalid(Exception):
    """PowerShell would refuse the whole command. The argument is its reason."""


@dataclass(frozen=True, slots=True)
class Parameter:
    names: list[str]  # its own, and then its aliases
    switch: bool
    late: bool  # it belongs to a provider, and is bound after the others


@dataclass(frozen=True, slots=True)
class Cmdlet:
    name: str
    parameters: tuple[Parameter, ...]


@dataclass(slots=True, eq=False)
class Node:
    """A node of System.Management.Automation.Language, whose `kind` lacks the ending Ast."""

    kind: str
    value: str  # its constant, name or operator
    start: int
    end: int
    source: bytes = field(repr=False)  # the whole command, as UTF-16
    children: "list[Node]" = field(default_factory=list)  # in the order of the text
    cmdlet: Cmdlet | None = None  # what the name of a command stands for

    @property
    def text(self) -> str:
        return self.source[2 * self.start : 2 * self.end].decode("utf-16-le", "replace")


class _Process:
    def __init__(self) -> None:
        self._lock = RLock()
        self._process: subprocess.Popen[bytes] | None = None
        self._timer: Timer | None = None

    def ask(self, data: bytes) -> bytes:
        with self._lock:
            if not self._process or self._process.poll() is not None:
                self.close()
                self._process = _start()
            process, answer = self._process, b""
            assert process.stdin and process.stdout
            self._in(_PATIENCE, process.kill)
            with suppress(OSError):
                process.stdin.write(b64encode(data) + b"\n")
                process.stdin.flush()
                answer = process.stdout.readline()
            self._in(_IDLE, self.close)
            if not answer:
                self.close()
                raise Problem("PowerShell's parser gave no answer.")
            return b64decode(answer)

    def close(self) -> None:
        with self._lock:
            if self._timer:
                self._timer.cancel()
            if process := self._process:
                self._process = None
                with suppress(OSError), process:
                    process.kill()

    def _in(self, seconds: float, function: Any) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = Timer(seconds, function)
        self._timer.daemon = True
        self._timer.start()


def _start() -> subprocess.Popen[bytes]:
    assert isinstance(host.shell, PowerShell)
    argv = host.shell.running("parse")
    return subprocess.Popen(
        argv,
        cwd=os.path.dirname(argv[0]),  # no folder of the person's is held open
        env=own_environment(),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        creationflags=host.creation_flags,
    )


_PROCESS = _Process()
atexit.register(_PROCESS.close)


@lru_cache(maxsize=16)
def parse(text: str) -> Node:
    """Raises `Invalid`, `TooComplex`, or a `Problem` if it cannot be parsed."""
    if _LOADS.search(text):
        raise Problem("It may load a module or an assembly, so it is not explained.")
    source = f"{text}\n".encode("utf-16-le", "surrogatepass")
    try:
        answer = json.loads(_PROCESS.ask(source).decode("utf-16-le", "replace"))
    except (OSError, ValueError) as error:
        raise Problem(f"PowerShell's parser failed ({error}).") from None
    if answer["error"]:
        raise Invalid(answer["error"])
    if not answer["nodes"]:
        raise TooComplex
    return _tree(answer["nodes"], answer["commands"], source)


def _tree(rows: list[Any], commands: Mapping[str, Any], source: bytes) -> Node:
    cmdlets = {
        name: Cmdlet(found["name"], tuple(Parameter(**one) for one in found["parameters"]))
        for name, found in commands.items()
        if found
    }
    nodes: list[Node] = []
    for kind, parent, start, end, value in rows:
        nodes.append(Node(kind.removesuffix("Ast"), value or "", start, end, source))
        if parent >= 0:
            nodes[parent].children.append(nodes[-1])
    for node in nodes:
        node.children.sort(key=lambda child: child.start)
        if node.kind == "Command" and node.children[0].kind == "StringConstantExpression":
            node.cmdlet = cmdlets.get(node.children[0].value.lower())
    return nodes[0]
