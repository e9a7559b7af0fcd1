"""Copies a reply as it passes, where its project keeps conversations."""

from functools import partial

from starlette.datastructures import Headers
from starlette.types import Message, Receive, Scope, Send

from modelyard._domain.serving import REPLY_ID_HEADER
from modelyard_gateway.conversations.transcript import Transcript
from modelyard_gateway.gateway import Gateway
from modelyard_gateway.relay import Call, RelayedResponse
from modelyard_gateway.signer import IssuedReply

CONVERSATION_PATHS = ("/chat", "/v1/chat/completions", "/v1/responses")
# JSON has no raw line break, so no model's text can pass for one of these.
_LAST_FRAMES = (b"\ndata: [DONE]\n", b"\nevent: response.completed\n", b"\nevent: response.incomplete\n")
_MOST_BYTES = 16 * 2**20


class RecordedResponse(RelayedResponse):
    def __init__(self, gateway: Gateway, call: Call) -> None:
        super().__init__(gateway.relay, call)
        self._gateway = gateway
        self._reply: IssuedReply | None = None
        self._project = ""
        self._copy = bytearray()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def copying(message: Message) -> None:
            if message["type"] == "http.response.start":
                self._reply = self._reply_to_keep(message)
            elif self._reply:
                await self._add(self._reply, message["body"])
            await send(message)

        await super().__call__(scope, receive, copying)

    def _reply_to_keep(self, start: Message) -> IssuedReply | None:
        record = self._gateway.directory.records.known.get(self._call.submission_id)
        if start["status"] == 200 and record and self._gateway.archive.days(record.submission.project):
            self._project = record.submission.project
            return self._gateway.signer.recognise(Headers(raw=start["headers"])[REPLY_ID_HEADER])
        return None

    async def _add(self, reply: IssuedReply, piece: bytes) -> None:
        """The text is held before the client sees the end, after which it may hang up or vote at once."""
        self._copy += piece
        if len(self._copy) > _MOST_BYTES:
            self._reply = None
        elif piece.startswith(b"{") or any(frame in b"\n" + piece for frame in _LAST_FRAMES):
            self._reply, voter = None, self._gateway.signer.voter(self._call.user)
            transcribe = partial(Transcript.of_exchange, self._call.body, bytes(self._copy), voter)
            await self._gateway.archive.hold(reply.id, reply.time, self._project, transcribe)
