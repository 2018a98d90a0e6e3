"""What each model has cost and how it has done, month by month. It outlives conversations."""

import time
from dataclasses import dataclass

from desktop_agent.core.messages import Usage
from desktop_agent.storage.database import Database

_ADD = """INSERT INTO spending VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8) ON CONFLICT DO UPDATE SET
    input = input + ?3, output = output + ?4, cached = cached + ?5, cost = cost + ?6,
    passed = passed + ?7, failed = failed + ?8"""  # a sum with an unknown cost, NULL, stays so


@dataclass(frozen=True, slots=True)
class Spent:
    month: str  # "2027-01"
    model: str
    usage: Usage


class Spending:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, model: str, usage: Usage) -> None:
        self._add(model, usage.input, usage.output, usage.cached, usage.cost, 0, 0)

    def judge(self, model: str, passed: bool) -> None:
        self._add(model, 0, 0, 0, 0, int(passed), int(not passed))

    async def months(self) -> list[Spent]:
        """Newest first."""
        query = "SELECT month, model, input, output, cached, cost FROM spending ORDER BY 1 DESC, 2"
        rows = await self._database.read(lambda db: db.execute(query).fetchall())
        return [Spent(month, model, Usage(*usage)) for month, model, *usage in rows]

    async def records(self) -> dict[str, tuple[int, int]]:
        """Tasks passed and failed, by model."""
        query = "SELECT model, sum(passed), sum(failed) FROM spending GROUP BY model"
        rows = await self._database.read(lambda db: db.execute(query).fetchall())
        return {model: (passed, failed) for model, passed, failed in rows}

    def _add(self, model: str, *amounts: float | None) -> None:
        row = (time.strftime("%Y-%m"), model, *amounts)
        self._database.write(object(), lambda db: db.execute(_ADD, row))
