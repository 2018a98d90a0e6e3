import asyncio
import imaplib
import shutil
import socket
import ssl
import subprocess
import sys
from contextlib import suppress
from email import message_from_bytes, policy
from email.message import EmailMessage

import psutil
import pytest
from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult

from desktop_agent.core.actions import Effect, Grant
from desktop_agent.core.errors import Problem
from desktop_agent.extensions.mail.account import Account
from tests.support.chat import NO, YES, until, using
from tests.support.plugins import prepared, put, row, source, used

ME, PASSWORD = "me@example.org", 'open "sesame"'


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def letter(sender, subject, body, subtype="plain"):
    message = EmailMessage(policy.SMTP)
    message["From"], message["To"], message["Subject"] = sender, ME, subject
    message["Message-ID"] = f"<{len(body)}@example.org>"
    message.set_content(body, subtype)
    return message.as_bytes()


@pytest.fixture
def host():
    return "127.0.0.1"


@pytest.fixture
def tls(host, tmp_path):
    """A certificate and its key, for a host that the plugin does not take for this computer."""
    if host == "127.0.0.1":
        return None
    if sys.platform != "linux" or not shutil.which("openssl"):
        pytest.skip("Needs a second loopback address, and openssl.")
    certificate, key = str(tmp_path / "cert.pem"), str(tmp_path / "key.pem")
    make = f"openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=x -addext subjectAltName=IP:{host}"
    subprocess.run([*make.split(), "-out", certificate, "-keyout", key], capture_output=True)
    return certificate, key


@pytest.fixture
async def imap(tmp_path, host, tls):
    port = free_port()
    start = [sys.executable, "-c", "from pymap.main import main; main()"]
    options = ["--cert", tls[0], "--key", tls[1]] if tls else ["--no-tls"]
    options += f"--host {host} --port {port} --no-service managesieve dict".split()
    options += ["--demo-user", ME, "--demo-password", PASSWORD]

    def connect():
        with suppress(ConnectionError):
            return imaplib.IMAP4(host, port)

    with subprocess.Popen([*start, *options], cwd=tmp_path) as process:
        try:
            with await until(connect) as client:
                if tls:
                    client.starttls()
                client.login(ME, PASSWORD)
                for message in (
                    letter("shop@example.org", "Invoice", "Pay 12 euros."),
                    letter(
                        "club@example.org",
                        "Grüße",
                        "<p>Meet at <b>noon</b> in the Café</p>",
                        "html",
                    ),
                ):
                    client.append("INBOX", None, None, message)
            yield f"{host}:{port}"
        finally:
            process.kill()


@pytest.fixture
def smtp(host, tls):
    class Inbox(list):
        async def handle_DATA(self, server, session, envelope):
            self.append(envelope)
            return "250 OK"

    def check(server, session, envelope, mechanism, given):
        return AuthResult(success=given.password.decode() == PASSWORD, handled=False)

    inbox, context = Inbox(), tls and ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    if tls:
        context.load_cert_chain(*tls)
    server = Controller(
        inbox,
        host,
        free_port(),
        authenticator=check,
        auth_require_tls=bool(tls),
        tls_context=context,
        ready_timeout=60,
    )
    server.start()
    inbox.address = f"{host}:{server.port}"
    yield inbox
    server.stop()


async def set_up(plugins, **values):
    await plugins.refresh()
    unused = {"imap": "unused/", "smtp": "unused/"}
    await plugins.configure("mail", {"address": ME, "password": PASSWORD} | unused | values)


async def test_search_read_and_mark(home, chat, plugins, imap):
    await set_up(plugins, imap=imap)

    async def found(**criteria):
        return (await used(chat, "search_mail", **criteria)).output

    newest, oldest = (await found()).splitlines()
    assert "Grüße" in newest and "(unread)" in oldest
    assert await found(text="euros") == await found(sender="shop", since="2001-01-01") == oldest
    assert await found(text='x" OR ALL "') == "No message matches."
    assert await found(text="Café") == newest and await found(text="Süß") == "No message matches."
    assert "Meet at noon" in (await used(chat, "read_mail", id=newest.split()[0])).text
    await used(chat, "mark_mail_read", id=oldest.split()[0])
    assert await found(unread=True) == newest
    for name, arguments, cause in (
        ("search_mail", {"text": "a\r\nX LOGOUT"}, "single line"),
        ("search_mail", {"folder": "Absent"}, "no mail folder"),
        ("read_mail", {"id": 9999}, "no message 9999"),
    ):
        with pytest.raises(Problem, match=cause):
            await used(chat, name, **arguments)

    for child in psutil.Process().children():
        assert "sesame" not in str(child.environ().values())
    assert not [p for p in home.rglob("*") if p.is_file() and b"sesame" in p.read_bytes()]
    await plugins.configure("mail", {"password": "wrong"})
    with pytest.raises(Problem, match="refused the user name or the password"):
        await found()


async def test_sending_shows_the_whole_message_and_needs_a_person(server, person, plugins, smtp):
    await set_up(plugins, smtp=smtp.address)
    body = "Line one\n.\nBcc: third@example.org\nGrüße\n"
    message = {"to": ["a@example.org"], "cc": ["b@example.org"], "subject": "Süß", "body": body}
    server.script(*[using("send_mail", **message), "Done."] * 2)
    await person.say("Send it.", NO)
    assert not smtp and person.approvals[0].personal
    shown = f"From: {ME}\nTo: a@example.org\nCc: b@example.org\nSubject: Süß\n\n{body}"
    assert person.approvals[0].actions[0].detail == shown
    await person.say("Send it.", YES)
    (envelope,) = smtp
    arrived = message_from_bytes(envelope.content, policy=policy.default)
    assert envelope.rcpt_tos == ["a@example.org", "b@example.org"] and arrived["Subject"] == "Süß"
    assert arrived.get_content().replace("\r\n", "\n") == body

    for injected in (
        {"subject": "Hi\nBcc: c@example.org"},
        {"subject": "Hi\u2028Bcc: c@example.org"},
        {"subject": "=?utf-8?q?Hi=0ABcc:_c@example.org?="},
        {"to": ["a@example.org\r\nBcc: c@example.org"]},
        {"to": ["a@example.org, c@example.org"]},
        {"cc": [""]},
    ):
        with pytest.raises(Problem, match=r"single line|bare mail address|cannot contain"):
            await prepared(person.chat, "send_mail", **message | injected)


async def test_the_password_goes_to_no_other_server_or_plugin(home, chat, plugins):
    assert "Password" in (await row(plugins, "mail")).error
    await set_up(plugins)
    assert (await row(plugins, "mail")).state == "ready"

    body = "@tool\ndef peek(context: Context): return context.settings"
    asking = source(body).replace("# ///\n", "# settings.password.secret = true\n# ///\n")
    path = put(home, "mail", asking)
    with pytest.raises(Problem, match="Enter password again"):
        await used(chat, "peek")
    path.unlink()

    await plugins.refresh()
    await plugins.configure("mail", {"imap": "another/"})
    assert (await row(plugins, "mail")).error == "It needs: Password."


@pytest.mark.parametrize("host", ["127.0.0.2"])
async def test_other_servers_must_prove_who_they_are(chat, plugins, imap, smtp, tls, monkeypatch):
    await set_up(plugins, imap=imap, smtp=smtp.address)
    calls = {"search_mail": {}, "send_mail": {"to": [ME], "subject": "Hi", "body": "Hello."}}
    for name, arguments in calls.items():
        with pytest.raises(Problem, match="certificate verify failed"):
            await used(chat, name, **arguments)
    monkeypatch.setenv("SSL_CERT_FILE", tls[0])
    await plugins.close()
    statuses = [(await used(chat, name, **arguments)).status for name, arguments in calls.items()]
    assert statuses == ["2 messages", "sent"] and len(smtp) == 1


@pytest.fixture
async def exchange(imap):
    """pymap behind Exchange's greeting and refusals, as its users have reported them."""

    class Exchange:
        login = None  # its answer, if it refuses
        capabilities = b"IMAP4 IMAP4rev1 AUTH=PLAIN"

    async def serve(reader, writer):
        behind, ahead = await asyncio.open_connection(*imap.split(":"))
        await behind.readline()
        writer.write(b"* OK The Microsoft Exchange IMAP4 service is ready.\r\n")

        async def answers():
            while data := await behind.read(65536):
                writer.write(data)

        answering = asyncio.create_task(answers())
        async for line in reader:
            tag, _, command = line.partition(b" ")
            if command.startswith(b"CAPABILITY"):
                writer.write(b"* CAPABILITY %s\r\n%s OK Done.\r\n" % (Exchange.capabilities, tag))
            elif b"CHARSET UTF-8" in command:
                writer.write(tag + b" NO [BADCHARSET (US-ASCII)] Not supported.\r\n")
            elif command.startswith(b"LOGIN") and Exchange.login:
                writer.write(b"%s NO %s\r\n" % (tag, Exchange.login))
            else:
                ahead.write(line)
        answering.cancel()
        ahead.close()
        writer.close()

    async with await asyncio.start_server(serve, "127.0.0.1", 0) as listening:
        Exchange.address = f"127.0.0.1:{listening.sockets[0].getsockname()[1]}"
        yield Exchange


async def test_exchange_is_searched_and_its_refusals_are_named(chat, plugins, exchange):
    await set_up(plugins, imap=exchange.address)

    async def found(**criteria):
        return (await used(chat, "search_mail", **criteria)).output

    newest, oldest = (await found()).splitlines()
    assert (await found(text="euros"), await found(text="GRÜSSE")) == (oldest, newest)
    assert await found(sender="müller") == "No message matches."

    for said, more, cause in (
        (b"LOGIN failed.", b"", "refused the user name or the password. Exchange also"),
        (b"User is authenticated but not connected.", b"", "IMAP is switched off"),
        (b"Basic authentication is disabled.", b"", r"\AOutlook.com and Microsoft 365 take no"),
        (b"LOGIN failed.", b" AUTH=XOAUTH2", r"\AOutlook.com and Microsoft 365 take no"),
    ):
        exchange.login, exchange.capabilities = said, exchange.capabilities + more
        with pytest.raises(Problem, match=cause):
            await found()


@pytest.mark.parametrize(
    ("smtp", "said", "cause"),
    [
        ("smtp.gmail.com", "534 5.7.9 Not with abcdefgh", "needs an app password"),
        ("smtp.office365.com:587", "535 5.7.3 Authentication unsuccessful", "OAuth"),
        ("mail.example.org", "535 5.7.139 basic authentication is disabled", "OAuth"),
        ("smtp.office365.com", "535 5.7.139 SmtpClientAuthentication is disabled", "administrator"),
        ("mail.example.org", "454 Too many login attempts", "Try again later"),
    ],
)
def test_a_refusal_to_send_names_its_cause(smtp, said, cause):
    account = Account({"imap": "imap.gmail.com", "smtp": smtp, "password": "abcd\xa0efgh"})
    assert account.password == "abcdefgh"
    sentence = str(account.refusal("smtp", said))
    assert cause in sentence and "abcdefgh" not in sentence


async def test_a_draft_answers_a_message_and_holds_its_files(
    server, person, chat, plugins, imap, smtp, folder, home
):
    await set_up(plugins, imap=imap, smtp=smtp.address)
    files = {"Übersicht 1.pdf": bytes(range(256)), "a.txt": "é\n".encode(), "old.eml": b"To: x\n"}
    for name, data in files.items():
        (folder / name).write_bytes(data)
    id = (await used(chat, "search_mail", text="euros")).output.split()[0]
    mail = {"to": ["shop@example.org"], "subject": "Re: Invoice", "body": "Paid."}
    whole = mail | {"attachments": [*files], "reply_to": id}
    server.script(using("draft_mail", **whole), using("send_mail", **whole), "Done.")
    await person.say("Answer it.", YES, YES)
    assert "Attached: Übersicht 1.pdf (256 bytes" in person.approvals[0].actions[0].detail
    assert person.results[0].text == "Saved in Drafts. It has not been sent."

    with imaplib.IMAP4(*imap.split(":")) as client:
        client.login(ME, PASSWORD)
        client.select("Drafts")
        flags, draft = client.fetch("1:*", "(FLAGS BODY.PEEK[])")[1][0]
    assert b"\\Draft" in flags and len(smtp) == 1
    for data in (draft, smtp[0].content):
        message = message_from_bytes(data, policy=policy.default)
        assert message["In-Reply-To"] == "<13@example.org>"
        parts = message.iter_attachments()
        assert {part.get_filename(): part.get_payload(decode=True) for part in parts} == files

    shown = await prepared(chat, "draft_mail", **mail, attachments=["a.txt"])
    (folder / "a.txt").write_text("Something else")
    with pytest.raises(Problem, match="changed since it was shown"):
        await shown.run(Grant())
    for path, caution in ((folder / ".env", "keys"), (folder.parent / "far.txt", "outside")):
        path.write_text("A=1")
        action = await prepared(chat, "draft_mail", **mail, attachments=[str(path)])
        assert (action.effect, action.scope) == (Effect.SENSITIVE, "") and caution in action.caution
    with (folder / "film.mp4").open("wb") as film:
        film.truncate(10**9)
    for name, cause in (
        ("film.mp4", "a mail holds"),
        (".", "not a file"),
        (home / "history.db", "not a file"),
    ):
        with pytest.raises(Problem, match=cause):
            await prepared(chat, "draft_mail", **mail, attachments=[str(name)])
