import json
import socket
import stat
import subprocess
import sys

import pytest

from desktop_agent.core.errors import Problem
from desktop_agent.system import instance
from desktop_agent.system.instance import HandedOver, LaunchRequest, claim_instance
from desktop_agent.system.platform import host

# A first launch. It prints the request that it gets, and answers with a line of its stdin.
FIRST = """
import sys
from pathlib import Path
from desktop_agent.system import instance
from desktop_agent.system.instance import LaunchRequest, claim_instance
instance.host.has_unix_sockets = sys.argv[2] == "True"
with claim_instance(Path(sys.argv[1]), LaunchRequest("")) as listener:
    print("ready", flush=True)
    link, _ = listener.accept()
    print(ascii(LaunchRequest.read(link.makefile("rb").readline())), flush=True)
    link.sendall(sys.stdin.buffer.readline())
"""


@pytest.fixture
def deep(home):
    """Longer than a socket's address can be."""
    return home / ("x" * 150)


@pytest.fixture(params=[True, False][sys.platform == "win32" :], ids=["port", "socket"].__getitem__)
def first(deep, request, monkeypatch):
    monkeypatch.setattr(host, "has_unix_sockets", request.param)
    argv = [sys.executable, "-c", FIRST, deep, str(request.param)]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    with subprocess.Popen(argv, **pipes) as process:
        assert process.stdout.readline() == "ready\n"
        yield process
        process.kill()


def test_a_second_launch_is_handed_over_whole(deep, first):
    launch = LaunchRequest("/a", "b", "m", ("line\nbreak", "报告", "odd\udcff"), "talk")
    first.stdin.write('""\n')
    with pytest.raises(HandedOver), claim_instance(deep, launch):
        pass
    assert first.stdout.readline().strip() == ascii(launch)


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has access lists.")
def test_only_this_user_can_hand_one_over(deep):
    with claim_instance(deep, LaunchRequest("")):
        for path in (deep / "window", deep / "window" / "socket"):
            assert not path.stat().st_mode & (stat.S_IRWXG | stat.S_IRWXO)
    with pytest.raises(ValueError, match="not from this user"):
        LaunchRequest.read(json.dumps(["guess", *LaunchRequest("/")]).encode())


def test_what_a_killed_window_leaves_is_harmless(deep, first):
    first.kill()
    first.wait()
    with claim_instance(deep, LaunchRequest("")) as listener:
        assert isinstance(listener, socket.socket)


def test_a_launch_takes_over_from_a_window_that_quits_without_answering(deep, first):
    first.stdin.close()
    with claim_instance(deep, LaunchRequest("")) as listener:
        assert isinstance(listener, socket.socket)


def test_a_window_that_hangs_is_told_of(deep, first, monkeypatch):
    monkeypatch.setattr(instance, "PATIENCE", 0.2)
    with pytest.raises(Problem, match="does not answer"), claim_instance(deep, LaunchRequest("")):
        pass


def test_another_home_has_its_own_window(home, first):
    with claim_instance(home, LaunchRequest("")) as listener:
        assert isinstance(listener, socket.socket)
