"""Settings on disk: a broken file costs nothing, and two processes keep each other's changes."""

import json
import shutil
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, get_args, get_origin, get_type_hints

from desktop_agent.core.errors import Problem, as_problem
from desktop_agent.storage.settings import ABOUT, Settings
from desktop_agent.system.files import write_atomically

_TYPES = get_type_hints(Settings)


class SettingsFile:
    """`overrides` hold for this process alone."""

    def __init__(
        self, path: Path, report: Callable[[Problem], None], overrides: dict[str, Any] | None = None
    ) -> None:
        self.listeners: list[Callable[[], None]] = []
        self._path = path
        self._report = report
        self._overrides = {name: checked(name, value) for name, value in (overrides or {}).items()}
        self._stamp = self._stamp_on_disk()
        self.now = self._load()

    def fresh(self) -> Settings:
        """With what another process has changed, such as a permission that it revoked."""
        if (stamp := self._stamp_on_disk()) != self._stamp:
            self._stamp, self.now = stamp, self._load()
        return self.now

    def override(self, **values: Any) -> None:
        """Have these hold for this process alone."""
        self._overrides |= {name: checked(name, value) for name, value in values.items()}
        self.now = replace(self.now, **self._overrides)

    def change(self, **values: Any) -> None:
        values = {name: checked(name, value) for name, value in values.items()}
        if all(getattr(self.now, name) == value for name, value in values.items()):
            return
        self.now = replace(self.now, **values)
        self._overrides |= {name: values[name] for name in values.keys() & self._overrides.keys()}
        try:
            self._save(values)
        except OSError as error:
            self._report(Problem(f"Your settings could not be saved. {as_problem(error)}"))
        for listener in tuple(self.listeners):
            listener()

    def _save(self, values: dict[str, Any]) -> None:
        from filelock import FileLock

        with FileLock(self._path.with_suffix(".lock"), timeout=5, poll_interval=0.002):
            saved, faults = self._read()
            kept = faults and shutil.copy(self._path, self._path.with_suffix(".broken.json"))
            write_atomically(self._path, (json.dumps(saved | values, indent=2) + "\n").encode())
        if kept:
            self._report(Problem(f"The broken settings file is kept as {kept}."))

    def _load(self) -> Settings:
        saved, faults = self._read()
        if faults:
            self._report(Problem(f"{self._path} {faults[0]} Defaults stand in for now."))
        return replace(Settings(), **_known(saved) | self._overrides)

    def _stamp_on_disk(self) -> tuple[int, int] | None:
        with suppress(OSError):
            status = self._path.stat()
            return status.st_ino, status.st_mtime_ns
        return None

    def _read(self) -> tuple[dict[str, Any], list[str]]:
        """What is sound in the file, names from other releases included, and what is not."""
        try:
            saved = json.loads(self._path.read_bytes().strip() or "{}")
        except FileNotFoundError:
            return {}, []
        except (OSError, ValueError) as error:
            return {}, [f"cannot be read: {error}."]
        if not isinstance(saved, dict):
            return {}, ["must hold a JSON object."]
        faults = []
        for name, value in _known(saved).items():
            try:
                checked(name, value)
            except Problem as problem:
                faults.append(f"has a mistake. {problem}")
                del saved[name]
        return saved, faults


def checked(name: str, value: Any) -> Any:
    if name not in _TYPES:
        raise Problem(f"There is no setting named {name}.")
    if not _is(value, _TYPES[name]):
        raise Problem(f"The setting {name} cannot be {json.dumps(value, default=str)[:60]}.")
    about = ABOUT.get(name)
    if about and about.choices and value not in about.choices:
        raise Problem(f"The setting {name} must be one of {', '.join(about.choices)}.")
    if about and isinstance(value, int | float) and not about.least <= value <= about.most:
        raise Problem(f"The setting {name} must be from {about.least:,} to {about.most:,}.")
    return value


def _known(saved: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in saved.items() if name in _TYPES}


def _is(value: Any, kind: Any) -> bool:
    # By hand, because the window waits for the settings and importing a validator would delay it.
    if container := get_origin(kind):
        if not isinstance(value, container):
            return False
        items = value.values() if isinstance(value, dict) else value
        return all(_is(item, get_args(kind)[-1]) for item in items)
    return kind is Any or type(value) is kind or (kind is float and type(value) is int)
