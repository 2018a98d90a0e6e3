from tests.support.chat import using
from tests.support.documents import site


async def test_the_model_is_told_what_a_page_leaves_unread(server, person):
    page = b"<p>Loading</p><script src=app.js></script>"
    with site({"/": (200, {"Content-Type": "text/html"}, page)}) as (address, _):
        server.script(using("read_page", url=address), "Done.")
        await person.say(f"Read {address}")
    assert "Parts that scripts draw are unread.\nLoading" in person.results[0].text
