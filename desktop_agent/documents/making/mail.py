"""Makes a mail message from what a model gives, with nothing in it that is not shown."""

import mimetypes
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from email import policy
from email.errors import MessageError
from email.headerregistry import Address
from email.message import EmailMessage
from email.utils import formatdate, make_msgid

from desktop_agent.core.errors import Problem
from desktop_agent.core.text import size_text, well_formed
from desktop_agent.documents.making.specs import Source

MOST_ATTACHED = 25_000_000  # bytes; few servers take more
# The system's table of types may lack these.
_OFFICE = "application/vnd.openxmlformats-officedocument"
_TYPES = {
    "docx": f"{_OFFICE}.wordprocessingml.document",
    "xlsx": f"{_OFFICE}.spreadsheetml.sheet",
    "pptx": f"{_OFFICE}.presentationml.presentation",
    "ics": "text/calendar",
}


@dataclass(frozen=True)
class Mail:
    """A plain-text message. Making one checks it."""

    sender: str
    to: Sequence[str]
    cc: Sequence[str]
    subject: str
    body: str
    attachments: Sequence[Source] = ()

    def __post_init__(self) -> None:
        for address in (*filter(None, [self.sender]), *self.to, *self.cc):
            _check_address(address)
        if "=?" in one_line(self.subject):  # it would be decoded, into text that was not shown
            raise Problem('A subject cannot contain "=?".')
        check_size(sum(len(attached.data) for attached in self.attachments))

    def shown(self, attached: Sequence[str] | None = None) -> str:
        """The whole message, for an approval. `attached` describes its files, if not by name."""
        files = attached or [f"{a.name} ({len(a.data):,} bytes)" for a in self.attachments]
        lines = [f"{name}: {text}" for name, text in self._headers().items()]
        return "\n".join([*lines, *(f"Attached: {file}" for file in files), "", self.body])

    def message(self) -> EmailMessage:
        message = EmailMessage(policy.SMTP)
        for name, value in self._headers().items():
            message[name] = well_formed(value)
        message["Date"] = formatdate(localtime=True)
        if self.sender:
            message["Message-ID"] = make_msgid(domain=self.sender.rpartition("@")[2])
        message.set_content(well_formed(self.body), cte="quoted-printable")
        for attached in self.attachments:
            kind, _, subtype = _media_type(attached.name).partition("/")
            name = well_formed(" ".join(attached.name.split())).replace("=?", "=_")
            charset = {"charset": "utf-8"} if kind == "text" and _is_utf8(attached.data) else {}
            message.add_attachment(
                attached.data, maintype=kind, subtype=subtype, filename=name, params=charset
            )
        return message

    def _headers(self) -> dict[str, str]:
        headers = {"From": self.sender, "To": ", ".join(self.to), "Cc": ", ".join(self.cc)}
        return {name: v for name, v in (headers | {"Subject": self.subject}).items() if v}


def draft_file(mail: Mail) -> bytes:
    """The bytes of an .eml file that a mail program opens for editing."""
    message = mail.message()
    message["X-Unsent"] = "1"
    return message.as_bytes()


def check_size(attached: int) -> None:
    if attached > MOST_ATTACHED:
        most = size_text(MOST_ATTACHED)
        raise Problem(f"The attachments take {size_text(attached)}, and a mail holds {most}.")


def one_line(text: str) -> str:
    """The text, if it has no line break, which would begin another header or IMAP command."""
    if "".join(text.splitlines()) != text or "\0" in text:
        raise Problem(f"{text!r} must be a single line.")
    return text


def _check_address(text: str) -> None:
    with suppress(ValueError, IndexError, AttributeError, MessageError):
        if Address(addr_spec=one_line(text)).addr_spec == text and "=?" not in text:
            return
    raise Problem(f"{text!r} is not one bare mail address.")


def _media_type(name: str) -> str:
    guessed, packed = mimetypes.guess_type(f"file.{name.partition('.')[2]}")
    if packed or not guessed or guessed.startswith(("message/", "multipart/")):
        guessed = "application/octet-stream"  # those two kinds cannot be sent in base64
    return _TYPES.get(name.rpartition(".")[2].lower(), guessed)


def _is_utf8(data: bytes) -> bool:
    return data.decode(errors="replace").encode() == data
