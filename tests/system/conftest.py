import pytest

from desktop_agent.system.sandbox import Sandbox


@pytest.fixture
def sandbox(home):
    made = Sandbox(home)
    if obstacle := made.probe():
        pytest.skip(obstacle)
    return made
