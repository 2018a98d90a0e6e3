"""Libraries that a reader needs for a few files only, and that are installed when one comes up."""

import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING

from desktop_agent.core.errors import Problem
from desktop_agent.core.protocols import Progress

if TYPE_CHECKING:
    from desktop_agent.system.libraries import Libraries

_failures: dict[str, str] = {}  # by name; the next child process tries again


class NotInstalled(Exception):
    """The file is to be read again once these libraries are installed."""

    def __init__(self, libraries: "Libraries") -> None:
        self.libraries = libraries


def use(libraries: "Libraries") -> None:
    """Make a set importable. Raises `NotInstalled`, or `Problem` if installing it has failed."""
    if not (folder := libraries.folder()).is_dir():
        if libraries.name in _failures:
            raise Problem(_failures[libraries.name])
        raise NotInstalled(libraries)
    if str(folder) not in sys.path:
        sys.path.append(str(folder))


def install(libraries: "Libraries") -> Iterator[Progress]:
    import asyncio
    from concurrent.futures import ThreadPoolExecutor, wait

    reports: list[Progress] = []
    with ThreadPoolExecutor(1) as pool:
        installing = pool.submit(asyncio.run, libraries.provide(reports.append))
        while not wait([installing], 0.2).done:
            yield from reports[-1:]
    try:
        installing.result()
    except Problem as problem:
        _failures[libraries.name] = str(problem)
