"""What a person has set for one server: a temperature, extra fields and extra headers."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from desktop_agent.core.errors import Fix, Problem

# The value of any other header may be a secret, so it goes into the keyring.
PLAIN_HEADERS = (
    *("anthropic-workspace-id", "anthropic-beta", "anthropic-version"),
    *("openai-organization", "openai-project", "http-referer", "x-title", "user-agent"),
)
IN_KEYRING = "(in the keyring)"  # stands for such a value, in the settings and on screen
_OWN_FIELDS = ("model", "messages", "input", "system", "instructions", "tools", "stream")
_OWN_HEADERS = ("host", "content-length", "content-type", "transfer-encoding", "connection")
_HEADER_NAME = re.compile(r"[A-Za-z0-9!#$%&'*+.^_`|~-]+")


@dataclass(frozen=True, slots=True)
class ServerOptions:
    """Options that are valid. The settings keep them by the server's address."""

    temperature: float | None = None  # None leaves it to the model
    fields: Mapping[str, Any] = field(default_factory=dict)  # merged into each request for a reply
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)

    def __post_init__(self) -> None:
        if fault := self._fault():
            raise Problem(fault, fix=Fix.SETTINGS)

    @classmethod
    def stored(cls, record: Mapping[str, Any]) -> "ServerOptions":
        return cls(record.get("temperature"), record.get("fields", {}), record.get("headers", {}))

    @classmethod
    def parse(cls, temperature: str, fields: str, headers: str) -> "ServerOptions":
        """Read a number, a JSON object and lines of `Name: value`, each of which may be empty."""
        try:
            number = float(temperature.replace(",", ".")) if temperature.strip() else None
        except ValueError:
            number = -1
        try:
            extra = json.loads(fields.strip() or "{}")
            json.dumps(extra, allow_nan=False)
        except (ValueError, RecursionError) as error:
            raise Problem(f"The extra fields are not valid JSON ({error}).") from None
        lines = (line.partition(":") for line in headers.splitlines() if line.strip())
        return cls(number, extra, {name.strip(): value.strip() for name, _, value in lines})

    @property
    def secrets(self) -> dict[str, str]:
        """The headers whose values stay out of the settings file."""
        return {name: v for name, v in self.headers.items() if name.lower() not in PLAIN_HEADERS}

    def record(self) -> dict[str, Any]:
        """What the settings file holds of them."""
        headers = {**self.headers, **dict.fromkeys(self.secrets, IN_KEYRING)}
        record = {"temperature": self.temperature, "fields": self.fields, "headers": headers}
        return {name: value for name, value in record.items() if value not in (None, {})}

    def _fault(self) -> str:
        number: object = 0 if self.temperature is None else self.temperature
        if not (isinstance(number, int | float) and 0 <= number <= 2):
            return "The temperature must be a number from 0 to 2."
        if not isinstance(self.fields, Mapping):
            return 'The extra fields must be a JSON object, such as {"top_p": 0.9}.'
        if own := [name for name in self.fields if name in _OWN_FIELDS]:
            return f'The app fills in "{own[0]}" itself, so it cannot be an extra field.'
        # No sentence quotes a malformed header, which may be a pasted secret.
        if not isinstance(self.headers, Mapping) or not all(
            _HEADER_NAME.fullmatch(name) and _is_header_value(value)
            for name, value in self.headers.items()
        ):
            return "Write each header on a line of its own, as Name: value, in plain ASCII."
        if own := [name for name in self.headers if name.lower() in _OWN_HEADERS]:
            return f"The app sets the header {own[0]} itself."
        return ""


def header_account(address: str, name: str) -> str:
    """The name in the keyring of a header's value."""
    return f"{address} {name.lower()}"


def _is_header_value(value: object) -> bool:
    return isinstance(value, str) and bool(value) and value.isascii() and value.isprintable()
