"""Three sets of browser tools behind one interface. `traffic` is what a model writes and reads.

A step is a verb, the name or role of a control, and a text. A role means the next such control.
"""

import asyncio
import os
import re
import shlex
import shutil
import subprocess
from tempfile import TemporaryDirectory

from mcp import Client, StdioServerParameters

from tests.benchmarks.browser.driving import conversation

ROLES = {"textbox": "textbox", "select": "select|combobox"}


class Contender:
    def __init__(self, modules):
        self.modules = modules.absolute()
        self.traffic = []
        self.page = ""

    async def look_up(self, address, words):
        await self.open(address, look=False)
        return await self.text(words)

    def located(self, steps):
        """The steps, each with the reference of its control."""
        controls = [found.groupdict() for found in re.finditer(self.CONTROL, self.page)]
        for verb, name, text in steps:
            role = ROLES.get(name)
            fitting = (
                c
                for c in controls
                if (re.fullmatch(role, c["role"]) if role else c["name"] == name)
            )
            control = next(fitting) if name else {"ref": ""}
            controls = [each for each in controls if each is not control]
            yield verb, control["ref"], text


class Ours(Contender):
    name = "Desktop Agent"
    CONTROL = r'\[(?P<ref>e\d+)\] (?P<role>\w+)(?: "(?P<name>[^"]*)")?'

    async def start(self, stack, sites):
        self._call = await (await stack.enter_async_context(conversation()))(" ".join(sites))

    async def call(self, name, **arguments):
        self.page = await self._call(name, **arguments)
        self.traffic += name, arguments, self.page
        return self.page

    async def open(self, address, look=True):
        return await self.call("browser_open", url=address)

    async def look_up(self, address, words):
        return await self.call("browser_open", url=address, find=words)

    async def act(self, *steps, until=""):
        made = [
            {"action": verb.replace("tick", "click"), "ref": ref, "text": text}
            for verb, ref, text in self.located(steps)
        ]
        made += [{"action": "wait", "text": until}] * bool(until)
        return await self.call(
            "browser_act", steps=[{k: v for k, v in s.items() if v} for s in made]
        )

    async def text(self, words=""):
        if (words or "[More below") in self.page:
            return (
                self.page if words else await self.call("browser_act", steps=[{"action": "read"}])
            )
        if not words:
            return self.page
        return await self.call("browser_act", steps=[{"action": "find", "text": words}])


class Playwright(Contender):
    """An action leaves its snapshot in a file, so it is read only when the next step needs it."""

    name = "Playwright MCP"
    CONTROL = r'- (?P<role>\w+)(?: "(?P<name>[^"]*)")?[^\n]*?\[ref=(?P<ref>\w+)\]'

    async def start(self, stack, sites):
        flags = ["--headless", "--isolated", "--no-sandbox", "--executable-path"]
        server = StdioServerParameters(
            command=str(self.modules / ".bin/playwright-mcp"),
            args=[*flags, shutil.which("chromium")],
            cwd=stack.enter_context(TemporaryDirectory()),
        )
        self._client = await stack.enter_async_context(Client(server))

    async def call(self, name, **arguments):
        text = (await self._client.call_tool(f"browser_{name}", arguments)).content[0].text
        self.traffic += name, arguments, text
        return text

    async def look(self):
        self.page = await self.call("snapshot")
        return self.page

    async def open(self, address, look=True):
        await self.call("navigate", url=address)
        return look and await self.look()

    async def act(self, *steps, until=""):
        *filling, (verb, ref, text) = self.located(steps)
        kinds = {"type": "textbox", "tick": "checkbox", "select": "combobox"}
        fields = [
            {"target": r, "name": r, "type": kinds[v], "value": t or "true"} for v, r, t in filling
        ]
        if fields:
            await self.call("fill_form", fields=fields)
        await (
            self.call("click", target=ref) if verb == "click" else self.call("press_key", key=text)
        )
        if until:
            await self.call("wait_for", text=until)
        return await self.look() if fields else ""

    async def text(self, words=""):
        return await (self.call("find", text=words) if words else self.look())


class AgentBrowser(Contender):
    """Each call is one `batch` in a shell, with grep where that saves tokens."""

    name = "agent-browser"
    CONTROL = r'- (?P<role>\w+)(?: "(?P<name>[^"]*)")?[^\n]*?ref=(?P<ref>\w+)'

    async def start(self, stack, sites):
        self._program = next((self.modules / "agent-browser/bin").glob("*-linux-x64"))
        self._env = os.environ | {
            "HOME": stack.enter_context(TemporaryDirectory()),
            "AGENT_BROWSER_EXECUTABLE_PATH": shutil.which("chromium"),
            "AGENT_BROWSER_ARGS": "--no-sandbox",
        }
        stack.push_async_callback(self.call, "close")

    async def call(self, *commands, pipe=""):
        line = f"{shlex.join(['batch', *commands])}{pipe}"
        done = await asyncio.to_thread(
            subprocess.run,
            f"{self._program} {line}",
            shell=True,
            env=self._env,
            text=True,
            capture_output=True,
        )
        self.traffic += f"agent-browser {line}", done.stdout
        self.page = done.stdout
        return done.stdout

    async def open(self, address, look=True):
        # Its list of controls alone leaves out the task's words.
        snapshot = "snapshot" if "miniwob" in address else "snapshot -i -c"
        return await self.call(f"open {address}", *[snapshot] * look)

    async def act(self, *steps, until=""):
        verbs = {"type": "fill", "tick": "check"}
        commands = [
            shlex.join(filter(None, (verbs.get(verb, verb), ref and f"@{ref}", text)))
            for verb, ref, text in self.located(steps)
        ]
        if until:
            return await self.call(*commands, f"wait --text {until}", "snapshot -i -c")
        return await self.call(*commands, "get text body" if steps[1:] else "wait --load load")

    async def text(self, words=""):
        return await self.call(
            "get text body", pipe=f" | grep -i {shlex.quote(words)}" * bool(words)
        )
