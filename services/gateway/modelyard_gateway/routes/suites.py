"""Quality suites. Their names and sizes are for every developer, and their rows are private."""

import asyncio

import structlog
from fastapi import APIRouter, Request
from fastapi.responses import StreamingResponse

from modelyard._bus.connection import Raced
from modelyard._bus.quality import project_policy, stored_suite
from modelyard._bus.topology import PROJECTS, SUITES
from modelyard._domain.errors import Conflict, Forbidden, InvalidInput, NotFound
from modelyard._domain.names import is_name
from modelyard._domain.record import utc_now
from modelyard._domain.submission import BUILT_IN_SUITE
from modelyard._domain.suite import SuiteInfo, SuiteRow
from modelyard._domain.verdicts import QualityVerdict
from modelyard._runtime.cpu_limit import run_limited
from modelyard._store.replies import delete_suite
from modelyard._store.suites import built_in_suite, prepare_suite, suite_key, suite_lines
from modelyard_gateway.confinement import keeps_to_projects
from modelyard_gateway.dependencies import Context, Developer
from modelyard_gateway.gateway import Gateway
from modelyard_gateway.keys import KeyHolder
from modelyard_gateway.listing import MOST_SCANNED, Filter, list_records
from modelyard_gateway.pages import Page, streamed_page

log = structlog.get_logger()
router = APIRouter(prefix="/suites", tags=["quality"])

_READING_SECONDS = 60.0
_FILE = {"requestBody": {"required": True, "content": {"text/plain": {"schema": {"type": "string"}}}}}


@router.get("")
@keeps_to_projects
async def list_suites(_: Developer, gateway: Context) -> Page[SuiteInfo]:
    stored = await asyncio.gather(*(stored_suite(gateway.bus, name) for name in await gateway.bus.keys(SUITES)))
    return Page(items=[built_in_suite().info(), *filter(None, stored)])


@router.get("/{name}")
@keeps_to_projects
async def get_suite(name: str, _: Developer, gateway: Context) -> SuiteInfo:
    return await find_suite(gateway, name)


@router.get("/{name}/rows", response_model=Page[SuiteRow])
@keeps_to_projects
async def suite_rows(name: str, caller: Developer, gateway: Context) -> StreamingResponse:
    """In the order of asking. For admins, the suite's owner, and whoever has a submission that was scored on it."""
    suite = await find_suite(gateway, name)
    if not (caller.is_operator or suite.owner in (None, caller.actor) or await _was_scored(gateway, caller, suite)):
        raise Forbidden(f"{name} is private: you see its rows once a submission of yours is scored on it")
    return await streamed_page(suite_lines(await gateway.data_store(), suite.version), f"the rows of {name}")


@router.put("/{name}", openapi_extra=_FILE)
@keeps_to_projects
async def add_suite(name: str, request: Request, caller: Developer, gateway: Context) -> SuiteInfo:
    """The body is the file, as JSON Lines or CSV. New content is a new version, which later submissions get."""
    if not is_name(name):
        raise InvalidInput("a suite's name is up to 63 lower-case letters, digits, - and _", code="invalid_suite")
    stored = await gateway.bus.get(SUITES, name)
    await require_changeable(gateway, caller, name)
    try:
        suite, lines = await run_limited(_READING_SECONDS, prepare_suite, name, await request.body())
    except TimeoutError:
        message = f"it took over {_READING_SECONDS:g} s to read; use fewer different schemas and regexes"
        raise InvalidInput(message, code="too_large") from None
    earlier = await stored_suite(gateway.bus, name)  # An admin's edit does not publish a developer's suite.
    suite.owner, suite.shared, suite.time = (
        caller.actor,
        earlier.shared if earlier else caller.is_operator,
        utc_now(),
    )
    await asyncio.to_thread((await gateway.data_store()).write, suite_key(suite.version), [lines])
    try:
        await gateway.bus.put(SUITES, name, suite.model_dump_json().encode(), after=stored.seq if stored else 0)
    except Raced:
        raise Conflict(f"someone else changed {name} meanwhile") from None
    log.info("suite added", suite=suite.version, rows=suite.size, actor=caller.actor)
    return suite


@router.delete("/{name}")
@keeps_to_projects
async def remove_suite(name: str, caller: Developer, gateway: Context) -> SuiteInfo:
    """Delete every version, and all models' answers to it. The replies behind a verdict stay until teardown."""
    suite = await find_suite(gateway, name)
    await require_changeable(gateway, caller, name)
    if projects := await _projects_with(gateway, name):
        raise Conflict(f"the policy of the project {projects} names {name}; change that first")
    await asyncio.to_thread(delete_suite, await gateway.data_store(), name)
    await gateway.bus.put(SUITES, name, b"")
    log.info("suite removed", suite=name, actor=caller.actor)
    return suite


async def find_suite(gateway: Gateway, name: str) -> SuiteInfo:
    suite = built_in_suite().info() if name == BUILT_IN_SUITE else await stored_suite(gateway.bus, name)
    if suite is None:
        raise NotFound(f"there is no suite {name if is_name(name) else 'by that name'}")
    return suite


async def require_changeable(gateway: Gateway, caller: KeyHolder, name: str) -> None:
    if name == BUILT_IN_SUITE:
        raise Conflict(f"{name} is built in, and cannot be changed")
    if not caller.is_operator and (suite := await stored_suite(gateway.bus, name)):
        if suite.shared or suite.owner != caller.actor:
            raise Forbidden(f"only its owner or an admin may change the suite {name}")
        if projects := await _projects_with(gateway, name):
            raise Forbidden(f"only an admin may change {name}, as the policy of the project {projects} names it")


async def _projects_with(gateway: Gateway, suite: str) -> str:
    names = await gateway.bus.keys(PROJECTS)
    return ", ".join([name for name in names if (await project_policy(gateway.bus, name)).quality.suite == suite])


async def _was_scored(gateway: Gateway, caller: KeyHolder, suite: SuiteInfo) -> bool:
    own, cursor = Filter(caller.projects, caller.actor, labels=[], status=None, awaiting=None, search=None), None
    while True:
        page = await list_records(gateway.bus, own, MOST_SCANNED, cursor)
        verdicts = [record.verdicts.get(QualityVerdict.verdict_name) for record in page.items]
        if any(isinstance(verdict, QualityVerdict) and verdict.suite == suite.version for verdict in verdicts):
            return True
        if page.next is None:
            return False
        cursor = int(page.next)
