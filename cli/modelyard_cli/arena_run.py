"""`arena run`: the scorer's run of judged battles, with the gateway as its arena."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from modelyard import Client, Conflict, InvalidInput, ModelyardError
from modelyard._domain.suite import Suite
from modelyard._domain.votes import JudgedBattle, Winner
from modelyard._inference.context import CheckContext
from modelyard_cli.output import err, printable
from modelyard_cli.references import Models, Reference, examiner
from modelyard_scorer.battles.run import Pair, Run
from modelyard_scorer.judges.pairwise_exam import FOR_BATTLES, require_fit
from modelyard_scorer.settings import ScorerSettings

_BATTLES_A_MODEL = 50


class _Gateway:
    def __init__(self, client: Client, project: str, judge_id: str | None) -> None:
        self._client, self._run = client, {"project": project, "judge": judge_id}

    async def begin(self) -> dict[Pair, list[str]]:
        return {(*pair["ids"],): pair["prompts"] for pair in (await self._post("runs", self._run))["pairs"]}

    def end(self) -> None:
        with suppress(ModelyardError):  # The hold lapses by itself.
            self._client.request("DELETE", "/arena/runs", params=self._run)

    async def draw(self, among: Sequence[Pair]) -> Pair | None:
        with suppress(Conflict):  # Fewer than two are left.
            if drawn := await self._post("pairings", self._run | {"among": among}):
                return min(drawn["ids"]), max(drawn["ids"])
        return None

    async def vote(self, pair: Pair, winner: Winner, battle: JudgedBattle) -> str | None:
        try:
            answer = await self._post("votes", battle.model_dump() | {"a": pair[0], "b": pair[1], "winner": winner})
        except InvalidInput as error:
            return error.message
        return None if answer["counted"] else "another run had judged it"

    async def _post(self, route: str, body: dict[str, Any]) -> Any:
        return await asyncio.to_thread(self._client.request, "POST", f"/arena/{route}", json=body)


async def run_battles(
    project: str, named: Reference, suite: Suite, battles: int | None, settings: ScorerSettings, work: CheckContext
) -> dict[str, Any]:
    reached = await named.reach(settings)
    async with Models(settings) as models:
        gateway = _Gateway(models.enter_context(Client()), project, reached.record.id if reached.record else None)
        played = await gateway.begin()
        models.callback(gateway.end)
        judge = await models.judge(reached)
        exam = await require_fit(judge, examiner(settings, work), FOR_BATTLES)
        err.print(printable(f"The judge {judge.name} passed its exam: {exam}."), soft_wrap=True)
        ids = sorted({model for pair in played for model in pair})
        players = {model: await models.respondent(Reference(model)) for model in ids}
        run = Run(gateway, judge, lambda model, row: players[model].ask(row), suite.rows, played)
        await run.play(battles or _BATTLES_A_MODEL * len(ids), work, max(settings.quality_concurrency // 2, 1))
    return {
        "project": project,
        "judge": judge.name,
        "exam": exam.model_dump(),
        "suite": suite.version,
        "models": ids,
        "votes": run.results.total(),
        "ties": run.results["tie"],
        "earlier": run.earlier,
        "possible": run.possible,
        "no_vote": dict(run.faults),
    }
