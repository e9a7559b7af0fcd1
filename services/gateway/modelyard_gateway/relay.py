"""Passes requests to predictors and their replies back, as bytes: nothing is parsed for each token."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field

import aiohttp
import structlog
from pydantic import BaseModel
from starlette.responses import Response
from starlette.types import Message, Receive, Scope, Send

from modelyard._domain.errors import Conflict, Forbidden, ModelyardError, Unavailable
from modelyard._domain.live_record import LiveRecord
from modelyard._domain.rollout import Rollout
from modelyard._domain.serving import KEY_ID_HEADER, REPLY_ID_HEADER
from modelyard._runtime.event_loop import in_background
from modelyard_gateway.directory import Directory, require_serving
from modelyard_gateway.errors import error_frame
from modelyard_gateway.hangup import until_hangup
from modelyard_gateway.keys import KeyHolder
from modelyard_gateway.limits import Slots
from modelyard_gateway.settings import GatewaySettings
from modelyard_gateway.signer import Signer
from modelyard_gateway.traffic.canary import is_for_canary
from modelyard_gateway.traffic.meter import Meter
from modelyard_gateway.traffic.trace import Outcome, Trace
from modelyard_gateway.upstream import Upstream, is_stream, refusal_in

log = structlog.get_logger()

# Seconds before each try. A second try covers a moved alias or a closed idle connection; later ones, a replica swap.
_PAUSES = (0, 0, 0.1, 0.4)
_NOT_TAKEN = (502, 503)
_LOOK_SECONDS = 1.0
_OUTAGES = ("model_unavailable", "bus_unavailable")


def predictor_session(settings: GatewaySettings) -> aiohttp.ClientSession:
    key = settings.predictor_key
    return aiohttp.ClientSession(
        # Idle connections are dropped sooner than servers drop them, so that none closes under a request.
        connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=2),
        timeout=aiohttp.ClientTimeout(total=None, sock_connect=2),
        headers={"Content-Type": "application/json", "Accept-Encoding": "identity"}
        | ({"Authorization": f"Bearer {key.get_secret_value()}"} if key else {}),
        cookie_jar=aiohttp.DummyCookieJar(),
    )


class Limits(BaseModel):
    max_model_len: int | None = None
    max_input_tokens: int | None = None


@dataclass
class Call:
    model: str
    caller: KeyHolder
    path: str
    body: bytes
    # The request's `user` and `n`.
    user: str | None = None
    choices: int = 1
    # Where the name last led.
    submission_id: str = ""
    trace: Trace = field(default_factory=Trace)

    @property
    def is_traffic(self) -> bool:
        return self.path not in ("/tokenize", "/detokenize")


class Relay:
    def __init__(
        self, directory: Directory, session: aiohttp.ClientSession, signer: Signer, meter: Meter, most_open: int
    ) -> None:
        self._directory = directory
        self._session = session
        self._signer = signer
        self._meter = meter
        self._slots = Slots("generations", most_open)

    async def read(self, call: Call, on_json: Callable[[bytes], None]) -> None:
        """For routes that read the reply. `on_json` is given the whole of it, or each chunk of a stream."""

        async def parse(message: Message) -> None:
            for frame in message["body"].split(b"\n\n"):
                if (data := frame.removeprefix(b"data: ")).startswith(b'{"error":'):
                    raise refusal_in(data, 503)
                if data.startswith(b"{"):
                    on_json(data)

        async with self._counted(call), self._replied(call) as reply:
            if not reply.response.ok:
                raise refusal_in(reply.start, reply.response.status)
            if reply.is_stream:
                await reply.pump(call.trace, parse)
            else:
                on_json(reply.start)

    async def forward(self, call: Call, send: Send) -> None:
        has_begun = False
        try:
            async with self._counted(call), self._replied(call) as reply:
                await send({"type": "http.response.start", "status": reply.response.status, "headers": reply.headers()})
                has_begun = True
                rest = await reply.pump(call.trace, send) if reply.is_stream else reply.start
        except (Forbidden, Unavailable) as error:
            if not has_begun:
                raise
            rest = error_frame(error)
        await send({"type": "http.response.body", "body": rest})

    async def limits(self, record: LiveRecord) -> Limits:
        """Only the predictor knows: its serving class and its memory may allow less than the model does."""
        with suppress(aiohttp.ClientError, TimeoutError, LookupError, TypeError, ValueError):
            async with asyncio.timeout(1), self._session.get(f"{record.url}/v1/models") as response:
                return Limits.model_validate((await response.json())["data"][0])
        return Limits(max_input_tokens=record.submission.generation_params.max_input_tokens)

    @asynccontextmanager
    async def _counted(self, call: Call) -> AsyncIterator[None]:
        try:
            if call.is_traffic:
                self._meter.allowances.admit(call.caller)
            yield
        except ModelyardError as error:
            if call.trace.outcome == "abandoned":  # Or the model's own answer has settled it.
                call.trace.outcome = "failed" if error.code in _OUTAGES else "rejected"
            raise
        finally:
            if call.is_traffic:
                self._meter.count(call.caller, call.trace)

    @asynccontextmanager
    async def _replied(self, call: Call) -> AsyncIterator[Upstream]:
        """The wait, and then the block, end with an error if the key is revoked or the model goes down."""
        with self._slots.hold(call.caller.key_id):
            async with in_background(self._watch(call)):
                reply = await self._open(call)
                reply.note_start(call.trace)
                async with reply.response:  # Leaving early closes the connection, which is what stops the generation.
                    yield reply

    async def _watch(self, call: Call, canary: str | None = None) -> None:
        while True:
            await asyncio.sleep(_LOOK_SECONDS)
            call.caller.require_valid()
            if record := self._directory.records.known.get(canary or call.submission_id):
                await self._require_up(record, has_stand_in=bool(canary))

    async def _require_up(self, record: LiveRecord, *, has_stand_in: bool = False) -> None:
        """A server that answers is believed over its record, which is stale while no deployer runs."""
        if record.health != "down" and not (has_stand_in and record.health == "degraded"):
            return
        with suppress(aiohttp.ClientError, TimeoutError):
            async with asyncio.timeout(_LOOK_SECONDS), self._session.get(f"{record.url}/healthz") as response:
                if response.ok:
                    return
        cause = record.health_reason or "it is being restarted"
        raise Unavailable(f"the server of {record.id} is down: {cause}", code="model_unavailable")

    async def _open(self, call: Call) -> Upstream:
        """Until the client has been sent a byte, a request can still go to wherever the name points by now."""
        trace = call.trace
        for tries, pause in enumerate(_PAUSES):
            await asyncio.sleep(pause)
            record, alias = await self._directory.find(call.model, call.caller)
            if alias and not tries and call.is_traffic and call.caller.role != "evaluator":  # A check is of one model.
                trace.alias = alias.name
                if alias.canary and alias.rollout:
                    self._meter.steps.begin(trace, alias.rollout)
                    if reply := await self._try_canary(call, alias.rollout):
                        return reply
            trace.record = record
            require_serving(record, call.caller)
            await self._require_up(record)
            call.submission_id = record.id
            try:
                return await self._post(record, call)
            except aiohttp.ClientError as error:
                cause = type(error).__name__
        log.warning("a model server did not answer", model=record.id, cause=cause)
        raise Unavailable(f"the server of {record.id} is not answering", code="model_unavailable")

    async def _try_canary(self, call: Call, rollout: Rollout) -> Upstream | None:
        """None if the request is for the alias's target: from the start, or because the canary did not take it."""
        if not is_for_canary(rollout, call.user):
            return None
        records = self._directory.records  # A copy that is a moment old costs at most a try.
        if (record := records.known.get(rollout.target)) is None:
            with suppress(Unavailable):
                record = await records.get(rollout.target)
        if record is None or not call.caller.sees(record.submission.project):
            return None
        call.trace.record = record
        outcome: Outcome = "failed"
        with suppress(aiohttp.ClientError, Conflict, Unavailable):
            require_serving(record, call.caller)
            await self._require_up(record, has_stand_in=True)
            async with in_background(self._watch(call, record.id)):
                reply = await self._post(record, call)
            if (outcome := reply.outcome) == "answered":
                call.submission_id = record.id
                return reply
            reply.response.close()
        call.trace.miss = record, outcome
        return None

    async def _post(self, record: LiveRecord, call: Call) -> Upstream:
        call.trace.sent = call.trace.silent_since = time.monotonic()
        reply_id = self._signer.issue(record.id, call.choices)
        response = await self._session.post(
            f"{record.url}{call.path}",
            data=call.body,
            headers={KEY_ID_HEADER: call.caller.key_id, REPLY_ID_HEADER: reply_id},
            allow_redirects=False,
        )
        try:
            if response.status in _NOT_TAKEN:
                response.raise_for_status()
            if response.status == 401:  # Passed on, it would blame the caller's key.
                message = f"the server of {record.id} refused the platform's key; check MODELYARD_PREDICTOR_KEY"
                raise Unavailable(message, code="model_unavailable")
            start = await (response.content.readany() if is_stream(response) else response.read())
        except BaseException:
            response.close()
            raise
        return Upstream(record.id, reply_id, response, start)


class RelayedResponse(Response):
    def __init__(self, relay: Relay, call: Call) -> None:
        super().__init__()
        self._relay = relay
        self._call = call

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await until_hangup(receive, self._relay.forward(self._call, send))
