"""The terminal, the Python API and the web page, on the inputs of `tests.benchmarks.wide`.

Run with `python -m tests.benchmarks.ends [CASE...] [FRONT END...]`. Each case runs at a tenth of
its size too, so that a cost which grows faster than the input shows. The floor is `python`, which
draws nothing. `ask` and `json` include starting the process.
"""

import asyncio
import os
import subprocess
import sys
import time
from collections import Counter, deque
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from desktop_agent.app import saved_agent
from desktop_agent.app.app import App
from tests.benchmarks import inputs
from tests.benchmarks.ends.drivers import ENDS
from tests.benchmarks.transcript import chat, code, section, table
from tests.support.chat import CLI, commands
from tests.support.server import ModelServer, Reply
from tests.support.terminal import PROMPT, terminal

END = "Finis"
LASTING = ("python", "chat", "web")


class Bench:
    def __init__(self, server, folder, ends):
        self.server, self.folder, self.ends = server, folder, ends
        self._turns = 0

    def turn(self, end, text="Go on", pieces=(), delay=0, before=()):
        self._turns += 1
        last = f"{END}{self._turns}x"
        reply = Reply([*pieces, f"\n\n{last}"], delay=delay)
        self.server.script(*before).default = lambda asked: (
            reply if "tools" in asked else "A summary."
        )
        end.say(text, last)

    def each(self, name, resumed="", **turn):
        """One turn in each front end: its second, unless opening the conversation is the point."""
        for kind in self.ends:
            began = time.monotonic()
            with ENDS[kind](self.folder, resumed) as end:
                cpu = 0 if end.process else end.cpu()
                self.turn(end)
                if resumed:
                    _row(f"{name}: open, send", kind, began, end.cpu() - cpu, end.remark())
                began, cpu = time.monotonic(), end.cpu()
                self.turn(end, **turn)
                _row(name, kind, began, end.cpu() - cpu, end.remark())

    def stream(self, name, text, size):
        pieces = [text[at : at + size] for at in range(0, len(text), size)]
        self.each(name, pieces=pieces, delay=size / 80_000)

    def store(self, fill):
        async def run():
            app = App()
            try:
                return await fill(app)
            finally:
                await app.close()

        return asyncio.run(run())


def _row(name, kind, began, cpu, remark=""):
    seconds = time.monotonic() - began
    print(f"{name:38}{kind:8}{seconds:7.2f} s{cpu:7.2f} s CPU  {remark}".rstrip(), flush=True)


def block(bench, scale):
    bench.stream(f"{500 * scale:,} lines of code", f"```python\n{code(500 * scale)}```", 40)


def rows(bench, scale):
    bench.stream(f"A table of {100 * scale:,} rows", table(100 * scale), 10)


def chunks(bench, scale):
    text = "".join(map(section, range(20 * scale)))[: 8_000 * scale]
    bench.stream(f"{2_000 * scale:,} chunks of Markdown", text, 4)


def paste(bench, scale):
    bench.each(f"{scale / 10} MB pasted or piped", text=code(25_000)[: scale * 2**20 // 10])


def messages(bench, scale):
    async def fill(app):
        long = app.new_chat(bench.folder, "mock")
        long.conversation.replace(chat(2_000 * scale))
        long.rename("Long")
        await saved_agent.save(long, bench.folder / f"{long.id}.json")
        return long.id

    bench.each(f"{2_000 * scale:,} messages", bench.store(fill))


def conversations(bench, scale):
    bench.store(lambda app: inputs.conversations(app.services.history, bench.folder, 500 * scale))
    bench.each(f"{500 * scale:,} conversations")


def files(bench, scale):
    inputs.files(bench.folder, 20_000 * scale)
    among, turn = f"among {20_000 * scale:,} files", {"before": [commands("date >> log")]}
    Bench(bench.server, bench.folder, ["python"]).each(f"First command {among}", **turn)
    bench.each(f"A command {among}", **turn)


def turns(bench):
    """In one conversation, on a model of the usual size, so that older messages are summarised."""
    bench.server.pages["/v1/models"]["data"][0]["context_length"] = 128_000
    for kind in (kind for kind in bench.ends if kind in LASTING):
        with ENDS[kind](bench.folder, "") as end:
            bench.turn(end)
            costs, sizes = [], []
            for _ in range(5):
                cpu = end.cpu()
                for number in range(200):
                    bench.turn(end, pieces=[section(number)])
                costs.append(f"{(end.cpu() - cpu) * 5:.0f}")
                sizes.append(f"{end.process.memory_info().rss / 2**20:.0f}")
            print(f"{'1,000 turns, by 200':38}{kind:8}", end="")
            print(f"ms CPU a turn: {', '.join(costs)}; MiB: {', '.join(sizes)}", flush=True)


def idle(bench):
    def wakings():
        tasks = Path(f"/proc/{end.process.pid}/task").glob("*/schedstat")
        return Counter({task: int(task.read_text().split()[2]) for task in tasks})

    for kind in (kind for kind in bench.ends if kind in LASTING):
        with ENDS[kind](bench.folder, "") as end:
            bench.turn(end)
            time.sleep(3)
            began, cpu, before = time.monotonic(), end.cpu(), wakings()
            time.sleep(10)
            _row(
                "Idle", kind, began, end.cpu() - cpu, f"woken {(wakings() - before).total()} times"
            )


def starts(bench):
    bench.server.default = "Hello."
    os.environ |= {"TELEGRAM_BOT_TOKEN": "malformed", "TELEGRAM_API_URL": bench.server.url}
    (bench.folder / "a.txt").write_text("Some words.")
    lines = {
        text: [sys.executable, "-c", text] for text in ("pass", "from desktop_agent import Agent")
    }
    for text in (
        *("--help", "--version", "read a.txt", "explain ls", "explain ls --preview", "undo"),
        *("ask Hi --model mock", "serve web", "doctor"),
        *("transcribe absent", "speak Hi --out absent", "serve telegram --model mock"),  # refused
    ):
        lines[text] = [*CLI, *text.split()]
    for name, line in lines.items():
        seconds = median(_first_words(line, bench.folder) for _ in range(5))
        print(f"{name:46}{seconds:7.2f} s to its first output", flush=True)
    print(f"{'chat':46}{median(_prompt(bench.folder) for _ in range(5)):7.2f} s to its prompt")


def _prompt(folder):
    began = time.monotonic()
    with terminal("chat", "--model", "mock", cwd=folder) as answer:
        answer("\x04", PROMPT)
        return time.monotonic() - began


def _first_words(line, folder):
    began = time.monotonic()
    with subprocess.Popen(line, cwd=folder, stdin=-3, stdout=-1, stderr=-2) as process:
        process.stdout.read(1)
        seconds = time.monotonic() - began
        process.terminate()
    return seconds


@contextmanager
def staged(ends):
    models = [{"id": "mock", "context_length": 10_000_000}]
    with TemporaryDirectory() as scratch, ModelServer(models=models) as server:
        server.requests, server.headers = deque(maxlen=1), deque(maxlen=1)
        os.environ |= {"DESKTOP_AGENT_HOME": f"{scratch}/home", "OPENAI_BASE_URL": server.url}
        (folder := Path(scratch).resolve() / "work").mkdir()
        yield Bench(server, folder, ends)


def main():
    os.environ.pop("OPENAI_API_KEY", None)
    os.environ["PYTHON_KEYRING_BACKEND"] = "keyring.backends.fail.Keyring"
    scaled = (block, rows, chunks, paste, messages, conversations, files)
    cases = {case.__name__: case for case in (*scaled, turns, idle, starts)}
    if unknown := set(sys.argv[1:]) - cases.keys() - ENDS.keys():
        sys.exit(f"{unknown.pop()} is none of {', '.join((*cases, *ENDS))}.")
    ends = [name for name in sys.argv if name in ENDS] or list(ENDS)
    for case in [cases[name] for name in sys.argv if name in cases] or cases.values():
        for scale in ([1], [10]) if case in scaled else ([],):
            with staged(ends) as bench:
                case(bench, *scale)


if __name__ == "__main__":
    main()
