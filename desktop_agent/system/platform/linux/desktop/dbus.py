"""Calls and signals on the session's D-Bus."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from jeepney import DBusAddress, DBusErrorResponse, HeaderFields, MatchRule, new_method_call
from jeepney.bus_messages import message_bus
from jeepney.io.asyncio import DBusRouter
from jeepney.io.common import RouterClosed
from jeepney.wrappers import unwrap_msg

# No bus, an address that jeepney cannot use, a bus that went away, or nobody there to answer.
ABSENT = (KeyError, RuntimeError, ValueError, OSError, EOFError, RouterClosed, DBusErrorResponse)


async def call(
    router: DBusRouter, to: DBusAddress, method: str, signature: str = "", *arguments: object
) -> Any:
    message = new_method_call(to, method, signature or None, arguments)
    return unwrap_msg(await router.send_and_get_reply(message))


@asynccontextmanager
async def signals(router: DBusRouter, interface: str) -> AsyncIterator[asyncio.Queue[Any]]:
    rule = MatchRule(type="signal", interface=interface)
    with router.filter(rule, bufsize=0) as heard:
        await router.send_and_get_reply(message_bus.AddMatch(rule))
        yield heard


def name_of(signal: Any) -> str:
    return str(signal.header.fields[HeaderFields.member])
