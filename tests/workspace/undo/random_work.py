"""Random real commands, mixed with a second writer, kills, Undo and Redo.

    python -m tests.workspace.undo.random_work FIRST_SEED COUNT

The app is a child process, which kills itself at a chosen system call. Every version of a file has
a text of its own, so each can be followed. After every event:

- each version that the agent or Undo displaced is still within reach of a flip;
- Undo and Redo, unless forced, have left the second writer's files alone, and git sound;
- an Undo straight after a step gives back just what was there, and a Redo just what it made.
"""

import asyncio
import ctypes
import fcntl
import multiprocessing
import os
import random
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import traceback
from collections import Counter
from contextlib import suppress
from itertools import count
from pathlib import Path

import desktop_agent.workspace.undo.jobs  # noqa: F401 (once, and not in each child)
from desktop_agent.system.platform import host
from desktop_agent.workspace.undo.steplog import StepLog
from desktop_agent.workspace.undo.versions import SMALL
from tests.support.recording import GIT, Desk
from tests.support.trees import picture

EVENTS = 12
NAMES = "abcdef"
OTHER_DRIVE = "/dev/shm"


def app(line):
    """Does what comes down the line, until its countdown of calls runs out."""
    left = [0]

    def mortal(function):
        def count_down():
            left[0] -= 1
            if not left[0]:
                os.kill(os.getpid(), signal.SIGKILL)

        def call(*given, **named):
            count_down()
            result = function(*given, **named)
            count_down()
            return result

        return call

    calls = ("rename", "unlink", "link", "mkdir", "rmdir", "chmod")
    for owner, name in (*((os, n) for n in calls), (fcntl, "ioctl"), (StepLog, "_append")):
        setattr(owner, name, mortal(getattr(owner, name)))
    host.files.rename_new = mortal(host.files.rename_new)

    async def serve():
        desk = None
        while message := await asyncio.to_thread(line.recv):
            places, countdown, verb, argument, options = message
            if not desk or desk.store.parent != places[0]:
                shell = desk and desk.shell
                await (desk.changes.close() if desk else asyncio.sleep(0))
                desk = Desk(*places)
                desk.shell = shell or desk.shell
            left[0] = countdown
            if verb == "do":
                answer = (await desk.do(argument, request=argument)).id
            elif verb == "steps":
                answer = [s.id for card in await desk.changes.requests() for s in card.steps]
            else:
                known = [step.id for step in await desk.changes.steps(argument)]
                answer = await desk.changes.revert(known, **options)
            left[0] = 0
            line.send(answer)
        await desk.close()

    asyncio.run(serve())


class App:
    def __init__(self):
        self.line = None

    def ask(self, *message):
        """The answer, or None if it was killed first. Then all that it started has ended too."""
        if not self.line:
            self.line, far = multiprocessing.Pipe()
            if not os.fork():
                try:
                    self.line.close()
                    app(far)
                except EOFError:
                    pass
                except BaseException:
                    sys.excepthook(*sys.exc_info())
                    os._exit(1)
                os._exit(0)
            far.close()
        self.line.send(message)
        try:
            return self.line.recv()
        except (EOFError, ConnectionError):
            self.end()
            assert message[1], "The app crashed."
            return None

    def end(self):
        self.line.close()
        self.line = None
        with suppress(ChildProcessError):
            while True:
                assert os.wait()[1] != 256, "The app crashed."


class Run:
    def __init__(self, seed, app, base, drive, tally):
        self.random, self.app, self.tally = random.Random(seed), app, tally
        self.home, self.roots = base / "home", (base / "work", base / "outside", drive)
        self.numbers, self.story = count(), []
        self.owed, self.theirs = set(), set()
        for root in self.roots:
            (root / "a").mkdir(parents=True)
            for name in ("b", "c", "a/d"):
                (root / name).write_bytes(self.text())
        self.repository = self.roots[0] / "repo"
        if self.random.random() < 0.3:
            self.by_hand(
                f"git init -q --template= repo; cd repo; echo 0 > f; git add f; {GIT} commit -qm 0"
            )

    def text(self):
        padding = b"\0" * SMALL if self.random.random() < 0.15 else b""
        return b"version %d\n%s" % (next(self.numbers), padding)

    def by_hand(self, command):
        run = subprocess.run(["bash", "-c", command], cwd=self.roots[0], capture_output=True)
        return run.returncode == 0

    def ask(self, verb, argument=None, countdown=0, **options):
        self.story.append((verb, argument, countdown, options))
        places = (self.home, self.roots[0], self.roots[2])
        return self.app.ask(places, countdown, verb, argument, options)

    def disk(self):
        """All but git's objects, which stay, and its index, which it refreshes."""
        found = {(r / n): v for r in self.roots for n, v in picture(r).items()}
        return {p: v for p, v in found.items() if not {"objects", "index"} & {*p.parts[-3:]}}

    def path(self, disk, existing=0.8):
        usable = sorted(p for p in disk if p not in self.roots and "repo" not in p.parts)
        if usable and self.random.random() < existing:
            return self.random.choice(usable)
        folders = [*self.roots, *(p for p in usable if disk[p][1] is None)]
        return self.random.choice(folders) / self.random.choice(NAMES)

    def command(self, disk):
        old, new = (shlex.quote(str(self.path(disk, existing))) for existing in (0.9, 0.3))
        text = f"version {next(self.numbers)}"
        choices = [
            *(f"echo {text} > {new}", f"echo {text} >> {old}", f"truncate -s 300k {old}"),
            f"printf '{text}' | dd of={old} conv=notrunc status=none",
            *(f"sed -i '1s/^/{text} /' {old}", f"cp -a {old} {new}", f"rm -rf {old}"),
            *(f"mv {old} {new}", f"mv -T {old} {new}", f"mv {old} {new}; echo {text} > {old}"),
            *(f"mkdir -p {new}/e", f"ln {old} {new}", f"ln -sfn {old} {new}", f"chmod o-r {old}"),
            f"{{ echo {text}; mv {new} {old}; echo more; }} >> {new}",
            f"{{ rmdir $(dirname {old}); ln {old} {new}; echo {text}; }} >> {old}",
            f"(echo {text} > {new}.1) & (echo {text} 2 > {new}.2) & wait",
        ]
        if self.repository.exists() and self.random.random() < 0.3:
            return f"(cd repo; echo {text} >> f; {GIT} commit -qam '{text}')"
        return self.random.choice(choices)

    def second_writer(self, disk):
        path, text, how = self.path(disk, 0.6), self.text(), self.random.random()
        self.story.append(("by hand", str(path), text[:12], how))
        with suppress(OSError):
            if self.repository.exists() and how < 0.3:
                deed = f"tag t{next(self.numbers)}" if how < 0.2 else "commit --allow-empty -m own"
                self.by_hand(f"cd repo; {GIT} {deed}")
            elif how < 0.4:
                path.unlink()
            elif how < 0.7 and not path.is_dir():
                (draft := path.with_name("draft")).write_bytes(text)
                draft.replace(path)
            elif not path.is_symlink():
                path.write_bytes(text)
        now = self.disk()
        self.theirs = {*(self.theirs & texts(now)), *({text} & texts(now))}

    def step(self, before):
        commands = "; ".join(self.command(before) for _ in range(self.random.randint(1, 4)))
        countdown = self.random.randint(1, 30) if self.random.random() < 0.2 else 0
        known = self.ask("steps")
        own, text = self.roots[0] / f"own{next(self.numbers)}", self.text()
        beside = threading.Timer(self.random.random() * 0.01, own.write_bytes, [text])
        beside.start()
        finished = self.ask("do", commands, countdown)
        beside.join()
        after = self.disk()
        self.account(before, after)
        self.theirs = {t for t in self.theirs if places(before, t) == places(after, t)} | {text}
        self.tally["kills"] += not finished
        steps = [id for id in self.ask("steps") if id not in known]
        if steps and self.random.random() < 0.6:
            expected = before | {own: after[own]}
            self.revert(steps, "ask" if finished else "force", redo=False, exact=expected)
            if finished and self.random.random() < 0.5:
                self.revert(steps, "ask", redo=True, exact=after)

    def revert(self, steps, conflicts, *, redo, exact=None):
        before, sound = self.disk(), self.is_sound()
        countdown = self.random.randint(1, 25) if self.random.random() < 0.25 else 0
        if not (undone := self.ask("revert", steps, countdown, conflicts=conflicts, redo=redo)):
            self.tally["kills"] += 1
            self.ask("steps")
            self.account(before, self.disk())
            undone = self.ask("revert", steps, conflicts=conflicts, redo=redo)
            if exact and undone.conflicts:  # a file with several names, cut short in its rewriting
                rows = [row for log in self.logs() for row in log.rows.values()]
                linked = (row for row in rows if row.in_place and row.before.links > 1)
                assert any(linked), undone.conflicts
                undone = self.ask("revert", steps, conflicts="force", redo=redo)
        after = self.disk()
        self.account(before, after)
        self.tally["redos" if redo else "undos"] += 1
        self.tally["with conflicts"] += bool(undone.conflicts)
        assert not (drafts := [p for p in after if p.name.startswith(".undo")]), drafts
        if conflicts != "force":
            for text in self.theirs:
                assert names(before, text) <= names(after, text), f"{text[:12]} was touched"
            assert self.is_sound() or not sound, "git is damaged"
        self.theirs &= texts(after)
        if exact:
            assert not undone.conflicts, undone.conflicts
            wrong = without_folder_times(after).items() ^ without_folder_times(exact).items()
            assert not wrong, sorted((str(p), v[0], str(v[1])[:40], v[2]) for p, v in wrong)

    def is_sound(self):
        return not self.repository.exists() or self.by_hand("cd repo; git fsck --no-reflogs")

    def logs(self):
        return [
            StepLog.load(log.parent)
            for log in self.home.glob("changes/steps/*/log")
            if log.stat().st_size
        ]

    def account(self, before, after):
        self.owed = (self.owed | texts(before)) - texts(after)
        kept = set()
        for log in self.logs() if self.owed else ():
            for row in log.rows.values():
                for version in (row.before, row.after) if row.vacant else (row.saved,):
                    if version and version.is_file and log.has(row.path, version):
                        data = log.read(version)
                        kept.add((log.folder / version.kept).read_bytes() if data is None else data)
        assert self.owed <= kept, f"Out of reach: {[text[:30] for text in self.owed - kept]}"

    def play(self):
        for _ in range(EVENTS):
            disk, chance = self.disk(), self.random.random()
            if chance < 0.45:
                self.step(disk)
            elif chance < 0.7:
                self.second_writer(disk)
            elif steps := self.ask("steps"):
                some = steps[self.random.randrange(len(steps)) :][: self.random.choice((1, 99))]
                conflicts = self.random.choice(("ask", "skip", "skip", "force"))
                self.revert(some, conflicts, redo=self.random.random() < 0.3)


def texts(disk):
    return {
        v[1] for p, v in disk.items() if isinstance(v[1], bytes) and v[1] and ".git" not in p.parts
    }


def places(disk, text):
    return {path: version for path, version in disk.items() if version[1] == text}


def names(disk, text):
    """Without their folders: a file goes along when its folder is moved back."""
    return {path.name for path in places(disk, text)}


def without_folder_times(disk):
    return {path: (*v[:2], v[2] if v[1] is not None else 0) for path, v in disk.items()}


def main(first, seeds):
    ctypes.CDLL(None).prctl(36, 1)  # adopt what a killed app leaves, so as to wait for it
    app, tally = App(), Counter()
    for seed in range(first, first + seeds):
        base, drive = (Path(tempfile.mkdtemp(dir=d)).resolve() for d in (None, OTHER_DRIVE))
        run = Run(seed, app, base, drive, tally)
        try:
            run.play()
        except AssertionError as error:
            traceback.print_exc(-1, sys.stdout)
            tally["failed"] += 1
            story = (event for event in run.story if event[0] != "steps")
            print(f"Seed {seed}: {error!r}", *story, sep="\n  ", flush=True)
        finally:
            for folder in (base, drive):
                shutil.rmtree(folder, ignore_errors=True)
    if app.line:
        app.end()
    print(f"{seeds} seeds:", dict(tally))
    return bool(tally["failed"])


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
