"""What the routes work with. None of it is state of the gateway's own, so any number of replicas can run."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import aiohttp

from modelyard._bus.connection import Bus, Unconfirmed, patiently
from modelyard._bus.envelope import Caller, Message
from modelyard._bus.topology import SERVING
from modelyard._domain.errors import Conflict, Forbidden, InvalidInput, ModelyardError, NotFound, Unavailable
from modelyard._domain.live_record import LiveRecord
from modelyard._runtime.event_loop import in_background, repeat
from modelyard._store import ArtifactStore, open_store
from modelyard._store.data import DataStore, open_data_store
from modelyard_gateway.conversations.archive import Archive
from modelyard_gateway.directory import Directory
from modelyard_gateway.keys import KeyHolder, Keys
from modelyard_gateway.limits import RateLimit, Slots
from modelyard_gateway.mirror import Impatience
from modelyard_gateway.relay import Relay, predictor_session
from modelyard_gateway.settings import GatewaySettings
from modelyard_gateway.signer import Signer
from modelyard_gateway.traffic.meter import Meter

_KIND_OF_CODE: dict[str, type[ModelyardError]] = {"not_found": NotFound, "forbidden": Forbidden}


class Gateway:
    def __init__(self, settings: GatewaySettings, bus: Bus, session: aiohttp.ClientSession, signer: Signer) -> None:
        self.settings = settings
        self.bus = bus
        self.signer = signer
        impatience = Impatience()
        self.keys = Keys(bus, impatience, settings.admin_key)
        self.directory = Directory(bus, impatience)
        self.meter = Meter(bus)
        self.relay = Relay(self.directory, session, signer, self.meter, settings.gateway_max_generations)
        self.archive = Archive(bus, impatience, self.data_store)
        self.streams = Slots("streams", settings.gateway_max_streams)
        self.rate = RateLimit(settings.gateway_requests_per_second)
        self._data_store: DataStore | None = None
        self._model_store: ArtifactStore | None = None

    async def data_store(self) -> DataStore:
        if self._data_store is None:  # An S3 client takes long to make, and has its own connections.
            self._data_store = await asyncio.to_thread(open_data_store, self.settings, await self.bus.installation())
        return self._data_store

    async def model_store(self) -> ArtifactStore:
        if self._model_store is None:
            self._model_store = await asyncio.to_thread(open_store, self.settings, "models")
        return self._model_store

    async def ask(self, subject: str, body: bytes, caller: Caller) -> LiveRecord:
        """Put a request to the manager. Returns the record as the request left it, or raises the refusal."""
        answer = await self.bus.ask(subject, body, caller)
        if answer.code is None:
            try:
                return await self.directory.record(answer.submission_id)
            except Unavailable as error:
                message = f"the request was accepted for {answer.submission_id}, but then {error.message}"
                raise Unconfirmed(message, code=error.code) from None
        if answer.code.startswith(("invalid_", "too_", "not_json")):
            raise InvalidInput(answer.reasons, code=answer.code)
        raise _KIND_OF_CODE.get(answer.code, Conflict)("; ".join(answer.reasons), code=answer.code)

    async def send(self, message: Message, caller: KeyHolder) -> LiveRecord:
        """The id is checked first, because it becomes part of a subject."""
        caller.require_model(await self.directory.record(message.submission_id))
        return await self.ask(message.subject, message.body(), caller)


@asynccontextmanager
async def open_gateway(settings: GatewaySettings, bus: Bus) -> AsyncIterator[Gateway]:
    async with predictor_session(settings) as session:
        gateway = Gateway(settings, bus, session, await patiently(lambda: Signer.load(bus)))
        keys, aliases, records = gateway.keys.mirror, gateway.directory.aliases, gateway.directory.records
        await patiently(keys.load)
        await patiently(aliases.load)
        await patiently(gateway.archive.policies.load)
        await patiently(lambda: records.load(SERVING))
        meter = gateway.meter
        following = map(patiently, (keys.follow, aliases.follow, records.follow, meter.allowances.hear_others))
        archiving = patiently(gateway.archive.policies.follow), repeat(settings.sweep_seconds, gateway.archive.sweep)
        try:
            async with in_background(*following, *archiving, meter.allowances.tell_others(), meter.keep_saving()):
                yield gateway
        finally:
            await meter.save()
