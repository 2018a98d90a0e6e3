"""Typed tools for a weak model that only add files: folders, archives and joined texts."""

import asyncio
import os
import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import count, islice
from pathlib import Path

from desktop_agent.core.actions import Action, Effect, Grant, Result
from desktop_agent.core.errors import Problem, as_problem
from desktop_agent.core.text import counted, listed
from desktop_agent.core.toolbox import SIMPLE
from desktop_agent.core.tools import tool
from desktop_agent.core.workspace import Change
from desktop_agent.documents import readers
from desktop_agent.system.platform import host
from desktop_agent.system.text import decode
from desktop_agent.tools.context import OUTSIDE, RUNS_LATER, SECRET, ToolContext
from desktop_agent.tools.simple import chosen
from desktop_agent.workspace import archives
from desktop_agent.workspace.archives import NewFiles
from desktop_agent.workspace.bulk.disk import below, stamp_at
from desktop_agent.workspace.bulk.filters import Filter
from desktop_agent.workspace.bulk.kinds import split_name
from desktop_agent.workspace.bulk.rules import MOST_FILES
from desktop_agent.workspace.rewrite import current_bytes


@tool(effect=Effect.EDIT, family=SIMPLE)
async def make_folders(context: ToolContext, paths: list[str]) -> Action:
    """Make folders, and those above them."""
    if not paths:
        raise Problem("Name at least one folder.")
    real = [await context.resolve(path) for path in paths]

    def make(new: NewFiles) -> None:
        for folder in real:
            new.folder(folder)

    title = f"Make the folder{'s' * (len(real) > 1)} {listed([path.name for path in real], 4)}"
    return await _making(
        context, real[0], lambda: _adding(context, title, dict.fromkeys(real, True), make)
    )


@tool(effect=Effect.EDIT, family=SIMPLE)
async def pack_files(
    context: ToolContext, to: str, path: str = "", which: Filter | None = None
) -> Action:
    """Pack a file, a folder, or the files that fit a filter, into a new ZIP or tar archive."""
    source, named = (
        await context.resolve(which.folder if which else path),
        await context.resolve(to),
    )
    if not named.name.lower().endswith(archives.SUFFIXES):
        raise Problem(f"The archive's name must end in one of {', '.join(archives.SUFFIXES)}.")
    try:
        picked = [match.path for match in await chosen(which, source)] if which else []
    except Problem as problem:
        return context.refusing(source, problem)

    def propose() -> Action:
        paths, others = (picked, 0) if which else _whole(source, context.home)
        top, target = source if which else source.parent, _free(named)
        files = {Path(each).relative_to(top).as_posix(): each for each in paths}
        title = f"Pack {counted(sum(map(os.path.isfile, paths)), 'file')} into {target.name}"
        action = _adding(
            context,
            title,
            {target: False},
            lambda new: archives.pack(files, target, new),
            list(map(Path, paths)),
            _left_out(others),
        )
        return replace(action, detail="\n".join((action.detail, *islice(files, 200))).strip())

    return await _making(context, source, propose)


@tool(effect=Effect.EDIT, family=SIMPLE)
async def unpack_archive(context: ToolContext, path: str, to: str = "") -> Action:
    """Unpack a ZIP or tar archive. With no `to`, it gets a new folder beside it."""
    archive = await context.resolve(path)
    named = await context.resolve(to) if to else None

    def propose() -> Action:
        stamp = stamp_at(str(archive))
        with archives.members(archive) as (members, others):
            if not members:
                raise Problem(f"{archive.name} holds no files.")
        tops, own = (
            {member.name.partition("/")[0] for member in members},
            split_name(archive.name)[0],
        )
        folder = named or archive.parent
        # It neither mixes with what is there, nor scatters loose files beside the archive.
        if any(os.path.lexists(folder / top) for top in tops) or (not named and len(tops) > 1):
            folder = _free(folder / own)

        def unpack(new: NewFiles) -> None:
            if stamp_at(str(archive)) != stamp:
                raise Problem(f"{archive.name} has changed since this was shown.")
            with archives.members(archive) as (now, _):
                archives.unpack(now, folder, new, downloaded=host.files.is_downloaded(archive))

        made = {folder / member.name: member.folder for member in members}
        title = f"Unpack {counted(sum(not m.folder for m in members), 'file')} into {folder.name}"
        return _adding(context, title, made, unpack, [archive], _left_out(others))

    return await _making(context, archive, propose)


@tool(effect=Effect.EDIT, family=SIMPLE)
async def join_files(context: ToolContext, paths: list[str], to: str) -> Action:
    """Join text files into a new one."""
    sources, target = [await context.resolve(path) for path in paths], await context.resolve(to)
    for each in (*sources, target):
        if readers.is_converted(each.suffix.lower()) and each.suffix.lower() not in (
            ".csv",
            ".tsv",
        ):
            raise Problem(f"Only plain text can be joined, unlike {each.name}.")

    def propose() -> Action:
        texts = []
        for source in sources:
            if (data := current_bytes(source, to_edit=False)) is None:
                raise Problem(f"{source.name} does not exist.")
            if (decoded := decode(data, source.name)).guessed:
                raise Problem(f"The encoding of {source.name} is not certain.")
            texts.append(decoded.text + "\n" * (decoded.text[-1:] not in ("", "\n")))

        def join(new: NewFiles) -> None:
            with new.file(target) as file:
                file.write("".join(texts).encode())

        title = f"Join {listed([source.name for source in sources], 4)} into {target.name}"
        return _adding(context, title, {target: False}, join, sources)

    return await _making(context, next(filter(context.caution, sources), target), propose)


async def _making(context: ToolContext, source: Path, propose: Callable[[], Action]) -> Action:
    try:
        return await asyncio.to_thread(propose)
    except (Problem, OSError) as error:
        return context.refusing(source, as_problem(error))


def _adding(
    context: ToolContext,
    title: str,
    paths: Mapping[Path, bool],
    work: Callable[[NewFiles], None],
    sources: Sequence[Path] = (),
    note: str = "",
) -> Action:
    """The action in which `work` makes these paths, of which the true ones are folders. Blocks."""
    made = {parent: True for path in paths for parent in path.parents} | dict(paths)
    for path, folder in made.items():
        if os.path.lexists(path) and not (folder and path.is_dir()):
            raise Problem(f"{context.workspace.name(path)} exists already.")
        if path.is_relative_to(context.home):
            raise Problem("That would touch the app's own data.")
    if not (new := sorted(path for path in made if not os.path.lexists(path))):
        raise Problem("There is nothing to do: that exists already.")
    if invalid := next((p.name for p in new if not host.files.is_valid_name(p.name)), ""):
        raise Problem(f"This system does not allow the name {invalid}.")

    async def run(grant: Grant) -> Result:
        assert grant.recording
        stopped = threading.Event()
        await grant.recording.perform(lambda seen: work(NewFiles(seen, stopped)), stopped.set)
        return Result(f"Done. {note}".strip(), output=note)

    found = {*map(context.write_caution, new), *map(context.caution, sources)}
    tops = set(new)
    return Action(
        Effect.EDIT,
        title,
        run,
        note,
        writes=tuple(path for path in new if path.parent not in tops),
        changes=tuple(Change("created", context.workspace.name(p), folder=made[p]) for p in new),
        caution=" ".join(each for each in (SECRET, OUTSIDE, RUNS_LATER) if each in found),
        secret=SECRET in found,
        records_itself=True,
    )


def _whole(source: Path, app_home: Path) -> tuple[list[str], int]:
    """A file, or a folder with all in it; and the number of links and devices that are left out."""
    if app_home.is_relative_to(source):
        raise Problem(f"{source.name} holds the app's own data.")
    if not source.exists():
        raise Problem(f"{source.name} does not exist.")
    tree = list(islice(below(str(source)), MOST_FILES + 1)) if source.is_dir() else []
    if len(tree) > MOST_FILES:
        raise Problem(f"That is over {MOST_FILES:,} files. Do it in parts.")
    plain = [str(source / path) for path, stamp in tree if stamp.form in ("file", "folder")]
    return [str(source), *plain], len(tree) - len(plain)


def _left_out(number: int) -> str:
    return f"Left out, as no plain files: {counted(number, 'link')}." if number else ""


def _free(path: Path) -> Path:
    stem, extension = split_name(path.name)
    others = (path.with_name(f"{stem} ({number}){extension}") for number in count(2))
    return next(p for p in others if not os.path.lexists(p)) if os.path.lexists(path) else path
