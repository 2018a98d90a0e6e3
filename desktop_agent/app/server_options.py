"""Stores a server's options: secrets in the keyring, and the rest in the settings."""

from desktop_agent.app.services import Services
from desktop_agent.core.errors import Problem
from desktop_agent.models.options import IN_KEYRING, ServerOptions, header_account


async def save_options(services: Services, address: str, options: ServerOptions) -> str:
    """Return a sentence if a secret is only held until quit.

    A header whose value is `IN_KEYRING` keeps the secret that it has.
    """
    keys, held = services.keys, ""
    before = services.settings.fresh().server_options.get(address, {}).get("headers", {})
    for name, value in options.headers.items():
        if value == IN_KEYRING and not keys.has(header_account(address, name)):
            raise Problem(f"The keyring has no value for the header {name}. Enter it.")
    for name, value in options.secrets.items():
        if value != IN_KEYRING:
            held = await keys.save(header_account(address, name), value) or held
    for name in {*map(str.lower, before)} - {*map(str.lower, options.secrets)}:
        await keys.delete(header_account(address, name))
    stored = services.settings.fresh().server_options | {address: options.record()}
    services.settings.change(server_options={at: each for at, each in stored.items() if each})
    services.models.forget()
    return held
