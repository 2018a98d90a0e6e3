"""`desktop-agent read`. A file is parsed right here: starting the app would take far longer."""

import sys

from desktop_agent.core.text import inert
from desktop_agent.memory import readers, sources
from desktop_agent.memory.index import Index
from desktop_agent.memory.parsing import read_here
from desktop_agent.system.paths import app_home, private_folder


def read(source: str) -> int:
    source = sources.resolved(source)
    if sources.is_address(source) or readers.is_refused(sources.suffix_of(source)):
        return _through_the_app(source)  # which fetches pages, and transcribes recordings
    return _show(*read_here(Index(private_folder(app_home()) / "cache"), source))


def _through_the_app(source: str) -> int:
    from desktop_agent.frontends import console

    async def main() -> int:
        async with console.opened() as app:
            document = await app.services.library.read(source)
        return _show(document.text, document.unread)

    return console.run(main)


def _show(text: str, unread: str) -> int:
    if text := text.removesuffix("\n"):
        print(inert(text) if sys.stdout.isatty() else text)
    if unread:
        print(inert(unread), file=sys.stderr)
    return 0
