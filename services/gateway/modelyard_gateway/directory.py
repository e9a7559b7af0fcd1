"""Records and aliases: which model a name stands for, and who may call it."""

from modelyard._bus.connection import Bus
from modelyard._bus.topology import ALIASES, RECORDS, SERVING
from modelyard._domain.errors import Conflict, NotFound, Unavailable
from modelyard._domain.live_record import LiveRecord
from modelyard._domain.names import is_id, is_name
from modelyard._domain.record import Alias
from modelyard_gateway.keys import KeyHolder
from modelyard_gateway.mirror import Impatience, Mirror

_ROUTES_KEPT = 1024


def is_being_checked(record: LiveRecord) -> bool:
    """Its server is up for the gates, on the first run or in a redeploy."""
    return record.status in ("pending", "inactive") and record.url is not None and record.removal is None


def _shown(name: str) -> str:
    """Only what has the shape of a name is quoted back: anything else might be a key in the wrong place."""
    return name if is_name(name) else "by that name"


class Directory:
    def __init__(self, bus: Bus, impatience: Impatience) -> None:
        self.records = Mirror(
            bus, impatience, RECORDS, LiveRecord, keep=lambda record: record.url is not None, most=_ROUTES_KEPT
        )
        self.aliases = Mirror(bus, impatience, ALIASES, Alias)

    async def record(self, submission_id: str) -> LiveRecord:
        record = await self.records.fresh(submission_id) if is_id(submission_id) else None
        if record is None:
            raise NotFound(f"there is no submission {_shown(submission_id)}")
        return record

    async def alias(self, name: str) -> Alias:
        alias = await self.aliases.fresh(name) if is_name(name) else None
        if alias is None:
            raise NotFound(f"there is no alias {_shown(name)}")
        return alias

    async def deployed(self, caller: KeyHolder) -> list[LiveRecord]:
        records = await self.records.values_or_known(SERVING)
        return [record for record in records if record.status == "deployed" and caller.sees(record.submission.project)]

    async def aliases_for(self, caller: KeyHolder) -> list[Alias]:
        aliases = await self.aliases.values()
        if caller.projects is None:
            return aliases
        return [alias for alias in aliases if caller.sees((await self.record(alias.target)).submission.project)]

    async def require_within(self, model: str | None, caller: KeyHolder) -> None:
        """Refuses an id or an alias of a project that the key may not see. A name that is neither passes."""
        target, _ = await self._target(model) if model and caller.projects is not None else (None, None)
        if target and (record := await self.records.get(target)) and not caller.sees(record.submission.project):
            raise caller.outside(str(model))

    async def route(self, model: str, caller: KeyHolder) -> LiveRecord:
        """The record of the model that is to answer. It has a `url`."""
        record, _ = await self.find(model, caller)
        require_serving(record, caller)
        return record

    async def find(self, model: str, caller: KeyHolder) -> tuple[LiveRecord, Alias | None]:
        """What the name stands for, whether or not that serves."""
        target, alias = await self._target(model)
        while True:
            record = await self.records.get(target) if target else None
            if record and not caller.sees(record.submission.project):
                raise caller.outside(model)
            if record and _serves(record, caller):
                return record, alias
            # The alias may have moved, and its old target stopped, between the two reads.
            before, (target, alias) = target, await self._target(model)
            if target == before and record:
                return record, alias
            if target == before:
                raise NotFound(f"there is no model or alias {_shown(model)}", code="model_not_found")

    async def _target(self, model: str) -> tuple[str | None, Alias | None]:
        if is_id(model):
            return model, None
        alias = await self.aliases.get(model) if is_name(model) else None
        return alias.target if alias else None, alias


def require_serving(record: LiveRecord, caller: KeyHolder) -> None:
    if not _serves(record, caller):
        raise _why_not(record)


def _serves(record: LiveRecord, caller: KeyHolder) -> bool:
    if record.status == "deployed":
        return record.url is not None and record.removal is None
    return caller.role in ("admin", "evaluator") and is_being_checked(record)


def _why_not(record: LiveRecord) -> Exception:
    if record.status != "deployed":
        message = f"{record.id} is {record.status}, and only deployed models are served"
        return Conflict(message, code="model_not_deployed")
    if record.removal:
        return Conflict(f"{record.id} is being stopped for {record.removal}", code="model_not_deployed")
    return Unavailable(f"{record.id} is deployed, but its server is being restarted", code="model_unavailable")
