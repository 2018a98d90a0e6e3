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

from desktop_agent.core.errors import Problem
from tests.support.chat import NO, YES, until, using
from tests.support.plugins import prepared, put, row, source, used

ME, PASSWORD = "me@example.org", 'open "sesame"'


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def letter(sender, subject, body, subtype="plain"):
    message = EmailMessage(policy.SMTP)
    message["From"], message["To"], message["Subject"] = sender, ME, subject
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
                    letter("club@example.org", "Grüße", "<p>Meet at <b>noon</b></p>", "html"),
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
