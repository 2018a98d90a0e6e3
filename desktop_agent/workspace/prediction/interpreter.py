"""What the interpreters of both shells share."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import TypeVar

from desktop_agent.core.actions import Command
from desktop_agent.core.text import clip
from desktop_agent.system.environment import command_environment
from desktop_agent.workspace.explain.findings import Findings, TooComplex
from desktop_agent.workspace.explain.programs import ProgramAnalyser
from desktop_agent.workspace.explain.words import Word
from desktop_agent.workspace.prediction.forecast import Fails, Forecast, TooMuch, Unknown

Status = bool | None  # whether it succeeds; None if that cannot be told
T = TypeVar("T")

_WRITE_JUST_THAT = frozenset(("sed", "tee", "truncate", "sort", "uniq", "dd"))


class Jump(Exception):
    """`break`, `continue` or `exit`."""

    def __init__(self, kind: str, status: Status = True) -> None:
        self.kind, self.status = kind, status


class Interpreter(ABC):
    """Does to a forecast what the commands of one plan would do to the files."""

    def __init__(self, forecast: Forecast) -> None:
        self.files = forecast
        self.folder: str | None = None  # None after a change of folder that was not followed
        self.environment: dict[str, str] = dict(command_environment())

    def run(self, command: Command) -> Status:
        self.folder = str(command.folder)
        for variable in command.variables:
            self.environment[variable.name] = variable.value or ""
        self.environment.pop("PATH", None)  # which is kept in another form
        try:
            return self.attempt(partial(self.script, command.text))
        except Jump as jump:
            return jump.status

    @abstractmethod
    def script(self, text: str) -> Status: ...

    def attempt(self, work: Callable[[], Status]) -> Status:
        """Do a part, and note if it would fail or cannot be followed."""
        self.files.check_clock()
        try:
            return work()
        except Unknown as unknown:
            self.files.doubt(
                f"What {clip(' '.join(str(unknown).split()), 80)} changes cannot be predicted."
            )
            return None
        except Fails as failure:
            if self.files.gap:  # what was not followed may have made the file
                return None
            self.files.failure = self.files.failure or f"Part of it is likely to fail: {failure}."
            return False

    def for_each(self, work: Callable[[T], object], items: Iterable[T]) -> Status:
        """Do the work for every item, even after one has failed."""

        def one(item: T) -> Status:
            work(item)
            return True

        statuses = [self.attempt(partial(one, item)) for item in items]
        return False if False in statuses else None if None in statuses else True

    def possibly(self, work: Callable[[], object]) -> None:
        """Follow a branch that may not be taken. Its changes are listed, as are the other's."""
        folder, before = self.folder, self.files.operations
        try:
            work()
        except Jump:
            self.files.doubt("Where it stops cannot be predicted.")
        if self.files.operations != before:
            self.files.doubt("Some of these depend on a condition that cannot be predicted.")
        if self.folder != folder:
            self.folder = None

    def path(self, text: str, *, follow: bool = False) -> str:
        if not text or "\0" in text:
            raise Fails("a name is empty")
        if self.folder is None and not os.path.isabs(text):
            raise Unknown(f"a command on {text}, in a folder that is not known,")
        return self.files.resolve(self.folder or "", text, follow=follow)

    def enter(self, text: str) -> None:
        """Change folder; `..` comes off the path as it is written."""
        folder = self.path(os.path.normpath(text), follow=True)
        if not self.files.isdir(folder):
            self.folder = None if self.files.gap else self.folder
            raise Fails(f"there is no folder {self.files.name(folder)}")
        self.folder = folder

    def other_program(self, words: Sequence[Word], inner: Callable[[str], object]) -> Status:
        """Go by the program's rule. `inner` follows a script that is one of its arguments."""
        name, workspace = words[0].text, self.files.workspace
        found = Findings(Path(self.folder or workspace.root), workspace)

        def follow(text: str) -> None:
            inner(text)

        try:
            ProgramAnalyser(found, follow, downloaded=False).run(list(words))
        except TooComplex:
            raise TooMuch from None
        facts = found.explanation()
        if facts.read_only:
            return None
        if self.folder and all(word.known for word in words):
            deleted = [] if name == "git" else [n for n in facts.deletes if n not in facts.moves]
            for path in (self.path(str(workspace.root / each)) for each in deleted):
                if self.files.status(path):
                    self.files.delete(path, recursive=True)
            for path in (self.path(str(workspace.root / each)) for each in facts.writes):
                if not self.files.isdir(path) and not path.startswith("/dev/"):
                    self.files.write(path)
            if name in _WRITE_JUST_THAT and not facts.opaque:
                return None
        raise Unknown(name)
