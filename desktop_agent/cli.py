"""The command line. Each command imports only what it needs, so that all start quickly."""

import argparse
import gc
import io
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from desktop_agent.core.errors import as_problem
from desktop_agent.core.text import inert
from desktop_agent.system.environment import hide_keys_from_children

ABOUT = "A desktop assistant that shows what a command will do, and can undo it afterwards."


def main(argv: Sequence[str] | None = None) -> int:
    argv = list(sys.argv[1:] if argv is None else argv)
    named, names = command_parser()
    if argv[:1] == ["--version"]:
        from importlib.metadata import version

        print(f"desktop-agent {version('desktop-agent')}")
        return 0
    at = 0
    while argv[at:] and argv[at].partition("=")[0] in ("--model", "--workspace"):
        at += 1 if "=" in argv[at] else 2  # these may come before a command
    parser = window_parser(names)
    if argv[at:] and argv[at] in names:
        parser, argv = named, [*argv[at:], *argv[:at]]
    _prepare_streams()
    options = vars(parser.parse_args(argv))
    if home := options.pop("home", None):
        os.environ["DESKTOP_AGENT_HOME"] = home
    hide_keys_from_children()
    gc.set_threshold(250_000)  # imports leave nothing to collect, yet would be a tenth slower
    try:
        code: int = resolve_name(f"desktop_agent.{options.pop('run')}")(**options)
    except BrokenPipeError:  # the reader has seen enough, as with `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except Exception as error:
        if sys.flags.dev_mode:
            raise
        print(inert(str(as_problem(error))), file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("Stopped.", file=sys.stderr)
        return 130
    return code


def _prepare_streams() -> None:
    """Make the standard streams UTF-8.

    One that is closed is opened on the null device, or the next file would take its number.
    """
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.devnull, mode))  # noqa: SIM115
        if isinstance(stream := getattr(sys, name), io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="replace")


def window_parser(names: Sequence[str]) -> argparse.ArgumentParser:
    """The parser for opening the window. `names` are the other commands, for its help."""
    more = f"Other commands: {', '.join(names)}. Each has its own --help. Also --version."
    parser = argparse.ArgumentParser("desktop-agent", description=ABOUT, epilog=more)
    parser.set_defaults(run="ui.main:run")
    parser.add_argument("files", nargs="*", metavar="FILE", help="put into memory")
    signals = parser.add_mutually_exclusive_group()
    for flag, signal, about in (
        ("--toggle", "toggle", "show or hide the window"),
        ("--talk", "talk", "start or end dictation"),
        ("--dictate", "dictate", "start or end dictation into the program in front"),
        ("--quick-ask", "ask", "open a small window for one question"),
        ("--hidden", "hidden", "start in the tray, as at login"),
    ):
        signals.add_argument(
            flag, dest="signal", action="store_const", const=signal, default="", help=about
        )
    _workspace(parser)
    _model(parser)
    # For a login item, which on some systems can set no variable.
    parser.add_argument("--home", help=argparse.SUPPRESS)
    return parser


def command_parser() -> tuple[argparse.ArgumentParser, list[str]]:
    """The parser for the named commands, and their names."""
    parser = argparse.ArgumentParser("desktop-agent")
    named = parser.add_subparsers()

    def add(name: str, run: str, about: str) -> argparse.ArgumentParser:
        command = named.add_parser(name, description=about)
        command.set_defaults(run=f"frontends.terminal.{run}")
        return command

    ask = add("ask", "ask:run", "Ask once. The reply goes to stdout, and all else to stderr.")
    ask.add_argument("text", metavar="TEXT", help="piped input goes with it, as content")
    _workspace(ask)
    _model(ask)
    _effort(ask)
    ask.add_argument(
        "--file", dest="files", action="append", default=[], metavar="F", help="put into memory"
    )
    _continue(ask)
    budget = ask.add_mutually_exclusive_group()
    budget.add_argument("--steps", type=_count, default=0, metavar="N", help="run N steps confined")
    budget.add_argument(
        "--continuous", action="store_true", help="run any number of steps confined"
    )
    ask.add_argument("--yes", action="store_true", help="approve all but mail, secrets and plugins")
    _json(ask, "print an event a line")

    chat = add("chat", "chat:run", "Have a conversation in the terminal.")
    _workspace(chat)
    _model(chat)
    _effort(chat)
    _continue(chat)

    read = add("read", "read:read", "Print the text that memory would hold.")
    read.add_argument("source", metavar="FILE", help="a file or web address")
    read.add_argument("--formulas", action="store_true", help="add formulas and tracked changes")

    explain = add("explain", "explain:run", "Say what a command would do.")
    explain.add_argument("command", metavar="COMMAND", help="or - for one a line from stdin")
    explain.add_argument("--preview", action="store_true", help="try it on a copy, too")
    _workspace(explain)
    _json(explain, "print an object a command")

    undo = add("undo", "undo:run", "Take back the last change in the workspace.")
    undo.add_argument("--request", action="store_true", help="take back all of its request")
    redo = add("redo", "undo:run", "Bring back what was last undone in the workspace.")
    for command in (undo, redo):
        command.set_defaults(redo=command is redo, conflicts="ask")
        _workspace(command)
        ways = command.add_mutually_exclusive_group()
        for way, about in (
            ("skip", "leave files that changed since"),
            ("force", "revert those too"),
        ):
            ways.add_argument(
                f"--{way}", dest="conflicts", action="store_const", const=way, help=about
            )

    transcribe = add("transcribe", "speech:transcribe", "Print the words of a recording.")
    transcribe.add_argument("file", type=Path, metavar="FILE")

    speak = add("speak", "speech:speak", "Say a text aloud, or into a file.")
    speak.add_argument("text", metavar="TEXT", help="or - for stdin")
    speak.add_argument("--out", type=Path, metavar="F", help="a .wav, .flac, .ogg or .mp3 file")

    add("doctor", "doctor:run", "Check the keyring, audio, sandbox and providers.")

    _schedule(named.add_parser("schedule", description="Have work done while you are away."))

    _project(named.add_parser("project", description="Keep what conversations start from."))

    serve = named.add_parser("serve", description="Be reachable from a browser or a phone.")
    servers = serve.add_subparsers(required=True, metavar="{web,telegram}")
    web = servers.add_parser("web", description="Serve a page for a browser.")
    telegram = servers.add_parser("telegram", description="Answer paired people on Telegram.")
    web.add_argument("--host", default="127.0.0.1", help="the address to listen on")
    web.add_argument("--port", type=_count, default=0, help="by default, any that is free")
    for name, server in (("web", web), ("telegram", telegram)):
        server.set_defaults(run=f"frontends.{name}.serve:run")
        _workspace(server)
        _model(server)
    return parser, list(named.choices)


def _schedule(parser: argparse.ArgumentParser) -> None:
    named = parser.add_subparsers(required=True, metavar="COMMAND")

    def add(name: str, run: str, about: str) -> argparse.ArgumentParser:
        command = named.add_parser(name, description=about, help=about)
        command.set_defaults(run=f"frontends.terminal.schedule:{run}")
        return command

    new = add("add", "add", "Add a schedule or a reminder, and print its id.")
    new.add_argument(
        "when",
        metavar="WHEN",
        help='"tomorrow at 9", "every Monday at 9", cron, or "when a PDF lands in ~/Downloads"',
    )
    new.add_argument("text", metavar="TEXT", help='what to do; "remind me to…" needs no model')
    _workspace(new)
    _model(new)
    new.add_argument("--steps", type=_count, metavar="N", help="that one run may take unasked")
    new.add_argument("--cost-cap", type=float, metavar="D", help="dollars for one run; 0 is none")
    new.add_argument("--reminder", action="store_true", help="only show the text")
    _json(add("list", "show", "List the schedules."), "print an array")
    for name, about in (
        ("remove", "Remove a schedule. What its runs did can still be undone."),
        ("pause", "Pause a schedule."),
        ("resume", "Have a paused schedule go on from now."),
        ("dismiss", "Take a run out of the inbox. One that waits is given up."),
    ):
        command = add(name, "change", about)
        command.set_defaults(operation=name)
        command.add_argument("id", metavar="ID")
    add("run-due", "run_due", "Run what is due, and end. It is for a timer of the system.")
    _json(
        add("inbox", "inbox", "List the runs that wait for you, or are unread."), "print an array"
    )
    add("answer", "answer", "Answer a run that waits.").add_argument("id", metavar="ID")
    login = add("login", "login", "Start in the tray at login, or say whether it does.")
    login.add_argument("switch", nargs="?", choices=("on", "off"))


def _project(parser: argparse.ArgumentParser) -> None:
    named = parser.add_subparsers(required=True, metavar="COMMAND")

    def add(name: str, run: str, about: str) -> argparse.ArgumentParser:
        command = named.add_parser(name, description=about, help=about)
        command.set_defaults(run=f"frontends.terminal.project:{run}")
        return command

    for name, about in (
        ("add", "Add a project. With no folder, it works in the current one."),
        ("edit", "Replace a project's folders, pinned files or instructions."),
    ):
        command = add(name, name, about)
        command.add_argument("name", metavar="NAME")
        repeated: dict[str, Any] = {"action": "append", "default": []}
        command.add_argument(
            "--folder", dest="folders", type=_folder, metavar="DIR", help="to work in", **repeated
        )
        command.add_argument("--pin", dest="pinned", metavar="F", help="kept in memory", **repeated)
        command.add_argument("--instructions", metavar="TEXT", help="for the model")
    _json(add("list", "show", "List the projects."), "print an array")
    remove = add("remove", "remove", "Remove a project. Its conversations and files stay.")
    remove.add_argument("name", metavar="NAME")


def _workspace(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--workspace", type=_folder, metavar="DIR", help="the folder to work in")


def _effort(parser: argparse.ArgumentParser) -> None:
    levels = ("low", "medium", "high")
    parser.add_argument("--effort", default="", choices=levels, help="how hard the model reasons")


def _model(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--model", default="", metavar="M", help="such as local/small")


def _continue(parser: argparse.ArgumentParser) -> None:
    about = "go on with the workspace's last conversation"
    which = parser.add_mutually_exclusive_group()
    which.add_argument("--continue", dest="resume", action="store_true", help=about)
    which.add_argument("--resume", default=False, metavar="ID", help="go on with this one")
    which.add_argument("--project", metavar="P", help="start a conversation in this project")
    parser.add_argument("--agent", default="", metavar="A", help="such as coder")


def _json(parser: argparse.ArgumentParser, about: str) -> None:
    parser.add_argument("--json", dest="as_json", action="store_true", help=about)


def _folder(text: str) -> Path:
    if not text:  # as from a variable that is not set, which must not mean the current folder
        raise argparse.ArgumentTypeError("the name is empty")
    return Path(text)


def _count(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"{text} is not a whole number from 0 up")
    return int(text)
