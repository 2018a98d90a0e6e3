"""A microphone or speaker that a plugin provides. Its process lasts for one use."""

import asyncio
from base64 import b64decode, b64encode
from collections.abc import AsyncGenerator, AsyncIterator
from dataclasses import dataclass

from desktop_agent.extensions.plugins.runner import PluginJob, PluginRunner
from desktop_agent.speech.sound import Sound


@dataclass(frozen=True, slots=True)
class AudioDevice:
    runner: PluginRunner
    job: PluginJob

    async def record(self, device: str, released: asyncio.Event) -> AsyncGenerator[Sound, None]:
        async with self.runner.started(self.job) as ask:
            while not released.is_set() and (block := await ask({"do": "listen"})):
                yield Sound(b64decode(block["data"]), block["rate"])

    async def play(self, sounds: AsyncIterator[Sound]) -> None:
        async with self.runner.started(self.job) as ask:
            async for sound in sounds:
                await ask(
                    {"do": "play", "data": b64encode(sound.data).decode(), "rate": sound.rate}
                )
