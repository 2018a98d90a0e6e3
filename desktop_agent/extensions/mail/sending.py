"""Sends a message through SMTP."""

import smtplib
from base64 import b64encode
from email.message import EmailMessage

from httpx2 import create_ssl_context  # which finds the certificates in a frozen build too

from desktop_agent.core.errors import Problem
from desktop_agent.extensions.mail.account import SECONDS, THIS_COMPUTER, Account


def send(account: Account, message: EmailMessage, recipients: list[str]) -> list[str]:
    """Returns the recipients that the server refused, if it took the message for others."""
    host, port = account.server("smtp", 587)
    tls = create_ssl_context()
    try:
        server: smtplib.SMTP
        if port == 465:
            server = smtplib.SMTP_SSL(host, port, "localhost", timeout=SECONDS, context=tls)
        else:
            server = smtplib.SMTP(host, port, "localhost", timeout=SECONDS)
        with server:
            if port != 465 and host not in THIS_COMPUTER:
                server.starttls(context=tls)
            _log_in(server, account.user, account.password)
            return list(server.send_message(message, account.address, recipients))
    except smtplib.SMTPAuthenticationError as error:
        said = error.smtp_error
        text = said.decode(errors="replace") if isinstance(said, bytes) else said
        raise account.refusal("smtp", f"{error.smtp_code} {text}") from None
    except OSError as error:
        raise Problem(f"The message could not be sent through {host}: {error}.") from None


def _log_in(server: smtplib.SMTP, user: str, password: str) -> None:
    if (user + password).isascii():
        server.login(user, password)
        return
    server.ehlo_or_helo_if_needed()  # smtplib's own login takes only ASCII
    given = b64encode(f"\0{user}\0{password}".encode()).decode()
    code, said = server.docmd("AUTH", f"PLAIN {given}")
    if code != 235:
        raise smtplib.SMTPAuthenticationError(code, said)
