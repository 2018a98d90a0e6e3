import json
import os
import subprocess
import threading
from dataclasses import replace

import pytest

from desktop_agent.frontends.terminal import doctor
from desktop_agent.models.presets import PRESETS
from desktop_agent.system.platform import host
from tests.support.chat import CLI, cli
from tests.support.server import ModelServer


@pytest.fixture(autouse=True)
def apart(monkeypatch, tmp_path):
    """From the keys and the sound devices of whoever runs the tests."""
    for preset in PRESETS.values():
        monkeypatch.delenv(preset.key_variable, raising=False)
    (tmp_path / "alsa.conf").write_text("pcm.default { type null }")
    monkeypatch.setenv("ALSA_CONFIG_PATH", str(tmp_path / "alsa.conf"))
    monkeypatch.setenv("PULSE_SERVER", f"unix:{tmp_path}/none")


def findings(output):
    rows = (line.split(None, 2) for line in output.replace("\n ", " ").splitlines())
    return {name: (state, text) for state, name, text in rows}


@pytest.fixture
def examine(home, capsys):
    """Gives the exit code, and the state and text of each finding by its name."""

    def examine(**settings):
        (home / "settings.json").write_text(json.dumps(settings))
        return doctor.run(), findings(capsys.readouterr().out)

    return examine


def test_what_only_a_feature_needs_is_a_warning_with_its_mend():
    done = cli("doctor", PATH=os.devnull)  # in this process, later tests would inherit that PATH
    found = findings(done.stdout)
    assert done.returncode == 0
    assert list(found) == [
        "Storage",
        "Keyring",
        "Sandbox",
        "Preview",
        "Undo",
        "Variables",
        "Browser",
        "Audio",
        "Speech",
        "Voice",
        "OCR",
        "Model",
    ]
    assert found["Storage"][0] == found["OCR"][0] == "ok"
    for name, mend in (("Keyring", "install"), ("Model", "local/small")):
        assert found[name][0] == "warning"
        assert mend in found[name][1]
    assert "PortAudio" in found["Audio"][1]


def test_a_server_that_answers_is_only_asked_for_its_models(examine, server):
    code, found = examine()
    assert (code, found["Server"]) == (0, ("ok", "It answers, and offers 1 model."))
    assert server.paths == ["/v1/models"]


def test_a_wrong_key_is_broken_and_is_not_shown(server):
    server.key = "right"
    done = cli("doctor", OPENAI_API_KEY="sk-mistaken")
    assert (done.returncode, done.stderr) == (1, "")
    assert "did not accept the API key" in done.stdout
    assert "OPENAI_API_KEY" in done.stdout
    assert "sk-mistaken" not in done.stdout


@pytest.mark.parametrize(
    ("model", "code", "state"), [("spare/mock", 1, "broken"), ("main/mock", 0, "warning")]
)
def test_a_failing_provider_is_broken_only_if_it_is_in_use(examine, model, code, state):
    with ModelServer() as main, ModelServer(key="wanted") as spare:
        result, found = examine(model=model, servers={"main": main.url, "spare": spare.url})
    assert (result, found["main"][0], found["spare"][0]) == (code, "ok", state)


def test_a_silent_server_is_given_up_on(examine, server, monkeypatch):
    monkeypatch.setattr(doctor, "PATIENCE", 1)
    over = threading.Event()
    server.pages["/v1/models"] = lambda _: over.wait() and {}
    code, found = examine()
    over.set()
    assert code == 1
    assert "no answer" in found["Server"][1]


def test_saved_keys_and_a_chosen_model_file_are_needed(examine, tmp_path):
    code, found = examine(keyed=["mail"], model=f"local/{tmp_path}/gone.gguf")
    assert (code, found["Keyring"][0], found["Model"][0]) == (1, "broken", "broken")


def test_a_mistake_in_the_settings_is_named(home, capsys):
    (home / "settings.json").write_text("{")
    assert doctor.run() == 0
    assert "settings.json cannot be read" in capsys.readouterr().out


def test_a_home_that_cannot_be_made_is_broken(tmp_path, monkeypatch, capsys):
    (tmp_path / "file").touch()
    monkeypatch.setenv("DESKTOP_AGENT_HOME", str(tmp_path / "file" / "home"))
    assert doctor.run() == 1
    assert "DESKTOP_AGENT_HOME" in capsys.readouterr().out


def test_commands_are_really_tried_also_without_user_namespaces(mounts, home):
    from desktop_agent.system.platform.linux.landlock import backend

    if obstacle := backend.missing():
        pytest.skip(obstacle)
    denying = ["bwrap", "--dev-bind", "/", "/", "--unshare-user", "--disable-userns", "--"]
    found = findings(
        subprocess.run([*denying, *CLI, "doctor"], capture_output=True, text=True).stdout
    )
    assert found["Sandbox"][0] == found["Undo"][0] == "ok" and "Landlock" in found["Sandbox"][1]
    assert found["Preview"][0] == "warning" and "user namespaces" in found["Preview"][1]


def test_a_sandbox_that_lets_a_secret_through_is_found_out(mounts, examine, monkeypatch):
    command = host.sandbox.command
    monkeypatch.setattr(
        host.sandbox, "command", lambda rules, *rest: command(replace(rules, hide=()), *rest)
    )
    _, found = examine()
    assert found["Sandbox"][0] == "warning" and "must not" in found["Sandbox"][1]
