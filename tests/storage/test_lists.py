import json
import re
import sqlite3
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st

from desktop_agent.core.tasks import Task, Tasks
from desktop_agent.storage.lists import gathered, list_write
from desktop_agent.storage.migrations import migrate

STEPS = st.lists(
    st.tuples(st.integers(0, 1), st.sampled_from(["add", "done", "delete", "move"]), st.booleans()),
    max_size=25,
)


class FrontEnd:
    def __init__(self, db):
        self.db, self.before, self.waiting = db, (), None
        self.tasks = Tasks((), self.changed)

    def changed(self, tasks):
        self.waiting = list_write("c", "tasks", self.before, tasks, self.waiting)
        self.before = tasks

    def do(self, step, title):
        numbers = [task.number for task in self.tasks]
        if step == "add" or not numbers:
            self.tasks.add(title, after=tuple(numbers[-1:]))
        elif step == "move":
            self.tasks.move(numbers[-1], 0)
        elif step == "done":
            self.tasks.mark(numbers[0], step)
        else:
            self.tasks.delete(numbers[0])

    def save(self):
        if self.waiting:
            self.waiting(self.db)
        self.waiting = None


def meaning(tasks):
    """Whatever their numbers."""
    titles = {task.number: task.title for task in tasks}
    return [(task.title, task.state, [titles[n] for n in task.after]) for task in tasks]


def stored_tasks(db):
    rows = {key: json.loads(value) for key, value in db.execute("SELECT key, value FROM state")}
    return [*map(Task.restored, gathered(rows)["tasks"])]


@pytest.fixture
def db():
    with closing(sqlite3.connect(":memory:", isolation_level=None)) as db:
        migrate(db)
        yield db


def test_a_change_to_one_task_of_many_writes_only_that_one(db):
    one, statements = FrontEnd(db), []
    one.tasks.replace(Task(number, f"Job {number}.") for number in range(1, 100))
    one.save()
    db.set_trace_callback(statements.append)
    one.tasks.mark(50, "done")
    one.save()
    assert re.findall(r"Job \d+", " ".join(statements)) == ["Job 50"]
    assert stored_tasks(db) == list(one.tasks)


def test_two_changes_that_add_up_to_a_cycle_leave_a_list_that_runs(db):
    one, other = FrontEnd(db), FrontEnd(db)
    one.tasks.replace([Task(1, "Wash"), Task(2, "Dry")])
    other.tasks.replace(one.tasks)
    for front_end, number, earlier in ((one, 1, 2), (other, 2, 1)):
        front_end.save()
        front_end.tasks.edit(number, after=(earlier,))
    one.save()
    other.save()
    one.tasks.replace(stored_tasks(db))
    assert len(one.tasks.ready()) == 1


@given(STEPS)
def test_the_stored_tasks_are_those_of_both_front_ends(steps):
    with closing(sqlite3.connect(":memory:", isolation_level=None)) as db:
        migrate(db)
        both = FrontEnd(db), FrontEnd(db)
        for number, (who, step, saves) in enumerate([(0, "add", True), *steps]):
            both[who].do(step, f"{who} {number}")
            if saves:
                both[who].save()
        for one in both:
            one.save()
        stored = stored_tasks(db)
    assert len({task.number for task in stored}) == len(stored)
    assert sorted(meaning(stored)) == sorted(meaning(both[0].tasks) + meaning(both[1].tasks))
    if not any(who for who, *_ in steps):
        assert stored == list(both[0].tasks)
