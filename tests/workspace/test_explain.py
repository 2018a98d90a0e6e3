import os
import sys
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from desktop_agent.core.workspace import Workspace
from desktop_agent.workspace.explain import describe
from desktop_agent.workspace.explain.rules import rules
from tests.support.commands import SNEAKY, changes_files, check_claims, furnish, needs_sandbox

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="bash")

EXAMPLES = {
    command: claims for rule in rules().values() for command, claims in rule.examples.items()
}


@pytest.fixture
def told(folder):
    furnish(folder)
    return lambda command: describe(command, folder, Workspace((folder,))).explanation


def test_every_rule_has_examples_and_they_hold(told):
    assert all(rule.examples for rule in rules().values())
    for command, claims in EXAMPLES.items():
        check_claims(command, told(command), claims)


@pytest.mark.parametrize(
    "command",
    [
        *(f"ls{joint}touch M" for joint in (" && ", "; ", " & ", "\n", " || ")),
        *("ls | tee M", 'echo "$(touch M)"', "echo `touch M`", "cat <(touch M)", "wc a > M"),
        *("cat > M <<'E'\nx\nE", "cat <<E | tee M\nx\nE", "cat <<E\n$(touch M)\nE", "ls >& M"),
        *("F=M; touch $F", "for f in M; do touch $f; done", "(cd sub); touch M", "> M"),
    ],
)
def test_a_write_in_any_part_is_named(told, command):
    assert not told(command).read_only and told(command).writes == ("M",)


@pytest.mark.parametrize(
    "command",
    [
        *("ls x 2>/dev/null", "ls 2>&1", "ls &>/dev/null", "ls >&2", "ls # note", "ls \\\n  -l"),
        *('for f in *.txt; do wc -l "$f"; done', "if [ -d sub ]; then ls sub; fi", "cat {a,b}"),
        *("cd sub && cat ../a 2>&1 | head", "cat /etc/os-release", "ls /usr/bin"),
        *('grep "a$" a', "grep x <<< 'x'", "/bin/ls", "echo '$(touch M)'"),
    ],
)
def test_plain_reading_is_read_only_and_can_be_confined(told, command):
    assert told(command).read_only and told(command).confinable


@pytest.mark.parametrize(
    ("command", "ports"),
    [
        ("curl -s --retry 3 localhost:8000/a | head; wget -qO- http://127.0.0.1:81", (8000, 81)),
        ("curl localhost:8000 example.com", ()),
        ("pip install x && curl localhost:8000", ()),
        ("curl http://localhost:80@example.com", ()),
    ],
)
def test_a_command_that_connects_only_to_localhost_has_its_ports_named(told, command, ports):
    assert told(command).network and told(command).local_ports == ports


def test_nothing_sneaky_is_read_only(told):
    assert [command for command in SNEAKY if told(command).read_only] == []


@needs_sandbox
def test_the_examples_that_are_read_only_change_nothing_when_run(told, folder):
    commands = [command for command in EXAMPLES if told(command).read_only]
    assert changes_files("touch M", folder)
    assert [command for command in commands if changes_files(command, folder)] == []


def test_sentences_follow_the_parts(told):
    assert told("cd sub && grep -n hi ../a | sort > out; mv out ../b").summary == (
        "Goes to sub.",
        "Searches a for “hi”.",
        "Sorts its input.",
        "Writes output to sub/out.",
        "Moves sub/out to b.",
    )


def test_paths_are_resolved_before_they_are_judged(told, folder):
    (folder / "out").symlink_to(folder.parent)
    (folder / "notes").symlink_to(".env")
    beside = (str(folder.parent / "x"),)
    assert told("cat out/x").outside == told("cat ../x").outside == beside
    assert told(f"cat {beside[0]}").outside == told("false && cd sub; cat ../x").outside == beside
    assert told("cd missing; cat ../x").outside == beside
    assert told("cat ~/x").outside == told('cat "$HOME/x"').outside == (str(Path.home() / "x"),)
    assert told("touch /etc/x").outside and told("ls o*").outside
    assert told("rm out").confinable and not told("rm -r out/").confinable
    assert told("cat notes").secrets == told("cat .e*").secrets == (".env",)
    assert told("unheard-of --config=.env").secrets == (".env",)


def test_removing_the_workspace_from_above_stands_out(told):
    found = told("cd .. && rm -r work")
    assert found.deletes == (".",) and not found.confinable
    assert any("whole workspace" in danger for danger in found.dangers)


@pytest.mark.parametrize("command", ["ls \u202e", "ls\rrm", "ls \x1b[2K", "ls > .git/hooks/x"])
def test_hidden_characters_and_hooks_are_dangers(told, command):
    assert told(command).dangers and not told(command).read_only


def test_the_folder_is_carried_through_a_plan(folder):
    after = {"mkdir x && cd x": folder / "x", "(cd x)": folder, "cd x | cat": folder}
    for command, wanted in (after | {"cd x &": folder, "cd ..; cd work": folder}).items():
        assert describe(command, folder, Workspace((folder,))).then == wanted


def test_huge_commands_are_explained_or_flagged(told):
    assert told("cat > M <<'E'\n" + "a line (of text\n" * 60_000 + "E").writes == ("M",)
    for command in (
        "ls;" * 50_000,
        "echo " + "$(" * 3000 + ")" * 3000,
        "a" * 3_000_000,
        "x=(" * 100_000,
    ):
        assert told(command).dangers


@settings(max_examples=300)
@given(
    st.text(" \n\\'\"`$(){}[]<>|&;#*~=-/.,\0\ud800a1") | st.text(), st.sampled_from(sorted(rules()))
)
def test_any_text_gets_an_explanation(text, program):
    folder = Path(os.devnull)
    for command in (text, f"{program} {text}"):
        assert describe(command, folder, Workspace((folder,))).explanation.summary


def test_what_is_moved_is_told_from_what_is_deleted(told):
    found = told("mv a b sub; rm b c")
    assert (found.moves, found.deletes) == (("a",), ("a", "b", "c"))


def test_an_edit_in_place_is_told_as_just_that(told):
    assert told("sed -i 's/a/b/' f").summary == ("Edits f in place.",)
    assert "its script is not known" in told("sed -i 'w M' f").summary[0]
