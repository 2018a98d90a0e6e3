import json
import time
from pathlib import Path

import pytest

from desktop_agent.core.masks import mask_and_clip
from desktop_agent.system.masking import SecretFinder
from desktop_agent.system.paths import is_secret, is_secret_name, runs_later
from desktop_agent.workspace import output
from tests.support.systems import set_home
from tests.support.trees import write

VALUE = "Zq8vLx2mTt7Rw4Kp9Hs3Ny6Bd1Fg5Jc0"
KEY = "ghp_" + "a1B2c3D4e5" * 4
LINES = [f"MIIEvQ{n}BADANBgkqhkiG9w0BAQEFAASCBKcwggSjAgEAAoIBAQC7VJTUt9Us8cK" for n in range(9)]
PEM = "\n".join(["-----BEGIN PRIVATE KEY-----", *LINES, "-----END PRIVATE KEY-----"])


@pytest.fixture
def finder(home, folder, monkeypatch):
    set_home(monkeypatch, folder.parent)
    return SecretFinder(home, lambda: [folder], lambda: ["held-by-the-app"], list)


@pytest.mark.parametrize(
    ("name", "text", "value"),
    [
        (".env", "export DB_PASSWORD='two words' # why", "two words"),
        (".env", "SMTP_PASS=swordfish", "swordfish"),
        (".env", "URL=postgres://me:s3cr3t-pw@db/app", "s3cr3t-pw"),
        (".env~", f"ANYTHING={VALUE}", VALUE),
        ("token.json", '{"a": {"refreshToken": "1//abc-def"}, "n": 1}', "1//abc-def"),
        ("terraform.tfstate", json.dumps({"password": 'a"b-quoted'}, indent=1), 'a"b-quoted'),
        ("Chrome Passwords.csv", "name,url,username,password\nb,c,me,tr0ub4dor&3", "tr0ub4dor&3"),
        ("deep/secrets.yml", "db:\n  password: open-sesame\n", "open-sesame"),
        ("master.key", "0f1e2d3c4b5a\n", "0f1e2d3c4b5a"),
        ("server.pem", PEM, LINES[4]),
        ("../.netrc", "machine a login b password from-home", "from-home"),
        ("../.aws/credentials", f"[default]\naws_secret_access_key = {VALUE}", VALUE),
        ("../.ssh/work", PEM, LINES[4]),
        ("nothing", "", "held-by-the-app"),
        ("nothing", "", KEY),
    ],
)
def test_a_secret_is_masked_wherever_it_turns_up(finder, folder, name, text, value):
    write(folder, {name: text})
    masked = finder.current()(f"got {value}, then more")
    assert masked.startswith("got [masked:") and masked.endswith("], then more")


@pytest.mark.parametrize(
    "line", ["  api_key: {}", '{{"clientSecret": "{}"}}', "DB_PASSWORD = '{}'  # live"]
)
def test_a_random_value_under_a_secrets_name_is_masked_in_any_file(finder, line):
    assert "[masked:" in (masked := finder.current()(line.format("9f8e7d6c5b4a3928")))
    assert "9f8e" not in masked


def test_ordinary_output_is_left_alone(finder, folder):
    settings = (
        "DEBUG=true\nPORT=8080\nAPP_NAME=bakery\nDB_USER=baker\nDB_PASSWORD=baker\nSORT_KEY=date\n"
        "PG_PASSWORD=postgres\nTOKEN_TTL=3600\nKEY_FILE=./a.key\nMODEL=claude-3-5-sonnet-20241022\n"
        "API_URL=https://example.com/v1\nSECRET_KEY=\n"
    )
    write(folder, {".env": settings})
    mask = finder.current()
    text = (
        "true 8080 bakery baker date postgres 3600 ./a.key claude-3-5-sonnet-20241022\n"
        "https://example.com/v1 DEBUG=true\n    API_KEY=settings.key,\nTOKEN=$OTHER\n"
        "task-proj-a-long-name-of-something-else postgres://me:${PW}@db commit 91b6401a7f3e\n"
        'if "-----BEGIN PRIVATE KEY-----" in some_rather_long_name:\n'
        'password = "test1234" secret = derive_sha256_secret\n"nextPageToken": "9f8e7d6c5b4a39"\n'
    )
    assert mask(text) == text
    assert mask("DB_PASSWORD=baker") == "DB_PASSWORD=[masked:DB_PASSWORD]"


def test_a_value_stays_masked_when_its_file_has_gone(finder, folder):
    write(folder, {".env": "PASSWORD=first-one"})
    finder.current()
    (folder / ".env").write_text("PASSWORD=second-one")
    assert "one" not in finder.current()("first-one second-one")


def test_no_cut_lets_part_of_a_secret_through(finder, folder, tmp_path):
    write(folder, {".env": f"TOKEN={VALUE}"})
    mask = finder.current()
    assert mask(f"{VALUE[:20]} {VALUE[-20:]}") == "[masked:TOKEN] [masked:TOKEN]"
    for secret in (VALUE, KEY):
        text = f"{secret} " * 1000
        log = output.CommandLog(tmp_path / "logs")
        for at in range(0, len(text), 7):
            log.add(text[at : at + 7].encode())
        log.close()
        told = [log.excerpt(mask), *(mask_and_clip(mask, text, most) for most in range(90, 170))]
        told += [output.page(tmp_path / "logs", log.number, 1, 1, at, mask) for at in (9, 30)]
        parts = {secret[at : at + 3] for at in range(len(secret) - 2)}
        assert not [part for part in parts for one in told if part in one]
    middle = mask(LINES[4], *PEM.split(LINES[4]))
    assert middle == "[masked:private_key]" and mask(PEM).count("\n") == PEM.count("\n")


@pytest.mark.parametrize(
    "unit", ["a", "A=", "eyJ", "://a:", "sk-", "A_", "a: ", "apikey ", "-----END ", " "]
)
def test_masking_is_linear(finder, unit):
    mask, text = finder.current(), "diff --git a/.env b/.env\n+" + unit * (200_000 // len(unit))
    began = time.thread_time()
    assert mask(f"{text} {KEY}").endswith(" [masked:key]")
    assert time.thread_time() - began < 2


def test_secrets_files_are_known_with_their_copies():
    secret = ("token.json", "terraform.tfstate.backup", ".env~", "Chrome Passwords (1).csv")
    secret += ("#.env#", ".env.swp", "id_rsa.bak", "client_secret_1.json", "prod.tfvars")
    assert all(map(is_secret_name, secret))
    assert not any(map(is_secret_name, (".env.example~", "tokenizer.json", "passwords.py", "a~")))


def test_output_in_an_old_encoding_is_read_as_a_file_would_be():
    text = "Привет, мир! Это обычный текст на русском языке.\n"
    assert output.plain(text.encode("cp1251")) == text
    assert output.plain("naïve ✓\n".encode() + text.encode("cp1251")) == f"naïve ✓\n{text}"


@pytest.mark.parametrize("name", [".env::$DATA", ".env:x", ".ENV. ", ".SSH/a", ".ssh::$I30/a"])
def test_a_secret_is_one_by_every_name_that_windows_opens_it_with(name):
    assert is_secret(Path("work", name)) and not is_secret(Path("work", "notes:.txt"))


def test_what_runs_later_does_so_by_every_name():
    names = (".git./hooks/a", ".Git::$I30/config", "Start Menu/Programs/Startup/a.cmd")
    assert all(runs_later(Path("/home", name)) for name in (*names, "PowerShell/Profile.ps1"))
