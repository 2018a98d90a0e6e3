"""The rules in resources/commands, and a command's arguments as its rule reads them."""

import re
import tomllib
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from desktop_agent.core.resources import resource
from desktop_agent.workspace.explain.words import Word


@dataclass(frozen=True, slots=True)
class Case:
    """What changes when the arguments, joined by spaces, match `when`."""

    when: str
    does: str = ""
    danger: str = ""
    role: str = ""  # of the operands that would otherwise be read
    network: bool = False
    direct: bool = False  # it needs more of the network than a proxy gives, or a sign-in
    outside: str = ""  # what it uses without naming it, and a sandbox would show falsely
    beyond: str = ""  # what it does that is no change to a file
    runs_nothing: bool = False  # the command that follows is only named


@dataclass(frozen=True, slots=True)
class Rule:
    """The fields are described in docs/internals/commands.md."""

    does: str
    examples: dict[str, str]
    read_only: bool = False
    network: bool = False
    direct: bool = False
    privilege: bool = False
    beyond: str = ""
    interprets: bool = False
    runs_code: bool = False
    flags: str = ""
    takes: str = ""
    reads: str = ""
    writes: str = ""
    enters: str = ""
    gives_first: str = ""
    operands: str = "text"
    last: str = ""
    default: str = ""
    only: str = ""
    script: str = ""
    runs: int | None = None
    cases: tuple[Case, ...] = ()


@dataclass(slots=True)
class Arguments:
    values: list[tuple[str, Word]] = field(default_factory=list)  # a role and a word each
    rest: list[Word] = field(default_factory=list)  # a subcommand, or a command to run
    unknown: list[str] = field(default_factory=list)  # what the rule does not permit


@cache
def rules() -> dict[str, Rule]:
    found: dict[str, Rule] = {}
    for file in sorted(resource("commands").glob("*.toml")):
        for names, fields in tomllib.loads(file.read_text("utf-8")).items():
            found |= dict.fromkeys(names.split(", "), _rule(fields))
    return found


@cache
def families() -> frozenset[str]:
    """The names that have subcommands with rules of their own."""
    return frozenset(name.rpartition(" ")[0] for name in rules())


def family_of(program: str) -> str:
    """The name under which a program has its rule, if it has one."""
    return re.sub(r"^(python|pip)[\d.]+$|^(mkfs)\.\w+$", r"\1\2", program.rpartition("/")[2])


def _rule(fields: dict[str, Any]) -> Rule:
    return Rule(cases=tuple(Case(**case) for case in fields.pop("cases", ())), **fields)


def read_arguments(rule: Rule, words: list[Word], stop_after: int | None) -> Arguments:
    """With `stop_after`, what follows that many operands is left in `rest`."""
    found, operands = Arguments(), list[Word]()
    roles, queue, ended = rule.operands.split(), words[::-1], False
    if rule.flags != "*" and stop_after is None:
        # Several matches of a pattern would move later operands into other roles.
        shifts = roles[-1] == "write"
        found.unknown += [word.text for word in words if word.loose or (word.pattern and shifts)]
    while queue:
        word = queue.pop()
        dashed = word.text.startswith("-") and word.text != "-"
        if word.text == "--" and not ended:
            ended = True
        elif dashed and not ended:
            for flag in _read_flag(rule, word, queue, found):
                if flag in rule.gives_first.split():
                    roles = roles[-1:]
        elif len(operands) == stop_after:
            found.rest = [word, *reversed(queue)]
            break
        else:
            operands.append(word)
            if dashed and rule.flags != "*":
                found.unknown.append(word.text)
    if stop_after is not None:
        own = words[: len(words) - len(found.rest)]
        found.unknown += [word.text for word in own if word.loose or not word.literal]
    targeted = any(role == "write" for role, _ in found.values)
    for at, word in enumerate(operands):
        last = rule.last and not targeted and 0 < at == len(operands) - 1
        found.values.append((rule.last if last else roles[min(at, len(roles) - 1)], word))
        if rule.only and not (word.literal and re.fullmatch(rule.only, word.text)):
            found.unknown.append(word.text)
    if rule.default and len(operands) < len(roles):
        found.values.append((roles[-1], Word(rule.default)))
    for role, word in found.values:
        if role == "script" and not (word.literal and re.fullmatch(rule.script, word.text)):
            found.unknown.append("its script")
    return found


def _read_flag(rule: Rule, word: Word, queue: list[Word], found: Arguments) -> list[str]:
    """Take one word of flags, and the value of the last if it has one. Returns the flags."""
    name, equals, attached = word.text.partition("=")
    if word.text.startswith("--") or name in rule.flags.split():
        flags = [(name, attached if equals else None)]
    else:
        letters = word.text[:64]
        flags = [(f"-{one}", word.text[at + 1 :] or None) for at, one in enumerate(letters) if at]
        if letters != word.text:
            found.unknown.append(letters)
    for count, (flag, text) in enumerate(flags, 1):
        if role := _value_role(rule, flag):
            if text is not None:
                found.values.append((role, Word(text, word.known)))
            elif queue:
                found.values.append((role, value := queue.pop()))
                # If the rule is wrong about this flag, the next one must not pass as its value.
                if rule.flags != "*" and re.match(r"-(?!\d+$).", value.text):
                    found.unknown.append(value.text)
            return [flag for flag, _ in flags[:count]]
        if rule.flags != "*" and {flag, re.sub(r"\d", "#", flag)}.isdisjoint(rule.flags.split()):
            found.unknown.append(flag)
    return [flag for flag, _ in flags]


def _value_role(rule: Rule, flag: str) -> str:
    scripts = rule.gives_first if rule.script else ""
    kinds = {"read": rule.reads, "write": rule.writes, "enter": rule.enters, "script": scripts}
    kinds["value"] = rule.takes
    return next((role for role, flags in kinds.items() if flag in flags.split()), "")
