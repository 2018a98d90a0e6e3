"""A visit to each front end as its own process: a command that prints its environment is approved,
and then the server repeats the key in an error. Each visit returns all that the person was shown.
"""

import asyncio
import os
import re
import subprocess
import sys
from contextlib import asynccontextmanager
from pathlib import Path

import aiohttp
import httpx2

from tests.support.chat import CLI, cli, commands
from tests.support.server import Error
from tests.support.telegram import Account, BotApi
from tests.support.terminal import PROMPT, terminal

REFUSED = "is wrong"
PROGRAM = """
import asyncio
from desktop_agent import Agent

async def main():
    files = {name: f"python-{name}" for name in ("save_file", "transcript_file", "log_file")}
    async with Agent(model="mock", approve=lambda _: True, log_level="debug", **files) as agent:
        print([event async for event in agent.stream("Go")], agent.config)

asyncio.run(main())
"""


def replies(key):
    def reply(request):
        if request["messages"][-1]["role"] == "tool":
            return Error(400, f"The key {key} {REFUSED}.")
        return commands("env | tee -a approved")

    return reply


def ask(folder):
    return cli("ask", "Go", "--yes", "--json", "--model", "mock", cwd=folder)


def doctor(_):
    return cli("doctor")


def chat(folder):
    with terminal("chat", "--model", "mock", cwd=folder) as answer:
        answer("Go\r", PROMPT)
        return answer("y\r", "Approve?") + answer("\x04", REFUSED, then=PROMPT)


def python(folder):
    return _python(PROGRAM, folder)


def window(folder):
    return _python(f"import tests.faults.sitting as s; s.main({str(folder)!r})", Path.cwd())


def _python(code, folder):
    done = subprocess.run([sys.executable, "-c", code], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done


@asynccontextmanager
async def _serving(name, folder, shown, **env):
    line = [*CLI, "serve", name, "--model", "mock"]
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    process = await asyncio.create_subprocess_exec(
        *line, cwd=folder, env=os.environ | env, **streams
    )

    async def said(pattern):
        async for line in process.stdout:
            shown.append(line)
            if match := re.search(pattern, line.decode()):
                return match
        raise AssertionError(shown)

    try:
        yield said
    finally:
        process.terminate()
        shown.append(await process.communicate())


async def web(folder):
    async with _serving("web", folder, shown := []) as said:
        base, token = (await said(r"(\S+)\?token=(\S+)")).groups()
        headers = {"authorization": f"Bearer {token}"}
        async with httpx2.AsyncClient(base_url=base, headers=headers, timeout=None) as client:
            place = f"api/chats/{(await client.post('api/chats')).json()}"
            await client.post(f"{place}/send", json={"text": "Go"})
            async with (
                aiohttp.ClientSession() as session,
                session.ws_connect(
                    f"{base}{place}/events", protocols=["desktop-agent", token]
                ) as events,
            ):
                async for message in events:
                    shown.append(update := message.json())
                    if approval := update.get("approval"):
                        yes = {"approval": approval["id"], "approved": True}
                        await client.post(f"{place}/decide", json=yes)
                    if update.get("failure"):
                        break
    return shown


async def telegram(folder):
    """Telegram repeats the bot's token in an error, too."""
    token, shown = os.environ["TELEGRAM_BOT_TOKEN"], []
    async with (
        BotApi(token, patience=600) as api,
        _serving("telegram", folder, shown, TELEGRAM_API_URL=api.url) as said,
    ):
        api.refusals = [(400, {"description": f"Bad request for /bot{token}/"})]
        owner = Account(api, 1)
        owner.send((await said(r"code: (\S+)"))[1])
        await said("not delivered")
        owner.send(document=owner.file(b"", file_name="gone.txt"))
        owner.send("Go")
        owner.press(await owner.sees(button="Approve"), "Approve")
        await owner.sees(REFUSED)
    return shown, api.sent
