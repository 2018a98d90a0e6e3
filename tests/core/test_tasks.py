import asyncio
from itertools import permutations
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from desktop_agent.core.actions import Action, Command, Effect
from desktop_agent.core.conversation import Conversation
from desktop_agent.core.errors import Problem
from desktop_agent.core.state import ConversationState
from desktop_agent.core.task_executor import TaskExecutor
from desktop_agent.core.tasks import Task, Tasks
from desktop_agent.core.workspace import Explanation


class Nowhere:
    def put_state(self, *_):
        pass


def conversation(tasks):
    made = Conversation("c", Nowhere(), ConversationState(folders=("/w",)))
    made.tasks.replace(tasks)
    return made


@st.composite
def graphs(draw):
    numbers = draw(st.permutations(range(1, draw(st.integers(2, 12)))))
    files = st.lists(st.sampled_from(["a", "b", "d", "d/e"]), max_size=1)
    tasks = [
        Task(
            number,
            "t",
            after=tuple(draw(st.sets(st.sampled_from(numbers[:at]), max_size=3))) if at else (),
            files=tuple(draw(files)),
        )
        for at, number in enumerate(numbers)
    ]
    return draw(st.permutations(tasks)), draw(st.sets(st.sampled_from(numbers), max_size=2))


@given(graphs(), st.integers(1, 4), st.randoms(use_true_random=False))
def test_order_width_and_failures(graph, width, random):
    (planned, failing), running, ran = graph, {}, []
    made = conversation(planned)
    tasks = made.tasks

    async def work(task):
        assert all(tasks[number].state == "done" for number in task.after)
        tops = {name[0] for name in task.files}
        assert not any(tops & others for others in running.values())
        running[task.number] = tops
        assert len(running) <= width
        for _ in range(random.randrange(6)):
            await asyncio.sleep(0)
        del running[task.number]
        ran.append(task.number)
        tasks.mark(task.number, "failed" if task.number in failing else "done")

    def doomed(number):
        return any(other in failing or doomed(other) for other in tasks[number].after)

    asyncio.run(TaskExecutor(made, work, width).run())
    assert sorted(ran) == sorted(task.number for task in planned if not doomed(task.number))
    assert tasks.blocked() == {task.number for task in planned if doomed(task.number)}


def test_a_bad_edit_changes_nothing_and_deleting_keeps_the_order():
    tasks = Tasks(
        [Task(1, "a"), Task(2, "b", after=(1,)), Task(3, "c", after=(2,))], lambda _: None
    )
    with pytest.raises(Problem, match="cycle"):
        tasks.edit(1, after=(3,))
    with pytest.raises(Problem, match="9, which is no task"):
        tasks.add("d", after=(9,))
    tasks.delete(2)
    tasks.move(3, 0)
    assert str(tasks) == "3. [waiting] c (after 1)\n1. [waiting] a"


async def test_tasks_that_want_each_others_files_neither_deadlock_nor_overwrite():
    made, met, told = conversation([Task(1, "t"), Task(2, "t")]), asyncio.Barrier(2), []

    async def work(task):
        for name in "ab" if task.number == 1 else "ba":
            try:
                await schedule.claim(
                    task.number, Action(Effect.EDIT, "", None, writes=(Path("/w", name),))
                )
            except Problem as problem:
                told.append(str(problem))
            if not told:
                await met.wait()
        made.tasks.mark(task.number, "done")

    schedule = TaskExecutor(made, work, 2)
    await schedule.run()
    assert len(told) == 2 and all("Read it again" in each for each in told)


@pytest.mark.parametrize("order", list(permutations(range(4))))
async def test_tasks_that_each_write_a_file_and_then_run_the_tests_take_turns(order):
    made, met, turns = conversation([Task(n, "t") for n in (1, 2, 3, 4)]), asyncio.Barrier(4), []
    tests = Command("pytest", Path("/w"), Explanation(), Path("/w"))

    async def work(task):
        own = Path("/w", str(task.number))
        await executor.claim(task.number, Action(Effect.EDIT, "", None, writes=(own,)))
        await met.wait()
        for _ in range(order[task.number - 1]):
            await asyncio.sleep(0)
        await executor.claim(task.number, Action(Effect.COMMAND, "", None, command=tests))
        turns.append(task.number)
        await asyncio.sleep(0.001)
        assert turns[-1] == task.number
        made.tasks.mark(task.number, "done")

    executor = TaskExecutor(made, work, 4)
    await executor.run()
    assert sorted(turns) == [1, 2, 3, 4]


async def test_skipping_a_running_task_ends_it():
    made = conversation([Task(1, "t"), Task(2, "t", after=(1,))])

    async def work(task):
        made.tasks.mark(task.number, "skipped" if task.number == 1 else "done")
        await asyncio.sleep(600)

    await TaskExecutor(made, work, 2).run()
    assert [task.state for task in made.tasks] == ["skipped", "done"]


def test_what_follows_a_skipped_task_still_waits_for_what_came_before_it():
    chain = [Task(1, "Build"), Task(2, "Lint", "skipped", after=(1,)), Task(3, "Ship", after=(2,))]
    tasks = conversation(chain).tasks
    assert tasks.ready() == [tasks[1]]
    tasks.mark(1, "failed")
    assert (tasks.ready(), tasks.blocked()) == ([], {3})
    tasks.mark(1, "done")
    assert tasks.ready() == [tasks[3]]
