"""`desktop-agent transcribe` and `speak`."""

import sys
from pathlib import Path

from desktop_agent.core.errors import Problem
from desktop_agent.core.events import Working
from desktop_agent.core.protocols import Report
from desktop_agent.frontends.terminal import console


def transcribe(file: Path) -> int:
    file = file.resolve()

    async def main() -> int:
        async with console.opened() as app:
            text = await app.speech.transcribe(file, _progress())
        if text:
            print(text)
        else:
            console.say("No speech was heard.")
        return 0

    return console.run(main)


def speak(text: str, out: Path | None) -> int:
    text = sys.stdin.read() if text == "-" else text
    if not text.strip():
        raise Problem("There is nothing to say: the text is empty.")

    async def main() -> int:
        async with console.opened() as app:
            if out:
                await app.speech.synthesise(text, out, _progress())
            else:
                await app.extensions.refresh()  # one may replace the speaker
                reader = app.speech.read(_progress())
                reader.feed(text)
                reader.end()
                await reader.wait()
        return 0

    return console.run(main)


def _progress() -> Report:
    commentary = console.ProgressPrinter()
    return lambda progress: commentary(Working(progress))
