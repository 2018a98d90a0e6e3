"""A mailbox through IMAP: searching it, reading it, and saving drafts in it."""

import imaplib
import re
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import date
from email.message import EmailMessage
from typing import Any

from httpx2 import create_ssl_context  # which finds the certificates in a frozen build too
from imap_tools import AND, BaseMailBox, MailBox, MailBoxStartTls, MailBoxUnencrypted, MailMessage
from imap_tools.errors import ImapToolsError, MailboxFolderSelectError, MailboxLoginError

from desktop_agent.core.errors import Problem
from desktop_agent.documents.making.mail import one_line
from desktop_agent.extensions.mail.account import SECONDS, THIS_COMPUTER, Account

MOST_SCANNED = 500  # messages, where the server cannot search for the text
SCANNED_BYTES = 100_000  # of each
BATCH = 50
# For servers that do not mark their folder of drafts.
_DRAFTS = (
    "drafts",
    "draft",
    "entwürfe",
    "brouillons",
    "borradores",
    "bozze",
    "concepten",
    "草稿箱",
)


@dataclass(frozen=True)
class Query:
    text: str = ""
    sender: str = ""
    unread: bool = False
    since: date | None = None
    before: date | None = None


@contextmanager
def opened(account: Account, folder: str | None, readonly: bool = True) -> Iterator[BaseMailBox]:
    host, port = account.server("imap", 993)
    one_line(folder or "")
    try:
        box: BaseMailBox
        if port != 993 and host in THIS_COMPUTER:
            box = MailBoxUnencrypted(host, port, SECONDS)
        else:
            kind = MailBox if port == 993 else MailBoxStartTls
            box = kind(host, port, SECONDS, ssl_context=create_ssl_context())
        try:
            _log_in(box, account)
            if folder is not None:
                _select(box, folder, readonly)
            yield box
        finally:
            with suppress(OSError, imaplib.IMAP4.error):
                box.client.logout()
    except (OSError, imaplib.IMAP4.error, ImapToolsError) as error:
        if "authenticated but not connected" in _said(error):
            raise account.refusal("imap", _said(error)) from None
        raise Problem(
            f"The mailbox at {host} cannot be used: {_said(error).rstrip('.')}."
        ) from None


def search(box: BaseMailBox, query: Query, most: int) -> tuple[list[MailMessage], str]:
    """The newest matches, and a sentence if not all messages could be searched."""
    texts = {"text": one_line(query.text), "from_": one_line(query.sender)}
    foreign = {name: text for name, text in texts.items() if not text.isascii()}
    given = texts | {"date_gte": query.since, "date_lt": query.before}
    plain: dict[str, Any] = {name: v for name, v in given.items() if v and name not in foreign}
    # With no CHARSET: Exchange refuses any search that names UTF-8.
    uids = box.uids(AND(all=True, seen=False if query.unread else None, **plain), None)
    uids, note = sorted(uids, key=int, reverse=True), ""
    try:
        for name, text in foreign.items():
            matching = _search_in_utf8(box, name.strip("_").upper(), text)
            uids = [uid for uid in uids if uid in matching]
    except imaplib.IMAP4.error:
        uids, note = _scan(box, uids, foreign, most)
    options: dict[str, Any] = {"mark_seen": False, "headers_only": True, "bulk": True}
    found = list(box.fetch(uid_list=uids[:most], **options)) if uids else []
    return sorted(found, key=lambda message: -int(message.uid or 0)), note


def existing(box: BaseMailBox, id: int) -> str:
    if id < 1 or not box.uids(f"UID {id}", None):
        raise Problem(f"There is no message {id}.")
    return str(id)


def fetch(box: BaseMailBox, id: int, *, headers_only: bool = False) -> MailMessage:
    return next(box.fetch(uid_list=[existing(box, id)], mark_seen=False, headers_only=headers_only))


def body_text(message: MailMessage) -> str:
    if message.text or not message.html:
        return message.text.replace("\r\n", "\n")
    from trafilatura import html2txt

    return str(html2txt(f"<html><body>{message.html}</body></html>"))


def thread_after(original: MailMessage, reply: EmailMessage) -> None:
    """Have mail programs show `reply` as an answer to `original`."""

    def ids(header: str) -> list[str]:
        return re.findall(r"<[!-;=@-~]+>", " ".join(map(str, original.obj.get_all(header, ()))))

    if own := ids("message-id")[:1]:
        reply["In-Reply-To"] = own[0]
        reply["References"] = " ".join((*ids("references")[-20:], *own))


def save_draft(box: BaseMailBox, message: EmailMessage) -> str:
    """Returns the name of the folder that it went into."""
    folders = box.folder.list()
    marked = [each.name for each in folders if r"\drafts" in map(str.lower, each.flags)]
    named = [
        each.name for each in folders if re.sub(r"\Ainbox[./]", "", each.name.lower()) in _DRAFTS
    ]
    if not (folder := next(iter(marked + named), "")):
        box.folder.create(folder := "Drafts")
    box.append(message.as_bytes(), folder, flag_set=[r"\Draft", r"\Seen"])
    return folder


def _log_in(box: BaseMailBox, account: Account) -> None:
    user, password, client = account.user, account.password, box.client
    try:
        (box.login if (user + password).isascii() else box.login_utf8)(user, password, None)
    except (MailboxLoginError, imaplib.IMAP4.error) as error:
        greeting = " ".join((client.welcome.decode(errors="replace"), *client.capabilities))
        raise account.refusal("imap", _said(error), greeting) from None


def _select(box: BaseMailBox, folder: str, readonly: bool) -> None:
    try:
        box.folder.set(folder, readonly)
    except MailboxFolderSelectError:
        names = ", ".join(each.name for each in box.folder.list()[:50])
        raise Problem(f"There is no mail folder named {folder}. There are: {names}.") from None


def _search_in_utf8(box: BaseMailBox, key: str, text: str) -> set[str]:
    client: Any = box.client
    client.literal = text.encode(errors="replace")  # the only form in which IMAP takes it
    status, lines = client.uid("SEARCH", "CHARSET", "UTF-8", key)
    if status != "OK":
        raise imaplib.IMAP4.error(status)
    return set((lines[0] or b"").decode().split())


def _scan(
    box: BaseMailBox, uids: list[str], wanted: dict[str, str], most: int
) -> tuple[list[str], str]:
    """Search the newest of these messages on this computer."""
    part = f"[]<0.{SCANNED_BYTES}>" if "text" in wanted else "[HEADER]"
    found: list[str] = []
    for start in range(0, min(len(uids), MOST_SCANNED), BATCH):
        _, lines = box.client.uid(
            "FETCH", ",".join(uids[start : start + BATCH]), f"(UID BODY.PEEK{part})"
        )
        for at, line in enumerate(lines):
            if isinstance(line, tuple):
                message = MailMessage(
                    [line, *(n for n in lines[at + 1 : at + 2] if type(n) is bytes)]
                )
                found += [message.uid] if message.uid and _matches(message, wanted) else []
        if len(found) >= most:
            break
    note = (
        f"This server cannot search for such letters, so only the newest {MOST_SCANNED} of "
        f"{len(uids):,} messages were searched. Give `before` for older ones."
    )
    return sorted(found, key=int, reverse=True), note * (
        len(found) < most and len(uids) > MOST_SCANNED
    )


def _matches(message: MailMessage, wanted: dict[str, str]) -> bool:
    def folded(text: str) -> str:
        return " ".join(unicodedata.normalize("NFKC", text).casefold().split())

    sender = message.from_values.full if message.from_values else ""
    people = (each.full for each in (*message.to_values, *message.cc_values))
    whole = " ".join((sender, *people, message.subject, body_text(message)))
    return all(
        folded(text) in folded(whole if name == "text" else sender) for name, text in wanted.items()
    )


def _said(error: Exception) -> str:
    """The server's own words."""
    _, lines = getattr(error, "command_result", (None, ()))
    words = (line.decode(errors="replace") for line in lines if isinstance(line, bytes))
    return " ".join(words) or str(error)
