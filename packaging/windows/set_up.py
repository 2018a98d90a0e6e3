"""The steps of run.cmd that need a Python. It must start in any Python 3, to reject an old one.

set_up.py fits       ends with 0 if this Python can run the app
set_up.py make       makes .venv with this Python, if it fits
set_up.py install    installs the packages into it, unless they are as the pins say
set_up.py test ARGS  does the same with those of the tests, and runs pytest
"""

import os
import sys

ROOT = os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(__file__))))
VENV = os.path.join(ROOT, ".venv")
PINS = ("pyproject.toml", "packaging/constraints.txt", "resources/libraries/documents.txt")


def fits():
    """Whether there are wheels for this Python, and it is whole."""
    import sysconfig
    from importlib import import_module

    for name in ("bz2", "ctypes", "ensurepip", "sqlite3", "ssl"):
        import_module(name)
    usual = sys.implementation.name == "cpython" and not sysconfig.get_config_var("Py_GIL_DISABLED")
    return (
        usual and sysconfig.get_platform() == "win-amd64" and (3, 11) <= sys.version_info < (3, 15)
    )


def python(*arguments):
    import subprocess

    return subprocess.call([sys.executable, *arguments], cwd=ROOT)


def read(path):
    with open(path, "rb") as file:
        return file.read()


def install(extras):
    stamp = os.path.join(VENV, "python-tests" if extras else "python-app")
    pins = os.fsencode(ROOT) + b"".join(read(os.path.join(ROOT, name)) for name in PINS)
    if os.path.exists(stamp) and read(stamp) == pins:
        return
    sys.stderr.write("Installing Python packages into .venv; this takes a few minutes, once.\n")
    options = ("--quiet", "--disable-pip-version-check", "--only-binary", ":all:")
    if python("-m", "pip", "install", *options, "-c", PINS[1], "--editable", "." + extras):
        sys.exit("They could not be installed. Check the network, and start again.")
    python("packaging/trim.py")
    python("packaging/preinstall.py")
    python("-m", "compileall", "-q", "desktop_agent")
    with open(stamp, "wb") as file:
        file.write(pins)


def main(step, *arguments):
    if step == "fits":
        return not fits()
    if step == "make":
        return not fits() or python("-m", "venv", "--clear", VENV)
    if step == "install":
        return install("")
    install("[test]")
    return python("-m", "pytest", "--numprocesses", "4", "--dist", "worksteal", *arguments)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
