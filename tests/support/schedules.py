"""Schedules that are due at once."""

from dataclasses import replace


def add_work(app, folder, text="Tidy up", when="now", **limits):
    book = app.services.schedules
    limits = {"model": "mock", "folders": [folder], "steps": 5, "cost_cap": 5.0} | limits
    return book.add(book.draft_work(when, text, folder, **limits))


def add_reminder(app, text, when="now"):
    book = app.services.schedules
    return book.add(book.draft_reminder(when, text, app.home))


def make_due(book, id, ago=61):
    """As if its last run had been so many seconds earlier."""
    with book.store.writing() as tables:
        schedule = tables.schedule(id)
        tables.put_schedule(replace(schedule, since=schedule.since - ago))


async def run_due(app):
    ended = []
    await app.scheduler.run_due(ended.append)
    return ended
