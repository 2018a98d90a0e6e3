import asyncio
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from desktop_agent.core.errors import Problem
from desktop_agent.extensions.mcp import secrets
from desktop_agent.extensions.mcp.config import entries, parse_entry
from tests.support.mcp import Vault

ENTRY = '{"command": "run", "args": ["-y", "thing"]}'
RANDOM = "x7Kq9ZpL2mVt8RwY4nBc"


@pytest.mark.parametrize(
    "text",
    [
        '{"mcpServers": {"a": ENTRY}, "theme": "dark"}',
        '\ufeff{"servers": {"a": ENTRY}, "inputs": []}',
        '{"mcp": {"servers": {"a": ENTRY}}}',
        '{"context_servers": {"a": ENTRY}}',
        '{"a": ENTRY}',
        '"a": ENTRY,',
        '// mine\n"mcpServers": {"a": ENTRY} // end',
        '```json\n{"mcpServers": {/* one */ "a": ENTRY,},}\n```',
        '{"a": {"command": "run -y thing"}}',
    ],
)
def test_json_is_taken_as_people_paste_it(text):
    ((name, entry),) = entries(text.replace("ENTRY", ENTRY)).items()
    assert (name, parse_entry(name, entry).command) == ("a", ("run", "-y", "thing"))


@pytest.mark.parametrize(
    ("entry", "sse", "disabled"),
    [
        ({"url": "http://127.0.0.1/sse?v=1"}, True, False),
        ({"url": "http://127.0.0.1/sse", "type": "http"}, False, False),
        ({"url": "http://127.0.0.1/a", "transport": "sse"}, True, False),
        ({"url": "http://127.0.0.1/a", "enabled": False}, False, True),
    ],
)
def test_other_programs_words_keep_their_meaning(entry, sse, disabled):
    stored = parse_entry("a", parse_entry("a", entry).entry())
    assert (stored.sse, stored.disabled) == (sse, disabled)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("hello", "not valid JSON"),
        ('// mine\n{"a', "JSON: it goes wrong at line 2, column 4.$"),
        ("[" * 50_000, "nested"),
        (ENTRY, "must name each server"),
        ('{"a": {}}', "needs a"),
        ('{"a": {"command": "x", "args": "-y"}}', "must be a list"),
        ('{"a": {"command": "x", "env": {"A": []}}}', "not text"),
        ('{"a": {"url": "file:///x"}}', "must start with http"),
        ('{"a": {"url": "http://[x"}}', "malformed"),
        ('{"a": {"command": "x", "timeout": 0}}', "above 0"),
        ('{"a": {"command": "x", "env": {"KEY": "${input:key}"}}}', "value itself"),
        ('{"a": {"command": "x", "env": {"KEY": "${keyring:0a1b}"}}}', "value itself"),
    ],
    ids=lambda text: text[:40],
)
def test_bad_json_is_refused_with_its_cause(text, cause):
    with pytest.raises(Problem, match=cause):
        [secrets.extract(parse_entry(*pair)) for pair in entries(text).items()]


@pytest.mark.parametrize(
    ("entry", "secret"),
    [
        ({"env": {"GITHUB_PAT": "hunter2"}}, "hunter2"),
        ({"env": {"PGPASSWORD": "hunter2"}}, "hunter2"),
        ({"env": {"PASSWORD": "a${b"}}, "a${b"),
        ({"env": {"ANYTHING": f"sk-{RANDOM}"}}, f"sk-{RANDOM}"),
        ({"env": {"DB": "postgres://me:hun@ter2@db/x"}}, "hun@ter2"),
        ({"env": {"HEADERS": '{"Authorization": "Bearer hunter2"}'}}, "hunter2"),
        ({"args": ["--api-key", "hunter2"]}, "hunter2"),
        ({"args": ["--token=hunter2"]}, "hunter2"),
        ({"args": ["--header", "Authorization: Bearer hunter2"]}, "hunter2"),
        ({"url": "https://a.example/mcp?apiKey=hunter2&v=1"}, "hunter2"),
        ({"url": f"https://a.example/s/{RANDOM}/mcp"}, RANDOM),
        ({"url": "https://a.example", "headers": {"X-Api-Key": "hunter2"}}, "hunter2"),
    ],
)
async def test_secrets_are_found_wherever_they_stand(entry, secret):
    original = parse_entry("a", entry if "url" in entry else {"command": "x"} | entry)
    stored, found = secrets.extract(original)
    assert list(found.values()) == [secret]
    assert secret not in json.dumps(stored.entry()) + secrets.shown(original)
    assert await secrets.resolve(stored, Vault(found)) == (original, {secret})


def test_ordinary_values_stay_in_the_file():
    env = {"TZ": "Europe/Oslo", "MAX_TOKENS": "4096", "KEY_FILE": "/k", "TOKEN": "${env:T}"}
    words = ["-e", "GITHUB_TOKEN", "@scope/server-sequential-thinking@2025.1", f"/data/{RANDOM}"]
    original = parse_entry(
        "a", {"command": "npx", "args": [*words, "--no-auth", "--x"], "env": env}
    )
    assert secrets.extract(original) == (original, {})


PIECES = st.sampled_from(["key", "=", ": ", "Bearer ", "://", "@", ":", "&", '"', " ", "a", RANDOM])


@given(st.sampled_from(["KEY", "OTHER"]), st.lists(PIECES).map("".join))
def test_any_value_comes_back_from_the_file_as_it_was(name, value):
    original = parse_entry("a", {"command": "x", "args": [value], "env": {name: value}})
    stored, found = secrets.extract(original)
    reread = parse_entry("a", json.loads(json.dumps(stored.entry())))
    assert asyncio.run(secrets.resolve(reread, Vault(found)))[0] == original
