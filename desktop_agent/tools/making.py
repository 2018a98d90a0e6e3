"""What the document tools share: new bytes are made first, shown, and written once approved."""

import asyncio
import hashlib
import inspect
import os
from collections.abc import Awaitable, Callable, Iterable, Sequence
from functools import partial, wraps
from pathlib import Path
from typing import Any

from desktop_agent.core.actions import Action, Effect, Grant, Result
from desktop_agent.core.documents import Versions
from desktop_agent.core.errors import Problem
from desktop_agent.core.messages import Seen
from desktop_agent.core.operations import Write
from desktop_agent.core.text import counted
from desktop_agent.core.tools import FunctionTool
from desktop_agent.core.workspace import Change, ChangeKind
from desktop_agent.documents.making.specs import Made, Source
from desktop_agent.system.libraries import Libraries
from desktop_agent.system.threads import to_the_end
from desktop_agent.tools import seen
from desktop_agent.tools.context import SECRET, ToolContext
from desktop_agent.workspace.planned import PlannedFiles
from desktop_agent.workspace.rewrite import current_bytes, rewrite

UNSEEN = "It replaces a document that the agent has not read as it is now."


class Draft:
    """One call of a document tool: the files that it reads, and the action that saves its work."""

    def __init__(self, context: ToolContext) -> None:
        self._context = context
        self._sources: list[Path] = []

    async def target(self, path: str, *suffixes: str) -> Path:
        real = await self._context.resolve(path)
        if real.suffix.lower() not in suffixes:
            raise Problem(f"The name must end in {' or '.join(suffixes)}, unlike {real.name}.")
        return real

    async def read(self, path: str) -> Source:
        if not (source := await self.read_if_there(path)):
            raise Problem(f"{path} does not exist.")
        return source

    async def read_if_there(self, path: str) -> Source | None:
        """The file as the earlier steps of its plan will leave it."""
        self._sources.append(real := await self._context.resolve(path))
        files = PlannedFiles(self._context.planned)
        data = await asyncio.to_thread(files.read, real, to_edit=False)
        return None if data is None else Source(real.name, data)

    async def pictures(self, paths: Iterable[str], document: Path) -> dict[str, Source]:
        """A picture may be named from its document's folder, or from the workspace."""
        pictures = {}
        for path in filter(None, paths):
            if "://" in path or path.startswith("data:"):
                raise Problem(f"A picture must be a file. Download {path[:80]} first.")
            beside = await self.read_if_there(str(document.parent / os.path.expanduser(path)))  # noqa: ASYNC240 (no disk)
            pictures[path] = beside or await self.read(path)
        return pictures

    async def make(self, function: str, *args: object, needs: Sequence[Libraries] = ()) -> Made:
        with self._context.reporting() as report:
            return await self._context.maker().make(function, args, needs, report)

    def refusal(self, problem: Problem) -> Action:
        """Why a call does not fit tells of a file's content, so that counts as reading it."""
        if not (private := next(filter(self._context.caution, self._sources), None)):
            raise problem
        failure = Result(f"Error: {problem}", ok=False, output=str(problem))
        return self._context.reading(private, "Look into", partial(asyncio.sleep, 0, failure))

    async def saving(self, made: Made, *paths: Path, verb: str = "Edit") -> Action:
        """The action that saves what was made under these paths. `verb` names an edit."""
        context = self._context
        writes = await asyncio.to_thread(self._writes, paths, made)
        names = [context.workspace.name(path) for path in paths]

        async def save(_: Grant) -> Result:
            await to_the_end(_apply, writes)
            said = " ".join((f"Saved {', '.join(names)}.", *made.notes))
            return Result(said, output="\n".join(made.notes), seen=writes[0].seen)

        others = tuple(path for path in dict.fromkeys(self._sources) if path not in paths)
        cautions = [*map(context.write_caution, paths), *map(context.caution, others)]
        cautions += [UNSEEN for write in writes if await self._replaces_unseen(write)]
        changes = tuple(
            Change(_kind(write), name, versions=Versions(write.before, write.after))
            for write, name in zip(writes, names, strict=True)
        )
        return Action(
            Effect.EDIT,
            self._title(writes, names, verb),
            save,
            writes=paths,
            changes=changes,
            operations=writes,
            reads=tuple(dict.fromkeys(self._sources)),
            caution=SECRET if SECRET in cautions else next(filter(None, cautions), ""),
            secret=SECRET in cautions,
        )

    def _writes(self, paths: Sequence[Path], made: Made) -> tuple[Write, ...]:
        writes = []
        for path, after in zip(paths, made.files, strict=True):
            _check_not_open(path)
            before = self._context.planned_content(path)
            known = None if path in self._sources else Seen(_version(after), 0, 0)
            writes.append(Write(path, before, after, known))
        return tuple(writes)

    def _title(self, writes: Sequence[Write], names: Sequence[str], verb: str) -> str:
        if len(writes) > 1:
            return f"Create {counted(len(writes), 'file')}, {names[0]} to {names[-1]}"
        verb = verb if writes[0].path in self._sources else "Replace"
        return f"{'Create' if writes[0].before is None else verb} {names[0]}"

    async def _replaces_unseen(self, write: Write) -> bool:
        """Whether it replaces a whole file that the model neither made nor read as it is now."""
        context = self._context
        if not write.before or write.path in self._sources:
            return False
        planned = (each.seen for each in context.planned if isinstance(each, Write))
        records = (*(message.seen for message in context.conversation.messages), *planned)
        versions = {record.version for record in records if record}
        if await asyncio.to_thread(_version, write.before) in versions:
            return False
        try:
            text = (await context.library.read(write.path)).text
        except Problem:
            return True
        return await asyncio.to_thread(seen.version, text) not in versions


def document_tool(family: str) -> Callable[[Callable[..., Awaitable[Action]]], FunctionTool]:
    """Like `tool`, for a function whose first parameter is a `Draft`."""

    def declare(function: Callable[..., Awaitable[Action]]) -> FunctionTool:
        @wraps(function)
        async def prepare(context: ToolContext, **arguments: Any) -> Action:
            draft = Draft(context)
            try:
                return await function(draft, **arguments)
            except Problem as problem:
                return draft.refusal(problem)

        # The schema is read from these, and the toolbox fills a parameter that is a context.
        own = inspect.signature(function)
        context = inspect.Parameter("context", inspect.Parameter.POSITIONAL_OR_KEYWORD)
        parameters = [context, *list(own.parameters.values())[1:]]
        vars(prepare)["__signature__"] = own.replace(parameters=parameters)
        return FunctionTool(prepare, Effect.EDIT, family)

    return declare


def _version(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


def _kind(write: Write) -> ChangeKind:
    return "created" if write.before is None else "modified"


def _check_not_open(path: Path) -> None:
    """An office program that has a file open would save its own version over the new one."""
    locks = (f".~lock.{path.name}#", *(f"~${path.name[cut:]}" for cut in range(3)))
    if lock := next((name for name in locks if os.path.exists(path.parent / name)), None):
        raise Problem(
            f"{path.name} is open in another program (its lock is {lock}), so it was left as it "
            "is. Ask the user to close it, or save under another name."
        )


def _apply(writes: Sequence[Write]) -> None:
    def check(write: Write) -> None:
        _check_not_open(path := write.path)
        if os.path.realpath(path) != str(path) or current_bytes(path) != write.before:
            raise Problem(f"{path.name} has changed since this was proposed, so it was left.")

    for write in writes:
        check(write)
    for write in writes:
        rewrite(write.path, write.after, partial(check, write))
