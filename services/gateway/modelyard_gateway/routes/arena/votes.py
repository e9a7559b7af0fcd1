import asyncio
import uuid
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import islice
from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import BaseModel, FailFast, Field, Json

from modelyard._domain.errors import Conflict, InvalidInput
from modelyard._domain.live_record import LiveRecord
from modelyard._domain.names import is_id
from modelyard._domain.votes import (
    Ballot,
    ImportedVote,
    Player,
    Score,
    SourceFile,
    digest,
    import_id,
    never_served,
    vote_subject,
)
from modelyard_gateway.confinement import keeps_to_projects
from modelyard_gateway.dependencies import Admin, Context
from modelyard_gateway.routes.arena.wire import cast

router = APIRouter()

_SCORES_IN_A_BALLOT = 2000  # About 400 KB at most; NATS takes 1 MiB.
_READS_AT_ONCE = 200
_MOST_REASONS = 20


class Imported(BaseModel):
    id: str = Field(description="The import's, by which it can be withdrawn")
    imported: int = Field(description="Votes that were added")
    repeated: int = Field(description="Votes that an earlier request with this request_id had added")


class ImportQuery(BaseModel):
    request_id: str | None = Field(None, max_length=200, description="Makes resending harmless")
    part: int = Field(0, ge=0, description="Numbers the requests of an import that takes several, under one request_id")
    file: Json[SourceFile] | None = Field(None, description="Set by `modelyard votes import`")


@router.post("/votes")
@keeps_to_projects
async def import_votes(
    # An error for each of many thousand bad votes would take hundreds of megabytes.
    votes: Annotated[list[ImportedVote], FailFast()],
    query: Annotated[ImportQuery, Query()],
    caller: Admin,
    gateway: Context,
) -> Imported:
    """Votes collected elsewhere. If any is invalid, none is taken."""
    if query.part and not query.request_id:
        raise InvalidInput("part: needs a request_id")
    ids = sorted(filter(is_id, {model for vote in votes for model in (vote.a, vote.b)}))
    records: dict[str, LiveRecord] = {}
    for start in range(0, len(ids), _READS_AT_ONCE):
        found = await asyncio.gather(*map(gateway.bus.record, ids[start : start + _READS_AT_ONCE]))
        records |= {record.id: record for record in found if record}
    for record in records.values():
        caller.require_model(record)
    refusal = Conflict("this request_id was used for other votes", code="request_id_conflict")
    result = Imported(id=import_id(query.request_id or uuid.uuid4().hex), imported=0, repeated=0)
    key = f"{result.id}-{query.part}" if query.part else result.id
    for number, ballot in enumerate(await asyncio.to_thread(_ballots, votes, records, caller.actor, query.file)):
        count = sum(score.votes for score in ballot.scores)
        if await cast(gateway.bus, vote_subject("import", f"{key}-{number}"), ballot, refusal):
            result.imported += count
        else:
            result.repeated += count
    return result


def _problems(votes: list[ImportedVote], records: dict[str, LiveRecord]) -> Iterator[str]:
    for index, vote in enumerate(votes):
        unknown = [(side, model) for side, model in (("a", vote.a), ("b", vote.b)) if model not in records]
        for side, model in unknown:
            yield f"{index}.{side}: " + (f"there is no submission {model}" if is_id(model) else "this is not an id")
        for side, model in (("a", vote.a), ("b", vote.b)):
            if model in records and not records[model].has_served:
                yield f"{index}.{side}: {never_served(records[model])}"
        if vote.a == vote.b:
            yield f"{index}: a and b are the same model"
        elif not unknown and records[vote.a].submission.project != records[vote.b].submission.project:
            yield f"{index}: {vote.a} and {vote.b} are in different projects"


def _ballots(
    votes: list[ImportedVote], records: dict[str, LiveRecord], actor: str, file: SourceFile | None
) -> list[Ballot]:
    """A pair's votes stay together. Were a file sorted by winner counted in order, its first half would mislead."""
    if problems := list(islice(_problems(votes, records), _MOST_REASONS)):
        raise InvalidInput(problems, code="invalid_votes")
    pairs: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    for vote in votes:
        winner = {"a": vote.a, "b": vote.b, "tie": "tie"}[vote.winner]
        pairs[min(vote.a, vote.b), max(vote.a, vote.b)][winner] += vote.count
    results = [(a, b, wins[a], wins[b], wins["tie"]) for (a, b), wins in sorted(pairs.items())]
    players = {model: Player.of(record) for model, record in records.items()}
    projects = defaultdict(list)
    for a, b, a_wins, b_wins, ties in results:
        score = Score(a=players[a], b=players[b], a_wins=a_wins, b_wins=b_wins, ties=ties)
        projects[records[a].submission.project].append(score)
    sent = digest(results, file.series, file.checksum) if file else digest(results)
    return [
        Ballot(actor=actor, project=project, digest=sent, file=file, scores=scores[start : start + _SCORES_IN_A_BALLOT])
        for project, scores in projects.items()
        for start in range(0, len(scores), _SCORES_IN_A_BALLOT)
    ]
