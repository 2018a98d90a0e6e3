"""A real app on a strict server, in a folder of its own, and what must hold after any fault."""

import os
import random
import stat
import subprocess
import sys
from pathlib import Path

import pytest

from desktop_agent.app.app import App
from tests.support.chat import YES, Person, commands, using
from tests.support.server import ModelServer
from tests.support.trees import picture

PROJECT = Path(__file__).parents[2]


class Stage:
    """For processes of their own, where there are no fixtures."""

    def __init__(self, root, seed=0, note=None, keeps_key=False):
        self.home, self.folder = root / "home", root / "work"
        self.chance, self.note = random.Random(seed), note
        self.server = ModelServer()
        self.problems = []
        if not keeps_key:
            os.environ.pop("OPENAI_API_KEY", None)

    async def __aenter__(self):
        self.folder.mkdir(exist_ok=True)
        os.environ["OPENAI_BASE_URL"] = self.server.__enter__().url
        os.environ["DESKTOP_AGENT_HOME"] = str(self.home)
        os.environ["PYTHON_KEYRING_BACKEND"] = "keyring.backends.fail.Keyring"
        self.app = App()
        self.app.subscribe(lambda event: self.problems.append(getattr(event, "sentence", "")))
        return self

    async def __aexit__(self, *_):
        await self.app.close()
        self.server.__exit__()

    async def open(self):
        """The latest conversation or else a new one, as the window opens it."""
        listed = await self.app.services.history.conversations()
        chat = await self.app.open_chat(listed[0].id) if listed else None
        self.chat = chat or self.app.new_chat(self.folder, "mock")
        self.person = Person(self.chat)
        await self.chat.warm()
        return self.chat

    async def still_works(self):
        await still_works(self.server, self.person)


async def still_works(server, person):
    """The next request is valid, an edit and a command run, and Undo takes both back."""
    chat, folder = person.chat, person.chat.conversation.workspace.root
    before = contents(folder)
    server.script(using("write_file", path="next", content="1"), commands("echo 2 >>next"), "Done.")
    await person.say("And now?", YES, YES)
    assert not server.rejected and not chat.failure, (server.rejected, chat.failure)
    assert (folder / "next").read_text() == "12\n", person.results[-2:]
    for _ in range(2):
        assert not (await chat.undo.undo_last(chat.id)).conflicts
    same(contents(folder), before)
    assert not drafts(folder)


def contents(folder):
    """Modes, bytes and times; but a folder's time moves with any work inside it."""
    return {
        name: (mode, data, 0 if stat.S_ISDIR(mode) else time)
        for name, (mode, data, time) in picture(folder).items()
    }


def same(found, wanted):
    differing = [name for name in found | wanted if found.get(name) != wanted.get(name)]
    assert not differing, f"these differ: {differing[:10]}"


def drafts(folder):
    marks = (".edit-", ".undo-", ".recovered")
    return [path for path in folder.rglob("*") if any(mark in str(path) for mark in marks)]


def apart(function, root, *, namespaces, before="", through=()):
    """Await `function(root)` in a process with namespaces of its own, after a line of shell."""
    unshare = ["unshare", "--user", "--map-root-user", *namespaces]
    if sys.platform != "linux" or subprocess.run([*unshare, "true"]).returncode:
        pytest.skip("This system does not let a user make namespaces.")
    module = Path(function.__code__.co_filename).stem
    code = (
        f"import asyncio, pathlib, tests.faults.{module} as module;"
        f"asyncio.run(module.{function.__name__}(pathlib.Path({str(root)!r})))"
    )
    script = f'{before or ":"} && cd "$0" && exec "$@"'
    argv = [*unshare, "sh", "-c", script, PROJECT, *through, sys.executable, "-c", code]
    done = subprocess.run(argv, cwd=root, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-4000:]


async def provide_speech(home):
    """Put the voice and the recogniser into a home, as if they had been downloaded there."""
    from tests.support import audio

    if not all((audio.MODELS / name).exists() for name in ("voice-ljspeech", "whisper-base")):
        speech, clip = audio.ConfigurableSpeech(), home / "hello.wav"
        await speech.synthesise("Hello.", clip)
        await speech.transcribe(clip)
        await speech.close()
    (home / "models").mkdir(exist_ok=True)
    (home / "models/speech").symlink_to(audio.MODELS)
