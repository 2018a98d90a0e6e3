import io
import json

import pytest
from PIL import Image, ImageDraw, ImageFont

from desktop_agent.core.actions import Decision
from tests.support.chat import using

WANTS = using("take_screenshot")


@pytest.fixture
def screen(app):
    picture = Image.new("RGB", (600, 120), "white")
    ImageDraw.Draw(picture).text((20, 40), "Invoice 4471", "black", ImageFont.load_default(32))
    picture.save(data := io.BytesIO(), "PNG")

    async def capture(window):
        return data.getvalue()

    app.services.screen = capture
    return data.getvalue()


async def test_it_asks_even_when_all_is_approved_and_a_refused_picture_is_kept_nowhere(
    app, server, person, screen
):
    server.script(WANTS, "Fine.", WANTS, "I see.")
    person.chat.budget.grant(10)
    await person.say("Look", Decision(False))
    (approval,) = person.approvals
    assert approval.personal and not approval.offers and approval.actions[0].picture == screen
    assert "image_url" not in json.dumps(server.requests) and not list(app.home.rglob("*.png"))
    await person.say("Look again", Decision(True))
    assert "image_url" in json.dumps(server.requests[-1])


async def test_a_model_that_cannot_see_gets_the_text(server, person, screen):
    server.pages["/v1/models"] = {
        "data": [{"id": "mock", "architecture": {"input_modalities": ["text"]}}]
    }
    server.script(WANTS, "I read it.")
    await person.say("Look", Decision(True))
    sent = json.dumps(server.requests[-1])
    assert "Invoice 4471" in sent and "image_url" not in sent
    assert "the text in this picture" in person.approvals[0].actions[0].caution


async def test_without_the_window_the_model_is_told_the_way_round(server, person):
    server.script(WANTS, "Send one.")
    await person.say("Look")
    assert "Ask for a picture file" in server.requests[-1]["messages"][-1]["content"]


async def test_small_text_on_a_large_screen_is_read_from_the_message_box(server, person, folder):
    server.pages["/v1/models"] = {
        "data": [{"id": "mock", "architecture": {"input_modalities": ["text"]}}]
    }
    picture, line = Image.new("RGB", (2560, 1440), "white"), "Invoice 4471 is due on 12 March"
    for top in (100, 125, 150):
        ImageDraw.Draw(picture).text((100, top), line, "black", ImageFont.load_default(14))
    picture.save(folder / "screen.png")
    await person.chat.remember(str(folder / "screen.png"))
    server.script("Soon.")
    await person.say("When?")
    assert line in server.requests[-1]["messages"][-1]["content"]
