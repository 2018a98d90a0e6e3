"""Slide decks."""

from desktop_agent.core.actions import Action
from desktop_agent.core.errors import Problem
from desktop_agent.documents.making.specs import Slide, SlideEdit
from desktop_agent.tools.making import Draft, document_tool

tool = document_tool("slides")


@tool
async def make_slides(draft: Draft, path: str, slides: list[Slide]) -> Action:
    """Write a PowerPoint deck. The first slide is its cover."""
    target = await draft.target(path, ".pptx")
    if not slides:
        raise Problem("A deck needs a slide at least.")
    pictures = await draft.pictures((slide.picture for slide in slides), target)
    return await draft.saving(await draft.make("slides:make", slides, pictures), target)


@tool
async def edit_slides(draft: Draft, path: str, edits: list[SlideEdit], save_as: str = "") -> Action:
    """Change a deck. The edits are made in order, and slides count from 1."""
    target, source = await draft.target(save_as or path, ".pptx"), await draft.read(path)
    pictures = await draft.pictures((e.content.picture for e in edits if e.content), target)
    return await draft.saving(await draft.make("slides:edit", source, edits, pictures), target)
