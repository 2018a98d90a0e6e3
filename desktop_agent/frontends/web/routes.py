"""The HTTP routes of the page and its API."""

import asyncio
import json
import tomllib
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from starlette.applications import Starlette
from starlette.requests import ClientDisconnect, HTTPConnection, Request
from starlette.responses import FileResponse, Response
from starlette.routing import Mount, Route, WebSocketRoute
from starlette.staticfiles import StaticFiles
from starlette.websockets import WebSocket, WebSocketDisconnect

from desktop_agent.app.app import App
from desktop_agent.app.chat import LONGEST_MESSAGE
from desktop_agent.core.errors import Problem, as_problem
from desktop_agent.core.events import Event
from desktop_agent.core.resources import resource
from desktop_agent.frontends import uploads
from desktop_agent.frontends.web import file_operations, schedule_operations
from desktop_agent.frontends.web.auth import PROTOCOL
from desktop_agent.frontends.web.feed import Feed
from desktop_agent.frontends.web.operations import NAMES, Operations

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
        self._schedules = schedule_operations.ScheduleOperations(app, workspace, model)
        colors = _colors()
        calls = [
            WebSocketRoute("/events", self._events),
            Route("/file", self._file),
            Route("/file/{page:int}", self._file_page),
            Route("/media/{message}/{number:int}", self._media),
            Route("/upload", self._upload, methods=["POST"]),
            Route("/{operation}", self._operate, methods=["POST"]),
        ]
        self.routes = Starlette(
            routes=[
                Route("/api/chats", self._new, methods=["POST"]),
                Route("/api/schedules/{operation}", self._schedule, methods=["POST"]),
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

    async def _operations(self, request: HTTPConnection) -> Operations:
        chat = await self._app.open_chat(request.path_params["chat"])
        if chat.id not in self._open or self._open[chat.id].chat is not chat:
            self._open[chat.id] = Operations(self._app, chat)
        return self._open[chat.id]

    async def _new(self, _: Request) -> Response:
        return _json(self._app.new_chat(self._workspace, self._model).id)

    async def _events(self, socket: WebSocket) -> None:
        """A browser has six connections to a host, and counts no WebSocket among them."""
        await socket.accept(PROTOCOL)
        with suppress(WebSocketDisconnect):
            try:
                await self._follow(socket, await self._operations(socket))
            except (Problem, OSError) as error:
                await socket.send_text(json.dumps({"notice": str(as_problem(error))}))

    async def _follow(self, socket: WebSocket, operations: Operations) -> None:
        chat, feed = operations.chat, Feed(operations)
        self._feeds[feed] = chat.id
        endings = (
            chat.conversation.subscribe(feed.on_event),
            operations.approval.watch(feed.wake),
            self._app.scheduler.show(chat),
        )
        leaving = asyncio.ensure_future(socket.receive())  # a page sends nothing but its leaving
        leaving.add_done_callback(lambda _: feed.end())
        try:
            async for update in feed.updates():
                if not leaving.done():
                    await socket.send_text(json.dumps(update))
        finally:
            leaving.cancel()
            for end in endings:
                end()
            del self._feeds[feed]
            if chat.id not in self._feeds.values():
                self._open.pop(chat.id, None)
                await self._app.release(chat)

    async def _schedule(self, request: Request) -> Response:
        if (name := request.path_params["operation"]) not in schedule_operations.NAMES:
            return Response(status_code=404)
        return _json(await getattr(self._schedules, name)(**await _arguments(request)))

    async def _operate(self, request: Request) -> Response:
        if (name := request.path_params["operation"]) not in NAMES:
            return Response(status_code=404)
        arguments = await _arguments(request)
        return _json(await getattr(await self._operations(request), name)(**arguments))

    async def _file(self, request: Request) -> Response:
        """As mere bytes, so that no browser runs what a model has written."""
        chat, link = (await self._operations(request)).chat, request.query_params.get("link", "")
        path = await file_operations.located(chat, link)
        return FileResponse(path, media_type="application/octet-stream")

    async def _file_page(self, request: Request) -> Response:
        chat, page = (await self._operations(request)).chat, request.path_params["page"]
        link, sheet = (request.query_params.get(name, "") for name in ("link", "sheet"))
        png = await file_operations.page_picture(self._app, chat, link, page, sheet)
        return Response(png, media_type="image/png")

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
