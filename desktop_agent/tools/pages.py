"""Looking at a page, as a person would see it."""

import asyncio
from pathlib import Path

from desktop_agent.core.actions import Action, Effect, Result
from desktop_agent.core.documents import Outline, format_of
from desktop_agent.core.messages import marked, new_id
from desktop_agent.core.text import clip
from desktop_agent.core.tools import tool
from desktop_agent.system.paths import private_folder
from desktop_agent.tools.context import ToolContext

_WIDTH = 1100  # pixels: a page's small print is legible, and no provider scales it down
_MOST_TEXT = 4000
_SIMPLIFIED = "Drawn in a simple form: fonts, colours and page breaks may differ in its own app."


@tool(effect=Effect.READ, family="documents")
async def look_at_page(context: ToolContext, path: str, page: int = 1, sheet: str = "") -> Action:
    """See a page, slide or picture, to check what you made. In a workbook you see a sheet's charts
    and 40 rows, and `page` is the first row.
    """
    real, pages = await context.resolve(path), context.pages()
    kind = format_of(real.name)

    async def look() -> Result:
        try:
            picture = await pages.picture(str(real), page, _WIDTH, sheet)
            where = _where(await pages.outline(str(real)), page, kind == "slides")
            text = "" if kind == "picture" else await pages.text(str(real), page, sheet)
        finally:
            await pages.let_go()
        copy = await asyncio.to_thread(_keep, picture, context.home / "media", real.stem)
        note = _SIMPLIFIED * (kind not in ("pdf", "picture"))
        name = context.workspace.name(real)
        told = marked("page", f"{where} {note}\n\n{clip(text, _MOST_TEXT)}".strip(), name=name)
        return Result(told, status=where.rstrip(".") * (kind != "workbook"), images=(copy,))

    return context.reading(real, "Look at", look)


def _where(outline: Outline, page: int, slides: bool) -> str:
    if outline.grids:
        return f"Sheets: {', '.join(f'{grid.name} ({grid.rows} rows)' for grid in outline.grids)}."
    return f"{'Slide' if slides else 'Page'} {page} of {len(outline.pages)}."


def _keep(picture: bytes, media: Path, name: str) -> str:
    """Save the picture where the conversation's others are, so that it goes when they do."""
    (folder := private_folder(media) / new_id()).mkdir()
    (copy := folder / f"{name[:100]}.png").write_bytes(picture)
    return str(copy)
