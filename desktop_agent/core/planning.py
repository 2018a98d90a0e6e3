"""From a goal to tasks."""

import json
import re
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

from desktop_agent.core.errors import Fix, Problem
from desktop_agent.core.messages import Message
from desktop_agent.core.model import Request
from desktop_agent.core.resources import prompt
from desktop_agent.core.tasks import Difficulty, Task, check
from desktop_agent.core.text import headline, visible

TRIES = 3
MOST_PLANNED = 50


@dataclass(frozen=True)
class _Step:
    # Passing over a "depends_on" would run the tasks in the wrong order.
    __pydantic_config__: ClassVar = {"extra": "forbid"}

    id: int
    title: str
    detail: str = ""
    after: tuple[int, ...] = ()
    files: tuple[str, ...] = ()
    tools: tuple[str, ...] = ()
    difficulty: Difficulty = "medium"
    agent: str = ""
    model: str = ""


@dataclass(frozen=True)
class _Plan:
    tasks: tuple[_Step, ...] = ()


@dataclass(frozen=True)
class Planner:
    """Asks a model for a plan, and again if it cannot be used.

    `known` has the names that a plan may use for a tool, an agent and a model."""

    ask: Callable[[Request], Awaitable[str]]
    known: Mapping[str, Sequence[str]]
    weak: bool  # the model can only be trusted with a list of steps, each after the last

    @property
    def instruction(self) -> str:
        names = {kind: ", ".join(names) or "none" for kind, names in self.known.items()}
        return prompt("plan-small") if self.weak else prompt("plan").format(**names)

    async def plan(self, request: Request, first: int, answer: str = "") -> list[Task]:
        """Tasks numbered from `first`. `answer` is the model's, if it has given one already."""
        messages = list(request.messages)
        for tried in range(TRIES):
            if tried or not answer:
                asked = Request(request.system, tuple(messages), schema=self._schema())
                answer = await self.ask(replace(asked, effort=request.effort))
            try:
                tasks = self._parse(answer)
            except Problem as problem:
                cause = str(problem)
                again = Message("user", f"That plan cannot be used. {cause} Send it again, mended.")
                messages += [Message("assistant", answer or "(nothing)"), again]
            else:
                numbers = {task.number: first + at for at, task in enumerate(tasks)}
                return [
                    replace(t, number=numbers[t.number], after=tuple(numbers[n] for n in t.after))
                    for t in tasks
                ]
        raise Problem(f"The model made no usable plan in {TRIES} tries. {cause}", fix=Fix.MODEL)

    def _schema(self) -> dict[str, Any]:
        text, number = {"type": "string"}, {"type": "integer"}
        fields: dict[str, Any] = {"id": number, "title": text}
        if not self.weak:
            fields |= {
                "detail": text,
                "after": {"type": "array", "items": number},
                "files": {"type": "array", "items": text},
                "tools": {"type": "array", "items": text},
                "difficulty": {"type": "string", "enum": ["easy", "medium", "hard"]},
                "agent": text,
                "model": text,
            }
        most = {"minItems": 1, "maxItems": 5} if self.weak else {}
        return _object({"tasks": {"type": "array", "items": _object(fields), **most}})

    def _parse(self, answer: str) -> list[Task]:
        from pydantic import TypeAdapter, ValidationError

        try:  # servers that ignore the schema let the model wrap its JSON in words or a fence
            start = re.search(r'\{\s*"|\[\s*\{', answer)
            decoder = json.JSONDecoder(object_hook=_normalised, strict=False)
            record, _ = decoder.raw_decode(answer, start.start() if start else 0)
            record = {"tasks": record} if isinstance(record, list) else record
            steps = TypeAdapter(_Plan).validate_python(record).tasks
        except ValidationError as error:
            fault = error.errors()[0]
            cause = "No such field" if fault["type"].startswith("unexpected") else fault["msg"]
            raise Problem(f"{'.'.join(map(str, fault['loc']))}: {cause}.") from None
        except (ValueError, RecursionError) as error:
            raise Problem(f"It is not valid JSON: {error}.") from None
        if self.weak:
            steps = tuple(
                _Step(n, s.title, after=(n - 1,) * (n > 1)) for n, s in enumerate(steps, 1)
            )
        if not 0 < len({step.id for step in steps}) == len(steps) <= MOST_PLANNED:
            raise Problem(f"It needs 1 to {MOST_PLANNED} tasks, each with an id of its own.")
        for step in steps:
            for kind, names in {
                "tool": step.tools,
                "agent": [step.agent],
                "model": [step.model],
            }.items():
                if unknown := [name for name in names if name and name not in self.known[kind]]:
                    raise Problem(
                        f"Task {step.id} names the {kind} {unknown[0]}, which is unknown."
                    )
        tasks = {s.id: Task(s.id, **{k: v for k, v in vars(s).items() if k != "id"}) for s in steps}
        check(tasks)
        return list(tasks.values())


def plan_text(tasks: Sequence[Task]) -> str:
    """A plan as the person reads it."""
    lines = []
    for task in tasks:
        after = f" (after {', '.join(map(str, task.after))})" if task.after else ""
        lines.append(f"{task.number}. {headline(task.title, 200)}{after}")
        lines += [f"    {headline(task.detail, 400)}"] * bool(task.detail.strip())
    return visible("\n".join(lines))


def _normalised(record: dict[str, Any]) -> dict[str, Any]:
    """A task of a plan with common, harmless mistakes corrected, such as "Hard" for "hard"."""
    if isinstance(difficulty := record.get("difficulty"), str):
        record["difficulty"] = difficulty.lower()
    if isinstance(tools := record.get("tools"), list):
        record["tools"] = [str(name).removeprefix("functions.") for name in tools]
    if record.get("model") == "auto":
        del record["model"]
    return {name: value for name, value in record.items() if value not in (None, "", [])}


def _object(fields: dict[str, Any]) -> dict[str, Any]:
    """A JSON Schema object in the strict form, which OpenAI insists on."""
    return {
        "type": "object",
        "properties": fields,
        "required": [*fields],
        "additionalProperties": False,
    }
