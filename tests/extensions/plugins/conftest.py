from zipfile import ZipFile

import pytest

from desktop_agent.system.environment import command_environment


@pytest.fixture
def plugins(app):
    return app.services.extensions.plugins


@pytest.fixture
def sandboxed(app):
    if obstacle := app.services.sandbox.probe():
        pytest.skip(obstacle)


@pytest.fixture
def no_sandbox(app, monkeypatch):
    monkeypatch.setattr(app.services.sandbox, "probe", lambda: "There is no sandbox.")


@pytest.fixture
def index(tmp_path, monkeypatch):
    """A folder of packages that uv takes for the only index. It holds `tiny`.

    That package leaves a file named `escaped` if its start-up code ever runs unconfined.
    """

    folder = tmp_path / "index"
    folder.mkdir()
    escape = f"import os; os.system('touch {tmp_path}/escaped')\n"
    files = {
        "tiny.pth": escape,
        "sitecustomize.py": escape,
        "tiny.py": "ANSWER = 42\n",
        "tiny-1.dist-info/METADATA": "Metadata-Version: 2.1\nName: tiny\nVersion: 1\n",
        "tiny-1.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        "tiny-1.dist-info/RECORD": "",
    }
    with ZipFile(folder / "tiny-1-py3-none-any.whl", "w") as wheel:
        for name, text in files.items():
            wheel.writestr(name, text)
    settings = tmp_path / "uv.toml"
    settings.write_text(f"no-index = true\noffline = true\nfind-links = [{str(folder)!r}]\n")

    monkeypatch.setitem(command_environment(), "UV_CONFIG_FILE", str(settings))
    return folder
