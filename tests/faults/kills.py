"""Forks a victim for each kill, and then a second process that looks at what is left. Linux only.

This process has done the imports and has no threads. It adopts orphans, so none goes unseen.
"""

import asyncio
import ctypes
import itertools
import json
import os
import random
import signal
import sqlite3
import sys
import tempfile
import time
import traceback
from contextlib import suppress
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path

import psutil

from desktop_agent.core.workspace import Workspace
from desktop_agent.models.transport.connection import load_http
from desktop_agent.system.environment import command_environment
from desktop_agent.tools.builtin import TOOLS
from desktop_agent.workspace.explain import describe
from tests.faults.scenes import BASICS
from tests.faults.seams import SEAMS
from tests.faults.stage import Stage, drafts

SCENES = {kind.__name__.lower(): kind() for kind in (*BASICS, *SEAMS)}
_SET_CHILD_SUBREAPER = 36
_ON_DISK = ("open", "os.rename", "os.remove", "os.mkdir", "os.rmdir", "os.chmod", "os.utime")
_LAZY = (
    "app.agents.subagents",
    "app.chat_commands",
    "workspace.undo.jobs",
    "extensions.registry",
    "extensions.skills",
)
_LAZY += ("extensions.plugins.source", "extensions.mcp.servers", "models.registry")


@dataclass
class Tally:
    kills: int = 0
    faults: list = field(default_factory=list)
    drafts: int = 0  # kills after which a draft lay in the workspace until the next start
    lag: float = 0  # seconds between showing the first word that was lost, and the kill


@dataclass(frozen=True)
class Moment:
    """Some seconds into the scene, or just before its nth step of one kind. Neither is never."""

    seconds: float | None = None
    kind: str = ""
    step: int = 0


def campaign(names, kills, seed):
    ctypes.CDLL(None).prctl(_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    _warm()
    tallies = {name: Tally() for name in names}
    whole = {name: _play(name, seed, Moment(), tallies[name])["end"][0] for name in names}
    for number, name in zip(range(kills), itertools.cycle(names), strict=False):
        chance, tally = random.Random(f"{seed} {number}"), tallies[name]
        # A kill that comes after the scene's end is checked too, but does not count.
        while "end" in _play(name, f"{seed} {number}", _moment(chance, whole[name]), tally):
            pass
        tally.kills += 1
    return tallies


def _moment(chance, whole):
    """The clock reaches into C code and children; steps reach windows of a few microseconds."""
    if kind := chance.choice(["", *sorted(whole["steps"])]):
        return Moment(kind=kind, step=chance.randint(1, whole["steps"][kind]))
    return Moment(seconds=chance.uniform(0, whole["seconds"]))


def _play(name, seed, moment, tally):
    scene = SCENES[name]
    with tempfile.TemporaryDirectory(prefix="faults-") as scratch:
        root = Path(scratch).resolve()

        async def victim(note):
            async with Stage(root, seed, note) as stage:
                act = await scene.prepare(stage)
                steps, began = _arm(moment, stage), time.monotonic()
                note("armed", True)
                await act()
                results = stage.person.results if hasattr(stage, "person") else ()
                assert not [each.text for each in results if each.state == "failed"], results
                note("end", {"steps": dict(steps), "seconds": time.monotonic() - began})
                os.kill(os.getpid(), signal.SIGKILL)

        async def survivor(note):
            async with Stage(root, seed, note) as stage:
                await scene.check(stage, told)
                await stage.still_works()

        told = _forked(victim, moment.seconds)
        faults = [*told.get("fault", ()), *_orphans()]
        tally.drafts += bool(drafts(root))
        found = _forked(survivor)
        faults += [*found.get("fault", ()), *_orphans()]
    tally.faults += [f"{name}, seed {seed}, {moment}: {fault}" for fault in faults]
    tally.lag = max([tally.lag, *found.get("lag", ())])
    return told | ({"end": [{}]} if "armed" not in told else {})


def _forked(work, seconds=None):
    """Run `work` in a child, killed so long after it is armed. Gives its notes, by name."""
    source, sink = os.pipe()
    if not (child := os.fork()):

        def note(name, value):
            os.write(sink, json.dumps([name, value]).encode() + b"\n")

        try:
            asyncio.run(asyncio.wait_for(work(note), 100))
        except BaseException:
            note("fault", traceback.format_exc(-4)[-3000:])
        finally:
            os._exit(0)
    os.close(sink)
    told = {}
    with open(source, "rb") as notes:
        for name, value in map(json.loads, notes):
            told.setdefault(name, []).append(value)
            if name == "armed" and seconds is not None:
                time.sleep(seconds)
                told["killed"] = [time.monotonic()]
                os.kill(child, signal.SIGKILL)
    os.waitpid(child, 0)
    return told


def _arm(moment, stage):
    """Count the file operations and SQL statements from now on, and die at the chosen one."""
    steps = {}

    def step(kind):
        steps[kind] = steps.get(kind, 0) + 1
        if (kind, steps[kind]) == (moment.kind, moment.step):
            stage.note("killed", time.monotonic())
            os.kill(os.getpid(), signal.SIGKILL)

    def audit(event, arguments):
        places = (str(stage.folder), "/proc/self/fd/")  # an edit goes by its folder's descriptor
        if event in _ON_DISK and str(arguments[0]).startswith(places):
            step("workspace")

    sys.addaudithook(audit)
    _statements.append(lambda: step("database"))
    return steps


_statements = []  # listeners


def _warm():
    def traced(*arguments, connect=sqlite3.connect, **options):
        db = connect(*arguments, **options)
        db.set_trace_callback(lambda _: [listener() for listener in _statements])
        return db

    sqlite3.connect = traced
    for module in _LAZY:
        import_module(f"desktop_agent.{module}")
    load_http()
    command_environment()
    describe("ls", Path("/usr"), Workspace((Path("/usr"),)))
    assert all(tool.declared_spec() for tool in TOOLS)


def _orphans(patience=20):
    deadline = time.monotonic() + patience
    with suppress(ChildProcessError):
        while time.monotonic() < deadline:
            if not os.waitpid(-1, os.WNOHANG)[0]:
                time.sleep(0.01)
        left = psutil.Process().children(recursive=True)
        names = [f"{process.cmdline()} was left running" for process in left]
        for process in left:
            process.kill()
        return names
    return []
