"""Reads ZIP archives and EPUB books."""

from functools import partial
from zipfile import ZipFile

from desktop_agent.core.errors import Problem
from desktop_agent.core.protocols import Progress
from desktop_agent.documents.content import Content, Section
from desktop_agent.documents.notation import unread
from desktop_agent.documents.readers import File, Inner, Reading, package, read_inner
from desktop_agent.documents.readers.html import stored_pictures, visible_text
from desktop_agent.documents.readers.package import Part
from desktop_agent.system.text import decode


def read_zip(file: File) -> Reading:
    with ZipFile(file.path) as archive:
        # A Mac adds a second file for each, with its attributes.
        own = (m for m in archive.infolist() if not m.filename.startswith("__MACOSX/"))
        files = (Inner(m.filename, archive.read(m)) for m in own if not m.is_dir())
        return (yield from read_inner(file, "file", files))


def read_book(file: File) -> Reading:
    with package.opened(file) as top:
        if top.at("META-INF/rights.xml").exists or top.at("META-INF/sinf.xml").exists:
            raise Problem(f"{file.name} is copy-protected, so only its seller's app can read it.")
        contents = top.at(
            top.at("META-INF/container.xml").root.find(".//{*}rootfile").get("full-path")
        )
        paths = {item.get("id"): item.get("href") for item in contents.root.iter("{*}item")}
        sheets = (contents.at(path) for path in paths.values() if path.endswith(".css"))
        css = "\n".join(sheet.data.decode(errors="replace") for sheet in sheets if sheet.exists)
        sections = []
        for number, entry in enumerate(contents.root.iter("{*}itemref"), 1):
            yield Progress(f"Part {number}")
            text = unread("missing from the file")
            if (part := contents.at(paths[entry.get("idref")])).exists:
                pictures = stored_pictures(file, partial(_beside, part))
                text = visible_text(decode(part.data, file.name).text, pictures, css)
            sections.append(Section(text, f"part {number}"))
    return Content(sections)


def _beside(part: Part, address: str) -> bytes | None:
    return found.data if (found := part.at(address)).exists else None
