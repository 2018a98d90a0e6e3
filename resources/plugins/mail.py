# /// script
# [tool.desktop-agent]
# version = "2"
# description = "Search, read, draft and send mail"
# access = ["network", "read"]
# timeout = 300
#
# [tool.desktop-agent.settings]
# address = { label = "Mail address", required = true }
# password = { label = "Password", required = true, secret = true, sent-to = ["imap", "smtp"] }
# imap = { label = "IMAP server", required = true }
# smtp = { label = "SMTP server", required = true }
# user = { label = "User name, if it is not the address" }
# ///
import asyncio
import os
from dataclasses import dataclass
from datetime import date, datetime
from email.message import EmailMessage
from pathlib import Path

from imap_tools import MailMessage

from desktop_agent import Context, Problem, Result, tool
from desktop_agent.core.actions import Action, Effect, Grant
from desktop_agent.core.messages import marked
from desktop_agent.core.text import counted
from desktop_agent.documents.making.mail import Mail, check_size
from desktop_agent.documents.making.specs import Source
from desktop_agent.extensions.mail import mailbox, sending
from desktop_agent.extensions.mail.account import Account
from desktop_agent.system.paths import is_secret
from desktop_agent.system.platform import host


@tool
def search_mail(
    context: Context,
    text: str = "",
    sender: str = "",
    unread: bool = False,
    since: date | None = None,
    before: date | None = None,
    folder: str = "INBOX",
    count: int = 20,
) -> Result:
    """List the newest messages that match, each with its id.

    Args:
        since: Like 2031-12-24.
    """
    query = mailbox.Query(text, sender, unread, since, before)
    with mailbox.opened(Account(context.settings), folder) as box:
        found, note = mailbox.search(box, query, min(max(count, 1), 100))
    listing = "\n".join(map(_summary, found)) or "No message matches."
    told, shown = (f"{part}\n{note}".strip() for part in (marked("mail", listing), listing))
    return Result(told, status=counted(len(found), "message"), output=shown)


@tool
def read_mail(context: Context, id: int, folder: str = "INBOX") -> Result:
    """Read a message. It stays unread."""
    with mailbox.opened(Account(context.settings), folder) as box:
        message = mailbox.fetch(box, id)
    headers = {
        "From": message.from_values.full if message.from_values else "",
        "Reply-To": ", ".join(message.reply_to),
        "To": ", ".join(message.to),
        "Cc": ", ".join(message.cc),
        "Date": message.date_str,
        "Subject": message.subject,
        "Attachments": ", ".join(attached.filename for attached in message.attachments),
    }
    lines = [f"{name}: {text}" for name, text in headers.items() if text]
    text = "\n".join([*lines, "", mailbox.body_text(message)])
    return Result(marked("mail", text), output=text)


@tool
def mark_mail_read(context: Context, id: int, read: bool = True, folder: str = "INBOX") -> str:
    """Mark a message as read, or as unread."""
    with mailbox.opened(Account(context.settings), folder, readonly=False) as box:
        uid = mailbox.existing(box, id)
        box.client.uid("STORE", uid, "+FLAGS" if read else "-FLAGS", r"(\Seen)")
    return f"Message {id} is marked {'read' if read else 'unread'}."


@tool
def draft_mail(
    context: Context,
    to: list[str],
    subject: str,
    body: str,
    cc: list[str] | None = None,
    attachments: list[str] | None = None,
    reply_to: int | None = None,
    folder: str = "INBOX",
) -> Action:
    """Save a plain-text message in the user's Drafts, for them to send.

    Args:
        to: Bare addresses, like ann@example.org.
        attachments: Paths of files.
        reply_to: The id of the message in `folder` that it answers.
    """
    outgoing = _outgoing(context, to, cc or [], subject, body, attachments or [])

    def save() -> Result:
        message = outgoing.message(reply_to, folder)
        with mailbox.opened(outgoing.account, None) as box:
            drafts = mailbox.save_draft(box, message)
        return Result(f"Saved in {drafts}. It has not been sent.", status="saved")

    async def run(_: Grant) -> Result:
        return await asyncio.to_thread(save)

    title = f"Save a draft{' to ' * bool(to)}{', '.join(to)}"
    if outgoing.caution:
        return Action(Effect.SENSITIVE, title, run, outgoing.shown, caution=outgoing.caution)
    return Action(Effect.EXTERNAL, title, run, outgoing.shown, scope="draft_mail")


@tool(effect=Effect.SENSITIVE)
def send_mail(
    context: Context,
    to: list[str],
    subject: str,
    body: str,
    cc: list[str] | None = None,
    attachments: list[str] | None = None,
    reply_to: int | None = None,
    folder: str = "INBOX",
) -> Action:
    """Send a plain-text message, once the user has approved it. Its arguments are draft_mail's."""
    if not to:
        raise Problem("The message has no recipient.")
    outgoing = _outgoing(context, to, cc or [], subject, body, attachments or [])
    recipients = [*to, *(cc or ())]

    def send() -> Result:
        message = outgoing.message(reply_to, folder)
        if refused := sending.send(outgoing.account, message, recipients):
            return Result(f"Sent, but the server refused {', '.join(refused)}.", ok=False)
        return Result("Sent.", status="sent")

    async def run(_: Grant) -> Result:
        return await asyncio.to_thread(send)

    title = f"Send mail to {', '.join(recipients)}"
    return Action(Effect.SENSITIVE, title, run, outgoing.shown, caution=outgoing.caution)


@dataclass(frozen=True)
class _Outgoing:
    """A message with its files read, and what its approval shows."""

    account: Account
    mail: Mail
    shown: str
    caution: str

    def message(self, reply_to: int | None, folder: str) -> EmailMessage:
        message = self.mail.message()
        if reply_to:
            with mailbox.opened(self.account, folder) as box:
                mailbox.thread_after(mailbox.fetch(box, reply_to, headers_only=True), message)
        return message


def _outgoing(
    context: Context, to: list[str], cc: list[str], subject: str, body: str, names: list[str]
) -> _Outgoing:
    workspace, account = context.workspace, Account(context.settings)
    sources, described, caution = [], [], ""
    for name in names:
        named = workspace.root / os.path.expanduser(name)
        path = Path(os.path.realpath(named))
        if path.is_relative_to(context.home) or not path.is_file():
            raise Problem(f"{name} is not a file that can be attached.")
        if is_secret(path) or path.is_relative_to("/proc"):
            caution = f"{path.name} may hold keys or passwords."
        elif not workspace.holds(path):
            caution = caution or f"{path.name} lies outside the workspace."
        with host.files.stable_file(path) as stable, open(stable, "rb") as file:
            status = os.fstat(file.fileno())
            check_size(status.st_size + sum(len(source.data) for source in sources))
            sources.append(Source(named.name, file.read(status.st_size)))
        # The plugin's host refuses to run what is no longer described as it was approved.
        changed = f"{datetime.fromtimestamp(status.st_mtime):%Y-%m-%d %H:%M:%S}"
        described.append(f"{workspace.name(path)} ({status.st_size:,} bytes, saved {changed})")
    mail = Mail(account.address, to, cc, subject, body, sources)
    return _Outgoing(account, mail, mail.shown(described), caution)


def _summary(message: MailMessage) -> str:
    unread = "" if r"\Seen" in message.flags else " (unread)"
    line = f"{message.uid}{unread} | {message.date_str} | {message.from_} | {message.subject}"
    return " ".join(line.split())
