"""Reads the text in a picture file. A TIFF may hold many pages."""

from functools import partial

from desktop_agent.core.errors import Problem
from desktop_agent.core.protocols import Progress
from desktop_agent.documents.content import Content, Section
from desktop_agent.documents.notation import unread
from desktop_agent.documents.pictures import open_picture
from desktop_agent.documents.readers import File, Reading


def read(file: File) -> Reading:
    if file.depth:
        return Content([Section(file.pictures.figure(partial(open_picture, file.path)))])
    first = open_picture(file.path, file.name)
    count = first.info["frames"] if first.info["format"] == "TIFF" else 1
    if count == 1:
        text = file.pictures.scan(lambda: first)
        note = "It is a picture: its text was recognised and may have errors. The rest is unread."
        return Content(
            [Section(text)], note if text else "It is a picture in which no text was found."
        )
    sections = []
    for page in range(1, count + 1):
        yield Progress(f"Page {page} of {count}", page - 1, count)
        try:
            text = file.pictures.scan(partial(open_picture, file.path, frame=page - 1))
        except Problem as problem:
            text = unread(f"scanned. {problem}")
        sections.append(Section(text or unread("picture with no text"), f"page {page}", page))
    return Content(sections, "It is scanned: its text was recognised and may have errors.")
