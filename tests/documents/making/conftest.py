import asyncio

import pytest

from desktop_agent.documents.making.maker import Maker
from tests.conftest import LIBRARIES


@pytest.fixture(scope="session")
def maker():
    """One worker for all these tests, on a loop of its own."""
    with (
        pytest.MonkeyPatch.context() as patch,
        asyncio.Runner(loop_factory=asyncio.new_event_loop) as runner,
    ):
        patch.setenv("DESKTOP_AGENT_LIBRARIES", str(LIBRARIES))
        maker = Maker()
        yield maker, runner
        runner.run(maker.close())


@pytest.fixture
def make(maker):
    maker, runner = maker
    return lambda function, *args, needs=(): runner.run(maker.make(function, args, needs, print))
