import pytest

from desktop_agent.system.sandbox import Sandbox
from tests.evals.homes import as_home


@pytest.fixture
def scratch_home(tmp_path):
    with as_home(path := tmp_path.resolve() / "person"):
        yield path


@pytest.fixture
def sandbox(home, scratch_home):
    sandbox = Sandbox(home)
    if obstacle := sandbox.probe():
        pytest.skip(obstacle)
    return sandbox
