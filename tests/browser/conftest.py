import pytest

from tests.support.site import Site


@pytest.fixture
def site():
    with Site() as site:
        yield site


@pytest.fixture
def elsewhere():
    """Another site, which the browser also keeps in another process."""
    with Site(host="localhost") as site:
        yield site
