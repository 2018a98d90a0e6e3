"""Unpacks the release's files into another folder, as if they had been written there.

The SQL is for the formats in the archive, so it never has to follow the code.
"""

import json
import os
import sqlite3
import tarfile
import time
from contextlib import closing
from decimal import Decimal
from pathlib import Path

HERE = Path(__file__).parent
ORIGIN = "/home/user"
EXPECTED = json.loads((HERE / "expected.json").read_text("utf-8"))
AGE = 2 * 86_400  # seconds: pruning is due, and must keep everything


def unpack(root, server_url):
    """Returns the expected values, with the new paths and the new address of the model server."""

    def moved(value):
        if isinstance(value, bytes):
            return value.replace(ORIGIN.encode(), os.fsencode(root))
        return value.replace(ORIGIN, str(root)).replace(EXPECTED["server"], server_url)

    _extract(root)
    home = root / "home"
    for path in (root / "agent.json", home / "settings.json", *home.glob("*/turns/*.json")):
        path.write_text(moved(path.read_text("utf-8")), "utf-8")
    _update(home / "history.db", _HISTORY, moved)
    _update(home / "checkpoints/index.sqlite", _CHECKPOINTS, moved)
    return json.loads(moved(json.dumps(EXPECTED)))


_HISTORY = """
UPDATE conversation SET root = moved(root);
UPDATE state SET key = moved(key), value = moved(value);
UPDATE message SET text = moved(text), rest = moved(rest);
"""
_CHECKPOINTS = """
UPDATE upkeep SET pruned = shifted(pruned);
UPDATE trees SET root = moved(root), used = shifted(used);
UPDATE checkpoints SET folders = moved(folders), time = shifted(time);
UPDATE listings SET folder = moved(folder);
UPDATE files SET folder = moved(folder), name = moved(name), entry = owned(entry);
UPDATE changes SET path = moved(path), before = owned(before), after = owned(after);
"""


def _extract(root):
    with tarfile.open(HERE / "user.tar.xz") as archive:
        members = archive.getmembers()
        for member in members:
            member.uid, member.gid = os.getuid(), os.getgid()
        archive.extraction_filter = lambda member, _: member  # `filter=` needs Python 3.11.4
        archive.extractall(root, members)
    for member in members:  # tarfile rounds times, and sets none on links
        nanoseconds = int(Decimal(member.pax_headers.get("mtime", member.mtime)) * 10**9)
        os.utime(root / member.name, ns=(nanoseconds, nanoseconds), follow_symlinks=False)


def _update(path, script, moved):
    made = EXPECTED["conversations"]["crash"]["messages"][-1]["created"]
    shift = time.time() - AGE - made
    with closing(sqlite3.connect(path)) as db:
        db.create_function("moved", 1, moved)
        db.create_function("owned", 1, _owned)
        db.create_function("shifted", 1, lambda seconds: seconds + shift)
        db.executescript(script)


def _owned(entry):
    """A checkpoint's record of a file, with whoever runs the tests as its owner."""
    if entry is None:
        return None
    *status, _, _, content = json.loads(entry)
    return json.dumps([*status, os.getuid(), os.getgid(), content], separators=(",", ":"))
