"""An MCP server with instructions and prompts, which asks for roots and for the person's input."""

from typing import Annotated, Literal

import mcp_types as types
from mcp.server.mcpserver import Context, Elicit, ListRoots, MCPServer, Resolve
from mcp.shared.exceptions import UrlElicitationRequiredError
from pydantic import BaseModel, Field

ADVICE = f"Books tables. {'Be polite. ' * 30}Never book on a Monday."
PAGE = "https://pay.example.org/1"
server = MCPServer("tables", instructions=ADVICE, log_level="ERROR")
visits = []


class Booking(BaseModel):
    guests: int = Field(title="Guests", ge=1, le=8)
    room: Literal["garden", "hall"]
    cake: bool = False


def booking():
    return Elicit("Who is coming?", Booking)


def roots():
    return ListRoots()


@server.tool()
def book(answer: Annotated[Booking, Resolve(booking)]) -> str:
    return f"{answer.guests} in the {answer.room}, cake {answer.cake}"


@server.tool()
def folders(listed: Annotated[types.ListRootsResult, Resolve(roots)]) -> str:
    return " ".join(str(root.uri) for root in listed.roots)


@server.tool()
def pay(context: Context) -> str | types.InputRequiredResult:
    page = types.ElicitRequestURLParams(message="Pay first.", url=PAGE, elicitation_id="1")
    if context.protocol_version < "2026":
        visits.append(1)
        if len(visits) == 1:
            raise UrlElicitationRequiredError([page])
        return "accept"
    if context.input_responses:
        return context.input_responses["page"].action
    return types.InputRequiredResult(input_requests={"page": types.ElicitRequest(params=page)})


@server.prompt()
def invite(guest: str, occasion: str, tone: str = "warm") -> str:
    """Write an invitation."""
    return f"Invite {guest} to {occasion}, in a {tone} tone."


if __name__ == "__main__":
    server.run()
