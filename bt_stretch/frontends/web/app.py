"""The routes. Those that are `async` never wait, so that no crowd of slow requests can stand before a stop."""

import asyncio
import importlib.metadata
import math
import time
from collections.abc import AsyncIterator, Callable, Collection
from functools import partial
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Any

from fastapi import APIRouter, Depends, FastAPI, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.exceptions import RequestValidationError
from fastapi.responses import StreamingResponse
from fastapi.security import HTTPBearer
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp

from bt_stretch.errors import BadInput, Unavailable
from bt_stretch.frontends.desk import Desk
from bt_stretch.frontends.web import shapes
from bt_stretch.frontends.web.guard import Guard
from bt_stretch.memory import naming
from bt_stretch.memory.memory import Memory
from bt_stretch.memory.places import Mark
from bt_stretch.robot.kinematics import CameraName
from bt_stretch.service.orders import Conflict, NotFound, Order, unrun
from bt_stretch.service.run_queue import QueueFull
from bt_stretch.service.service import Service
from bt_stretch.views.text import as_json

MOST_STREAMS = 32
REST_AFTER_A_CHECK = 3.0  # times as long as it took
SENDER = "HTTP"  # so that a yes at the microphone, to a plan that was shown on a page, is no answer
STREAM_PERIOD, HEARTBEAT = 0.1, 10.0  # seconds
_STATUSES = {BadInput: 422, NotFound: 404, Conflict: 409, QueueFull: 429, Unavailable: 503}
_REFUSALS = {
    400: "It is not JSON.",
    401: "The token is missing or wrong.",
    403: "It comes from another site.",
    404: "There is no such thing.",
    409: "It cannot be done at this moment.",
    413: "It is too large.",
    422: "It has not passed the checks.",
    429: "There are too many requests, or the queue is full.",
    503: "The robot is unavailable.",
}
_PAGE_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
_JPEG: dict[int | str, dict[str, Any]] = {200: {"content": {"image/jpeg": {}}}}


def make_app(service: Service, token: str, host_names: Collection[str] = ()) -> ASGIApp:
    app = FastAPI(title="bt-stretch", version=importlib.metadata.version("bt-stretch"), docs_url=None, redoc_url=None)
    refusals: dict[int | str, dict[str, Any]] = {
        status: {"model": shapes.Errors, "description": text} for status, text in _REFUSALS.items()
    }
    # The guard checks the token. This only puts it in the description.
    api = APIRouter(prefix="/api", responses=refusals, dependencies=[Depends(HTTPBearer(auto_error=False))])
    for add_routes in (_add_state, _add_runs, _add_map, _add_trees, _add_senses):
        add_routes(api, service)
    app.include_router(api)
    for kind in (*_STATUSES, RequestValidationError, HTTPException):
        app.add_exception_handler(kind, partial(_refuse, service))
    return Guard(app, token, _add_page(app), host_names)


def _json(service: Service, data: Any, status: int = 200) -> Response:
    return Response(service.redact.in_json(as_json(data)), status, media_type="application/json")


async def _refuse(service: Service, request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        response = _json(service, {"errors": [error.detail]}, error.status_code)
        response.headers.update(error.headers or {})
        return response
    if isinstance(error, RequestValidationError):
        problems = [f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors()]
        return _json(service, {"errors": problems}, 422)
    status = next(status for kind, status in _STATUSES.items() if isinstance(error, kind))
    return _json(service, {"errors": error.problems if isinstance(error, BadInput) else [str(error)]}, status)


def _add_page(app: FastAPI) -> list[str]:
    """Return its paths."""

    def route_for(file: Path) -> Callable[[Request], Any]:
        content = file.read_bytes()

        async def route(request: Request) -> Response:
            return Response(content, media_type=_PAGE_TYPES[file.suffix])

        return route

    folder = Path(str(files("bt_stretch.frontends.web.page")))
    paths = {f"/{file.name}": file for file in folder.iterdir() if file.suffix in _PAGE_TYPES}
    paths["/"] = paths["/index.html"]
    for path, file in paths.items():
        app.add_route(path, route_for(file), ["GET"], include_in_schema=False)
    return list(paths)


def _add_state(api: APIRouter, service: Service) -> None:
    @api.post("/stop", response_model=shapes.State)
    async def stop() -> Response:
        """Halt the run, and empty the queue."""
        service.orders.stop()
        return await state()

    @api.post("/pause", response_model=shapes.State)
    async def pause() -> Response:
        """Bring the robot to rest, with its grip kept."""
        service.orders.pause()
        return await state()

    @api.post("/resume", response_model=shapes.State)
    async def resume() -> Response:
        """Go on from the pause."""
        service.orders.resume()
        return await state()

    @api.get("/state", response_model=shapes.State)
    async def state() -> Response:
        """What the robot is doing."""
        return _json(service, service.state())


def _add_runs(api: APIRouter, service: Service) -> None:
    desk, turn = Desk(service), asyncio.Lock()

    def checked(sent: shapes.NewRun) -> Order:
        checking = service.checking
        if sent.tree is not None:
            return checking.tree(sent.tree, sent.params or {})
        if sent.source is not None:
            return checking.source(sent.source, sent.params or {})
        if sent.fragment is not None:
            return checking.fragment(sent.fragment, service.facts_for_next_run())
        return checking.request(sent.request) if sent.request else checking.question(sent.question or "")

    async def check_in_turn(sent: shapes.NewRun) -> Order:
        """Checks take the interpreter from the robot's ticks. So while it works, a rest follows each."""
        await turn.acquire()
        began = time.monotonic()
        try:
            return await run_in_threadpool(checked, sent)
        finally:
            rest = REST_AFTER_A_CHECK * (time.monotonic() - began) if service.orders.current else 0.0
            asyncio.get_running_loop().call_later(rest, turn.release)

    @api.post("/runs", status_code=202, response_model=shapes.Run)
    async def start_run(sent: shapes.NewRun) -> Response:
        """Check it, and queue it. The words "stop", "pause" and "go on" are obeyed at once instead."""
        stops, words = service.orders.stops, sent.request or sent.question
        if words and (notice := desk.obey(words)):
            order = Order("request", words)
            service.end_unrun(order, unrun("success", "", notice))
            return _json(service, service.run(order.id), 202)
        service.orders.require_room()
        order = await check_in_turn(sent)
        order.asks_first, order.sender = sent.ask_first, SENDER
        return _json(service, service.submit(order, stops), 202)

    @api.post("/check", response_model=shapes.Errors)
    async def check(sent: shapes.NewRun) -> Response:
        """Check it as for a run, and run nothing."""
        await check_in_turn(sent)
        return _json(service, {"errors": []})

    @api.get("/runs", response_model=list[shapes.Run])
    def list_runs(limit: Annotated[int, Query(ge=1, le=1000)] = 100) -> Response:
        """The newest first."""
        return _json(service, service.runs(limit))

    @api.get("/runs/{run}", response_model=shapes.Run)
    async def get_run(run: str) -> Response:
        return _json(service, service.run(run))

    @api.post("/runs/{run}/answer", response_model=shapes.Run)
    async def answer(run: str, sent: shapes.Answer) -> Response:
        """Yes or no to a plan, or the answer to the robot's question."""
        desk.answer(run, sent.text, sent.number)
        return await get_run(run)

    @api.get("/runs/{run}/pictures/{number}", response_class=Response, responses=_JPEG)
    def get_picture(run: str, number: int) -> Response:
        return Response(service.picture(run, number), media_type="image/jpeg")


def _add_map(api: APIRouter, service: Service) -> None:
    def edited(change: Callable[[Memory], None]) -> Response:
        service.edit_map(change)
        return get_map()

    @api.get("/map", response_model=dict[str, Any])
    def get_map() -> Response:
        """As `map show --json` prints it, with a picture of the `floor`."""
        return _json(service, service.map())

    @api.post("/map/name", response_model=dict[str, Any])
    def name_place(sent: shapes.NewPlace) -> Response:
        mark = Mark(*sent.at, None if sent.degrees is None else math.radians(sent.degrees))
        return edited(lambda memory: naming.name_point(memory, sent.name, mark, as_room=sent.room))

    @api.post("/map/rename", response_model=dict[str, Any])
    def rename(sent: shapes.NewName) -> Response:
        return edited(lambda memory: naming.rename(memory, sent.old, sent.new))

    @api.post("/map/forget", response_model=dict[str, Any])
    def forget(sent: shapes.OldName) -> Response:
        return edited(lambda memory: naming.forget(memory, sent.name))

    @api.post("/map/keep-out", response_model=dict[str, Any])
    def keep_out(sent: shapes.NewZone) -> Response:
        return edited(lambda memory: naming.keep_out(memory, sent.name, *sent.corners))


def _add_trees(api: APIRouter, service: Service) -> None:
    trees = service.checking.trees

    @api.get("/nodes", response_model=list[dict[str, Any]])
    def list_nodes() -> Response:
        """Every word that a tree can use, with its parameters."""
        return Response(service.redact(trees.latest().described), media_type="application/json")

    @api.get("/nodes/{name}/source", response_model=dict[str, str])
    def get_source(name: str) -> Response:
        """The text of a served tree."""
        registry = trees.latest().registry
        if name not in registry.trees:
            raise NotFound("there is no such tree")
        return _json(service, {"source": registry.contents[registry.trees[name]].decode("utf-8-sig", "replace")})

    @api.get("/tree", response_model=list[dict[str, Any]])
    def get_tree() -> Response:
        """The nodes of the present or the last run, with their statuses and the variables that they set."""
        return _json(service, service.board.tree())


def _add_senses(api: APIRouter, service: Service) -> None:
    broadcast = service.broadcast

    async def stream() -> AsyncIterator[str]:
        with broadcast.reading() as news:
            quiet = math.inf
            while not broadcast.has_ended:
                lines = news()
                if lines or quiet >= HEARTBEAT:  # an empty comment shows both ends that the link is alive
                    quiet = 0.0
                    yield "".join(f"data: {line}\n\n" for line in lines) or ":\n\n"
                await asyncio.sleep(STREAM_PERIOD)
                quiet += STREAM_PERIOD

    @api.get("/events", response_class=Response, responses={200: {"content": {"text/event-stream": {}}}})
    async def events() -> Response:
        """The recording's events, live and without their pictures, as server-sent events."""
        if broadcast.readers >= MOST_STREAMS:
            raise QueueFull(f"{MOST_STREAMS} streams are open already")
        return StreamingResponse(stream(), media_type="text/event-stream")

    @api.get("/camera", response_class=Response, responses=_JPEG)
    def get_camera(camera: CameraName = "head") -> Response:
        """What it sees now."""
        return Response(service.camera(camera), media_type="image/jpeg")
