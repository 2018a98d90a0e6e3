"""A mail account's settings, and why its servers refuse to let it in."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import urlsplit

from desktop_agent.core.errors import Problem
from desktop_agent.core.text import headline
from desktop_agent.documents.making.mail import one_line
from desktop_agent.extensions.mail import providers

SECONDS = 30
THIS_COMPUTER = ("localhost", "127.0.0.1", "::1")  # the only servers that may go without TLS

_NO_PASSWORDS = re.compile(r"(?i)basic ?auth\w* ?(is )?(disabled|blocked)|5\.7\.139")


@dataclass(frozen=True)
class Account:
    settings: Mapping[str, str]

    @property
    def address(self) -> str:
        return self.settings["address"]

    @property
    def user(self) -> str:
        return one_line(self.settings["user"] or self.address)

    @property
    def password(self) -> str:
        given = self.settings["password"]
        # Google shows an app password in groups of four, and copying brings the gaps along.
        at_google = providers.of_settings(self.settings) is providers.providers()["Gmail"]
        given = "".join(given.split()) if at_google else given.strip("\r\n")
        if re.search("[\r\n\0]", given):
            raise Problem("The mail password has a line break in it. Enter it again.")
        return given

    def server(self, kind: str, usual_port: int) -> tuple[str, int]:
        text = self.settings[kind]
        with suppress(ValueError):
            if (parts := urlsplit(f"//{text.strip()}")).hostname and not parts.path:
                return parts.hostname, parts.port or usual_port
        raise Problem(f"{text} is not a server's name, such as mail.example.org:{usual_port}.")

    def refusal(self, kind: str, said: str, greeting: str = "") -> Problem:
        """Why a login failed, from what the server said to it, and of itself beforehand."""
        host, microsoft = self.server(kind, 1)[0], providers.providers()["Microsoft"]
        provider = providers.by_server(self.settings[kind])
        exchange = "microsoft exchange" in greeting.lower()
        if "SmtpClientAuthentication is disabled" in said:
            cause = f"Sending through {host} (SMTP AUTH) is switched off by your administrator."
        elif "authenticated but not connected" in said:
            cause = f"{host} took the password, but IMAP is switched off for this mailbox."
        elif (
            provider is microsoft
            or _NO_PASSWORDS.search(said)
            or (exchange and "XOAUTH2" in greeting)
        ):
            cause = microsoft.advice
        elif "LOGINDISABLED" in greeting:
            cause = f"{host} takes no password on this connection. Try port 993."
        elif re.search(r"\[(UNAVAILABLE|INUSE|LIMIT)\]|\A4\d\d ", said):
            cause = f"{host} lets nobody in just now. Try again later."
        else:
            cause = f"{host} refused the user name or the password."
            if exchange:
                cause += " Exchange also does so if IMAP is off for you, or it wants DOMAIN\\name."
            elif provider:
                cause += f" {provider.advice} {provider.link}".rstrip()
        said = said.replace(self.password, "…") if len(self.password) > 3 else said
        return Problem(f"{cause} The server said: {headline(said, 300)}")
