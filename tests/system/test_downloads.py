import pytest

from desktop_agent.core.errors import Problem
from desktop_agent.core.protocols import Progress
from desktop_agent.system.downloads import DownloadRefused, download
from tests.models.hub import serving

DATA = bytes(range(256)) * 1000


@pytest.fixture
def hub():
    with serving(DATA) as running:
        yield running


@pytest.fixture
def fetch(hub, tmp_path):
    return lambda **more: list(download(f"{hub.url}/a", tmp_path / "a.bin", "Thing", **more))


@pytest.fixture
def broken_off(hub, fetch, tmp_path):
    hub.stop_at = 1000
    hub.go_on.set()
    with pytest.raises(Problem, match="check the network"):
        fetch()
    assert not (tmp_path / "a.bin").exists()
    hub.stop_at = None


def files(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_a_file_arrives_once_with_progress(hub, fetch, tmp_path):
    assert Progress("Downloading Thing", len(DATA), len(DATA)) in fetch()
    assert fetch() == []
    assert files(tmp_path) == {"a.bin": DATA}


def test_a_broken_download_resumes(hub, fetch, tmp_path, broken_off):
    fetch()
    assert hub.starts == [0, 1000]
    assert files(tmp_path) == {"a.bin": DATA}


def test_it_starts_again_where_the_server_cannot_resume(hub, fetch, tmp_path, broken_off):
    hub.ranges = False
    fetch()
    assert files(tmp_path) == {"a.bin": DATA}


def test_two_versions_are_never_joined(hub, fetch, tmp_path, broken_off):
    hub.data = DATA[::-1]
    fetch()
    assert files(tmp_path) == {"a.bin": DATA[::-1]}


@pytest.mark.parametrize("pinned", [True, False])
def test_a_file_with_the_wrong_hash_is_thrown_away(hub, fetch, tmp_path, pinned):
    hub.sha256 = "" if pinned else "0" * 64
    with pytest.raises(Problem, match="damaged"):
        fetch(sha256="0" * 64 if pinned else "")
    assert not files(tmp_path)


def test_too_little_disk_space_is_told_before_the_transfer(hub, fetch):
    with pytest.raises(Problem, match=r"needs 1000000000\.0 GB of disk space"):
        fetch(spare=10**18)
    assert not hub.starts


@pytest.mark.parametrize(
    ("status", "final"), [(403, True), (404, True), (429, False), (500, False)]
)
def test_a_refusal_is_told_from_a_passing_failure(hub, fetch, status, final):
    hub.status = status
    with pytest.raises(Problem, match=f"HTTP {status}") as caught:
        fetch()
    assert isinstance(caught.value, DownloadRefused) == final
