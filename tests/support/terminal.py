"""A command at a real terminal."""

import os
import pty
import re
import subprocess
from contextlib import contextmanager

from tests.support.chat import CLI


@contextmanager
def terminal(*arguments, cwd):
    """Gives a function that waits for some texts, and for `then` after each, and types."""
    ours, theirs = pty.openpty()
    env = os.environ | {"TERM": "xterm", "PROMPT_TOOLKIT_NO_CPR": "1"}
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    process = subprocess.Popen([*CLI, *arguments], cwd=cwd, env=env, **streams)
    os.close(theirs)

    def answer(keys, *awaited, then=""):
        data, seen = b"", ""
        while not all(text in seen and then in seen.partition(text)[2] for text in awaited):
            data += os.read(ours, 4096)
            seen = re.sub(r"\x1b\[[\d;?]*[a-zA-Z]", "", data.decode(errors="ignore"))
        os.write(ours, keys.encode())
        return data

    try:
        yield answer
        assert process.wait(30) == 0
    finally:
        process.kill()
        process.wait()
        os.close(ours)
