import json
import sqlite3
from contextlib import closing

from hypothesis import given
from hypothesis import strategies as st

from desktop_agent.core.tasks import Task, Tasks
from desktop_agent.storage.lists import list_write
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
        ((value,),) = db.execute("SELECT value FROM state")
    stored = [*map(Task.restored, json.loads(value))]
    assert len({task.number for task in stored}) == len(stored)
    assert sorted(meaning(stored)) == sorted(meaning(both[0].tasks) + meaning(both[1].tasks))
    if not any(who for who, *_ in steps):
        assert stored == list(both[0].tasks)
