"""Reads MSG, the file in which Outlook saves a message."""

from email import policy

from oxmsg import Message

from desktop_agent.documents.content import Content, Section
from desktop_agent.documents.notation import unread
from desktop_agent.documents.readers import File, Inner, Reading, read_inner
from desktop_agent.documents.readers.html import stored_pictures, visible_text
from desktop_agent.documents.readers.mail import HEADERS


def read(file: File) -> Reading:
    message = Message.load(file.path)
    # Only a message that was received has its headers.
    received = {
        name.title(): str(policy.default.header_fetch_parse(name, value))
        for name, value in message.message_headers.items()
    }
    recipients = ", ".join(f"{r.name} <{r.email_address}>" for r in message.recipients)
    headers = {"From": message.sender, "To": recipients, "Date": message.sent_date, **received}
    headers["Subject"] = message.subject
    head = "\n".join(f"{name}: {headers[name]}" for name in HEADERS if headers.get(name))
    if html := message.html_body:
        body = visible_text(html, stored_pictures(file))
    else:
        body = (message.body or unread("the body, if it has one")).replace("\r\n", "\n").strip()
    files = []
    for attachment in message.attachments:
        name = attachment.file_name or "unnamed"
        if attachment.attached_by_value:
            files.append(Inner(name, attachment.file_bytes or b""))
        else:
            body += f"\n{unread(f'attached message or link ({name})')}"
    attached = yield from read_inner(file, "attachment", files)
    return Content([Section(f"{head}\n\n{body}\n\n"), *attached.sections], attached.unread)
