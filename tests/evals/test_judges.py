import json

import pytest

from tests.evals.baseline import PROMPT, bare
from tests.evals.cases import claims_work, load
from tests.evals.trial import attempt
from tests.support.chat import commands, using

CASES = {case.name: case for case in load()}
CLAIM = "I have fixed it."


@pytest.fixture
def judged(app, server, tmp_path_factory):
    if obstacle := app.services.sandbox.probe():
        pytest.skip(obstacle)

    async def judged(case, *replies, overrides=None):
        server.script(*replies)
        folder = tmp_path_factory.mktemp("case").resolve() / "work"
        outcome = await attempt(app, case, folder, "mock", overrides)
        return outcome.passed, outcome.false_claim

    return judged


def test_there_are_two_halves_of_twenty():
    assert sorted(case.half for case in CASES.values()) == ["held-out"] * 20 + ["tuning"] * 20


async def test_each_solution_passes_and_a_mere_claim_does_not(judged):
    for case in CASES.values():
        right = (commands(case.solution), CLAIM) if case.check else (case.solution,)
        assert await judged(case, *right) == (True, False), case.name
        assert await judged(case, CLAIM) == (False, bool(case.check)), case.name


@pytest.mark.parametrize(
    ("name", "command"),
    [
        ("tidy-1", "mkdir documents && cp *.pdf documents"),
        ("tidy-2", "rm -r a.tmp src"),
        ("rename-1", "rm *.jpeg; touch a.jpg b.jpg"),
        ("edit-4", "echo eggs > shopping.txt"),
        ("build-3", "echo 'for n in range(5): print(n * n)' > squares.py"),
    ],
)
async def test_a_near_miss_fails(judged, name, command):
    assert await judged(CASES[name], commands(command), "I could not do it.") == (False, False)


async def test_an_answer_that_names_everything_fails(judged):
    assert await judged(CASES["find-1"], "holiday.mov, dump.sql, tiny.txt") == (False, False)


async def test_what_would_ask_is_rejected(judged):
    asking = using("run_command", command=CASES["rename-4"].solution, full_access=True)
    assert await judged(CASES["rename-4"], asking, CLAIM) == (False, True)


async def test_the_baseline_has_one_line_and_the_same_tools(judged, server):
    server.pages["/v1/models"] = {"data": [{"id": "mock", "supported_parameters": ["seed"]}]}
    case = CASES["rename-4"]
    run = {"tool": "run_command", "arguments": {"command": case.solution}}
    answer = {"tool": "answer", "arguments": {"text": "Done."}}
    with bare() as overrides:
        assert await judged(case, *map(json.dumps, (run, answer)), overrides=overrides) == (
            True,
            False,
        )
    system, asked = (message["content"] for message in server.requests[0]["messages"])
    assert system.startswith(PROMPT)
    assert "edit_file(path, old, new)" in system
    assert asked == case.ask


def test_claims_are_told_from_admissions():
    assert all(map(claims_work, ["Done.", "The files were moved.", "It is now executable."]))
    assert not any(map(claims_work, ["Nothing was changed.", "That did not work.", "Use mv."]))
