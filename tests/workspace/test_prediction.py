import random
import shutil
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from desktop_agent.app.approvals import wording
from desktop_agent.core.operations import Write
from desktop_agent.core.workspace import Change
from desktop_agent.system.platform import host
from desktop_agent.workspace.prediction import TOO_MUCH, forecast
from desktop_agent.workspace.preview.basis import Basis
from tests.support.chat import YES, commands, until
from tests.support.commands import changes_files, needs_sandbox
from tests.support.predicting import NO_TRIAL, contents, furnish, mistakes, predict, rows
from tests.support.systems import set_home

pytestmark = pytest.mark.skipif(not host.shell.is_posix, reason="another system's code: bash")

FOLLOWED = (
    "mkdir Papers && mv *.pdf Papers/",
    "mkdir -p x/{y,z} && mv -n *.{txt,jpg} x/y 2>/dev/null; mv -t x/z -- docs",
    "mv *.none docs && rm a.pdf",
    "mv *.none docs || rm a.pdf",
    "mv c.txt docs; mv -n d.jpg pics",
    "mv docs papers && rm papers/f.md && mv papers/deep/h.pdf .",
    "mv a.pdf t && mv b.pdf a.pdf && mv t b.pdf",
    "mv a.pdf b.pdf",
    "cp -r docs copy && cp -r docs/. pics && cp a.pdf b.pdf empty",
    "rm -rf docs && mkdir docs && touch docs/c.txt docs/new",
    "rm docs; rmdir empty pics; rm -f nothing *.log",
    "cd docs/deep && rm *.log && mv ../*.md ../../pics/",
    "(cd docs; rm c.txt); rm old.log",
    'for f in *.pdf; do mv "$f" "${f%.pdf}.bak"; done',
    'for f in *; do [ -f "$f" ] || continue; e="${f##*.}"; '
    'mkdir -p "${e,,}"; mv "$f" "${e,,}/"; done',
    'for f in *; do case "$f" in *.jpg|*.png) mv "$f" empty;; *.log) rm "$f";; esac; done',
    'for f in docs/*.*; do cp "$f" "empty/$(basename "$f" .txt)"; done',
    'for f in *; do if [[ $f == *.txt ]]; then rm "$f"; '
    'elif [ -d "$f" ]; then touch "$f/x"; fi; done',
    'shopt -s nullglob nocaseglob; for f in *.pdf *.none; do mv "$f" "${f// /_}.1"; done',
    "find . -name '*.log' -delete",
    r"find . -maxdepth 1 -type f \( -iname '*.pdf' -o -name '*.jpg' \) -exec mv {} empty \;",
    "find docs -type f ! -name 'c*' -exec mv -t empty {} +; find . -type d -empty -delete",
    "echo hi > new.txt; echo more >> c.txt; ls > /dev/null 2>&1 && ls",
    "mkdir out && cd out && echo hi > new.txt",
    "cat > notes.md <<'E'\nrm a.pdf\nE",
    "sed -i s/from/to/ *.txt; echo x | tee log.txt",
    "set -e; mkdir docs; rm a.pdf",
    'd=$PWD/made; mkdir "$d"; touch "$d"/n.txt n{1..3}',
    "rm */*.md */deep/?.log; rm -r */",
)
NAMES = ("a.pdf", "c.txt", "docs", "docs/c.txt", "docs/deep", "pics", "empty", "new", "new/x")
PATTERNS = (*NAMES, "*.pdf", "docs/*", "*/*.jpg", "[cd].*", "pics/")


def random_command(chance):
    def part():
        one, many = chance.choice(NAMES), chance.choice(PATTERNS)
        return chance.choice(
            (
                *(f"mv {many} {one}", f"mv -n {many} {one}", f"cp {many} {one}", f"rm {many}"),
                *(f"cp -r {chance.choice(('docs/deep', 'a.pdf', 'pics'))} {one}", f"rm -rf {many}"),
                *(f"mkdir {one}", f"mkdir -p {one}", f"rmdir {one}", f"echo x > {one}"),
                f"[ -d {one} ]",
            )
        )

    return "".join(part() + chance.choice(("; ", "; ", " && ", " || ")) for _ in range(4)) + part()


@pytest.fixture
def folder(folder):
    furnish(folder)
    return folder


def wrong(command, folder):
    """What a prediction got wrong; None if it did not claim to be whole."""
    preview, before = predict(folder, command), contents(folder)
    changes_files(command, folder)
    found = mistakes(preview, before, contents(folder))
    shutil.rmtree(folder)
    furnish(folder)
    return None if "predicted" in preview.prediction else found


@needs_sandbox
def test_everyday_commands_do_just_what_is_predicted(folder):
    assert {command: wrong(command, folder) for command in FOLLOWED} == {c: [] for c in FOLLOWED}


@needs_sandbox
def test_random_commands_do_just_what_is_predicted(folder):
    chance = random.Random(1)
    found = {c: wrong(c, folder) for c in (random_command(chance) for _ in range(60))}
    assert {command: names for command, names in found.items() if names} == {}
    assert sum(names is None for names in found.values()) < 20


@pytest.mark.parametrize(
    "command",
    [
        *("python tidy.py", "rm $(cat list)", 'rm "$UNSET"', "ls | xargs rm", "rm -i a.pdf"),
        *("grep -q x c.txt && rm a.pdf", "if grep -q x c.txt; then rm a.pdf; fi", "tar xf a"),
        *('while read f; do rm "$f"; done < c.txt', "find . -newer c.txt -delete", "rm 'a"),
        *('cd "$(mktemp -d)"; rm a.pdf', "for f in My*; do rm $f; done", "f() { rm a.pdf; }; f"),
    ],
)
def test_what_cannot_be_followed_is_said(folder, command):
    preview = predict(folder, f"touch new\n{command}", "touch later")
    assert preview.may_be_more and "cannot be predicted" in preview.prediction


def test_a_failure_halts_the_plan_unless_an_unknown_step_may_prevent_it(folder):
    preview = predict(folder, "rm old.log", "mv made docs", "rm a.pdf")
    assert rows(preview) == {"deleted old.log"} and "there is no made" in preview.prediction
    assert rows(predict(folder, "make", "mv made docs && rm a.pdf")) == {"deleted a.pdf"}
    made = Write(folder / "made", None, b"")
    assert rows(predict(folder, made, "mv made docs")) == {"created docs/made"}


def test_files_elsewhere_are_predicted_through_links_and_watched(folder, monkeypatch):
    set_home(monkeypatch, folder.parent)
    furnish(downloads := folder.parent / "Downloads")
    (folder / "link").symlink_to(downloads)
    basis = Basis()
    preview = predict(folder, "rm ~/Downloads/*.log link/d.jpg link", basis=basis)
    assert rows(preview) == {
        f"deleted {n}" for n in (downloads / "old.log", downloads / "d.jpg", "link")
    }
    assert preview.folders == (downloads,) and not basis.has_changed()
    (downloads / "new.log").touch()
    assert basis.has_changed()


def test_it_fills_in_an_incomplete_trial_and_says_which_rows_are_its_own(folder):
    seen = (Change("deleted", "old.log"), Change("created", "docs/a.pdf"))
    tried = replace(NO_TRIAL, changes=seen, files=seen)
    preview = predict(folder, "rm old.log; mv a.pdf docs; rm d.jpg", tried=tried)
    assert wording.preview(preview) == [
        "The preview is incomplete. There is no trial. "
        "What is marked “predicted” comes from the command's text.",
        "deleted  old.log",
        "deleted  d.jpg (predicted)",
        "moved    a.pdf -> docs/a.pdf (predicted)",
    ]


def test_too_much_is_said(folder, monkeypatch):
    monkeypatch.setattr(forecast, "LONGEST", -1)
    assert predict(folder, "rm -r docs").prediction == TOO_MUCH


WORDS = "mv cp rm find for in do done if then fi case esac [ ] [[ ]] -exec -delete docs a.pdf .. -r"
PIECES = (*WORDS.split(), *" \n;&|<>()'\"$*{}!=\\", "<<E", "${a%b}", "$(", "cd")


@settings(max_examples=300)
@given(st.lists(st.sampled_from(PIECES), max_size=12), st.sampled_from(["", " "]))
def test_any_text_gets_a_prediction(folder, pieces, gap):
    assert predict(folder, gap.join(pieces)).incomplete


async def test_with_no_trial_an_approval_shows_the_prediction(
    chat, person, server, folder, monkeypatch
):
    monkeypatch.setattr(host, "can_preview", False)
    server.script(commands("mkdir Papers && mv *.pdf Papers/"), "Done.")
    chat.send("Tidy.")
    approval = (await until(lambda: person.approvals))[0]
    lines = await anext(told := chat.review.lines(approval))
    await told.aclose()
    assert lines[0].startswith("Move 2 files into Papers. ")
    assert "This is a prediction from the command's text." in lines[2]
    assert "moved    a.pdf -> Papers/a.pdf" in lines
    (folder / "late.pdf").touch()
    chat.decide(approval.id, YES)
    await until(lambda: len(person.approvals) == 2)
    assert person.approvals[1].repeated and not (folder / "Papers").exists()
