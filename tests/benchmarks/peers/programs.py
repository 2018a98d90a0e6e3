"""How each program is set up and started. What is done with it is the same for all."""

import asyncio
import hashlib
import json
import shutil
import sqlite3
import time
import uuid
from contextlib import closing
from pathlib import Path

from desktop_agent.app.app import App
from desktop_agent.core.messages import Message
from tests.benchmarks.peers.model import LONG_TITLE, WINDOW, long_chat

CODEX_SETTINGS = """model = "mock"
model_provider = "mock"
check_for_update_on_startup = false
analytics.enabled = false
features = {{ plugins = false, apps = false }}
model_providers.mock = {{ name = "mock", base_url = "{url}", wire_api = "responses" }}
"""


class Program:
    name = ""
    environment = ""  # its folder in the cache
    shell_tool, shell_parameter, shell_options = "run_command", "command", ()
    unattended = ""  # a message after which its commands run without asking

    def __init__(self, cache, scratch, url):
        self.cache = cache
        self.bin = cache / self.environment / "bin"
        self.home = scratch / self.name / "home"
        self.workspace = self.home / "work"
        self.url = url

    def set_up(self):
        self.workspace.mkdir(parents=True)
        self.add_notes(self.workspace, 20)

    def add_notes(self, folder, count):
        folder.mkdir(exist_ok=True)
        for number in range(count):
            (folder / f"note-{number}.txt").write_text(f"Note {number}.\n" * 100)

    def env(self):
        return {"OPENAI_BASE_URL": self.url}

    def allow_commands(self):
        pass


class Ours(Program):
    name = environment = "ours"
    unattended = "/steps continuous"

    def env(self):
        return super().env() | {"DESKTOP_AGENT_HOME": str(self.home / "app")}

    def window(self):
        return [self.bin / "desktop-agent", "--model", "mock", "--workspace", self.workspace]

    def terminal(self, text):
        program, *options = self.window()
        return [program, "ask", text, "--continuous", *options]

    def store_long_chat(self):
        async def store():
            app = App(self.home / "app")
            conversation = app.new_chat(self.workspace, "mock").conversation
            conversation.state.title = LONG_TITLE
            for question, answer in long_chat():
                conversation.add(Message("user", question))
                conversation.add(Message("assistant", answer, model="mock"))
            await app.close()

        asyncio.run(store())


class Floor(Program):
    name, environment = "floor", "ours"

    def env(self):
        return super().env() | {"OPENAI_API_KEY": "none"}

    def window(self):
        history = self.home / "history.json"
        options = ["--history", history] if history.exists() else []
        return [self.bin / "python", "-P", Path(__file__).with_name("bare.py"), *options]

    def terminal(self, text):
        return [*self.window(), "--ask", text]

    def store_long_chat(self):
        messages = [
            {"role": role, "content": text}
            for turn in long_chat()
            for role, text in zip(("user", "assistant"), turn, strict=True)
        ]
        (self.home / "history.json").write_text(json.dumps(messages))


class Peer(Program):
    def set_up(self):
        super().set_up()
        # Both count tokens with vocabularies that they would download. One of PyGPT's libraries
        # ships them.
        vocabularies = self._in_pygpt("llama_index/core/_static/tiktoken_cache")
        shutil.copytree(vocabularies, self.home / "tokens")

    def env(self):
        return super().env() | {"TIKTOKEN_CACHE_DIR": str(self.home / "tokens")}

    def _in_pygpt(self, path):
        return next(self.cache.glob(f"pygpt/lib/*/site-packages/{path}"))


class PyGPT(Peer):
    name, environment = "PyGPT", "pygpt"
    shell_tool = "shell_exec"

    @property
    def _folder(self):
        return self.home / ".config" / "pygpt-net"

    def set_up(self):
        super().set_up()
        self._folder.mkdir(parents=True)
        shipped = self._in_pygpt("pygpt_net/data/config")
        models = json.loads((shipped / "models.json").read_text("utf-8"))
        config = json.loads((shipped / "config.json").read_text("utf-8"))
        models["items"]["mock"] = models["items"][config["model"]] | {
            "id": "mock",
            "name": "mock",
            "ctx": WINDOW,
            "provider": f"custom_mock_{hashlib.sha1(b'mock').hexdigest()[:8]}",
            "reasoning_effort": False,
        }
        config["current_model"]["chat"] = "mock"
        config |= {
            "model": "mock",
            "api_custom_providers": [{"name": "mock", "api_base": self.url, "api_key": "none"}],
            "license.accepted": True,
            "quick_start.finished": True,
            "max_requests_limit": 0,
            "ctx.auto_summary": False,  # ours makes a title without a request
            # Nothing that would wait for the network.
            "updater.check.bg": False,
            "updater.check.launch": False,
            "remote_tools.global.web_search": False,
            "app_banners_api_url": "",
            "connectors.catalog.url": "",
            "extensions.registry.url": "",
            "skills.catalog.url": "",
        }
        (self._folder / "models.json").write_text(json.dumps(models))
        (self._folder / "config.json").write_text(json.dumps(config))

    def env(self):
        return super().env() | {"QTWEBENGINE_DISABLE_SANDBOX": "1"}  # root, in the namespace

    def window(self):
        return [self.bin / "pygpt"]

    def allow_commands(self):
        file = self._folder / "config.json"
        config = json.loads(file.read_text("utf-8")) | {"cmd": True}
        config["plugins_enabled"]["filesystem"] = True
        config["plugins"].setdefault("filesystem", {})["sandbox"] = "disabled"
        file.write_text(json.dumps(config))

    def store_long_chat(self):
        then = int(time.time()) - 3600  # so that it opens on the newer, empty chat, as ours does
        with closing(sqlite3.connect(self._folder / "db.sqlite")) as db, db:
            chat = db.execute(
                """INSERT INTO ctx_meta (uuid, name, created_ts, updated_ts, mode, last_mode,
                    model, last_model, is_initialized, is_deleted, is_important, is_archived)
                VALUES (?1, ?2, ?3, ?3, 'chat', 'chat', 'mock', 'mock', 1, 0, 0, 0)""",
                (str(uuid.uuid4()), LONG_TITLE, then),
            ).lastrowid
            db.executemany(
                """INSERT INTO ctx_item (meta_id, input, output, input_ts, output_ts, mode, model,
                    input_tokens, output_tokens, total_tokens, is_internal)
                VALUES (?1, ?2, ?3, ?4, ?4, 'chat', 'mock', 0, 0, 0, 0)""",
                [(chat, question, answer, then) for question, answer in long_chat()],
            )


class Gptme(Peer):
    name = environment = "gptme"
    shell_tool = "shell"

    def env(self):
        return super().env() | {"GPTME_TELEMETRY_ENABLED": "false", "GPTME_CHECK": "false"}

    def terminal(self, text):
        return [self.bin / "gptme", "-n", "-m", "local/mock", "--tool-format", "tool", text]


class Codex(Program):
    name, environment = "Codex", "codex"
    shell_tool, shell_parameter, shell_options = "exec_command", "cmd", (("login", False),)

    def set_up(self):
        super().set_up()
        (self.home / "codex").mkdir()
        (self.home / "codex" / "config.toml").write_text(CODEX_SETTINGS.format(url=self.url))

    def env(self):
        return {"CODEX_HOME": str(self.home / "codex")}

    def terminal(self, text):
        """The native program, without the Node script that npm puts before it."""
        program = next((self.cache / "codex").glob("node_modules/*/*/vendor/*/bin/codex"))
        return [program, "exec", "--skip-git-repo-check", "--sandbox", "workspace-write", text]
