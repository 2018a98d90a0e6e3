"""The list of built-in tools."""

from desktop_agent.core.tools import FunctionTool
from desktop_agent.tools import (
    browser,
    bulk,
    calendar,
    code,
    documents,
    files,
    history,
    media,
    memory,
    new_files,
    pages,
    schedules,
    screen,
    shell,
    simple,
    slides,
    tables,
    tasks,
    undo,
)

TOOLS = tuple(
    value
    for module in (
        shell,
        files,
        bulk,
        tasks,
        undo,
        memory,
        history,
        code,
        media,
        documents,
        pages,
        slides,
        tables,
        schedules,
        screen,
        browser,
        simple,
        new_files,
        calendar,
    )
    for value in vars(module).values()
    if isinstance(value, FunctionTool)
)

FAMILIES = {
    "code": "run Python or a test, format, git, edit by line, background jobs",
    "memory": "remember and forget files, keep notes for later conversations, open another folder",
    "media": "transcribe recordings, speak into files, look at or create pictures",
    "documents": "make or edit Word files, workbooks, charts and PDFs",
    "slides": "make or edit a PowerPoint deck",
    "tables": "SQL on a whole spreadsheet or CSV file",
    "schedules": "reminders, and work later, repeatedly or on new files",
    "screen": "see the user's screen",
    "browser": "use websites: sign-ins, forms, pages with scripts, downloads",
    "calendar": "read or write .ics events",
    "drafts": "write a mail as an .eml file",
    "agents": "run the task list; delegate to or message another agent",
}

# Families that a scheduled run lacks. Another agent could bring another model than the approved.
NOT_ON_A_SCHEDULE = ("agents", "schedules", "screen")
