"""What a person is told on a system for which a package has no wheel."""

import sys

import pytest
from PIL import Image

from desktop_agent.core.errors import Fix, Problem
from desktop_agent.documents import pictures
from desktop_agent.documents.making import inputs
from desktop_agent.documents.making.specs import Source
from desktop_agent.speech.engines import Piper, Whisper
from desktop_agent.speech.options import Options, voice_download, whisper_download
from desktop_agent.system.worker import Worker


async def test_local_speech_says_what_it_lacks_before_it_downloads(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    worker, chosen, folder = Worker("speech"), Options(), tmp_path / "speech"
    whisper = Whisper(worker, whisper_download(chosen.recogniser, folder), chosen.language)
    for engine in (whisper, Piper(worker, voice_download(chosen.voice, folder))):
        with pytest.raises(Problem, match=r"needs onnxruntime.*with Python 3\.13") as caught:
            await engine.load(print)
        assert caught.value.fix == Fix.SETTINGS
    assert not folder.exists()


def test_without_the_heic_library_other_pictures_open(monkeypatch, tmp_path, request):
    monkeypatch.setitem(sys.modules, "pi_heif", None)
    monkeypatch.delitem(Image.OPEN, "HEIF", raising=False)
    pictures.register_heif.cache_clear()
    request.addfinalizer(pictures.register_heif.cache_clear)
    Image.new("RGB", (16, 16)).save(icon := tmp_path / "a.ico")
    assert pictures.open_picture(icon).size == (16, 16)
    (photo := tmp_path / "a.HEIC").write_bytes(b"\0\0\0\x18ftypheic" + bytes(64))
    with pytest.raises(Problem, match=r"a\.HEIC needs pi_heif"):
        pictures.open_picture(photo, photo.name)
    with pytest.raises(Problem, match=r"a\.HEIC needs pi_heif"):
        inputs.open_picture(Source(photo.name, photo.read_bytes()))
    with pytest.raises(Problem, match=r"a\.png is damaged"):
        pictures.open_picture(photo, "a.png")
