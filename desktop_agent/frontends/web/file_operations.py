"""The files that a reply or a card names, for the page to show or download."""

import asyncio
import os
from pathlib import Path

from desktop_agent.app import citations, document_wording
from desktop_agent.app.app import App
from desktop_agent.app.chat import Chat
from desktop_agent.core.documents import format_of
from desktop_agent.core.errors import Problem
from desktop_agent.core.text import clip, inert, visible
from desktop_agent.frontends.web.change_views import View
from desktop_agent.frontends.web.views import SHOWN

PAGE_WIDTH = 1400  # pixels


async def located(chat: Chat, link: str) -> Path:
    """Only a file of the conversation: in its memory or folders, or one that it made or read."""
    location = await citations.locate(chat, link)
    if location is None or not await asyncio.to_thread(os.path.isfile, location.source):
        raise citations.not_found(citations.file_name(link) or link)
    return Path(location.source)


async def contents(app: App, chat: Chat, link: str) -> View:
    """What a viewer shows of a file: the arguments of each `page_picture`, or else its text."""
    path = await located(chat, link)
    view: View = {"name": visible(path.name), "download": path.name, "pages": []}
    try:
        if not (format := format_of(path.name)):
            document = await app.read_document(str(path))
            return view | {"text": inert(clip(document.text, SHOWN))}
        outline = await app.pages.outline(str(path))
    except Problem as problem:  # it can still be downloaded
        return view | {"note": str(problem)}
    pages = [{"page": number + 1, "sheet": ""} for number in range(len(outline.pages))]
    sheets = [{"page": 1, "sheet": grid.name} for grid in outline.grids if not grid.hidden]
    note = document_wording.SIMPLIFIED * (format not in ("pdf", "picture"))
    return view | {
        "pages": sheets or pages,
        "note": note + " Each sheet's top is shown." * bool(sheets),
    }


async def page_picture(app: App, chat: Chat, link: str, page: int, sheet: str) -> bytes:
    return await app.pages.picture(str(await located(chat, link)), page, PAGE_WIDTH, sheet)
