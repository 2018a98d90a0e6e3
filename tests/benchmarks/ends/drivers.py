"""Each front end as a whole process, behind one way to have a turn and to read its cost."""

import os
import subprocess
import sys
from collections.abc import Callable
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

import psutil
from playwright.sync_api import sync_playwright

from tests.support.browser import launch, paste
from tests.support.chat import CLI
from tests.support.terminal import PROMPT, terminal

PROGRAM = """
import asyncio, sys
from desktop_agent import Agent

async def main():
    async with Agent(model="mock", save_file=sys.argv[1] or None, continuous=True) as agent:
        while size := await asyncio.to_thread(sys.stdin.readline):
            await agent.send_message(sys.stdin.read(int(size)))
            print(flush=True)

asyncio.run(main())
"""
WATCH = """
window.longest = 0;
new PerformanceObserver((list) => {
  for (const task of list.getEntries()) longest = Math.max(longest, task.duration);
}).observe({ type: "longtask" });
"""
SHOWN = """(end) => document.getElementById("stop").hidden
  && document.getElementById("messages").lastChild?.textContent.trimEnd().endsWith(end)"""


@dataclass(frozen=True)
class End:
    say: Callable[[str, str], None]  # sends a text, and waits for a reply that ends so
    process: psutil.Process | None = None  # unless each turn has its own
    remark: Callable[[], str] = str

    def cpu(self):
        return sum(self.process.cpu_times()[:2] if self.process else os.times()[2:4])


@contextmanager
def ask(folder, resumed, options=()):
    def say(text, _):
        words, piped = (text, "") if len(text) < 1000 else ("Read this", text)
        line = [*CLI, "ask", words, "--model", "mock", "--continuous", *options]
        line += ["--continue"] * bool(resumed)
        subprocess.run(line, input=piped.encode(), cwd=folder, capture_output=True, check=True)

    yield End(say)


@contextmanager
def chat(folder, resumed):
    def say(text, end):
        screen.type(f"\x1b[200~{text}\x1b[201~\r")
        screen.skip_to(end, PROMPT)

    options = ["--model", "mock", *["--continue"] * bool(resumed)]
    with terminal("chat", *options, cwd=folder) as screen:
        screen.skip_to(PROMPT)
        say("/steps continuous", "Running")
        yield End(say, psutil.Process(screen.process.pid))
        screen.type("\x04")


@contextmanager
def python(folder, resumed):
    def say(text, _):
        print(len(text), text, sep="\n", end="", file=process.stdin, flush=True)
        assert process.stdout.readline()

    line = [sys.executable, "-c", PROGRAM, f"{resumed}.json" if resumed else ""]
    with subprocess.Popen(line, cwd=folder, stdin=-1, stdout=-1, text=True) as process:
        yield End(say, psutil.Process(process.pid))


@contextmanager
def web(folder, resumed):
    def say(text, end):
        if not paste(page, text):  # it has become a file
            page.locator("#memory [title$=tokens]").wait_for()
            paste(page, "Read this")
        page.keyboard.press("Enter")
        page.wait_for_function(SHOWN, arg=end, polling=20, timeout=600_000)

    def remark():
        longest = page.evaluate("longest")
        return f"the page's longest task: {f'{longest:.0f}' if longest else 'under 50'} ms"

    line = [*CLI, "serve", "web", "--model", "mock"]
    with (
        subprocess.Popen(line, cwd=folder, stdout=-1, stderr=-3, text=True) as process,
        sync_playwright() as playwright,
        launch(playwright) as browser,
    ):
        try:
            page = browser.new_page(bypass_csp=True)
            page.add_init_script(WATCH)
            page.goto(f"{process.stdout.readline().strip()}#{resumed}")
            page.wait_for_function("model.value", timeout=600_000)
            page.get_by_label("Steps").select_option("continuous")
            page.locator("#box").focus()
            yield End(say, psutil.Process(process.pid), remark)
        finally:
            process.terminate()


ENDS = {
    "python": python,
    "ask": ask,
    "json": partial(ask, options=["--json"]),
    "chat": chat,
    "web": web,
}
