import os
import subprocess
import sys

import pytest

from desktop_agent.system.environment import command_environment, withheld_notice

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="login shells")


@pytest.fixture
def given(monkeypatch):
    def environment(**variables):
        for name, value in ({"TERM": "xterm"} | variables).items():
            monkeypatch.setenv(name, value)
        return command_environment.__wrapped__()

    return environment


def test_from_a_desktop_icon_the_login_shell_gives_the_path(given, tmp_path):
    (tmp_path / ".profile").write_text("echo Welcome; export PATH=/my/tools:$PATH")
    path = given(TERM="dumb", SHELL="/bin/sh", HOME=str(tmp_path))["PATH"]
    assert path.startswith("/my/tools:")


def test_from_a_desktop_icon_the_profile_gives_all_but_secrets(given, tmp_path, monkeypatch):
    monkeypatch.setattr("desktop_agent.system.environment._profile_secrets", {})
    profile = "printf Hi; export JAVA_HOME=/jdk TWO='a\nb=c' NPM_TOKEN=abcdef BASH_ENV=x"
    (tmp_path / ".profile").write_text(profile)
    env = given(TERM="dumb", SHELL="/bin/sh", HOME=str(tmp_path))
    assert (env["JAVA_HOME"], env["TWO"]) == ("/jdk", "a\nb=c")
    assert env.keys().isdisjoint(["NPM_TOKEN", "BASH_ENV"])
    assert "NPM_TOKEN" in withheld_notice("npm: NPM_TOKEN is not set")


def test_only_real_secrets_are_withheld(given):
    kept = {"SORT_KEY": "date", "MAX_TOKEN": "100", "PASSWORD_STORE_DIR": "/a", "SSH_KEY": "~/k"}
    kept |= {"GOOGLE_APPLICATION_CREDENTIALS": "/home/me/a.json", "SSH_AUTH_SOCK": "/a1b2c3d4e5f6"}
    secret = {"PGPASSWORD": "1234", "MAPS_KEY": "9f8e7d6c5b4a3f2e", "GH": "ghp_" + "a1" * 18}
    env = given(**kept, **secret)
    assert kept.items() <= env.items() and env.keys().isdisjoint(secret)


def test_a_broken_login_shell_leaves_the_path_as_it_is(given):
    assert given(TERM="dumb", SHELL="/missing", PATH="/usr/bin")["PATH"] == "/usr/bin"


def test_keys_and_our_own_variables_are_left_out(given):
    ours = dict.fromkeys(("OPENAI_API_KEY", "QT_PLUGIN_PATH", "BASH_ENV", "_PYI_ARCHIVE_FILE"), "x")
    env = given(**ours, VIRTUAL_ENV=sys.prefix, PATH=f"{sys.prefix}/bin:.::/usr/bin", MINE="kept")
    assert env.keys().isdisjoint([*ours, "VIRTUAL_ENV"])
    assert (env["PATH"], env["MINE"]) == ("/usr/bin", "kept")


def test_the_persons_own_virtual_environment_stays(given):
    assert given(VIRTUAL_ENV="/theirs", PATH="/theirs/bin")["PATH"] == "/theirs/bin"


def test_a_frozen_build_restores_the_loader_path(given, monkeypatch):
    monkeypatch.setattr(sys, "frozen", True, raising=False)
    assert "LD_LIBRARY_PATH" not in given(LD_LIBRARY_PATH="/bundle")
    assert given(LD_LIBRARY_PATH_ORIG="/theirs")["LD_LIBRARY_PATH"] == "/theirs"


@pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")
@pytest.mark.parametrize(
    ("call", "inherited"), [("hide_keys_from_children", 0), ("command_environment", 1)]
)
def test_a_child_finds_no_key_in_its_parent(call, inherited):
    """A program that only imports the package still hands its own children what it has."""
    code = (
        f"import os; from desktop_agent.system import environment; environment.{call}();"
        "os.system('cat /proc/$PPID/environ; echo MINE=$MINE; env | grep -c ^OPENAI_API_KEY');"
        "assert os.environ['OPENAI_API_KEY'] == 'sk-marker'"
    )
    env = os.environ | {"OPENAI_API_KEY": "sk-marker", "MINE": "kept", "TERM": "xterm"}
    seen = subprocess.check_output([sys.executable, "-c", code], env=env)
    assert b"sk-marker" not in seen and b"MINE=kept\0" in seen
    assert seen.endswith(b"MINE=kept\n%d\n" % inherited)
