"""Recordings and pictures. Each tool takes one item or many."""

import tempfile
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from desktop_agent.core.actions import Action, Effect, Result
from desktop_agent.core.errors import Problem, as_problem
from desktop_agent.core.messages import Message, marked, new_id
from desktop_agent.core.model import Request
from desktop_agent.core.resources import prompt
from desktop_agent.core.text import counted
from desktop_agent.core.tools import tool
from desktop_agent.core.workspace import Change
from desktop_agent.models import images
from desktop_agent.speech.options import CLOUD, WRITABLE_SUFFIXES
from desktop_agent.system.paths import private_folder
from desktop_agent.system.threads import to_the_end
from desktop_agent.tools.context import SECRET, ToolContext, running
from desktop_agent.tools.files import page
from desktop_agent.workspace.rewrite import rewrite

MOST_ITEMS = 50


@dataclass(frozen=True)
class Utterance:
    text: str
    path: str


@dataclass(frozen=True)
class Picture:
    prompt: str
    path: str = ""


@tool(effect=Effect.READ, family="media")
async def transcribe_audio(
    context: ToolContext, paths: list[str], start_line: int = 1, column: int = 1
) -> Action:
    """Get the words of recordings."""
    cloud = context.settings().recogniser == CLOUD

    async def words(path: Path) -> str:
        text = (
            await context.speech().transcribe(path)
            if cloud
            else (await context.library.read(path)).text
        )
        shown, *_ = page(text, start_line, 2000, column)
        return marked("transcript", shown, of=context.workspace.name(path))

    action = await _reading(context, "Transcribe", paths, words)
    return _paid(action, "transcribe_audio") if cloud else action


@tool(effect=Effect.READ, family="media")
async def describe_image(context: ToolContext, paths: list[str], question: str = "") -> Action:
    """Look at picture files, and describe each or answer a question about it."""

    async def look(path: Path) -> str:
        asked = Message(
            "user", question or prompt("describe"), images=(await context.picture(path),)
        )
        answer = await context.complete(Request(prompt("describer"), (asked,)))
        return marked("picture", answer, name=context.workspace.name(path))

    return await _reading(context, "Look at", paths, look)


@tool(effect=Effect.EDIT, family="media")
async def speak_to_file(context: ToolContext, items: list[Utterance], voice: str = "") -> Action:
    """Say texts into audio files: .wav, .flac, .ogg or .mp3."""
    paths = await _resolved(context, [item.path for item in items])
    if any(path.suffix.lower() not in WRITABLE_SUFFIXES for path in paths):
        raise Problem(
            f"The name of an audio file must end in one of {', '.join(WRITABLE_SUFFIXES)}."
        )
    texts = dict(zip(paths, (item.text for item in items), strict=True))

    async def say(path: Path) -> str:
        with tempfile.TemporaryDirectory() as scratch:
            spoken = Path(scratch, path.name)
            await context.speech().synthesise(texts[path], spoken, voice=voice)
            await to_the_end(lambda: rewrite(path, spoken.read_bytes()))
        return f"Saved {context.workspace.name(path)}."

    detail = "\n\n".join(f"{_target(context, path)}\n{text}" for path, text in texts.items())
    action = _writing(
        context, f"Speak into {counted(len(paths), 'file')}", detail, paths, paths, say
    )
    cloud = (voice or context.settings().voice).startswith(f"{CLOUD}/")
    return _paid(action, "speak_to_file") if cloud else action


@tool(effect=Effect.EXTERNAL, family="media")
async def create_image(
    context: ToolContext, items: list[Picture], model: str = "", size: str = "1024x1024"
) -> Action:
    """Create pictures with OpenAI and show them. One with a path is also saved there, as PNG."""
    named = await _resolved(context, [item.path or "." for item in items])
    kept = private_folder(context.home / "media")
    paths = [p if i.path else kept / f"{new_id()}.png" for i, p in zip(items, named, strict=True)]
    prompts = dict(zip(paths, (item.prompt for item in items), strict=True))
    connection = await context.models.openai()

    async def draw(path: Path) -> str:
        data = await images.create(
            connection, prompts[path], model or context.settings().image_model, size
        )
        await to_the_end(rewrite, path, data)
        return (
            "The user sees the picture."
            if path.parent == kept
            else f"Saved {context.workspace.name(path)}."
        )

    saved = [path for path in paths if path.parent != kept]
    detail = "\n\n".join(
        f"{_target(context, p) if p in saved else size}\n{t}" for p, t in prompts.items()
    )
    title = f"Create {counted(len(paths), 'picture')}"
    return _paid(_writing(context, title, detail, paths, saved, draw), "create_image")


async def _resolved(context: ToolContext, names: Sequence[str]) -> list[Path]:
    if not 0 < len(names) <= MOST_ITEMS:
        raise Problem(f"Give 1 to {MOST_ITEMS} items.")
    paths = [await context.resolve(name) for name in names]
    files = [path for path in paths if path != context.workspace.root]
    if len(set(files)) < len(files):
        raise Problem("A file is named twice.")
    return paths


async def _each(
    context: ToolContext, paths: Sequence[Path], work: Callable[[Path], Awaitable[str]]
) -> Result:
    """One item's failure costs no other."""
    told, done = [], []
    for path in paths:
        try:
            told.append(await work(path))
            done.append(str(path))
        except (Problem, OSError) as error:
            told.append(f"Error: {as_problem(error)}")
        context.output(f"{told[-1]}\n")
    status = f"{len(done)} of {len(paths)}" if len(paths) > 1 else ""
    return Result("\n".join(told), len(done) == len(paths), status, media=tuple(done))


async def _reading(
    context: ToolContext, verb: str, names: Sequence[str], work: Callable[[Path], Awaitable[str]]
) -> Action:
    paths = await _resolved(context, names)
    cautions = dict.fromkeys(filter(None, map(context.caution, paths)))
    what = context.workspace.name(paths[0]) if len(paths) == 1 else counted(len(paths), "file")
    return Action(
        Effect.PRIVATE if cautions else Effect.READ,
        f"{verb} {what}",
        running(lambda: _each(context, paths, work)),
        "\n".join(map(str, paths)),
        caution=" ".join(cautions),
        secret=SECRET in cautions,
    )


def _writing(
    context: ToolContext,
    title: str,
    detail: str,
    paths: Sequence[Path],
    saved: Sequence[Path],
    work: Callable[[Path], Awaitable[str]],
) -> Action:
    cautions = dict.fromkeys(filter(None, map(context.write_caution, saved)))
    run = running(lambda: _each(context, paths, work))
    caution, secret = " ".join(cautions), SECRET in cautions
    name = context.workspace.name
    changes = tuple(Change("modified" if p.exists() else "created", name(p)) for p in saved)
    return Action(
        Effect.EDIT,
        title,
        run,
        detail,
        writes=tuple(saved),
        changes=changes,
        caution=caution,
        secret=secret,
    )


def _target(context: ToolContext, path: Path) -> str:
    return f"{'Replace' if path.exists() else 'Create'} {context.workspace.name(path)}"


def _paid(action: Action, scope: str) -> Action:
    detail = f"{action.detail}\n\nThis goes to OpenAI, and costs money."
    return replace(action, effect=Effect.EXTERNAL, scope=scope, detail=detail)
