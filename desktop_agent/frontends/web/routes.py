"""The HTTP routes of the page and its API."""

import json
import tomllib
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from starlette.applications import Starlette
from starlette.background import BackgroundTask
from starlette.requests import ClientDisconnect, Request
from starlette.responses import FileResponse, Response, StreamingResponse
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from desktop_agent.app.app import App
from desktop_agent.app.chat import LONGEST_MESSAGE
from desktop_agent.core.errors import Problem, as_problem
from desktop_agent.core.events import Event
from desktop_agent.core.resources import resource
from desktop_agent.frontends import uploads
from desktop_agent.frontends.web.feed import Feed
from desktop_agent.frontends.web.operations import NAMES, Operations
from desktop_agent.frontends.web.views import View

LARGEST_CALL = 4 * LONGEST_MESSAGE  # bytes


class Routes:
    """The web application, with the conversations that pages have open."""

    def __init__(self, app: App, workspace: Path, model: str) -> None:
        self._app = app
        self._workspace = workspace
        self._model = model
        self._open: dict[str, Operations] = {}
        self._feeds: dict[Feed, str] = {}  # and the conversation that each shows
        app.subscribe(self._on_event)
        colors = _colors()
        calls = [
            Route("/events", self._events),
            Route("/media/{message}/{number:int}", self._media),
            Route("/upload", self._upload, methods=["POST"]),
            Route("/review", self._review, methods=["POST"]),
            Route("/{operation}", self._operate, methods=["POST"]),
        ]
        self.routes = Starlette(
            routes=[
                Route("/api/chats", self._new, methods=["POST"]),
                Mount("/api/chats/{chat}", routes=calls),
                Route("/colors.css", lambda _: Response(colors, media_type="text/css")),
                Mount("/icons", StaticFiles(directory=resource("icons"))),
                Mount("/", StaticFiles(directory=resource("web"), html=True)),
            ],
            exception_handlers=dict.fromkeys(
                (Problem, OSError, ValidationError, ClientDisconnect), _refused
            ),
        )

    def close(self) -> None:
        for feed in self._feeds:
            feed.end()

    def _on_event(self, event: Event) -> None:
        for feed in self._feeds:
            feed.on_app_event(event)

    async def _operations(self, request: Request) -> Operations:
        chat = await self._app.open_chat(request.path_params["chat"])
        if chat.id not in self._open or self._open[chat.id].chat is not chat:
            self._open[chat.id] = Operations(self._app, chat)
        return self._open[chat.id]

    async def _new(self, _: Request) -> Response:
        return _json(self._app.new_chat(self._workspace, self._model).id)

    async def _events(self, request: Request) -> Response:
        operations = await self._operations(request)
        chat, feed = operations.chat, Feed(operations)
        unsubscribe = chat.conversation.subscribe(feed.on_event)
        self._feeds[feed] = chat.id
        hide = self._app.scheduler.show(chat)

        async def leave() -> None:
            unsubscribe()
            hide()
            del self._feeds[feed]
            if chat.id not in self._feeds.values():
                self._open.pop(chat.id, None)
                await self._app.release(chat)

        return _lines(feed.updates(), BackgroundTask(leave))

    async def _operate(self, request: Request) -> Response:
        if (name := request.path_params["operation"]) not in NAMES:
            return Response(status_code=404)
        arguments = await _arguments(request)
        return _json(await getattr(await self._operations(request), name)(**arguments))

    async def _review(self, request: Request) -> Response:
        arguments = await _arguments(request)
        return _lines((await self._operations(request)).review(**arguments))

    async def _upload(self, request: Request) -> Response:
        uploads.check_size(int(request.headers.get("content-length", 0)))
        chat = (await self._operations(request)).chat
        name = request.query_params.get("name", "")
        await uploads.remember(chat, self._app.uploads(chat.id), name, request.stream())
        return _json(None)

    async def _media(self, request: Request) -> Response:
        message = (await self._operations(request)).message(request.path_params["message"])
        paths = dict(enumerate(message.card.media if message.card else message.images))
        path = Path(paths.get(request.path_params["number"], ""))
        return FileResponse(path) if path.is_file() else Response(status_code=404)  # noqa: ASYNC240


async def _arguments(request: Request) -> dict[str, Any]:
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > LARGEST_CALL:
            raise Problem("That is too long for a message. Attach it as a file.")
    try:
        return {**json.loads(body or "{}")}
    except (ValueError, TypeError, RecursionError):
        raise Problem("The request is not a JSON object.") from None


def _json(value: object, status: int = 200) -> Response:
    return Response(json.dumps(value), status, media_type="application/json")


def _lines(views: AsyncIterator[View], after: BackgroundTask | None = None) -> Response:
    async def lines() -> AsyncIterator[str]:
        try:
            async for view in views:
                yield f"{json.dumps(view)}\n"
        except (Problem, OSError) as error:
            yield f"{json.dumps({'notice': str(as_problem(error))})}\n"

    return StreamingResponse(lines(), media_type="application/x-ndjson", background=after)


async def _refused(_: Request, error: Exception) -> Response:
    if isinstance(error, ValidationError):
        fault = error.errors()[0]
        error = Problem(f"{fault['msg']}: {'.'.join(map(str, fault['loc']))}.")
    return _json({"problem": str(as_problem(error))}, 400)


def _colors() -> str:
    themes = tomllib.loads(resource("themes/colors.toml").read_text("utf-8"))
    light, dark = (
        "".join(f"--{name.replace('_', '-')}:{color};" for name, color in themes[theme].items())
        for theme in ("light", "dark")
    )
    return f":root{{{light}}}@media(prefers-color-scheme:dark){{:root{{{dark}}}}}"
