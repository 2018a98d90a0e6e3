"""PowerShell's values, and its operators and members as far as they are followed."""

import operator
import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from fnmatch import fnmatchcase
from typing import Any

from desktop_agent.workspace.prediction.forecast import Forecast


class Unclear(Exception):
    """The value of an expression cannot be told. That matters only if a change rests on it."""


UNCLEAR: Any = object()  # such a value; in a list, any number of them


@dataclass(frozen=True, slots=True)
class Item:
    """A file or folder, as Get-ChildItem gives it."""

    path: str


_ORDER = {"eq": operator.eq, "ne": operator.ne, "gt": operator.gt, "ge": operator.ge}
_ORDER |= {"lt": operator.lt, "le": operator.le}
_DATE_PARTS = {"yyyy": "%Y", "yy": "%y", "MM": "%m", "dd": "%d", "HH": "%H", "mm": "%M", "ss": "%S"}


def as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def as_value(output: list[Any]) -> Any:
    """What an expression gets of a command's output."""
    if any(each is UNCLEAR for each in output):
        return UNCLEAR
    return output if len(output) > 1 else next(iter(output), None)


def as_text(value: Any) -> str:
    if isinstance(value, list):
        return " ".join(map(as_text, value))
    if isinstance(value, Item):
        return value.path
    if isinstance(value, str | int) or value is None:
        return "" if value is None else str(value)
    raise Unclear


def is_true(value: Any) -> bool:
    if value is UNCLEAR:
        raise Unclear
    return is_true(value[0]) if isinstance(value, list) and len(value) == 1 else bool(value)


def like(text: str, pattern: str) -> bool:
    if "`" in pattern or "[!" in pattern:
        raise Unclear
    return fnmatchcase(text.lower(), pattern.lower())


def entry(table: dict[Any, Any], key: Any) -> Any:
    return next((value for name, value in table.items() if _compare("eq", name, key)), None)


def binary(name: str, left: Any, right: Any) -> Any:
    """`name` is the operator's token, such as Ieq or Plus."""
    if left is UNCLEAR or right is UNCLEAR:
        raise Unclear
    if name == "Plus" and isinstance(left, list):
        return left + as_list(right)
    if name == "Plus" and (isinstance(left, str) or left is None):
        return right if left is None else left + as_text(right)
    if type(left) is int and type(right) is int and name in ("Plus", "Minus", "Multiply"):
        return {"Plus": left + right, "Minus": left - right, "Multiply": left * right}[name]
    if name == "DotDot" and type(left) is int and type(right) is int and 0 <= right - left < 10_000:
        return list(range(left, right + 1))
    if name == "Format":
        return _formatted(as_text(left), as_list(right))
    if not name.startswith("I"):
        raise Unclear
    test, wanted = name[1:].removeprefix("not"), not name.startswith("Inot")
    if test in ("in", "contains"):
        one, many = (left, right) if test == "in" else (right, left)
        return any(_compare("eq", each, one) for each in as_list(many)) == wanted
    if test == "replace" and not isinstance(left, list):
        return _replaced(as_text(left), *map(as_text, as_list(right)))
    if isinstance(left, list):
        return [each for each in left if _compare(test, each, right) == wanted]
    return _compare(test, left, right) == wanted


def _compare(test: str, left: Any, right: Any) -> bool:
    if test == "like":
        return like(as_text(left), as_text(right))
    if test == "match":
        return bool(_pattern(as_text(right)).search(as_text(left)))
    if test in ("eq", "ne") and (left is None or right is None):
        return (left is right) == (test == "eq")
    if test in ("eq", "ne") and isinstance(left, str):
        left, right = left.lower(), as_text(right).lower()
    elif isinstance(left, int) and isinstance(right, str) and right.isdecimal():
        right = int(right)
    elif not (type(left) is type(right) and isinstance(left, int | datetime)):
        raise Unclear
    if test not in _ORDER:
        raise Unclear
    return bool(_ORDER[test](left, right))


def _pattern(text: str) -> re.Pattern[str]:
    """Only what .NET and Python read alike, and what cannot take long."""
    if re.search(r"\(\?[^:i]|\\[pPkGzZA]|\)[*+{]|\[\[|-\[", text):
        raise Unclear
    try:
        return re.compile(text, re.IGNORECASE)
    except re.error:
        raise Unclear from None


def _replaced(text: str, pattern: str, new: str = "") -> str:
    if re.search(r"\$(?!\d(?!\d))", new):
        raise Unclear
    return _pattern(pattern).sub(
        lambda found: re.sub(r"\$(\d)", lambda group: found[int(group[1])] or "", new), text
    )


def _formatted(form: str, values: Sequence[Any]) -> str:
    if re.search(r"[{}]", re.sub(place := r"\{(\d)(?::([^{}]*))?\}", "", form)):
        raise Unclear
    return re.sub(place, lambda found: in_format(values[int(found[1])], found[2] or ""), form)


def in_format(value: Any, form: str) -> str:
    if isinstance(value, datetime) and len(form) > 1:
        parts = re.findall(r"y+|M+|d+|H+|m+|s+|.", form)
        if all(part in _DATE_PARTS or part in "-_. " for part in parts):
            return value.strftime("".join(_DATE_PARTS.get(part, part) for part in parts))
    if type(value) is int and (digits := re.fullmatch(r"[Dd](\d)|0+", form)):
        return f"{value:0{digits[1] or len(form)}}"
    if form:
        raise Unclear
    return as_text(value)


def member(value: Any, name: str, files: Forecast) -> Any:
    """A property. `name` is in lower case."""
    if isinstance(value, Item):
        return _of_an_item(value.path, name, files)
    if isinstance(value, dict):
        if (found := entry(value, name)) is not None:
            return found
        return {"keys": list(value), "values": list(value.values()), "count": len(value)}.get(name)
    if isinstance(value, list) and name not in ("count", "length"):
        return [each for one in value for each in as_list(member(one, name, files))]
    if isinstance(value, list) or (isinstance(value, str) and name == "length"):
        return len(value)
    if isinstance(value, datetime) and name in ("year", "month", "day"):
        return getattr(value, name)
    if value is None:
        return 0 if name == "count" else None
    raise Unclear


def _of_an_item(path: str, name: str, files: Forecast) -> Any:
    folder, own = os.path.split(path)
    stem, dot, ending = own.rpartition(".") if "." in own else (own, "", "")
    if name in ("basename", "psiscontainer"):
        is_folder = files.isdir(path)
        return is_folder if name == "psiscontainer" else own if is_folder else stem
    known = {"name": own, "fullname": path, "extension": dot + ending, "count": 1}
    known |= {"directoryname": folder, "directory": Item(folder)}
    if name in known:
        return known[name]
    if not (files.origin(path) and (status := files.status(path))):
        raise Unclear
    if name == "length":
        return 1 if files.isdir(path) else status.st_size  # as of any single object
    if name == "lastwritetime":
        return datetime.fromtimestamp(status.st_mtime)
    raise Unclear


_OF_A_TEXT: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(("tolower", "tolowerinvariant"), str.lower),
    **dict.fromkeys(("toupper", "toupperinvariant"), str.upper),
    "trim": str.strip,
    "trimstart": str.lstrip,
    "trimend": str.rstrip,
    "startswith": str.startswith,
    "endswith": str.endswith,
    "contains": str.__contains__,
    "replace": lambda text, old, new: text.replace(old, new),
    "substring": lambda text, start, length=None: text[start:][:length],
}


def method(value: Any, name: str, arguments: Sequence[Any]) -> Any:
    """The result of a method that changes nothing. `name` is in lower case."""
    match value, name, arguments:
        case _, "tostring", [] | [str()]:
            return in_format(value, "".join(arguments))
        case str(), _, _ if name in _OF_A_TEXT:
            return _OF_A_TEXT[name](value, *arguments)
        case datetime(), "adddays" | "addhours" | "addminutes", [int(amount)]:
            return value + timedelta(**{name.removeprefix("add"): amount})
        case dict(), "containskey", [key]:
            return any(_compare("eq", each, key) for each in value)
        case dict(), "getenumerator", []:
            return [{"key": key, "name": key, "value": each} for key, each in value.items()]
    raise Unclear
