"""Keys: in the OS keyring, or else held until quit. Never in a file."""

import asyncio
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from functools import partial
from itertools import count
from threading import Thread
from typing import TYPE_CHECKING, TypeVar

from desktop_agent.core.errors import Fix, Problem
from desktop_agent.storage.settings_file import SettingsFile
from desktop_agent.system.platform import host

if TYPE_CHECKING:
    from keyring.backend import KeyringBackend

T = TypeVar("T")
SERVICE = "desktop-agent"


class Keys:
    """The settings list the addresses that have a key, so that no other opens the keyring."""

    def __init__(self, settings: SettingsFile, patience: float = 30) -> None:
        self._settings = settings
        self._patience = patience
        self._held: dict[str, str] = {}
        self._unsaved: set[str] = set()

    def in_use(self) -> list[str]:
        """The keys that this process has been given, or has fetched."""
        return list(self._held.values())

    def has(self, address: str) -> bool:
        return address in self._held or address in self._settings.fresh().keyed

    def forget(self, address: str) -> None:
        """Read it from the keyring again, since another process may have changed it."""
        if address not in self._unsaved:
            self._held.pop(address, None)

    async def get(self, address: str) -> str | None:
        wanted = address not in self._held and self.has(address)
        if wanted and (key := await self._use(partial(_read, address))):
            self._held[address] = key
        return self._held.get(address)

    async def save(self, address: str, key: str) -> str:
        """Returns a sentence if the key is only held until quit."""
        self._held[address] = key
        self._unsaved.add(address)
        try:
            await self._use(partial(_write, address, key))
        except Problem as problem:
            return f"{problem} The key is held until you quit."
        self._unsaved.discard(address)
        self._settings.change(keyed=sorted({*self._settings.fresh().keyed, address}))
        return ""

    async def delete(self, address: str) -> None:
        self._held.pop(address, None)
        if self.has(address):
            await self._use(partial(_write, address, ""))
            self._settings.change(keyed=[a for a in self._settings.fresh().keyed if a != address])

    async def check(self) -> None:
        """Raise unless the keyring answers."""
        await self._use(lambda ring: ring.get_password(SERVICE, "check"))

    async def _use(self, work: "Callable[[KeyringBackend], T]") -> T:
        answer: Future[T] = Future()
        answer.set_running_or_notify_cancel()

        def run() -> None:
            try:
                answer.set_result(work(_backend()))
            except Problem as problem:
                answer.set_exception(problem)
            except Exception as error:  # each backend has errors of its own
                cause = str(error).rstrip(".!") or type(error).__name__
                answer.set_exception(Problem(f"The keyring refused: {cause}.", fix=Fix.RETRY))

        # A locked keyring blocks until the person answers it, which must not hold up quitting.
        Thread(target=run, daemon=True).start()
        try:
            return await asyncio.wait_for(asyncio.wrap_future(answer), self._patience)
        except TimeoutError:
            raise Problem("The keyring is locked, and was not unlocked.", fix=Fix.RETRY) from None


def _entries(address: str) -> Iterator[str]:
    """The names of a secret's entries. One that is too long for an entry goes on in the next."""
    return (f"{address} (part {number})" if number > 1 else address for number in count(1))


def _read(address: str, ring: "KeyringBackend") -> str:
    secret = ""
    for entry in _entries(address):
        secret += (piece := ring.get_password(SERVICE, entry) or "")
        if len(piece) != host.longest_secret:
            break
    return secret


def _write(address: str, secret: str, ring: "KeyringBackend") -> None:
    """Store a secret, and delete what is left of a longer one."""
    for entry in _entries(address):
        piece, secret = secret[: host.longest_secret], secret[host.longest_secret :]
        if piece:
            ring.set_password(SERVICE, entry, piece)
        elif ring.get_password(SERVICE, entry):
            ring.delete_password(SERVICE, entry)
        else:
            break


def _backend() -> "KeyringBackend":
    import keyring

    chosen = keyring.get_keyring()
    backends: list[KeyringBackend] = getattr(chosen, "backends", [chosen])
    # Backends below priority 1 are those that keyring does not recommend, such as plain files.
    for backend in backends:
        if backend.priority >= 1:
            return backend
    raise Problem("This system has no keyring.", fix=Fix.SETTINGS)
