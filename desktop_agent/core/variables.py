"""Shell variables that one command leaves for the next."""

from collections.abc import Iterable
from dataclasses import dataclass

from desktop_agent.core.text import visible

OUTER_PATH = "\0"  # in the value of PATH, stands for the PATH that commands start with


@dataclass(frozen=True, slots=True)
class Variable:
    name: str
    value: str | None  # None if it was unset
    exported: bool = True
    confined: bool = False  # a confined command set it, so nobody has seen it

    def __str__(self) -> str:
        if self.value is None:
            return f"no {self.name}"
        return visible(f"{self.name}={self.value.replace(OUTER_PATH, '$PATH')}".replace("\n", "↵"))


# Of the variables that differ between a command's start and its end: as they were, and as they are.
VariableChanges = tuple[list[Variable], list[Variable]]


def inherited_notice(variables: Iterable[Variable]) -> str:
    """What an approval says of those that confined commands set, in full; empty if none did."""
    listed = ", ".join(str(variable) for variable in variables if variable.confined)
    return listed and f"Uses what earlier confined commands set: {listed}"
