"""Collects cycles on the UI thread alone.

Python collects in whichever thread happens to allocate, and a Qt object that is destroyed in
another thread can crash the process.
"""

import gc
import time
from collections.abc import Iterator
from contextlib import contextmanager

from PySide6.QtCore import QAbstractEventDispatcher, QObject

THRESHOLDS = (10_000, 10, 20)  # as those of `gc.set_threshold`


@contextmanager
def collect_on_ui_thread(after: float = 0) -> Iterator[None]:
    """Collect garbage whenever the event loop runs out of work, and at no other time.

    Collection begins `after` that many seconds of processor time.
    """
    gc.disable()
    start, blocking = time.process_time() + after, QAbstractEventDispatcher.instance().aboutToBlock
    connection = blocking.connect(lambda: _collect() if time.process_time() >= start else None)
    try:
        yield
    finally:
        QObject.disconnect(connection)
        gc.collect()
        gc.enable()


def _collect() -> None:
    young, middle, old = gc.get_count()
    if young > THRESHOLDS[0]:
        gc.collect(2 if old > THRESHOLDS[2] else 1 if middle > THRESHOLDS[1] else 0)
