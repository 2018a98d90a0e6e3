"""Reads EML: a message's headers and body, and the text of what is attached."""

import tempfile
from collections.abc import Generator
from email import message_from_bytes, policy
from email.message import EmailMessage
from mimetypes import guess_extension
from pathlib import Path
from typing import Any

from desktop_agent.core.errors import Problem
from desktop_agent.core.protocols import Progress
from desktop_agent.documents import readers
from desktop_agent.documents.content import Content, Section
from desktop_agent.documents.readers.html import visible_text
from desktop_agent.documents.sources import printable, suffix_of
from desktop_agent.system.text import decode


def read(file: readers.File) -> Generator[Progress, None, Content]:
    data = file.data().removeprefix(b"\xef\xbb\xbf")
    message = message_from_bytes(data, policy=policy.default)
    if not message.keys():
        raise ValueError("no headers")
    sections = [Section(_headers_and_body(message))]
    unread = []
    for part in message.walk():
        name = _name(part)
        if part.get_content_type() == "message/rfc822":
            sections.append(Section(_headers_and_body(part.get_content()), "attached message"))
        elif name and not part.is_multipart():
            try:
                content = yield from _attached(part, name)
            except Problem as problem:
                content = Content([], str(problem))
            if content.unread:
                unread.append(f"Attachment {name}: {content.unread}")
            for section in content.sections:
                label = f"attachment {name} {section.label}".strip()
                sections.append(Section(section.text, label, header=section.header))
    return Content(sections, " ".join(unread[:5]) + " More are unread." * (len(unread) > 5))


def _name(part: Any) -> str:
    """Return an attachment's name. One without, such as an invitation, is named by its type."""
    if name := part.get_filename():
        return printable(name)
    kind = part.get_content_type()
    is_text = kind in ("text/plain", "text/html") and not part.is_attachment()
    return "" if is_text else f"unnamed{guess_extension(kind) or ''}"


def _headers_and_body(message: EmailMessage) -> str:
    names = ("From", "Reply-To", "To", "Cc", "Bcc", "Date", "Subject")
    head = "\n".join(f"{name}: {message[name]}" for name in names if name in message)
    return f"{head}\n\n{_body(message)}\n\n".replace("\r\n", "\n")


def _body(part: Any) -> str:
    """Return the body's text, which some programs continue after each attachment."""
    if part.get_content_type() in ("multipart/mixed", "multipart/signed"):
        return "\n\n".join(filter(None, map(_body, part.iter_parts())))
    body = None if part.get_filename() else part.get_body(("plain", "html"))
    if body is None:
        return ""
    text = decode(body.get_payload(decode=True), "The message", body.get_content_charset()).text
    return (visible_text(text) if body.get_content_subtype() == "html" else text).strip()


def _attached(part: Any, name: str) -> Generator[Progress, None, Content]:
    if part.get_content_maintype() == "image":
        return Content([Section("(a picture)")])
    with tempfile.TemporaryDirectory(prefix="desktop-agent-") as scratch:
        path = Path(scratch, "attachment")
        path.write_bytes(part.get_payload(decode=True))
        file = readers.File(str(path), name, suffix_of(name), part.get_content_charset())
        return (yield from readers.read(file))
