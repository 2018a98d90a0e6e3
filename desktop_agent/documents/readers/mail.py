"""Reads EML, MBOX and MHTML: headers and body, and the text of what is attached."""

import mailbox
import re
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from email import message_from_bytes, policy
from mimetypes import guess_extension
from typing import Any

from desktop_agent.core.errors import Problem
from desktop_agent.core.protocols import Progress
from desktop_agent.documents import readers
from desktop_agent.documents.content import Content, Section
from desktop_agent.documents.notation import unread
from desktop_agent.documents.readers import File, Inner, Reading
from desktop_agent.documents.readers.html import stored_pictures, visible_text
from desktop_agent.system.text import decode

HEADERS = ("From", "Reply-To", "To", "Cc", "Bcc", "Date", "Subject")
_HEADER = re.compile(rb"[!-9;-~]+:")


def read(file: File) -> Reading:
    return _read_message(file, file.data().removeprefix(b"\xef\xbb\xbf"))


def read_mailbox(file: File) -> Reading:
    sections, notes, size, number = [], [], 0, 0
    with closing(mailbox.mbox(file.path, create=False)) as box:
        if not (keys := box.keys()):
            return (yield from read(file))
        for done, key in enumerate(keys):
            yield Progress(f"Message {done + 1:,} of {len(keys):,}", done, len(keys))
            content = yield from _read_stored(file, box.get_file(key, from_=True).read())
            number += not content.sections[0].label
            for section in content.sections:
                sections.append(replace(section, label=f"message {number} {section.label}".strip()))
            notes += [f"Message {number}: {content.unread}"] * bool(content.unread)
            if (size := size + content.size) > readers.MAX_TEXT_BYTES:
                raise readers.too_large(file, readers.MAX_TEXT_BYTES)
    return Content(sections, " ".join(notes[:3]) + " More are unread." * (len(notes) > 3))


def _read_stored(file: File, stored: bytes) -> Reading:
    """Read one message of a mailbox. What is wrong with it does not spoil the others."""
    try:
        if _HEADER.match(data := stored.partition(b"\n")[2]):
            return (yield from _read_message(file, data))
        # A line of the message before began with "From ", and was taken for a new one.
        return Content([Section(decode(stored, "The message").text, "continued")])
    except Problem as problem:
        return Content([Section(unread(str(problem).removesuffix(".")))], str(problem))


def _read_message(file: File, data: bytes) -> Reading:
    message = message_from_bytes(data, policy=policy.default)
    if not message.keys():
        raise ValueError("no headers")
    letter = _Letter(file, message)
    sections = [Section(letter.text(message))]
    for part in message.walk():
        if part.get_content_type() == "message/rfc822":
            sections.append(Section(letter.text(part.get_content()), "attached message"))
    attached = yield from readers.read_inner(file, "attachment", letter.attachments())
    return Content(sections + attached.sections, attached.unread)


class _Letter:
    """A message, and which of its parts have been shown in its text."""

    def __init__(self, file: File, message: Any) -> None:
        self._file = file
        self._parts = [part for part in message.walk() if not part.is_multipart()]
        self._shown: set[int] = set()

    def text(self, message: Any) -> str:
        head = "\n".join(f"{name}: {message[name]}" for name in HEADERS if name in message)
        return f"{head}\n\n{self._body(message)}\n\n".replace("\r\n", "\n").lstrip()

    def attachments(self) -> Iterator[Inner]:
        """The other parts. One without a name, such as an invitation, is named by its type."""
        for part in self._parts:
            kind = part.get_content_type()
            styling = part["Content-Location"] and kind != "text/html"  # of a saved page
            if id(part) not in self._shown and (part.get_filename() or not styling):
                name = part.get_filename() or f"unnamed{guess_extension(kind) or ''}"
                yield Inner(name, part.get_payload(decode=True) or b"", part.get_content_charset())

    def _body(self, part: Any) -> str:
        """Return the body's text, which some programs continue after each attachment."""
        if part.get_content_type() in ("multipart/mixed", "multipart/signed"):
            return "\n\n".join(filter(None, map(self._body, part.iter_parts())))
        body = None if part.get_filename() else part.get_body(("html", "plain"))
        if body is None:
            return ""
        # A mail program shows the HTML. The plain copy often says no more than that there is one.
        self._shown |= {id(body), id(part.get_body(("plain",)))}
        text = decode(body.get_payload(decode=True), "The message", body.get_content_charset()).text
        if body.get_content_subtype() == "html":
            text = visible_text(text, stored_pictures(self._file, self._picture))
        return text.strip()

    def _picture(self, address: str) -> bytes | None:
        for part in self._parts:
            if address in (
                part["Content-Location"],
                f"cid:{part.get('Content-ID', '').strip('<>')}",
            ):
                self._shown.add(id(part))
                return bytes(part.get_payload(decode=True) or b"")
        return None
