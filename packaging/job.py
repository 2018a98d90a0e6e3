"""The main job, done to an installed program from outside, as a person would."""

import asyncio
import json
import os
import re
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path
from urllib.request import HTTPCookieProcessor, ProxyHandler, build_opener

from PIL import ImageGrab

from tests.support import documents, meaning
from tests.support.audio import MODELS
from tests.support.chat import commands, sent, using
from tests.support.embedded import provide
from tests.support.server import ModelServer

PATIENCE = 300  # seconds

# Downloads need these. Nothing else of the person's session reaches the program.
_KEPT = re.compile(r"LANG$|LC_|UV_|HF_ENDPOINT$|SSL_CERT_|\w+_proxy$", re.IGNORECASE)
_LOADER = re.compile(r"^(?:LD_LIBRARY_PATH|_PYI_|_MEI|QT_PLUGIN|QML|PYTHONHOME).*", re.MULTILINE)
_SCRIPT = """
import docx, openpyxl, os, pptx, matplotlib.pyplot as plt
book = openpyxl.load_workbook("a.xlsx")
book.active["A1"] = 4
book.save("a.xlsx")
plt.bar(["a"], [1])
plt.savefig("a.png")
print(openpyxl.load_workbook("a.xlsx", data_only=True).active["B1"].value, os.path.exists("a.png"))
"""
_WORKBOOK = """
import openpyxl, pathlib
downloads, book = pathlib.Path.home() / "Downloads", openpyxl.Workbook()
for path in sorted(downloads.iterdir()):
    book.active.append([path.name, path.stat().st_size])
book.save(downloads / "list.xlsx")
"""
_PLUGIN = '''\
# /// script
# [tool.desktop-agent]
# access = []
# ///
from desktop_agent import tool


@tool
def shout(text: str) -> str:
    """Say it louder."""
    return text.upper()
'''


class Job(ExitStack):
    """A new account, whose programs start as from a desktop icon: with no terminal."""

    def __init__(self, program, folder, screenshots=None):
        super().__init__()
        self.program, self.folder, self.screenshots = program, folder, screenshots
        self.home, self.work = folder / "data", folder / "work"
        for made in (self.home / "models", self.work, folder / "run"):
            made.mkdir(0o700, parents=True)
        self.server = self.enter_context(ModelServer())
        self.env = {name: value for name, value in os.environ.items() if _KEPT.match(name)} | {
            "PATH": os.defpath,
            "HOME": str(folder),
            "XDG_RUNTIME_DIR": str(folder / "run"),
            "SHELL": "/bin/sh",
            "DESKTOP_AGENT_HOME": str(self.home),
            "OPENAI_BASE_URL": self.server.url,
            "PYTHON_KEYRING_BACKEND": "keyring.backends.fail.Keyring",
        }

    def run(self, *arguments):
        with self.started(self.program, *arguments, stderr=subprocess.PIPE) as process:
            out, errors = process.communicate(timeout=PATIENCE)
        assert process.returncode == 0, out + errors
        return out

    def use(self, tool, /, **arguments):
        """What the model is told when it calls a tool, and the person approves."""
        self.server.script(using(tool, **arguments), "Done.")
        self.run("ask", "Go on", "--model", "mock", "--yes")
        return self.server.requests[-1]["messages"][-1]["content"]

    @contextmanager
    def started(self, *command, **options):
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "text": True}
        with subprocess.Popen(command, cwd=self.work, env=self.env, **streams, **options) as child:
            try:
                yield child
            finally:
                child.terminate()

    def xdotool(self, *arguments):
        with self.started("xdotool", *arguments, stderr=subprocess.DEVNULL) as process:
            return process.communicate()[0].strip()

    def show_desktop(self):
        xvfb = ("Xvfb", "-displayfd", "1", "-screen", "0", "1280x900x24", "-noreset")
        screen = self.enter_context(self.started(*xvfb, stderr=subprocess.DEVNULL))
        self.env["DISPLAY"] = f":{screen.stdout.readline().strip()}"
        self.enter_context(self.started("openbox", stderr=subprocess.DEVNULL))
        until(lambda: self.xdotool("get_num_desktops"), "the window manager")

    def focused(self, title):
        until(lambda: title in self.xdotool("getactivewindow", "getwindowname"), title)

    def screenshot(self, name):
        if self.screenshots:
            time.sleep(2)  # to let it be drawn
            self.screenshots.mkdir(parents=True, exist_ok=True)
            ImageGrab.grab(xdisplay=self.env["DISPLAY"]).save(self.screenshots / f"{name}.png")

    @contextmanager
    def window(self, *files):
        self.show_desktop()
        with self.started(self.program, "--workspace", self.work, "--model", "mock", *files) as app:
            self.focused("Desktop Agent")
            yield
            self.xdotool("key", "ctrl+q")
            assert app.wait(60) == 0

    @contextmanager
    def asking(self, name, request, reply):
        """Type a request, look at the question that this reply raises, and then approve it."""
        asked = len(self.server.requests)
        self.server.script(reply, "Done.")
        self.xdotool("type", request)
        self.xdotool("key", "Return")
        self.focused("Approve")
        time.sleep(2)  # the dialog takes no keys until typing has paused
        self.screenshot(f"{name}-asks")
        yield
        self.xdotool("key", "ctrl+Return")
        until(lambda: len(self.server.requests) > asked + 1, f"the result of {name}")
        self.focused("Desktop Agent")
        self.screenshot(f"{name}-done")

    def undo_until(self, undone):
        time.sleep(2)  # the request has to end first
        self.xdotool("key", "ctrl+alt+z")
        until(undone, "Undo")


def until(condition, what):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, f"Waited in vain for {what}."
        time.sleep(0.1)


def window(job):
    """Read a file; propose, approve, run and undo a command; give it the person's environment."""
    (job.folder / ".profile").write_text("export PATH=/from/profile:$PATH")
    (job.work / "letter.txt").write_text("The key is under the third flowerpot.")
    move = commands("mv letter.txt moved.txt; env > variables")
    with job.window("letter.txt"), job.asking("command", "Move my letter", move):
        assert "third flowerpot" in sent(job.server.requests[0])
        assert os.listdir(job.work) == ["letter.txt"]
    variables = (job.work / "variables").read_text()
    assert not _LOADER.findall(variables), _LOADER.findall(variables)
    assert re.search("^PATH=(.*:)?/from/profile:", variables, re.MULTILINE), variables
    job.run("undo")
    assert os.listdir(job.work) == ["letter.txt"]


def tidy(job):
    """In the window: sort Downloads by a tool and by a command, and write a workbook. Undo each."""
    (downloads := job.folder / "Downloads").mkdir()
    before = ["holiday.jpg", "invoice.pdf", "notes.txt"]
    for name in before:
        (downloads / name).write_text(name)

    def listed():
        files = (path for path in downloads.rglob("*") if path.is_file())
        return sorted(str(path.relative_to(downloads)) for path in files)

    rule = {"action": "move", "path": "~/Downloads/*", "to": "~/Downloads/{kind}/"}
    move = "cd ~/Downloads && mkdir Papers && mv *.pdf Papers/ && rm notes.txt"
    with job.window():
        for name, reply, expected in (
            ("tidy", using("manage_files", rules=[rule]), "Pictures/holiday.jpg"),
            ("preview", commands(move), "Papers/invoice.pdf"),
            ("script", using("run_python", code=_WORKBOOK), "list.xlsx"),
        ):
            with job.asking(name, "Tidy my Downloads", reply):
                assert listed() == before
            assert expected in listed(), job.server.requests[-1]["messages"][-1]
            job.undo_until(lambda: listed() == before)
            job.screenshot(f"{name}-undone")
    assert [(downloads / name).read_text() for name in before] == before


def preview(job):
    (job.work / "old").touch()
    found = json.loads(job.run("explain", "rm old", "--preview", "--json"))
    assert (found["read_only"], found["deleted"]) == (False, ["old"]), found


def embedded_model(job):
    name = asyncio.run(provide(job.home))
    del job.env["OPENAI_BASE_URL"]
    assert job.run("ask", "What is the capital of France?", "--model", name).strip()


def voice(job):
    MODELS.mkdir(parents=True, exist_ok=True)
    (job.home / "models/speech").symlink_to(MODELS)
    job.run("speak", "The weather is lovely this morning.", "--out", "said.wav")
    assert "weather" in (heard := job.run("transcribe", "said.wav")).lower(), heard
    assert not (job.folder / ".cache/Microsoft").exists(), "onnxruntime's telemetry is on"


def files(job):
    documents.pdf(job.work / "a.pdf", ["A typed page.", documents.Scan("The scanned invoice.")])
    text = job.run("read", "a.pdf")
    assert "typed page" in text and "scanned invoice" in text, text
    for write in (documents.docx, documents.pptx, documents.xlsx, documents.xls, documents.eml):
        write(path := job.work / f"a.{write.__name__}")
        assert job.run("read", path).strip()
    (job.work / "gbk.txt").write_text("今年的销售报告已经完成，请大家查看。" * 5, "gbk")
    assert "销售报告" in job.run("read", "gbk.txt")
    article = f"<html><body><article><p>Harbour news. {documents.prose(1)}</p></article>".encode()
    with documents.site({"/": (200, {"content-type": "text/html"}, article)}) as (address, _):
        assert "Harbour news" in job.run("read", f"{address}/")


def making(job):
    """A typed tool, a PDF, and a script with the document and chart libraries."""
    told = job.use("set_cells", path="a.xlsx", rows=[[21, {"formula": "A1*2"}]])
    assert "B1 = 42" in told, told
    assert "1 page" in (told := job.use("make_document", path="a.pdf", markdown="# Hi")), told
    assert "8 True" in (told := job.use("run_python", code=_SCRIPT)), told


def pages(job):
    """A page is painted by Qt, in a worker."""
    documents.docx(job.work / "a.docx")
    job.use("look_at_page", path="a.docx")
    assert "data:image/" in json.dumps(job.server.requests[-1]), job.server.requests[-1]


def search(job):
    """By words, and then by meaning."""
    meaning.provide(job.home)
    filler = "\n\n".join(documents.prose(seed) for seed in range(3))
    lease = f"{filler}\n\n# Pets\n\nNo animals may be kept on the premises.\n\n# Other\n\n{filler}"
    (job.work / "flat").mkdir()
    (job.work / "flat/lease.md").write_text(lease)

    def finds(question):
        job.server.script("Done.")
        job.run("ask", question, "--file", "flat", "--model", "mock")
        return "No animals" in sent(job.server.requests[-1])

    assert finds("Which premises?") and not finds("Katze erlaubt?")
    job.run("ask", "/meaning wait", "--file", "flat", "--model", "mock")
    assert finds("Katze erlaubt?")


def browser(job):
    page = b"<title>Shop</title><button>Sign in</button>"
    with documents.site({"/": (200, {"content-type": "text/html"}, page)}) as (address, _):
        job.show_desktop()
        job.server.script(using("browser_open", url=f"{address}/"), "Done.")
        job.run("ask", f"Open {address}/", "--model", "mock", "--yes")
    assert 'button "Sign in"' in (told := sent(job.server.requests[-1])), told[-1000:]


def schedule(job):
    """Work that nobody watches runs confined."""
    job.server.script(commands("touch made"), "Done.")
    where = ("--workspace", job.work, "--model", "mock", "--steps", "2")
    job.run("schedule", "add", "now", "Make a file", *where)
    told = job.run("schedule", "run-due")
    assert (job.work / "made").exists(), told


def plugins(job):
    """One of the person's own, confined, and one that is shipped."""
    (job.home / "plugins").mkdir()
    (job.home / "plugins/loud.py").write_text(_PLUGIN)
    assert "QUIET" in (told := job.use("shout", text="quiet")), told
    (job.work / "a.db").touch()
    assert "42" in (told := job.use("query_sqlite", path="a.db", sql="select 6 * 7")), told


def mcp(job):
    script = Path(documents.__file__).with_name("mcp_server.py")
    servers = {"sample": {"command": sys.executable, "args": ["-P", str(script)]}}
    (job.home / "mcp.json").write_text(json.dumps({"mcpServers": servers}))
    told = job.use("mcp__sample__call_tool", name="add", arguments={"a": 4300, "b": 21})
    assert "4321" in told, told


def web(job):
    with job.started(job.program, "serve", "web", "--model", "mock") as server:
        address = re.search(r"http://\S+", server.stdout.readline())
        assert address
        with build_opener(HTTPCookieProcessor(), ProxyHandler({})).open(address[0]) as page:
            assert b"Desktop Agent" in page.read()


def doctor(job):
    told = job.run("doctor")
    for name in ("Storage", "Sandbox", "Speech", "Voice", "OCR", "Server"):
        assert re.search(rf"^ok +{name}", told, re.MULTILINE), told
    assert "PortAudio finds" in told, told


STEPS = (
    *(window, tidy, preview, embedded_model, voice, files, making, pages, search),
    *(browser, schedule, plugins, mcp, web, doctor),
)
