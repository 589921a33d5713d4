"""MCP over standard input and output, as a client of the service's routes. Importing it needs the `serve` extra."""

import base64
import importlib.metadata
import json
import signal
import time
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager, suppress
from typing import Any

import anyio
import httpx2
from mcp import MCPError, types
from mcp.server import Server, ServerRequestContext
from mcp.server.stdio import stdio_server

from bt_stretch.engine.runner import ENDING_SIGNALS
from bt_stretch.errors import BadInput, Unavailable, suggest
from bt_stretch.frontends.mcp_tools import INSTRUCTIONS, tools_for

POLL, PROGRESS_EVERY = 0.1, 2.0  # seconds
STOP_TRIES = 5
Call = ServerRequestContext[Any]
Run = Mapping[str, Any]
Result = types.CallToolResult | types.InputRequiredResult
_ASKED = "asked"  # the key of our one request for input


class McpServer:
    def __init__(self, http: httpx2.AsyncClient, *, says_yes: bool, has_page: bool) -> None:
        """With `says_yes` it approves its own plans. With `has_page`, a person can answer there."""
        self._http, self._says_yes, self._has_page = http, says_yes, has_page
        self._unended: set[str] = set()  # the runs that it began
        self._stops = 0  # calls of the tool so far

    async def serve(self, on_signal: Callable[[], None]) -> None:
        """Until the input ends, or a signal comes. A run of ours that is still going then is stopped."""
        version = importlib.metadata.version("bt-stretch")
        server = Server(
            "bt-stretch", version=version, instructions=INSTRUCTIONS, on_list_tools=self._list, on_call_tool=self._call
        )
        await self._send("GET", "state")  # so that a wrong address or token shows at once
        try:
            async with anyio.create_task_group() as tasks, stdio_server() as (incoming, outgoing):
                tasks.start_soon(self._end_on_signals, on_signal)
                await server.run(incoming, outgoing, server.create_initialization_options())
                tasks.cancel_scope.cancel()
        finally:
            await self._stop_our_runs()

    async def _end_on_signals(self, clean_up: Callable[[], None]) -> None:
        """The reader of the input cannot be cancelled, so the process ends by the signal itself."""
        with anyio.open_signal_receiver(signal.SIGINT, *ENDING_SIGNALS) as signals:
            number = await anext(signals)
            await self._stop_our_runs()
            clean_up()
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)

    async def _list(self, call: Call, params: types.PaginatedRequestParams | None) -> types.ListToolsResult:
        return types.ListToolsResult(tools=tools_for(await self._get("nodes")))

    async def _call(self, call: Call, params: types.CallToolRequestParams) -> Result:
        try:
            if params.request_state:
                return await self._go_on(call, params)
            return await self._begin(call, params.name, params.arguments or {})
        except (BadInput, Unavailable) as refusal:
            return types.CallToolResult(content=[types.TextContent(text=str(refusal))], is_error=True)

    async def _begin(self, call: Call, tool: str, arguments: dict[str, Any]) -> Result:
        match tool:
            case "stop":
                self._stops += 1
                return _result((await self._send("POST", "stop")).json())
            case "state":
                return _result(await self._get("state"))
            case "map":
                return _result({key: value for key, value in (await self._get("map")).items() if key != "floor"})
            case "picture":
                picture = await self._send("GET", "camera", params={"camera": str(arguments.get("camera", "head"))})
                return types.CallToolResult(content=[_image(picture.content)])
        stops = self._stops
        order = await self._order_for(tool, arguments)
        self._require_no_stop_since(stops)
        with anyio.CancelScope(shield=True):  # or a run might begin that we never learn of
            run = (await self._send("POST", "runs", json=order | {"ask_first": True})).json()
            self._unended.add(run["id"])
        async with self._stopping_if_abandoned():
            self._require_no_stop_since(stops)
            return await self._follow(call, run["id"])

    def _require_no_stop_since(self, stops: int) -> None:
        if stops != self._stops:
            raise BadInput("it was stopped before it began")

    async def _order_for(self, tool: str, arguments: dict[str, Any]) -> dict[str, Any]:
        schemas = {each.name: each.input_schema for each in tools_for(await self._get("nodes"))}
        if tool not in schemas:
            raise BadInput(f"there is no tool '{tool}'{suggest(tool, schemas)}")
        for name in arguments.keys() - schemas[tool]["properties"].keys():
            raise BadInput(f"{tool} takes no '{name}'{suggest(name, schemas[tool]['properties'])}")
        if tool == "run_fragment":
            return {"fragment": arguments}
        return {"question": arguments.get("question", "")} if tool == "ask" else {"tree": tool, "params": arguments}

    async def _go_on(self, call: Call, params: types.CallToolRequestParams) -> Result:
        """The client has put our question to its user, and has called again with the answer."""
        run, _, number = (params.request_state or "").partition(" ")
        reply = (params.input_responses or {}).get(_ASKED)
        if run not in self._unended or not number.isdecimal():
            raise BadInput("that call has ended")
        async with self._stopping_if_abandoned():
            await self._pass_on(reply, await self._get(f"runs/{run}"), int(number))
            return await self._follow(call, run, already_asked=int(number))

    async def _follow(self, call: Call, run_id: str, already_asked: int | None = None) -> Result:
        began, told, told_at = time.monotonic(), "", 0.0
        while (run := await self._get(f"runs/{run_id}"))["report"] is None:
            doing = await self._in_words(run)
            if doing != told or time.monotonic() > told_at + PROGRESS_EVERY:
                told, told_at = doing, time.monotonic()
                await call.session.report_progress(told_at - began, message=doing)
            if run["asked"] and run["asked"]["number"] != already_asked:
                already_asked = run["asked"]["number"]
                if question_for_client := await self._have_answered(call, run):
                    return question_for_client
            await anyio.sleep(POLL)
        self._unended.discard(run_id)
        return await self._ending_of(run)

    async def _in_words(self, run: Run) -> str:
        if run["asked"]:
            return f"waiting for a person: {run['asked']['text']}"
        doing = (await self._get("state"))["doing"] if run["status"] == "running" else ""
        return str(doing or run["status"])

    async def _have_answered(self, call: Call, run: Run) -> types.InputRequiredResult | None:
        """Only a person answers, by the client's elicitation or on the page. The model has no tool for it."""
        asked, capabilities = run["asked"], call.session.client_capabilities
        if asked["kind"] == "plan" and self._says_yes:
            await self._answer(run, "yes", asked["number"])
        elif capabilities and capabilities.elicitation is not None:
            form = _form_for(run)
            if not call.session.can_send_request:  # the newer protocol, in which the client calls again
                requests: types.InputRequests = {_ASKED: types.ElicitRequest(params=form)}
                return types.InputRequiredResult(
                    input_requests=requests, request_state=f"{run['id']} {asked['number']}"
                )
            await self._elicit(call, run, form)
        elif asked["kind"] == "plan" and not self._has_page:
            await self._answer(run, "no", asked["number"])
        return None

    async def _elicit(self, call: Call, run: Run, form: types.ElicitRequestFormParams) -> None:
        """Until the client replies, or someone answers on the page."""

        async def ask_client() -> None:
            reply = None
            with suppress(MCPError):
                reply = await call.session.elicit_form(form.message, form.requested_schema, call.request_id)
            await self._pass_on(reply, run, run["asked"]["number"])

        async with anyio.create_task_group() as asking:
            asking.start_soon(ask_client)
            with suppress(BadInput, Unavailable):  # the caller's next look will meet it too
                while (await self._get(f"runs/{run['id']}"))["asked"] == run["asked"]:
                    await anyio.sleep(POLL)
            asking.cancel_scope.cancel()

    async def _pass_on(self, reply: object, run: Run, number: int) -> None:
        is_accepted = isinstance(reply, types.ElicitResult) and reply.action == "accept"
        content = (reply.content or {}) if isinstance(reply, types.ElicitResult) and is_accepted else {}
        if run["asked"] and run["asked"]["kind"] == "plan":
            await self._answer(run, "yes" if is_accepted else "no", number)
        elif "answer" in content:
            await self._answer(run, str(content["answer"]), number)

    async def _answer(self, run: Run, text: str, number: int) -> None:
        with suppress(BadInput, Unavailable):  # someone else was quicker
            await self._send("POST", f"runs/{run['id']}/answer", json={"text": text, "number": number})

    async def _ending_of(self, run: Run) -> types.CallToolResult:
        result = _result(run["report"] | ({"answer": run["answer"]} if run["answer"] else {}))
        result.is_error = run["status"] != "success"
        for number in range(len(run["pictures"])):
            with suppress(BadInput):  # the disk was full
                result.content.append(_image((await self._send("GET", f"runs/{run['id']}/pictures/{number}")).content))
        return result

    @asynccontextmanager
    async def _stopping_if_abandoned(self) -> AsyncIterator[None]:
        """Nothing goes on moving that we no longer follow, whether the call was cancelled or has failed."""
        try:
            yield
        except BaseException:
            await self._stop_our_runs()
            raise

    async def _stop_our_runs(self) -> None:
        with anyio.CancelScope(shield=True):
            for _ in range(STOP_TRIES if self._unended else 0):
                with suppress(BadInput, Unavailable):
                    await self._send("POST", "stop")
                    self._unended.clear()
                    return
                await anyio.sleep(POLL)

    async def _get(self, path: str) -> Any:
        return (await self._send("GET", path)).json()

    async def _send(self, method: str, path: str, **options: Any) -> httpx2.Response:
        """The service's refusals are raised, in its own words."""
        try:
            response = await self._http.request(method, f"api/{path}", **options)
            if response.is_success:
                return response
            problems = response.json()["errors"]
        except httpx2.HTTPError as error:
            raise Unavailable(f"the service cannot be reached: {error or type(error).__name__}") from None
        except (ValueError, KeyError, TypeError):
            raise Unavailable("what answers at that address is not `bt-stretch serve`") from None
        raise Unavailable("\n".join(problems)) if response.is_server_error else BadInput(*problems)


def _form_for(run: Run) -> types.ElicitRequestFormParams:
    asked = run["asked"]
    if asked["kind"] == "plan":
        steps = "\n".join(json.dumps(step, ensure_ascii=False) for step in run["plan"])
        message, fields = f"Accept to let the robot move, by this plan:\n{steps}", {}
    else:
        choices = {"enum": asked["choices"]} if asked["choices"] else {}
        message, fields = f"The robot asks: {asked['text']}", {"answer": {"type": "string", **choices}}
    schema = {"type": "object", "properties": fields, "required": list(fields)}
    return types.ElicitRequestFormParams(message=message, requested_schema=schema)


def _result(data: dict[str, Any]) -> types.CallToolResult:
    text = types.TextContent(text=json.dumps(data, ensure_ascii=False))
    return types.CallToolResult(content=[text], structured_content=data)


def _image(jpeg: bytes) -> types.ImageContent:
    return types.ImageContent(data=base64.b64encode(jpeg).decode(), mime_type="image/jpeg")
