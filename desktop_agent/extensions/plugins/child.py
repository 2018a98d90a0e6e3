"""The child process that runs a plugin. Requests and answers are JSON, one a line."""

import asyncio
import builtins
import inspect
import io
import json
import linecache
import os
import re
import sys
import threading
import time
import traceback
from base64 import b64decode, b64encode
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import IO, Any
from weakref import WeakSet

from desktop_agent.core.actions import Action, Grant
from desktop_agent.core.errors import Problem, as_problem
from desktop_agent.core.tools import FunctionTool, as_result, plain
from desktop_agent.core.workspace import Workspace

GRACE = 0.3  # seconds in which a stopped tool can tidy up


@dataclass(frozen=True)
class PluginContext:
    """Stands in for `Context`, whose conversation stays in the app."""

    workspace: Workspace
    output: Callable[..., None]
    data: dict[str, Any] = field(default_factory=dict)
    settings: dict[str, str] = field(default_factory=dict)
    home: str = ""
    addresses: tuple[str, ...] = ()  # those that the person gave


class PluginHost:
    """Holds the loaded plugin, and answers the app's requests."""

    def __init__(self, send: Callable[[dict[str, Any]], None]) -> None:
        self._send = send
        self._module = ModuleType("plugin")
        self._blocks: Iterator[tuple[bytes, int]] | None = None  # of its microphone
        self._files = _opened_files()

    async def answer(self, request: dict[str, Any]) -> None:
        try:
            try:
                answer = await getattr(self, request.pop("do"))(**request)
            finally:  # it may be ended at any moment from now on, with no chance to close them
                for file in list(self._files):
                    with suppress(ValueError):  # closed
                        file.flush()
            self._send({"answer": answer})
        except (Exception, SystemExit) as error:
            self._send({"error": _error_text(error)})

    async def load(self, source: str, file: str) -> None:
        self._module.__file__ = file
        sys.modules["plugin"] = self._module
        # In a thread, so that the file may call asyncio.run.
        await asyncio.to_thread(_execute, source, "<plugin>", vars(self._module))

    async def describe(self, name: str, arguments: Any, given: dict[str, Any]) -> dict[str, Any]:
        return _described(
            await getattr(self._module, name).prepare(arguments, self._context(given))
        )

    async def call(
        self, name: str, arguments: Any, given: dict[str, Any], shown: object = None
    ) -> dict[str, Any]:
        context = self._context(given)
        action = await getattr(self._module, name).prepare(arguments, context)
        if shown and _described(action) != shown:
            raise Problem("What this would do has changed since it was shown, so it was not done.")
        return {"result": asdict(await action.run(Grant())), "data": context.data}

    async def command(self, name: str, arguments: Any, given: dict[str, Any]) -> dict[str, Any]:
        context, typed = self._context(given), getattr(self._module, name)
        values = typed.values(arguments, context) | _contexts(typed.function, context)
        value = await asyncio.to_thread(_finish, typed.function, **values)
        return {"result": asdict(as_result("" if value is None else value)), "data": context.data}

    async def listen(self) -> dict[str, Any] | None:
        self._blocks = self._blocks or self._module.microphone()
        block = await asyncio.to_thread(next, self._blocks, None)
        return {"data": b64encode(block[0]).decode(), "rate": int(block[1])} if block else None

    async def play(self, data: str, rate: int) -> None:
        await asyncio.to_thread(_finish, self._module.speaker, b64decode(data), rate)

    async def test(self, source: str, given: dict[str, Any]) -> dict[str, Any]:
        """Why each test failed, or "". Tests see the plugin's names, its tools as functions."""
        names, called = vars(self._module), list[tuple[str, str]]()
        for name, value in list(names.items()):
            if isinstance(value, FunctionTool):
                names[name] = _callable(value, self._context(given), called)
        scope = {name: value for name, value in names.items() if not name.startswith("test")}
        scope["__name__"] = "tests"
        if not find_spec(own := Path(names["__file__"]).stem):  # models import it out of habit
            sys.modules[own] = self._module
        failure = await _attempt(called, _execute, source, "<tests>", scope)
        tests = _tests(scope)
        outcomes = {"the test file": failure} if failure or not tests else {}
        for name, test in () if failure else tests.items():
            outcomes[name] = await _attempt(called, _finish, test)
        return {"outcomes": outcomes, "called": sorted(dict(called))}

    def _context(self, given: dict[str, Any]) -> PluginContext:
        def output(text: str, stderr: bool = False) -> None:
            self._send({"output": str(text)})

        workspace = Workspace(tuple(map(Path, given["folders"])))
        with suppress(OSError):  # which a plugin without access to it cannot see
            os.chdir(workspace.root)
        return PluginContext(workspace, output, **{k: given[k] for k in given.keys() - {"folders"}})


def _opened_files() -> WeakSet[IO[Any]]:
    """Start recording the files that are opened for writing."""
    files, plain_open = WeakSet[IO[Any]](), open

    def noting(*given: Any, **named: Any) -> Any:
        if (file := plain_open(*given, **named)).writable():
            files.add(file)
        return file

    builtins.open = io.open = noting
    return files


def _execute(source: str, file: str, scope: dict[str, Any]) -> None:
    linecache.cache[file] = (len(source), None, source.splitlines(keepends=True), file)
    exec(compile(source.removeprefix("\ufeff"), file, "exec"), scope)


def _tests(scope: dict[str, Any]) -> dict[str, Callable[..., Any]]:
    """Find the tests, including those in classes, whose failures would go unnoticed."""

    def method(kind: type, name: str) -> Any:
        made = kind(name) if hasattr(kind, "debug") else kind()  # unittest's, with its setUp
        return getattr(made, "debug", getattr(made, name))()

    found = {n: test for n, test in scope.items() if n.startswith("test") and callable(test)}
    for kind in scope.values():
        if isinstance(kind, type) and kind.__module__ == "tests":
            names = (name for name in dir(kind) if name.startswith("test"))
            found |= {f"{kind.__name__}_{name}": partial(method, kind, name) for name in names}
    return found


def _finish(function: Callable[..., Any], /, *given: Any, **values: Any) -> Any:
    value = function(*given, **values)
    return asyncio.run(value) if inspect.iscoroutine(value) else value


def _contexts(function: Callable[..., Any], context: PluginContext) -> dict[str, PluginContext]:
    def wanted(p: inspect.Parameter) -> bool:
        named = p.name == "context" and p.annotation is p.empty
        return named or bool(re.search(r"\bContext\b", str(p.annotation)))

    return {p.name: context for p in inspect.signature(function).parameters.values() if wanted(p)}


def _callable(
    tool: FunctionTool, context: PluginContext, called: list[tuple[str, str]]
) -> Callable[..., Any]:
    signature, contexts = inspect.signature(tool.function), _contexts(tool.function, context)

    def call(*values: Any, **named: Any) -> Any:
        called.append((tool.name, "raised an error"))
        others = (name for name in signature.parameters if name not in contexts)
        given = dict(zip(others, values, strict=False)) | named
        value = _finish(tool.function, **given | contexts)
        called[-1] = tool.name, f"returned {value!r:.500}"
        return value

    return call


async def _attempt(
    called: list[tuple[str, str]], function: Callable[..., Any], *values: Any
) -> str:
    """Run one test. A failure tells what the last call gave, which a bare assert does not."""
    before = len(called)
    try:
        await asyncio.to_thread(function, *values)
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)
        own = [frame for frame in frames if frame.filename in ("<plugin>", "<tests>")]
        last = [f"\nThe last call of {name} {did}." for name, did in called[before:][-1:]]
        return "".join([*traceback.format_list(own[-4:]), f"{error!r}", *last])
    return ""


def _described(action: Action) -> dict[str, Any]:
    words = ("effect", "title", "detail", "diff", "caution", "scope", "secret")
    return {name: getattr(action, name) for name in words} | {"writes": [*map(str, action.writes)]}


def _error_text(error: BaseException) -> str:
    if isinstance(error, Problem) or (isinstance(error, OSError) and error.strerror):
        return str(as_problem(error))
    lines = [
        f.lineno for f in traceback.extract_tb(error.__traceback__) if f.filename == "<plugin>"
    ]
    return f"{type(error).__name__}: {error}{f' (line {lines[-1]})' if lines else ''}."


async def serve() -> None:
    # The plugin's own print and input must not touch the line to the app.
    incoming, outgoing = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    nothing = os.open(os.devnull, os.O_RDWR)
    for descriptor in (0, 1, 2):
        os.dup2(nothing, descriptor)
    with suppress(OSError):  # should memory run out, Linux ends this process and not the app
        Path("/proc/self/oom_score_adj").write_text("1000")  # noqa: ASYNC240
    loop = asyncio.get_running_loop()
    requests = asyncio.Queue[bytes]()

    def send(message: dict[str, Any]) -> None:
        outgoing.write(json.dumps(message, default=plain).encode() + b"\n")
        outgoing.flush()

    async def work() -> None:
        host = PluginHost(send)
        while True:
            await host.answer(json.loads(await requests.get()))

    def listen() -> None:
        for line in incoming:
            loop.call_soon_threadsafe(requests.put_nowait, line)
        loop.call_soon_threadsafe(working.cancel)
        time.sleep(GRACE)
        os._exit(0)

    working = asyncio.create_task(work())
    threading.Thread(target=listen, daemon=True).start()
    await asyncio.wait([working])
    os._exit(0)  # without waiting for the plugin's threads


if __name__ == "__main__":
    asyncio.run(serve())
