"""Applies the retirement rule to what is deployed. The votes and the records say it all, so a restart loses nothing."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import get_args

import structlog

from modelyard._bus.connection import Bus, Raced
from modelyard._bus.envelope import Caller, Message
from modelyard._bus.quality import project_policy
from modelyard._bus.topology import ARENA, PROJECTS, RECORDS, SERVING
from modelyard._domain.events import ActionRequested
from modelyard._domain.leaderboard import DryRunReport, report_key
from modelyard._domain.live_record import LiveRecord
from modelyard._domain.record import ARENA_ACTOR
from modelyard._domain.votes import Player, Source
from modelyard_arena.counting import Counting
from modelyard_arena.retirement import Rule

log = structlog.get_logger()

# An unpinning, a new model or a new policy can also complete a case. Polling costs the same under any flood of events.
_RECORDS_POLL_SECONDS = 2.0


class RetirementReview:
    def __init__(self, bus: Bus, counting: Counting, rule: Rule, *, dry_run: bool) -> None:
        self._bus = bus
        self._counting = counting
        self._rule = rule
        self._act = self._report if dry_run else self._retire
        self._seen: list[int] = []
        self._asked: set[str] = set()

    async def review_when_due(self) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(_RECORDS_POLL_SECONDS):
                await self._counting.refitted.wait()
        if self._counting.refitted.is_set():
            self._counting.refitted.clear()
            self._seen = []
        if (positions := [await self._bus.last_seq(bucket.stream) for bucket in (RECORDS, PROJECTS)]) != self._seen:
            contenders = (await self._contenders()).items()
            losers = [loser for project, records in contenders async for loser in self._losers(project, records)]
            for record, reason in losers:
                await self._act(record, reason)
            await self._forget_reports(but={report_key(record.id) for record, _ in losers})
            self._seen = positions

    async def _contenders(self) -> dict[str, dict[str, LiveRecord]]:
        """Deployed models that have votes. One that is down or leaving is no reason to retire another."""
        boards = [
            self._counting.board(project, source) for project in self._counting.projects for source in get_args(Source)
        ]
        serving = await self._bus.keys(SERVING) if boards else []
        voted_on = [model for model in serving if any(model in board.tally.models for board in boards)]
        contenders: dict[str, dict[str, LiveRecord]] = defaultdict(dict)
        for record in await asyncio.gather(*map(self._bus.record, voted_on)):
            if record and record.status == "deployed" and record.health != "down" and record.removal is None:
                contenders[record.submission.project][record.id] = record
        return contenders

    async def _losers(self, project: str, records: dict[str, LiveRecord]) -> AsyncIterator[tuple[LiveRecord, str]]:
        people, judge = self._counting.board(project), self._counting.board(project, "judge")
        players = [*map(Player.of, records.values())]
        if judge.votes and (await project_policy(self._bus, project)).retire_by_judge:
            line_up = people.line_up(players).pooled_with(judge.line_up(players))
            label = ". These counts include the votes of a judge model, less for a reply that battled again"
        else:
            line_up, label = people.line_up([player for player in players if player.id in people.tally.models]), ""
        for model, reason in self._rule.losers(line_up).items():
            # Other holds keep a model's files, which retirement leaves alone.
            if not records[model].is_in_use:
                yield records[model], reason + label

    async def _forget_reports(self, but: set[str]) -> None:
        """A dry run's case can fall apart again, as when its votes are withdrawn."""
        for key in await self._bus.keys(ARENA):
            if key.startswith(report_key("")) and key not in but:
                await self._bus.forget(ARENA, key)

    async def _retire(self, record: LiveRecord, reason: str) -> None:
        """Once stored, the request outlives any restart. Replicas give it the same id, so it is stored once."""
        message_id = f"retire.{record.id}.{record.version}"
        if message_id in self._asked:
            return
        request = ActionRequested(action="deactivate", automatic=True, reason=reason)
        headers = Caller(ARENA_ACTOR).headers()
        await self._bus.publish(Message(record.id, request, record.generation), message_id, headers)
        self._asked.add(message_id)
        log.info("asked for retirement", submission_id=record.id, reason=reason)

    async def _report(self, record: LiveRecord, reason: str) -> None:
        stored = await self._bus.get(ARENA, report_key(record.id))
        if stored and stored.data and DryRunReport.model_validate_json(stored.data).generation == record.generation:
            return
        report = DryRunReport(generation=record.generation, reason=reason).model_dump_json().encode()
        with suppress(Raced):
            await self._bus.put(ARENA, report_key(record.id), report, after=stored.seq if stored else 0)
            log.warning("dry run: this model would be retired", submission_id=record.id, reason=reason)
