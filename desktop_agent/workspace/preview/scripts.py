"""The steps of a plan as shell scripts, so that a trial's commands see the edits before them."""

import os
from collections.abc import Iterator, Sequence
from shlex import join, quote

from desktop_agent.core.operations import Copy, Delete, FileOperation, Move, Write

Step = str | Sequence[FileOperation]  # a command, or what a file tool will do


def control_files(steps: Sequence[Step], folder: str, prefix: str) -> Iterator[tuple[str, bytes]]:
    """The files for a trial's `folder`: each step's script by its number, and what it writes.

    An edit's paths get the `prefix`. A command stays as it is.
    """
    for number, step in enumerate(steps):
        if isinstance(step, str):
            yield str(number), os.fsencode(step)
            continue
        lines, made = ["set -e"], set[str]()
        for at, operation in enumerate(step):
            if isinstance(operation, Write):
                yield f"{number}.{at}", operation.after
            if (
                not isinstance(operation, Delete)
                and (parent := str(operation.path.parent)) not in made
            ):
                made.add(parent)
                lines.append(join(("mkdir", "-p", prefix + parent)))
            lines.append(_line(operation, f"{folder}/{number}.{at}", prefix))
        yield str(number), os.fsencode("\n".join(lines))


def _line(operation: FileOperation, content: str, prefix: str) -> str:
    path = f"{prefix}{operation.path}"
    match operation:
        case Write():
            return f"cat {quote(content)} >{quote(path)}"
        case Move(source) | Copy(source):
            program = "mv" if isinstance(operation, Move) else "cp -RPp"
            # Never into a folder of that name; macOS has no -T for this.
            return f"test ! -d {quote(path)}; {program} {join((f'{prefix}{source}', path))}"
        case Delete():
            return join(("rm", "-rf", path))
