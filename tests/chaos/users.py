"""Users who keep submitting, operating and tearing down, whatever is going on. Their models are all healthy."""

import asyncio
import json
from contextlib import suppress

import httpx

from modelyard._bus.connection import patiently
from modelyard._bus.envelope import SUBMIT_SUBJECT, Caller, Message
from modelyard._domain.events import ActionRequested
from tests.chaos.artifacts import assert_intact, damage
from tests.support.stack import ANY_QUALITY

# A lost answer is asked for again, which must be harmless.
ANSWER_SECONDS = 5
STUCK_SECONDS = 180


class Users:
    """The last of `models` is kept for damage, because identical artifacts share their files."""

    def __init__(self, bus, gateway: httpx.AsyncClient, models, random):
        self.bus, self.gateway, self.random = bus, gateway, random
        *self.models, self.model_to_damage = models
        self.ids = []
        self.requests = self.chats = 0
        # For the audit: the submission, the result that it was waiting for, and the stream's position at the time.
        self.lapses = []
        self.stopping = False

    async def keep_submitting(self):
        while not self.stopping:
            await self.take_one_through()

    async def take_one_through(self):
        parks = self.random.random() < 0.25
        submission_id = await self._submit(
            self.random.choice(self.models),
            after_checks="park" if parks else "serve",
            gates={"min_family_friendly": self.random.choice([None, 0])},
        )
        if self.random.random() < 0.15:  # An impatient user, who tears it down in the middle of some stage.
            await asyncio.sleep(self.random.uniform(0, 6))
        else:
            await self._expect(submission_id, "inactive" if parks else "deployed")
            if parks or self.random.random() < 0.2:
                await self._operate(submission_id, "deactivate")
                await self._operate(submission_id, "redeploy")
                await self._expect(submission_id, "deployed")
        await self._tear_down(submission_id)

    async def meet_damage(self, how, moment):
        """A parked model's files are damaged. They must be neither served, nor reused for the same source."""
        parked = await self._submit(self.model_to_damage, after_checks="park", profile=False)
        record = await self._expect(parked, "inactive")
        await moment()
        damage(record, how)
        fresh = await self._submit(self.model_to_damage, profile=False)
        await self._expect(fresh, "deployed")
        record = await self._operate(parked, "redeploy")
        is_refused = record.failure and record.failure.code in ("artifact_damaged", "artifact_missing")
        assert record.status == "inactive", f"{parked} is {record.status} with {how}"
        assert is_refused, f"{parked}, with {how}, failed as {record.failure}"
        await asyncio.gather(self._tear_down(parked), self._tear_down(fresh))

    async def _submit(self, model, **fields):
        self.requests += 1
        fields["gates"] = ANY_QUALITY | fields.get("gates", {})
        submission = {"model_repo": str(model), "request_id": f"request-{self.requests}", **fields}
        answer = await self._ask(SUBMIT_SUBJECT, json.dumps(submission).encode())
        assert answer.code is None, answer
        self.ids.append(answer.submission_id)
        return answer.submission_id

    async def _expect(self, submission_id, status):
        record = await self._settled(submission_id)
        assert (record.status, record.failure) == (status, None), f"{record.id} is {record.status}: {record.failure}"
        assert_intact(record)
        if status == "deployed":
            await self._chat(submission_id)
        return record

    async def _chat(self, submission_id):
        """It may be refused for a while, as long as the model heals."""
        body = {"model": submission_id, "messages": [{"role": "user", "content": "hello"}], "max_tokens": 4}
        reply = None
        with suppress(TimeoutError):
            async with asyncio.timeout(STUCK_SECONDS):
                while not (reply and reply.is_success):
                    await asyncio.sleep(0.25 if reply else 0)
                    with suppress(httpx.TransportError):
                        reply = await self.gateway.post("/v1/chat/completions", json=body)
        assert reply and reply.is_success, f"{submission_id} is deployed, and does not chat: {reply and reply.text}"
        assert reply.json()["choices"][0]["message"]["content"]
        self.chats += 1

    async def _tear_down(self, submission_id):
        assert (await self._operate(submission_id, "teardown")).status == "torndown"

    async def _operate(self, submission_id, action):
        message = Message(submission_id, ActionRequested(action=action))
        await self._ask(message.subject, message.body())
        return await self._settled(submission_id)

    async def _ask(self, subject, body):
        async with asyncio.timeout(STUCK_SECONDS):
            return await patiently(lambda: self.bus.ask(subject, body, Caller(), ANSWER_SECONDS))

    async def _settled(self, submission_id):
        record = None
        try:
            async with asyncio.timeout(STUCK_SECONDS):
                while not (record := await patiently(lambda: self.bus.record(submission_id))) or record.stage:
                    await asyncio.sleep(0.1)
        except TimeoutError:
            raise AssertionError(f"{submission_id} is stuck: {record!r}") from None
        return record
