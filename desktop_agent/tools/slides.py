"""Slide decks."""

import asyncio
import io
from collections.abc import Sequence
from dataclasses import dataclass

from desktop_agent.core.actions import Action, Effect
from desktop_agent.core.errors import Problem
from desktop_agent.core.text import counted, inert
from desktop_agent.core.tools import tool
from desktop_agent.tools.context import ToolContext


@dataclass(frozen=True)
class Slide:
    title: str
    points: tuple[str, ...] = ()
    notes: str = ""


@tool(effect=Effect.EDIT, family="slides")
async def make_slides(context: ToolContext, path: str, slides: list[Slide]) -> Action:
    """Write a PowerPoint deck. The first slide is its cover."""
    if not slides or not path.lower().endswith(".pptx"):
        raise Problem("A deck needs a slide at least, and a name that ends in .pptx.")
    outline = "\n".join("\n  • ".join((slide.title, *slide.points)) for slide in slides)

    async def make() -> bytes:
        return await asyncio.to_thread(_deck, slides)

    return await context.saving(path, f"{counted(len(slides), 'slide')}\n{outline}", make)


def _deck(slides: Sequence[Slide]) -> bytes:
    from pptx import Presentation

    deck, data = Presentation(), io.BytesIO()
    for number, slide in enumerate(slides):
        made = deck.slides.add_slide(deck.slide_layouts[min(number, 1)])
        made.shapes.title.text = inert(slide.title)
        made.placeholders[1].text = inert("\n".join(slide.points))
        if slide.notes:
            made.notes_slide.notes_text_frame.text = inert(slide.notes)
    deck.save(data)
    return data.getvalue()
