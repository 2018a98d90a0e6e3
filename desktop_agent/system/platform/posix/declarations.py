"""Reads the variables that bash lists with `declare -p`."""

import os
import re

from desktop_agent.core.variables import Variable, VariableChanges

# An array has no match. A quoted value can span lines, and is taken whole.
_DECLARATION = re.compile(
    rb"""^declare -([\w-]+) (\w+)=(?:"((?>(?:[^"\\]+|\\.)*))"|\$'((?>(?:[^'\\]+|\\.)*))')$""",
    re.MULTILINE | re.DOTALL,
)
_LETTERS = dict(zip(b"abEfnrtv", b"\a\b\x1b\f\n\r\t\v", strict=True))


def changed_variables(start: bytes, end: bytes) -> VariableChanges:
    """Of two listings, the variables in which they differ, as each has them."""
    first, last = set(_DECLARATION.findall(start)), set(_DECLARATION.findall(end))
    return [_variable(*row) for row in first - last], [_variable(*row) for row in last - first]


def _variable(flags: bytes, name: bytes, quoted: bytes, escaped: bytes) -> Variable:
    value = re.sub(rb'\\([$`"\\])', rb"\1", quoted)
    value += re.sub(rb"\\([0-3][0-7]{2}|.)", _unescaped, escaped)
    return Variable(name.decode(), os.fsdecode(value.replace(b"\0", b"")), b"x" in flags)


def _unescaped(match: re.Match[bytes]) -> bytes:
    code = match[1]
    return bytes([int(code, 8) if len(code) == 3 else _LETTERS.get(code[0], code[0])])
