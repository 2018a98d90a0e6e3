from dataclasses import replace

import pytest
from PIL import Image

from desktop_agent.core.errors import Fix
from desktop_agent.core.model import ModelInfo
from desktop_agent.models.router import Candidate, Needs, rank
from desktop_agent.models.server_model import ServerModel
from tests.app.test_goals import plan, playing, states
from tests.support.chat import NO, YES, using
from tests.support.server import Error

LUNA = Candidate(ModelInfo("a/gpt-6-luna", 100_000), 0.2)
SOL = Candidate(ModelInfo("a/gpt-6.2-sol", 1_000_000, vision=True), 4)
SMALL = Candidate(ModelInfo("local/small", 8192, local=True, weak=True), 0)


@pytest.mark.parametrize(
    ("needs", "luna", "chosen"),
    [
        (Needs("easy"), LUNA, LUNA),
        (Needs("hard"), LUNA, SOL),
        (Needs("easy", vision=True), LUNA, SOL),
        (Needs("easy", tokens=200_000), LUNA, SOL),
        (Needs("easy", above=1), LUNA, SOL),
        (Needs("easy"), replace(LUNA, failed=5), SOL),
        (Needs("easy"), replace(LUNA, price=None), SOL),
    ],
)
def test_the_cheapest_that_suits_is_chosen(needs, luna, chosen):
    assert rank([SMALL, SOL, luna], needs)[0][0] == chosen


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("gemini-2.5-pro", "gemini-4-argon"),
        ("gemini-2.5-pro", "gemini-3.5-flash"),
        ("gemini-2.5-pro", "gpt-6.2-sol"),
        ("claude-3-opus-20240229", "claude-sonnet-5-6"),
        ("claude-sonnet-4-20250514", "claude-sonnet-5.6"),
    ],
)
def test_an_old_top_tier_does_not_outrank_a_newer_model(old, new):
    older, newer = Candidate(ModelInfo(f"a/{old}", 10**6), 2), Candidate(ModelInfo(new, 10**6), 2.8)
    assert rank([older, newer], Needs("hard"))[0][0] == newer
    assert older.strength <= newer.strength


@pytest.mark.parametrize("name", ["gpt-oss-20b", "llama-3.1-8b", "gemini-pro-latest", "gpt-7-sol"])
def test_a_name_with_no_older_version_in_it_costs_no_strength(name):
    assert Candidate(ModelInfo(name, 10**6), 1).age == 0


async def test_a_dearer_tier_counts_once_the_work_reaches_it(app, server):
    app.settings.change(servers={"openai": server.url})
    tiered = Candidate(*await app.models.describe("openai/gpt-6.2-sol"))
    assert (tiered.info.dearer_above, tiered.info.dearer_by) == (272_000, 2)
    flat = replace(SOL, price=tiered.price * 1.5)
    for tokens, chosen in [(200_000, tiered), (300_000, flat)]:
        assert rank([tiered, flat], Needs(tokens=tokens))[0][0] == chosen


@pytest.fixture(autouse=True)
def two_models(app, chat):
    app.settings.change(auto_models=["luna-7b", "sol-300b"])
    chat.set_model("auto")


@pytest.fixture
def traits(monkeypatch):
    """Change what a model on the test's own server is taken for."""
    changes, made = {}, ServerModel.__init__

    def make(self, name, *more):
        made(self, name, *more)
        self.info = replace(self.info, **changes.get(name, {}))

    monkeypatch.setattr(ServerModel, "__init__", make)
    return changes


async def test_a_task_moves_up_on_failure_and_says_why(server, app, chat, person, traits):
    traits["sol-300b"] = {"local": False}
    chat.state.locality = "cloud"
    server.default = playing(
        plan({"title": "one", "difficulty": "easy"}, {"title": "two", "model": "luna-7b"}),
        one=[using("fail_task", reason="Too hard.")],
    )
    await person.say("/goal Go")
    one, two = chat.conversation.tasks
    assert states(chat) == ["done", "done"]
    assert (one.ran_on, one.reason) == ("sol-300b", "stronger than the model that failed")
    assert (one.cost, two.ran_on, two.cost) == (None, "luna-7b", 0)
    assert await app.services.spending.records() == {"luna-7b": (1, 1), "sol-300b": (1, 0)}


async def test_an_outage_moves_across(server, chat, person):
    server.default = lambda body: Error(503) if body["model"] == "sol-300b" else "Here."
    await person.say("Go")
    assert (person.last.text, person.last.model) == ("Here.", "luna-7b")
    assert "in place of sol-300b" in chat.conversation.messages[-2].text


@pytest.mark.parametrize(("decision", "model"), [(YES, "sol-300b"), (NO, "luna-7b")])
async def test_a_local_conversation_leaves_only_with_consent(
    server, chat, person, traits, decision, model
):
    traits["sol-300b"] = {"local": False}
    server.default = "Here."
    chat.set_model("luna-7b")
    await person.say("Private")
    chat.set_model("auto")
    await person.say("Go", decision)
    await person.say("Again")
    assert [approval.personal for approval in person.approvals] == [True]
    assert [request["model"] for request in server.requests] == ["luna-7b", model, model]


async def test_a_picture_goes_upright_and_scaled_to_a_model_that_sees(
    server, chat, person, folder, traits
):
    traits["luna-7b"] = {"vision": False}
    exif = Image.Exif()
    exif[0x0112] = 6  # lying on its side
    Image.new("RGB", (4000, 2000)).save(folder / "photo.jpg", exif=exif)
    await chat.remember(str(folder / "photo.jpg"))
    chat.set_model("luna-7b")
    await person.say("What is it?")
    assert (chat.failure.fix, chat.state.draft) == (Fix.MODEL, "What is it?")
    assert "sol-300b can" in chat.failure.sentence

    server.script("Black.")
    chat.set_model("sol-300b")
    await person.say("What is it?")
    assert "data:image/jpeg;base64," in str(server.requests[0])
    with Image.open(chat.conversation.messages[0].images[0]) as picture:
        assert (picture.size, dict(picture.getexif())) == ((784, 1568), {})


async def test_a_corrupt_picture_is_refused(chat, folder):
    (folder / "a.png").write_bytes(b"\x89PNG\r\n\x1a\n nonsense")
    with pytest.raises(Exception, match=r"a\.png is damaged"):
        await chat.remember(str(folder / "a.png"))
