"""A strict Bot API server on loopback, and the people who write to its bot."""

import asyncio
import json
from dataclasses import dataclass, field
from itertools import count

from aiohttp import web
from aiohttp.test_utils import TestServer

from tests.support.chat import until

TOKEN = "4242:secret-of-the-test-bot"


@dataclass
class Sent:
    id: int
    user: int
    text: str
    buttons: dict = field(default_factory=dict)  # label: data, as they were sent
    withdrawn: bool = False
    file: bytes = b""


class BotApi:
    def __init__(self, token=TOKEN, patience=30):
        self.token, self.patience = token, patience
        self.sent = []
        self.drafts = []  # (text, the words in it that are marked as code)
        self.answers = []  # to pressed buttons
        self.refusals = []  # (status, body) for the next messages that the bot sends
        self.faults = []  # what the real server would have refused, or shown wrongly
        self.files = {}
        self._updates = []
        self._arrived = asyncio.Event()
        self._ids = count(1)
        site = web.Application(client_max_size=50 * 2**20)
        site.router.add_post("/bot{token}/{method}", self._call)
        site.router.add_get(f"/file/bot{token}/{{id}}", self._file)
        self._server = TestServer(site)

    async def __aenter__(self):
        await self._server.start_server()
        self.url = str(self._server.make_url(""))
        return self

    async def __aexit__(self, *_):
        await self._server.close()

    def deliver(self, **update):
        self._updates.append({"update_id": next(self._ids), **update})
        self._arrived.set()

    async def _file(self, request):
        content = self.files[request.match_info["id"]]
        return web.Response(body=content) if content else web.Response(status=404)

    async def _call(self, request):
        if request.match_info["token"] != self.token:
            return _error(401, description="Unauthorized")
        method, form = request.match_info["method"], await request.post()
        result = True
        match method:
            case "getMe":
                result = {"id": 4242, "is_bot": True, "first_name": "Test", "username": "test_bot"}
            case "getUpdates":
                offset = int(form.get("offset", 0))
                self._updates = [u for u in self._updates if u["update_id"] >= offset]
                if not self._updates:
                    self._arrived.clear()
                    await self._arrived.wait()
                result = self._updates
            case "getFile":
                result = dict.fromkeys(("file_id", "file_unique_id", "file_path"), form["file_id"])
            case "sendMessage" | "sendDocument":
                if self.refusals:
                    status, body = self.refusals.pop(0)
                    return _error(status, **body)
                result = self._receive(form)
            case "sendMessageDraft":
                text = form["text"].encode("utf-16-le")
                spans = (
                    (2 * e["offset"], 2 * e["length"])
                    for e in json.loads(form.get("entities", "[]"))
                )
                code = [text[at : at + length].decode("utf-16-le") for at, length in spans]
                self.drafts.append((form["text"], code))
                if len(text) > 2 * 4096 or "parse_mode" in form or not int(form["draft_id"]):
                    self.faults.append(dict(form))
            case "editMessageReplyMarkup" | "deleteMessage":
                next(s for s in self.sent if s.id == int(form["message_id"])).withdrawn = True
            case "answerCallbackQuery":
                self.answers.append(form["text"])
            case "setMyCommands":
                self.menu = {c["command"]: c["description"] for c in json.loads(form["commands"])}
            case _:
                self.faults.append(method)
        return web.json_response({"ok": True, "result": result})

    def _receive(self, form):
        rows = json.loads(form.get("reply_markup", "{}")).get("inline_keyboard", ())
        buttons = {button["text"]: button["callback_data"] for row in rows for button in row}
        sent = Sent(next(self._ids), int(form["chat_id"]), form.get("text", ""), buttons)
        if "document" in form:
            sent.file = form[form["document"].removeprefix("attach://")].file.read()
        elif not (
            sent.text.strip()
            and len(sent.text.encode("utf-16-le")) <= 2 * 4096
            and "parse_mode" not in form
            and json.loads(form["link_preview_options"])["is_disabled"]
            and all(len(data.encode()) <= 64 for data in buttons.values())
        ):
            self.faults.append(sent)
        self.sent.append(sent)
        return {"message_id": sent.id, "date": 1, "chat": {"id": sent.user, "type": "private"}}


class Account:
    def __init__(self, api, id):
        self._api = api
        self._user = {"id": id, "is_bot": False, "first_name": f"Account {id}"}
        self._read = set()

    @property
    def received(self):
        return [sent for sent in self._api.sent if sent.user == self._user["id"]]

    def send(self, text=None, **fields):
        chat = {"id": self._user["id"], "type": "private"}
        message = {"message_id": 1, "date": 1, "chat": chat, "from": self._user, "text": text}
        self._api.deliver(message=message | fields)

    def file(self, content, **fields):
        id = f"file{len(self._api.files)}"
        self._api.files[id] = content
        return {"file_id": id, "file_unique_id": id, "file_size": len(content), **fields}

    def press(self, sent, label):
        query = {"id": "1", "from": self._user, "chat_instance": "1", "data": sent.buttons[label]}
        self._api.deliver(callback_query=query)

    async def sees(self, text="", button=None):
        """The first such message that no earlier call has returned."""

        def fits(sent):
            offered = button is None or button in sent.buttons
            return sent.id not in self._read and text in sent.text and offered

        sent = await until(lambda: next(filter(fits, self.received), None), self._api.patience)
        self._read.add(sent.id)
        return sent


def _error(status, **body):
    return web.json_response({"ok": False, "error_code": status, **body}, status=status)
