"""Finds the bot's token, and starts it."""

import os
import sys
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

from prompt_toolkit import PromptSession

from desktop_agent.core.errors import Problem
from desktop_agent.frontends.terminal import console
from desktop_agent.storage.keys import Keys

ADDRESS = "https://api.telegram.org"


def run(workspace: Path | None, model: str) -> int:
    if not find_spec("aiogram"):
        raise Problem(
            'Telegram needs an extra: run pip install ".[telegram]" in Desktop Agent\'s folder.'
        )
    address = os.environ.get("TELEGRAM_API_URL", "").rstrip("/") or ADDRESS
    if not address.startswith(("http://", "https://")):
        raise Problem("TELEGRAM_API_URL must start with http:// or https://.")
    given = os.environ.get("TELEGRAM_BOT_TOKEN", "").strip()

    async def main() -> int:
        async with console.opened() as app:
            folder, keys = console.workspace_for(app, workspace), app.keys
            console.check_model(app, model)
            token = given or await keys.get(address) or await _ask(keys, address)

            # aiogram takes seconds to import, so what can be refused is refused first.
            from desktop_agent.frontends.telegram.bot import serve
            from desktop_agent.frontends.telegram.client import BadToken

            try:
                await serve(app, folder, model, address, token, console.say)
            except BadToken:
                if not given:  # so that the next start asks again
                    await keys.delete(address)
                raise
        return 0

    return console.run(main)


async def _ask(keys: Keys, address: str) -> str:
    token = ""
    if sys.stdin.isatty():
        with suppress(EOFError):
            asking = PromptSession[str]("The bot's token, from @BotFather: ", is_password=True)
            token = (await asking.prompt_async()).strip()
    if not token:
        raise Problem("There is no bot token: get one from @BotFather, and set TELEGRAM_BOT_TOKEN.")
    if held := await keys.save(address, token):
        console.say(held)
    return token
