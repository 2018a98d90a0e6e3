"""Creating pictures, through OpenAI's Images API or a server that copies it."""

import base64
import tomllib
from functools import cache

from desktop_agent.core.errors import Problem
from desktop_agent.core.resources import resource
from desktop_agent.models.transport.connection import Connection

TIMEOUT = 300  # seconds


@cache
def image_models() -> list[str]:
    """List the models that create pictures. The first is the default."""
    return list(tomllib.loads(resource("models/images.toml").read_text("utf-8"))["models"])


async def create(connection: Connection, prompt: str, model: str, size: str) -> bytes:
    """Create a picture, and return it as PNG."""
    body = {
        "model": model or image_models()[0],
        "prompt": prompt,
        "size": size,
        "output_format": "png",
    }
    answer = await connection.ask("images/generations", body, TIMEOUT)
    try:
        return base64.b64decode(answer["data"][0]["b64_json"], validate=True)
    except (LookupError, TypeError, ValueError):
        raise Problem(f"{connection.title} sent no picture.") from None
