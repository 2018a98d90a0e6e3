# /// script
# [tool.desktop-agent]
# version = "1"
# description = "Search, read and send mail"
# access = ["network"]
# timeout = 120
#
# [tool.desktop-agent.settings]
# address = { label = "Mail address", required = true }
# user = { label = "User name, if it is not the address" }
# imap = { label = "IMAP server", required = true }
# smtp = { label = "SMTP server", required = true }
# password = { label = "Password", required = true, secret = true, sent-to = ["imap", "smtp"] }
# ///
import asyncio
import imaplib
import smtplib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import date
from email.errors import MessageError
from email.headerregistry import Address
from email.message import EmailMessage
from email.utils import formatdate, make_msgid
from urllib.parse import urlsplit

from httpx2 import create_ssl_context  # which finds the certificates in a frozen build too
from imap_tools import AND, BaseMailBox, MailBox, MailBoxStartTls, MailBoxUnencrypted, MailMessage
from imap_tools.errors import ImapToolsError, MailboxFolderSelectError, MailboxLoginError

from desktop_agent import Context, Problem, Result, tool
from desktop_agent.core.actions import Action, Effect, Grant
from desktop_agent.core.messages import marked
from desktop_agent.core.text import counted

SECONDS = 30
THIS_COMPUTER = ("localhost", "127.0.0.1", "::1")  # the only servers that may go without TLS


@tool
def search_mail(
    context: Context,
    text: str = "",
    sender: str = "",
    unread: bool = False,
    since: date | None = None,
    folder: str = "INBOX",
    count: int = 20,
) -> Result:
    """List the newest messages that match, each with its id.

    Args:
        since: Like 2031-12-24.
    """
    wanted = {"text": _one_line(text), "from_": _one_line(sender), "date_gte": since}
    criteria = {name: value for name, value in wanted.items() if value}
    query = AND(all=True, seen=False if unread else None, **criteria)
    with _mailbox(context.settings, folder) as box:
        limit = min(max(count, 1), 100)
        options = {"mark_seen": False, "headers_only": True, "bulk": True, "reverse": True}
        found = list(box.fetch(query, "UTF-8", limit=limit, **options))
    found.sort(key=lambda message: -int(message.uid))
    listing = "\n".join(map(_summary, found)) or "No message matches."
    return Result(marked("mail", listing), status=counted(len(found), "message"), output=listing)


@tool
def read_mail(context: Context, id: int, folder: str = "INBOX") -> Result:
    """Read a message. It stays unread."""
    with _mailbox(context.settings, folder) as box:
        found = list(box.fetch(_existing(box, id), mark_seen=False))
    message = found[0]
    headers = {
        "From": message.from_values.full if message.from_values else "",
        "To": ", ".join(message.to),
        "Cc": ", ".join(message.cc),
        "Date": message.date_str,
        "Subject": message.subject,
        "Attachments": ", ".join(attached.filename for attached in message.attachments),
    }
    text = _whole(headers, (message.text or _from_html(message.html)).replace("\r\n", "\n"))
    return Result(marked("mail", text), output=text)


@tool
def mark_mail_read(context: Context, id: int, read: bool = True, folder: str = "INBOX") -> str:
    """Mark a message as read, or as unread."""
    with _mailbox(context.settings, folder, readonly=False) as box:
        _existing(box, id)
        box.client.uid("STORE", str(id), "+FLAGS" if read else "-FLAGS", r"(\Seen)")
    return f"Message {id} is marked {'read' if read else 'unread'}."


@tool(effect=Effect.SENSITIVE)
def send_mail(
    context: Context, to: list[str], subject: str, body: str, cc: list[str] | None = None
) -> Action:
    """Send a plain-text message, once the user has approved it.

    Args:
        to: Bare addresses, like ann@example.org.
    """
    if not to:
        raise Problem("The message has no recipient.")
    settings = context.settings
    sender, to, cc = _address(settings["address"]), [*map(_address, to)], [*map(_address, cc or ())]
    headers = {"From": sender, "To": ", ".join(to), "Cc": ", ".join(cc)}
    headers["Subject"] = _one_line(subject)
    if "=?" in subject:  # it would be decoded, into text that was not shown
        raise Problem('A subject cannot contain "=?".')
    message = EmailMessage()
    for name, value in headers.items():
        if value:
            message[name] = value
    message["Date"] = formatdate(localtime=True)
    message["Message-ID"] = make_msgid(domain=sender.rpartition("@")[2])
    message.set_content(body, cte="quoted-printable")

    async def run(_: Grant) -> Result:
        if refused := await asyncio.to_thread(_send, settings, message, sender, [*to, *cc]):
            return Result(f"Sent, but the server refused {', '.join(refused)}.", ok=False)
        return Result("Sent.", status="sent")

    return Action(
        Effect.SENSITIVE, f"Send mail to {', '.join(to + cc)}", run, _whole(headers, body)
    )


def _send(settings: dict, message: EmailMessage, sender: str, recipients: list[str]) -> dict:
    host, port = _server(settings["smtp"], 587)
    tls = create_ssl_context()
    try:
        if port == 465:
            server = smtplib.SMTP_SSL(host, port, "localhost", timeout=SECONDS, context=tls)
        else:
            server = smtplib.SMTP(host, port, "localhost", timeout=SECONDS)
        with server:
            if port != 465 and host not in THIS_COMPUTER:
                server.starttls(context=tls)
            server.login(settings["user"] or sender, settings["password"])
            return server.send_message(message, sender, recipients)
    except smtplib.SMTPAuthenticationError:
        raise Problem(f"{host} refused the user name or the password.") from None
    except OSError as error:
        raise Problem(f"The message could not be sent through {host}: {error}.") from None


@contextmanager
def _mailbox(settings: dict, folder: str, readonly: bool = True) -> Iterator[BaseMailBox]:
    host, port = _server(settings["imap"], 993)
    _one_line(folder)
    try:
        if port != 993 and host in THIS_COMPUTER:
            box = MailBoxUnencrypted(host, port, SECONDS)
        else:
            kind = MailBox if port == 993 else MailBoxStartTls
            box = kind(host, port, SECONDS, ssl_context=create_ssl_context())
        try:
            box.login(
                _one_line(settings["user"] or settings["address"]), settings["password"], None
            )
            box.folder.set(folder, readonly)
            yield box
        finally:
            with suppress(OSError, imaplib.IMAP4.error):
                box.client.logout()
    except MailboxLoginError:
        raise Problem(f"{host} refused the user name or the password.") from None
    except MailboxFolderSelectError:
        raise Problem(f"There is no mail folder named {folder}.") from None
    except (OSError, imaplib.IMAP4.error, ImapToolsError) as error:
        raise Problem(f"Mail could not be read from {host}: {error}.") from None


def _server(text: str, usual_port: int) -> tuple[str, int]:
    with suppress(ValueError):
        if (parts := urlsplit(f"//{text.strip()}")).hostname and not parts.path:
            return parts.hostname, parts.port or usual_port
    raise Problem(f"{text} is not a server's name, such as mail.example.org:{usual_port}.")


def _existing(box: BaseMailBox, id: int) -> str:
    if id < 1 or not box.uids(f"UID {id}"):
        raise Problem(f"There is no message {id}.")
    return f"UID {id}"


def _one_line(text: str) -> str:
    """A line break would begin another header, or another IMAP command."""
    if "".join(text.splitlines()) != text or "\0" in text:
        raise Problem(f"{text!r} must be a single line.")
    return text


def _address(text: str) -> str:
    with suppress(ValueError, IndexError, AttributeError, MessageError):
        if Address(addr_spec=_one_line(text)).addr_spec == text and "=?" not in text:
            return text
    raise Problem(f"{text!r} is not one bare mail address.")


def _summary(message: MailMessage) -> str:
    unread = "" if r"\Seen" in message.flags else " (unread)"
    line = f"{message.uid}{unread} | {message.date_str} | {message.from_} | {message.subject}"
    return " ".join(line.split())


def _whole(headers: dict[str, str], body: str) -> str:
    return "\n".join([*(f"{name}: {text}" for name, text in headers.items() if text), "", body])


def _from_html(html: str) -> str:
    from trafilatura import html2txt

    return html2txt(f"<html><body>{html}</body></html>")
