"""The steps of a plan as shell scripts, so that a trial's commands see the edits before them."""

import os
from collections.abc import Iterator, Sequence
from shlex import join, quote

from desktop_agent.core.operations import Copy, Delete, FileOperation, Move, Write

Step = str | Sequence[FileOperation]  # a command, or what a file tool will do


def control_files(steps: Sequence[Step], folder: str) -> Iterator[tuple[str, bytes]]:
    """The files for a trial's `folder`: each step's script by its number, and what it writes."""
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
                lines.append(join(("mkdir", "-p", parent)))
            lines.append(_line(operation, f"{folder}/{number}.{at}"))
        yield str(number), os.fsencode("\n".join(lines))


def _line(operation: FileOperation, content: str) -> str:
    match operation:
        case Write(path):
            return f"cat {content} >{quote(str(path))}"
        case Move(source, path):
            return join(("mv", "-T", str(source), str(path)))
        case Copy(source, path):
            return join(("cp", "-RPT", "--preserve=mode", str(source), str(path)))
        case Delete(path):
            return join(("rm", "-rf", str(path)))
