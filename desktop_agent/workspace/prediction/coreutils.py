"""What `mv`, `cp`, `rm` and their kind do to a forecast. Any other flag makes one unknown."""

import os
import stat
from collections.abc import Callable, Sequence
from getopt import GetoptError, gnu_getopt

from desktop_agent.workspace.prediction.forecast import Fails, Unknown
from desktop_agent.workspace.prediction.interpreter import Interpreter, Status

_LONG = {
    "recursive": "r",
    "archive": "a",
    "force": "f",
    "no-clobber": "n",
    "parents": "p",
    "verbose": "v",
    "target-directory=": "t",
}


def _read(name: str, arguments: Sequence[str], letters: str) -> tuple[dict[str, str], list[str]]:
    """The flags by their letters, and the operands."""
    long = {f"--{word.rstrip('=')}": one for word, one in _LONG.items() if one in letters}
    allowed = [word for word, one in _LONG.items() if one in letters and (one, name) != ("p", "cp")]
    try:
        flags, operands = gnu_getopt(list(arguments), letters, allowed)
    except GetoptError as error:
        raise Unknown(f"{name} with the flag {error.opt}") from None
    return {long.get(flag, flag[1:]): value for flag, value in flags}, operands


def _transfer(
    shell: Interpreter,
    flags: dict[str, str],
    operands: list[str],
    one: Callable[[str, str], None],
) -> Status:
    """Call `one` with the text of each source, and the path that it would get."""
    files = shell.files
    if len(operands) < 2 - ("t" in flags):
        raise Fails("a name is missing")
    *sources, last = [*operands, flags["t"]] if "t" in flags else operands
    if files.isdir(folder := shell.path(last, follow=True)):
        return shell.for_each(
            lambda text: one(text, files.resolve(folder, os.path.basename(text.rstrip("/")))),
            sources,
        )
    into = last.endswith("/") and not files.isdir(shell.path(sources[0]))
    if len(sources) > 1 or "t" in flags or into:
        raise Fails(f"there is no folder {files.name(folder)}")
    one(sources[0], shell.path(last))
    return True


def _mv(shell: Interpreter, arguments: Sequence[str]) -> Status:
    flags, operands = _read("mv", arguments, "finvt:")

    def one(text: str, target: str) -> None:
        source = shell.files.existing(_entry(shell, text))
        if source == target:
            raise Unknown(f"a move of {text} onto itself")  # or a change of its case
        if shell.files.status(target) and "i" in flags:
            raise Unknown("an answer to mv -i")
        if not (shell.files.status(target) and "n" in flags):
            shell.files.move(source, target)

    return _transfer(shell, flags, operands, one)


def _cp(shell: Interpreter, arguments: Sequence[str]) -> Status:
    flags, operands = _read("cp", arguments, "rRapfnvt:")
    deep = not flags.keys().isdisjoint("rRa")

    def one(text: str, target: str) -> None:
        files = shell.files
        source = shell.path(text, follow=not deep or text.endswith(("/", "/.")))
        if files.is_folder(source) and not deep:
            raise Fails(f"{files.name(source)} is a folder")
        if text.endswith("/") and files.isdir(shell.path(operands[-1])):
            files.doubt("On macOS, cp takes a folder that ends in / for its content.")
        files.copy(source, shell.path(target, follow=True), replace="n" not in flags)

    return _transfer(shell, flags, operands, one)


def _entry(shell: Interpreter, text: str) -> str:
    """The path of something to move or delete."""
    if os.path.basename(text.rstrip("/")) in (".", ".."):
        raise Fails(f"{text} cannot be moved or deleted")
    path = shell.path(text)
    if text.endswith("/") and shell.files.is_link(path):
        raise Unknown(f"a command on the link {text}")
    if text.endswith("/") and shell.files.status(path) and not shell.files.isdir(path):
        raise Fails(f"{text} is no folder")
    return path


def _rm(shell: Interpreter, arguments: Sequence[str]) -> Status:
    flags, operands = _read("rm", arguments, "rRfvd")
    deep = not flags.keys().isdisjoint("rR")

    def one(text: str) -> None:
        path = _entry(shell, text)
        if shell.files.is_folder(path) and not (deep or "d" in flags):
            raise Fails(f"{shell.files.name(path)} is a folder")
        if shell.files.status(path) or "f" not in flags:
            shell.files.delete(path, recursive=deep)

    return shell.for_each(one, operands)


def _rmdir(shell: Interpreter, arguments: Sequence[str]) -> Status:
    def one(text: str) -> None:
        if not shell.files.is_folder(path := _entry(shell, text)):
            raise Fails(f"there is no folder {shell.files.name(path)}")
        shell.files.delete(path, recursive=False)

    return shell.for_each(one, _read("rmdir", arguments, "v")[1])


def _mkdir(shell: Interpreter, arguments: Sequence[str]) -> Status:
    flags, operands = _read("mkdir", arguments, "pvm:")

    def one(text: str) -> None:
        if shell.files.status(path := shell.path(text)) and "p" not in flags:
            raise Fails(f"{shell.files.name(path)} is there already")
        shell.files.make_folder(path, parents="p" in flags)

    return shell.for_each(one, operands)


def _touch(shell: Interpreter, arguments: Sequence[str]) -> Status:
    def one(text: str) -> None:
        if not shell.files.status(path := shell.path(text, follow=True)):
            shell.files.write(path)

    return shell.for_each(one, _read("touch", arguments, "amd:t:r:")[1])


def _chmod(shell: Interpreter, arguments: Sequence[str]) -> Status:
    def one(text: str) -> None:
        shell.files.adjust(path := shell.path(text, follow=True))
        for inner in shell.files.below(path) if "-R" in arguments else ():
            shell.files.adjust(inner)

    operands = [argument for argument in arguments if argument not in ("-R", "-v", "--")]
    if any(operand.startswith("--") for operand in operands):
        raise Unknown("chmod")
    return shell.for_each(one, operands[1:])


def test(shell: Interpreter, arguments: Sequence[str]) -> Status:
    files = shell.files
    match arguments:
        case [left, "=" | "==" | "!=" as operator, right]:
            return (left == right) != (operator == "!=")
        case ["!", *rest]:
            return None if (status := test(shell, rest)) is None else not status
        case ["-z" | "-n" as operator, text]:
            return bool(text) == (operator == "-n")
        case ["-e" | "-f" | "-d" as operator, text] if text:
            if not (found := files.status(shell.path(text, follow=True))):
                return None if files.gap else False
            kinds = {"-f": stat.S_ISREG, "-d": stat.S_ISDIR}
            return operator == "-e" or kinds[operator](found.st_mode)
    return None


PROGRAMS: dict[str, Callable[[Interpreter, Sequence[str]], Status]] = {
    "mv": _mv,
    "cp": _cp,
    "rm": _rm,
    "unlink": _rm,
    "rmdir": _rmdir,
    "mkdir": _mkdir,
    "touch": _touch,
    "chmod": _chmod,
    "test": test,
}
