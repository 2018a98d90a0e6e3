import base64
import os
from pathlib import Path

from PIL import Image

from desktop_agent.core.actions import Decision
from tests.support.chat import NO, YES, using
from tests.support.server import Error


def draw(body):
    if "forbidden" in body["prompt"]:
        return Error(400, "Your request was rejected by the safety system.")
    return {
        "data": [
            {"b64_json": base64.b64encode(f"{body['model']} {body['size']}".encode()).decode()}
        ]
    }


async def test_one_refused_picture_costs_no_other(server, chat, person, folder):
    server.pages["/v1/images/generations"] = draw
    items = [{"prompt": "heron", "path": "a.png"}, {"prompt": "forbidden"}, {"prompt": "reed"}]
    server.script(using("create_image", items=items, model="m", size="512x512"), "Two.")
    await person.say("Draw", YES)
    (result,) = person.results
    assert "safety system" in result.text and result.card.status == "2 of 3"
    assert [Path(path).read_text() for path in result.card.media] == ["m 512x512"] * 2
    await chat.timeline.undo_card(result.id)
    assert os.listdir(folder) == []


async def test_always_covers_the_cost_but_no_write(server, person, folder):
    server.pages["/v1/images/generations"] = draw
    plain, saving = [{"prompt": "a"}], [{"prompt": "a", "path": "M.png"}]
    server.script(
        *(using("create_image", items=items) for items in (plain, plain, saving)), "Done."
    )
    await person.say("Draw", lambda approval: Decision(True, always=approval.offers[0]), NO)
    assert [result.state for result in person.results] == ["done", "done", "rejected"]


async def test_each_picture_is_described(server, person, folder):
    Image.new("RGB", (9, 9)).save(folder / "a.png")
    (folder / "b.png").write_text("no picture")
    server.script(using("describe_image", paths=["a.png", "b.png"]), "A black square.", "Done.")
    await person.say("Look")
    assert "data:image/png" in str(server.requests[1])
    assert (
        "A black square." in person.results[0].text and "b.png is damaged" in person.results[0].text
    )
