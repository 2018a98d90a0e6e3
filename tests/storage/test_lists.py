import json
import re
import sqlite3
from contextlib import closing
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from desktop_agent.core.tasks import Task, Tasks
from desktop_agent.storage.lists import ListWrite, with_lists
from desktop_agent.storage.migrations import migrate

STEPS = st.lists(
    st.tuples(st.sampled_from(["add", "done", "delete", "move"]), st.booleans()), max_size=25
)


def save(db, before, after):
    ListWrite("c", "tasks", tuple(before), tuple(after))(db)
    return tuple(after)


def stored_tasks(db):
    rows = {key: json.loads(value) for key, value in db.execute("SELECT key, value FROM state")}
    return [*map(Task.restored, with_lists(rows).get("tasks", ()))]


@pytest.fixture
def db():
    with closing(sqlite3.connect(":memory:", isolation_level=None)) as db:
        migrate(db)
        yield db


def test_a_change_to_one_task_of_many_writes_only_that_one(db):
    tasks, statements = Tasks((Task(n, f"Job {n}.") for n in range(1, 100)), len), []
    saved = save(db, (), tasks)
    db.set_trace_callback(statements.append)
    tasks.mark(50, "done")
    save(db, saved, tasks)
    assert re.findall(r"Job \d+", " ".join(statements)) == ["Job 50"]
    assert stored_tasks(db) == list(tasks)


def test_stored_tasks_that_wait_for_each_other_load_as_a_list_that_runs(db):
    wash = Task(1, "Wash")
    save(db, (), [replace(wash, after=(2,)), Task(2, "Dry", after=(1,))])
    assert len(Tasks(stored_tasks(db), len).ready()) == 1


@given(STEPS)
def test_the_stored_tasks_are_the_list_as_it_was_last_saved(steps):
    tasks, saved = Tasks((), len), ()
    with closing(sqlite3.connect(":memory:", isolation_level=None)) as db:
        migrate(db)
        for title, (step, saves) in enumerate(steps):
            numbers = [task.number for task in tasks]
            if step == "add" or not numbers:
                tasks.add(str(title), after=tuple(numbers[-1:]))
            elif step == "move":
                tasks.move(numbers[-1], 0)
            elif step == "done":
                tasks.mark(numbers[0], step)
            else:
                tasks.delete(numbers[0])
            if saves:
                saved = save(db, saved, tasks)
        save(db, saved, tasks)
        assert stored_tasks(db) == list(tasks)
