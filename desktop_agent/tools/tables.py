"""Questions about spreadsheets and CSV files."""

from desktop_agent.core.actions import Action, Effect, Result
from desktop_agent.core.messages import marked
from desktop_agent.core.tools import tool
from desktop_agent.tools.context import ToolContext


@tool(effect=Effect.READ, family="tables")
async def query_table(context: ToolContext, path: str, sql: str = "") -> Action:
    """Run a SQLite SELECT on all rows of a spreadsheet or CSV file. Each sheet is a table, and the
    first is also `data`; dates are YYYY-MM-DD. Without `sql`, it lists the columns.
    """
    real = await context.resolve(path)

    async def run() -> Result:
        text = await context.memory.unlocking(real, lambda: context.library.query(real, sql))
        shown = f"{sql}\n\n{text}".strip()
        return Result(marked("table", text, name=context.workspace.name(real)), output=shown)

    return context.reading(real, "Query", run)
