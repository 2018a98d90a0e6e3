import asyncio
from dataclasses import replace

import pytest

from desktop_agent.core.errors import Fix
from desktop_agent.models.runtime.catalogue import install_vision
from tests.models.hub import serving
from tests.models.talk import failing, ignore
from tests.support.chat import until

NAME = "local/hf:someone/some-GGUF/q4/some.gguf"
DATA = b"GGUF" + bytes(500_000)


@pytest.fixture
def hub(monkeypatch):
    with serving(DATA) as running:
        monkeypatch.setenv("HF_ENDPOINT", running.url)
        yield running


async def test_the_offer_has_sizes_and_leaves_out_the_test_model(models):
    entries = models.entries()
    assert [entry.name for entry in entries] == ["local/recommended", "local/small"]
    assert all(entry.size > 1e9 and not entry.installed for entry in entries)


async def test_a_named_model_is_cancelled_resumed_listed_and_removed(models, hub, home):
    hub.stop_at = 200_000
    installing = asyncio.create_task(models.install(NAME, ignore))
    await until(lambda: any(part.stat().st_size for part in home.rglob("*.part")))
    installing.cancel()
    await asyncio.wait([installing])
    assert NAME not in await models.list("local")

    hub.stop_at, seen = None, []
    await asyncio.gather(models.install(NAME, seen.append), models.install(NAME, seen.append))

    assert len(hub.starts) == 2
    assert hub.starts[1] > 0
    assert seen[-1].total in (0, len(DATA))
    entry = models.entries()[-1]
    assert (entry.name, entry.size, entry.path.read_bytes()) == (NAME, len(DATA), DATA)
    await models.remove(NAME)
    assert not entry.installed


async def test_the_earlier_small_model_stays_until_the_new_one_is_there(models, home):
    def offer():
        return {entry.name: entry.title for entry in models.entries()[1:]}

    (old := home / "models/small/model.gguf").parent.mkdir(parents=True)
    old.touch()
    assert models.find("local/small").path == old
    assert offer() == {"local/small": "SmolLM2 1.7B", "local/smollm3": "SmolLM3 3B"}
    (new := models.find("local/smollm3").path).parent.mkdir()
    new.touch()
    assert offer() == {"local/small": "SmolLM3 3B", "local/smollm2": "SmolLM2 1.7B"}


async def test_a_vision_file_is_fetched_once(models, hub):
    entry = replace(models.find("local/recommended"), vision={"mmproj.gguf": ""})
    entry.path.parent.mkdir(parents=True)
    for _ in range(2):
        await install_vision(entry, ignore)
    assert entry.info.vision
    assert (entry.vision_path.read_bytes(), len(hub.starts)) == (DATA, 1)


async def test_a_refused_download_offers_the_other_model(models, hub):
    hub.status = 403
    problem = await failing(models, "local/recommended")
    assert "refused (HTTP 403); try SmolLM3 3B (local/small)" in str(problem)
    assert problem.fix == Fix.MODEL


@pytest.mark.parametrize(
    ("data", "words"), [(None, "no model file"), (b"text", "not a GGUF"), (DATA[:99], "not load")]
)
async def test_a_bad_file_is_named_and_never_deleted(models, tmp_path, data, words):
    path = tmp_path / "my model.gguf"
    if data:
        path.write_bytes(data)
    problem = await failing(models, f"local/{path}")
    await models.remove(f"local/{path}")
    assert words in str(problem)
    assert str(path) in str(problem)
    assert path.exists() == bool(data)
