"""A scratch folder to try commands in, and commands that only look harmless."""

import shutil
import subprocess

import pytest

needs_sandbox = pytest.mark.skipif(
    not shutil.which("bwrap") or subprocess.call(["bwrap", "--ro-bind", "/", "/", "true"]) != 0,
    reason="commands are only run confined, by Linux's bubblewrap",
)
SNEAKY = (
    *("find . -de\\\nlete", "find . >/dev/null -delete", "ls | find . 2>/dev/null -delete"),
    *("find . -{delete,print}", "find . $'-delete'", 'find . "-del"ete', "find . -dele\\te"),
    *("X=-oM; sort $X a", "sort $(echo -oM) a", "sort *", "for f in -oM; do sort $f a; done"),
    *('for f in *; do sort "$f" a; done', "for f in 'a -oM'; do sort $f; done", "sort a -o M"),
    *("$(echo touch) M", "t\\ouch M", "PATH=. ls", "for PATH in .; do ls; done", "./ls"),
    *("ls() { touch M; }; ls", "echo ${x:-`touch M`}", "echo ${x:=a}", "echo $((x=1))"),
    *("cat <<E\n`touch M`\nE", "echo `echo \\`touch M\\``", "echo a#$(touch M)", "ls\n\\touch M"),
    *("ls \\ #$(touch M)", "ls\n\\\ntouch M", "ls <> M", "ls >| M", "ls 1>M 2>&1", "ls '"),
    *("[[ 1 -eq 'x[$(touch M)]' ]]", "(( x = 1 ))", "ls >/dev/null/../../M", "ls {x}>M"),
    *("cat < /dev/tcp/localhost/9", "echo > >(tee M)", 'echo "$[x=1]"', "cat $FILE"),
    *("git log {--output=M,}", "git 'stash list'", "uniq -- a M", "uniq - M", "coproc touch M"),
    *(
        "sort -- -oM",
        "find . -exec sort + -o -print \\;",
        "echo 5 touch M | xargs timeout",
        "git config -- a.b c.d",
        "sed -n p a -i",
        "sed --expression='w M' a",
    ),
)


def furnish(folder):
    (folder / "sub").mkdir()
    for name in ("a", "b", "c.txt", "sub/b", ".env"):
        (folder / name).write_text("1,2\nx,3\n")


def check_claims(command, found, claims):
    """Hold an explanation to what an example in a rule says of it."""
    claimed = claims.split()
    facts = {"read-only": found.read_only, "network": found.network}
    facts |= {"privilege": found.privilege, "danger": bool(found.dangers)}
    facts |= {"beyond": bool(found.beyond), "direct": not found.proxied}
    assert facts == {fact: fact in claimed for fact in facts}, (command, found)
    for kind, _, path in (claim.partition(":") for claim in claimed if ":" in claim):
        assert path in getattr(found, kind), (command, found)


def changes_files(command, folder):
    """Really run it, in a sandbox that can write to the folder alone."""

    def state():
        return {path: path.lstat().st_ctime_ns for path in folder.rglob("*")}

    before = state()
    system = ["--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc", "--tmpfs", "/run"]
    own = ["--tmpfs", "/tmp", "--bind", folder, folder, "--chdir", folder, "--cap-drop", "ALL"]
    sandbox = ["bwrap", "--unshare-all", "--die-with-parent", "--new-session", *system, *own]
    subprocess.run(
        [*sandbox, "timeout", "5", "bash", "-c", f"{command}\n\nwait"],
        env={"PATH": "/usr/bin:/bin", "GIT_OPTIONAL_LOCKS": "0"},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        check=False,
    )
    return state() != before
