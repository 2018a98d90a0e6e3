"""Holds the trials in a copy to the answers of the trial under bubblewrap."""

import os
import sys
import tarfile
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

from desktop_agent.core.workspace import Workspace
from desktop_agent.system.environment import command_environment
from desktop_agent.system.platform import host
from desktop_agent.system.sandbox import Sandbox
from desktop_agent.workspace.explain import describe
from desktop_agent.workspace.prediction import with_prediction
from desktop_agent.workspace.preview import preview
from desktop_agent.workspace.preview.basis import Basis
from desktop_agent.workspace.preview.limits import Limits
from tests.support.trees import bash, picture, write

PYTHON = "/usr/bin/python3"
_DATE = "2020-01-01T00:00:00Z"  # so that a commit has the same name in each trial
_TIDY = """from pathlib import Path
for file in sorted((Path.home() / "Downloads").glob("*.*")):
    (folder := file.parent / file.suffix[1:].upper()).mkdir(exist_ok=True)
    file.rename(folder / file.name)
"""


def commands(name):
    return Path(__file__).with_name(f"{name}.txt").read_text("utf-8").splitlines()


@contextmanager
def stage(kind):
    """Previews use this kind of stage. "copied" is that of macOS, here under Landlock."""
    from desktop_agent.system.platform.linux import bubblewrap
    from desktop_agent.system.platform.linux.landlock import backend

    chosen = bubblewrap if kind == "mounted" else backend
    with patch.object(host, "sandbox", chosen), patch.object(chosen, "STAGE", kind):
        yield


class Computer:
    """A person's home in a scratch folder. `HOME` leads there while it is entered."""

    def __init__(self, scratch):
        self.scratch, self.top = scratch, scratch / "computer"
        self.home = self.top / "me"
        self.folder = self.home / "Documents" / "work"
        self.folder.mkdir(parents=True)
        self._sandboxes = {}

    @contextmanager
    def entered(self):
        variables = {"HOME": str(self.home), "GIT_AUTHOR_DATE": _DATE, "GIT_COMMITTER_DATE": _DATE}
        with patch.dict(command_environment(), variables), patch.dict(os.environ, variables):
            yield self

    def furnish(self):
        home, folder, large = self.home, self.folder, b"1234567\n" * 200_000
        downloads = {"a.pdf": "A", "b.pdf": "BB", "a-again.pdf": "A", "photo.jpg": "jpeg"}
        downloads |= {"part.tmp": "t", "read.txt": "r", "setup.iso": large, "server.key": "HUSH"}
        write(home / "Downloads", downloads)
        write(home, {"Pictures/trip/1.jpg": "one", "Pictures/2.jpg": "two!", "todo.txt": "milk\n"})
        write(home, {".bashrc": "HUSH", ".config/tool/token": "HUSH", "Documents/letter.txt": "Hi"})
        write(home, {".gitconfig": "[user]\nname = N\nemail = n@example.com\n"})
        write(self.top, {"drive/music/song.mp3": "la"})
        (home / "Music").symlink_to(self.top / "drive/music")
        texts = {"notes.txt": "milk\nbread\n", "list.txt": "b\na\nb\n", "data.csv": "x,1\ny,2\n"}
        texts |= {"my file.txt": "spaced", "été.txt": "sun", "locked.txt": "no", "one.txt": "1"}
        texts |= {"app.log": "up\ndown\n", "old.log": "old\n", "build/out/a.o": b"\0obj"}
        texts |= {"docs/guide.md": "alpha\n", "docs/faq.md": "beta\n", "docs/deep/x.md": "alpha!\n"}
        write(folder, texts | {"video.mp4": large, "film.mp4": large[::-1], ".env": "KEY=HUSH"})
        scripts = {"run.sh": "rm *.log\n", "absolute.sh": f"rm -f {home}/todo.txt 2>&-; touch x\n"}
        scripts |= {"tidy.sh": "#!/bin/sh\ncd ~/Downloads && mkdir P && mv *.pdf P\n"}
        write(folder, scripts | {"tidy.py": _TIDY, "keep.txt": f"{home}/Downloads/a.pdf\n"})
        write(folder, {"repo/tracked.txt": "1\n"})
        (folder / "empty").mkdir()
        (folder / "link").symlink_to("notes.txt")
        (folder / "twin.txt").hardlink_to(folder / "one.txt")
        (folder / "tidy.sh").chmod(0o755)
        (folder / "locked.txt").chmod(0o444)
        with tarfile.open(folder / "pack.tar", "w") as pack:
            pack.add(folder / "docs", "unpacked")
        bash("git init -q && git add . && git commit -qm first", folder / "repo").check_returncode()
        write(folder, {"repo/tracked.txt": "22\n", "repo/stray.txt": "?"})
        for old in (folder / "old.log", home / "Downloads/b.pdf"):
            os.utime(old, (10**9, 10**9))

    async def preview(self, kind, *steps):
        workspace = Workspace((self.folder,))
        texts = (step for step in steps if isinstance(step, str))
        facts = [describe(text, self.folder, workspace).explanation for text in texts]
        with stage(kind):
            sandbox = self._sandboxes.setdefault(kind, Sandbox(self.scratch / f"app-{kind}"))
            if obstacle := sandbox.probe():
                sys.exit(obstacle)
            tried = await preview(sandbox, workspace, steps, self.folder, facts, Limits(100))
        return tried.preview

    async def judge(self, command, kinds):
        """For each kind of stage: "complete", "marked" or "wrong", and its preview.

        A marked one that its prediction calls whole is "predicted", or else "mispredicted".
        """
        command = command.replace("HOME_FOLDER", str(self.home)).replace("PYTHON", PYTHON)
        before, truth = picture(self.top), await self.preview("mounted", command)
        verdicts = {"mounted": ("marked" if _is_marked(truth) else "complete", truth)}
        for kind in kinds:
            found = await self.preview(kind, command)
            assert picture(self.top) == before and "HUSH" not in repr(found), command
            right = not _is_marked(truth) and answer(found) == answer(truth)
            verdict = "marked" if _is_marked(found) else "complete" if right else "wrong"
            if verdict == "marked" and not _is_marked(truth):
                workspace = Workspace((self.folder,))
                steps = [describe(command, self.folder, workspace)]
                if (found := with_prediction(found, steps, workspace, Basis())).foreseen:
                    same = answer(found)[0] == answer(truth)[0]
                    verdict = "predicted" if same else "mispredicted"
            verdicts[kind] = verdict, found
        return verdicts


def _is_marked(found):
    """A failure that the real run would meet too is an answer like any other."""
    return bool(found.incomplete) and not found.failed


def answer(found):
    """What is deleted, made and changed, with the diffs. A move may be told as its two halves."""
    changes = set()
    for change in found.files:
        changes.add((change.kind.replace("moved", "created"), change.path, change.folder))
        changes |= {("deleted", change.moved_from, change.folder)} if change.moved_from else set()
    diffs = {(row.path, row.diff) for row in found.changes if row.kind == "modified"}
    made = {(row.path, row.diff) for row in found.changes if row.kind == "created" and row.diff}
    return changes, diffs, made, found.failed
