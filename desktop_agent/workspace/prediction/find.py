"""What `find` deletes, and the commands that it runs."""

import os
import re
import stat
import time
from collections import deque
from collections.abc import Callable, Sequence
from fnmatch import fnmatchcase
from functools import partial
from itertools import takewhile
from typing import NamedTuple

from desktop_agent.workspace.prediction.forecast import Unknown
from desktop_agent.workspace.prediction.interpreter import Interpreter, Status

_CHANGING = re.compile(r"-(delete|exec|ok|fprint|fls)")
_KINDS = {"f": stat.S_IFREG, "d": stat.S_IFDIR, "l": stat.S_IFLNK}
_SIZES = {"c": 1, "": 512, "k": 1 << 10, "M": 1 << 20, "G": 1 << 30}
_SECONDS = {"-mtime": 86400, "-mmin": 60}


class _Found(NamedTuple):
    text: str  # as find prints it
    path: str
    status: os.stat_result


Test = Callable[[_Found], bool]


def find(
    shell: Interpreter, arguments: Sequence[str], call: Callable[[list[str]], Status]
) -> Status:
    """`call` follows a command of `-exec`."""
    if not any(map(_CHANGING.match, arguments)):
        return True
    starts = list(takewhile(lambda word: not re.match("[-(!]", word), arguments))
    search = _Search(shell, deque(arguments[len(starts) :]), call)
    return search.run(starts or ["."])


class _Search:
    def __init__(
        self, shell: Interpreter, words: deque[str], call: Callable[[list[str]], Status]
    ) -> None:
        self._shell, self._words, self._call = shell, words, call
        self._depths = {"-mindepth": 0, "-maxdepth": 1000}
        self._content_first = "-delete" in words or "-depth" in words
        self._pruned: set[str] = set()
        self._batches: list[list[str]] = []  # the commands that end in +
        self._statuses: list[Status] = []
        self._test = self._any()
        if words:
            raise Unknown(f"find with {words[0]}")

    def run(self, starts: Sequence[str]) -> Status:
        def start(text: str) -> None:
            path = self._shell.path(text, follow=text.endswith("/"))
            self._visit(text, self._shell.files.existing(path), 0)

        self._statuses.append(self._shell.for_each(start, starts))
        for command in self._batches:
            if "{}" in command[:-1]:
                command.remove("{}")
                self._statuses.append(self._shell.attempt(partial(self._call, command)))
        return True if all(self._statuses) else None

    def _visit(self, text: str, path: str, depth: int) -> None:
        files = self._shell.files
        if not (status := files.status(path)):
            return
        tested = depth >= self._depths["-mindepth"]
        if tested and not self._content_first:
            self._test(_Found(text, path, status))
        if stat.S_ISDIR(status.st_mode) and depth < self._depths["-maxdepth"]:
            for name in files.names(path) if path not in self._pruned else ():
                self._visit(os.path.join(text, name), os.path.join(path, name), depth + 1)
        if tested and self._content_first:
            self._test(_Found(text, path, status))

    def _take(self, *wanted: str) -> bool:
        if found := bool(self._words) and self._words[0] in wanted:
            self._words.popleft()
        return found

    def _next(self) -> str:
        if not self._words:
            raise Unknown("an unfinished find")
        return self._words.popleft()

    def _any(self) -> Test:
        tests = [self._all()]
        while self._take("-o", "-or"):
            tests.append(self._all())
        return lambda found: any(test(found) for test in tests)

    def _all(self) -> Test:
        tests = []
        while self._words and self._words[0] not in ("-o", "-or", ")"):
            self._take("-a", "-and")
            tests.append(self._one())
        return lambda found: all(test(found) for test in tests)

    def _one(self) -> Test:
        match word := self._next():
            case "!" | "-not":
                inner = self._one()
                return lambda found: not inner(found)
            case "(":
                inner = self._any()
                self._next()
                return inner
            case "-print" | "-print0" | "-depth":
                return lambda found: True
            case "-empty":
                return self._is_empty
            case "-prune":
                return self._prune
            case "-delete":
                return self._delete
            case "-exec":
                return self._exec()
        return self._with_value(word, self._next())

    def _with_value(self, word: str, value: str) -> Test:
        case = str.lower if word.startswith("-i") else str
        number = re.fullmatch(r"([+-]?)(\d+)([ckMG]?)", value)
        if word in self._depths and value.isdecimal():
            self._depths[word] = int(value)
            return lambda found: True
        if word in ("-name", "-iname", "-path", "-ipath") and not re.search(r"\\|\[[\^:]", value):
            part = os.path.basename if word.endswith("name") else str
            return lambda found: fnmatchcase(case(part(found.text.rstrip("/"))), case(value))
        if word == "-type" and value in _KINDS:
            return lambda found: stat.S_IFMT(found.status.st_mode) == _KINDS[value]
        if not (number and word in ("-size", *_SECONDS)):
            raise Unknown(f"find with {word}")

        def compares(found: _Found) -> bool:
            if word == "-size":
                amount = -(-self._size(found) // _SIZES[number[3]])
            else:
                amount = int((time.time() - found.status.st_mtime) // _SECONDS[word])
            more = amount - int(number[2])
            return {"+": more > 0, "-": more < 0, "": not more}[number[1]]

        return compares

    def _size(self, found: _Found) -> int:
        if not self._shell.files.origin(found.path):
            raise Unknown("a find by the size of a file that is yet to be written")
        return found.status.st_size

    def _is_empty(self, found: _Found) -> bool:
        if stat.S_ISDIR(found.status.st_mode):
            return not self._shell.files.names(found.path)
        return stat.S_ISREG(found.status.st_mode) and not self._size(found)

    def _prune(self, found: _Found) -> bool:
        self._pruned.add(found.path)
        return True

    def _delete(self, found: _Found) -> bool:
        delete = partial(self._shell.files.delete, recursive=False)
        self._statuses.append(self._shell.for_each(delete, [found.path] * (found.text != ".")))
        return self._statuses[-1] is not False

    def _exec(self) -> Test:
        command = [self._next()]
        while (word := self._next()) != ";" and (word, command[-1]) != ("+", "{}"):
            command.append(word)
        if word == "+":
            self._batches.append(command)

        def run(found: _Found) -> bool:
            if word == "+":
                command.append(found.text)
                return True
            filled = [each.replace("{}", found.text) for each in command]
            status = self._shell.attempt(partial(self._call, filled))
            if status is None and not is_last:
                self._shell.files.doubt("Which files find chooses cannot be predicted.")
            return status is not False

        is_last = not self._words
        return run
