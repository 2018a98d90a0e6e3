"""Puts a server's form or link before the person, as questions that every front end can ask."""

import math
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime
from typing import Any
from urllib.parse import urlsplit

from desktop_agent.core.text import clip, headline, visible
from desktop_agent.extensions.mcp.caller import Caller, open_in_browser

Json = dict[str, Any]

MOST_FIELDS = 30
MOST_TRIES = 5  # for one field; a program that answers in the person's place may never learn
ACCEPT, DECLINE, EMPTY, SEND, AGAIN = "Accept", "Decline", "Leave it empty", "Send", "Start again"
OPEN, MYSELF, FINISHED = "Open it in this computer's browser", "I will open it myself", "Done"


class _Refused(Exception):
    """The person gave no answer ("cancel"), or said no ("decline")."""


@dataclass(frozen=True)
class Elicitation:
    """One request of a server for the person's input."""

    server: str
    caller: Caller
    request: Json  # in the protocol's own JSON

    async def result(self) -> Json:
        try:
            if self.request.get("mode") == "url":
                await self._visit(self.request["url"])
                return {"action": "accept"}
            return {"action": "accept", "content": await self._fill()}
        except _Refused as refusal:
            return {"action": str(refusal)}

    async def _visit(self, url: str) -> None:
        site = ""
        with suppress(ValueError):
            if (parts := urlsplit(url)).scheme in ("http", "https") and "\\" not in url:
                site = (parts.hostname or "").encode("idna").decode()  # shows look-alike letters
        if not site:
            raise _Refused("decline")
        shown = f"It wants you to open a page at {site}:\n{visible(url)}"
        if await self._choose(shown, OPEN, MYSELF) == OPEN:
            open_in_browser(url)
        await self._choose(f"Say when you have finished at:\n{visible(url)}", FINISHED)

    async def _fill(self) -> Json:
        schema = self.request.get("requestedSchema") or {}
        fields = [
            _Field(name, part, name in (schema.get("required") or ()))
            for name, part in (schema.get("properties") or {}).items()
        ]
        if len(fields) > MOST_FIELDS:
            raise _Refused("decline")
        if not fields:
            await self._choose("", ACCEPT)
            return {}
        while True:
            values = [await self._value(field, fields) for field in fields]
            given = [
                (f, value) for f, value in zip(fields, values, strict=True) if value is not None
            ]
            review = "\n".join(f"{field.label}: {field.shown(value)}" for field, value in given)
            if len(fields) == 1 or await self._choose(review, SEND, AGAIN) == SEND:
                return {field.name: value for field, value in given}

    async def _value(self, field: "_Field", fields: list["_Field"]) -> object:
        place = f" ({fields.index(field) + 1} of {len(fields)})" * (len(fields) > 1)
        fault = ""
        for _ in range(MOST_TRIES):
            lines = (f"{field.label}{place}", field.about, fault)
            answer = await self._ask("\n".join(filter(None, lines)), *field.choices)
            try:
                return field.value(answer)
            except ValueError as error:
                fault = f"“{headline(answer, 60)}” does not fit: give {error}."
        raise _Refused("cancel")

    async def _choose(self, text: str, *choices: str) -> str:
        answer = (await self._ask(text, *choices, DECLINE)).casefold()
        for choice in choices:
            if answer in (choice.casefold(), "y", "yes"):
                return choice
        raise _Refused("decline")

    async def _ask(self, text: str, *choices: str) -> str:
        asked = f"The server {self.server} asks: {clip(self.request['message'], 4000)}\n\n{text}"
        if answer := await self.caller.ask(self.server, asked.strip(), *choices):
            return answer
        raise _Refused("cancel")


@dataclass(frozen=True)
class _Field:
    """One property of a form."""

    name: str
    schema: Json
    required: bool

    @property
    def label(self) -> str:
        return headline(str(self.schema.get("title") or self.name), 100)

    @property
    def about(self) -> str:
        several = f"Any of these, with commas between: {', '.join(self._options)}"
        lines = (clip(str(self.schema.get("description") or ""), 1000), several * self._is_list)
        return "\n".join(filter(None, lines))

    @property
    def choices(self) -> list[str]:
        """The default first."""
        default = self.schema.get("default")
        usual = [] if default is None else [self.shown(default)]
        offered = (*usual, *self._options, *[EMPTY] * (not self.required))
        return list(filter(None, dict.fromkeys(offered)))

    def shown(self, value: object) -> str:
        if isinstance(value, list):
            return ", ".join(map(self.shown, value))
        return next((label for label, own in self._options.items() if own == value), str(value))

    def value(self, answer: str) -> object:
        """What an answer stands for. A `ValueError` says what is wanted instead."""
        if answer == EMPTY and not self.required:
            return None
        if self._is_list:
            parts = [answer] if answer in self._options else answer.split(",")
            chosen = list(dict.fromkeys(self._option(part.strip()) for part in parts))
            self._check(len(chosen), "minItems", "maxItems", " of them")
            return chosen
        if self._options:
            return self._option(answer)
        if self.schema.get("type") in ("number", "integer"):
            return self._number(answer)
        self._check(len(answer), "minLength", "maxLength", " characters")
        return _formatted(answer, self.schema.get("format"))

    @property
    def _is_list(self) -> bool:
        return self.schema.get("type") == "array"

    @property
    def _options(self) -> dict[str, object]:
        """The values that it can have, by their labels; none if any will do."""
        if self.schema.get("type") == "boolean":
            return {"Yes": True, "No": False}
        schema = self.schema.get("items") or self.schema
        values = schema.get("enum") or ()
        pairs = [*zip(schema.get("enumNames") or values, values, strict=False)]
        for option in schema.get("oneOf") or schema.get("anyOf") or ():
            if "const" in option:
                pairs.append((option.get("title") or option["const"], option["const"]))
        options: dict[str, object] = {}
        for label, value in pairs:
            options[f"{label} ({value})" if str(label) in options else str(label)] = value
        return options

    def _option(self, answer: str) -> object:
        if answer in self._options:
            return self._options[answer]
        for label, value in self._options.items():
            if answer.casefold() in (label.casefold(), str(value).casefold()):
                return value
        raise ValueError(f"one of {', '.join(self._options)}")

    def _number(self, answer: str) -> float:
        whole = self.schema["type"] == "integer"
        for kind in (int,) if whole else (int, float):
            with suppress(ValueError, OverflowError):
                if math.isfinite(number := kind(answer)):
                    break
        else:
            raise ValueError("a whole number" if whole else "a number, such as 2.5")
        self._check(number, "minimum", "maximum")
        return number

    def _check(self, number: float, least: str, most: str, unit: str = "") -> None:
        if number < self.schema.get(least, number):
            raise ValueError(f"at least {self.schema[least]}{unit}")
        if number > self.schema.get(most, number):
            raise ValueError(f"at most {self.schema[most]}{unit}")


def _formatted(text: str, kind: object) -> str:
    wanted = {
        "date": "a date, such as 2031-12-24",
        "date-time": "a date and time, such as 2031-12-24 18:30",
        "email": "a mail address",
        "uri": "a whole address, such as https://example.org",
    }
    with suppress(ValueError):
        match kind:
            case "date":
                return date.fromisoformat(text).isoformat()
            case "date-time":
                moment = datetime.fromisoformat(text)
                return (moment if moment.tzinfo else moment.astimezone()).isoformat()
            case "email" if " " in text or "@" not in text.strip("@"):
                pass
            case "uri" if not urlsplit(text).scheme:
                pass
            case _:
                return text
    raise ValueError(wanted[str(kind)])
