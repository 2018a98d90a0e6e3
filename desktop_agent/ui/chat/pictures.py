"""Pictures and recordings in the transcript. Pictures are decoded off the UI thread."""

import os
from concurrent.futures import Future, ThreadPoolExecutor
from functools import lru_cache
from pathlib import Path

from PySide6.QtCore import QObject, QRect, QSize, Qt, Signal
from PySide6.QtGui import QImage, QImageIOHandler, QImageReader

from desktop_agent.app.citations import file_name
from desktop_agent.core.documents import format_of
from desktop_agent.core.text import visible
from desktop_agent.core.workspace import Workspace
from desktop_agent.ui.chat.display_list import Control, DisplayList, one_line
from desktop_agent.ui.chat.paragraph import SMALL

DECODED = QSize(1_000, 800)


class _Decoder(QObject):
    finished = Signal()


_decoder = _Decoder()
_thread = ThreadPoolExecutor(1, "pictures")
decoded = _decoder.finished


def picture(path: str) -> QImage | None:
    """The decoded picture, or None until it is ready. The signal `decoded` says when."""
    job = _job(path, _modified_time(path))
    return job.result() if job.done() else None


def draw_media(
    display: DisplayList, path: str, x: int, room: QSize, *, leftwards: bool = False
) -> QRect:
    """Add a picture that fits `room`, or else an audio player or a button for the file."""
    from desktop_agent.speech.options import READABLE_SUFFIXES  # not before the window shows

    name = visible(os.path.basename(path))
    size = _size(QImageReader(path)) if _modified_time(path) else QSize()
    if size.isEmpty() and "media" not in display.offered:
        words = one_line(name, SMALL, room.width())
        left = x - words.width if leftwards else x
        display.label(words, left, display.height)
        return QRect(left, display.height, words.width, words.height)
    if "play" in display.offered and os.path.splitext(path)[1].lower() in READABLE_SUFFIXES:
        control = Control("play", f"Play {name}", "", name, path, "player")
        size = QSize(min(room.width(), 360), 48)
    elif size.isEmpty():
        caption = name if len(name) <= 32 else f"{name[:20]}…{name[-11:]}"
        control = Control("media", f"Open {name}", "image", caption, path, "outlined")
        size = QSize(control.width, 28)
    else:
        action, label = ("media", f"Open {name}") if "media" in display.offered else ("", name)
        control = Control(action, label, value=path, kind="picture")
        size = _fitted(size, room)
    rect = QRect(x - size.width() if leftwards else x, display.height, size.width(), size.height())
    display.place(control, rect)
    return rect


def workspace_picture(address: str, workspace: Workspace | None) -> str:
    """The path of the picture that a reply names, if it lies in the workspace and can be drawn."""
    if not (workspace and (name := file_name(address)) and format_of(name) == "picture"):
        return ""
    path = os.path.normpath(workspace.root / os.path.expanduser(name))
    there = workspace.holds(Path(path)) and _modified_time(path)
    return path if there and not QImageReader(path).size().isEmpty() else ""


def _modified_time(path: str) -> int:
    """When a file last changed, or 0 if it is missing or something that could block a read."""
    try:
        return os.stat(path).st_mtime_ns if os.path.isfile(path) else 0
    except OSError:
        return 0


def _size(reader: QImageReader) -> QSize:
    turned = reader.transformation() & QImageIOHandler.Transformation.TransformationRotate90
    return reader.size().transposed() if turned else reader.size()


def _fitted(size: QSize, room: QSize) -> QSize:
    fitted = size.scaled(room.boundedTo(size), Qt.AspectRatioMode.KeepAspectRatio)
    return fitted.expandedTo(QSize(1, 1))


@lru_cache(maxsize=12)
def _job(path: str, stamp: int) -> Future[QImage]:
    job = _thread.submit(lambda: _decode(path) if stamp else QImage())
    job.add_done_callback(lambda _: decoded.emit())
    return job


def _decode(path: str) -> QImage:
    reader = QImageReader(path)
    reader.setAutoTransform(True)
    reader.setScaledSize(_fitted(reader.size(), DECODED))
    return reader.read()
