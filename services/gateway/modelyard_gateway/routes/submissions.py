import json
import uuid
from contextlib import suppress
from dataclasses import replace
from typing import Annotated, Any

from fastapi import APIRouter, Body, Header, Query, Request, Response
from pydantic import BaseModel, ConfigDict, Field, SkipValidation

from modelyard._bus.connection import Unconfirmed
from modelyard._bus.envelope import ENVELOPE_FIELDS, SUBMIT_SUBJECT, Message
from modelyard._bus.uploads import claim_uploads
from modelyard._domain.errors import Forbidden, InvalidInput, Unavailable
from modelyard._domain.events import ActionRequested, VerdictReached
from modelyard._domain.names import HEADER_PATTERN, is_name
from modelyard._domain.pipeline import BUILT_IN_VERDICTS
from modelyard._domain.record import Action, Record, Status
from modelyard._domain.submission import (
    MAX_VERDICT_BYTES,
    Submission,
    folders_named,
    parse_submission,
    resend_advice,
    uploads_named,
)
from modelyard._domain.verdicts import Verdict
from modelyard_gateway.confinement import keeps_to_projects
from modelyard_gateway.dependencies import Admin, AnyKey, Context, Developer, Evaluator
from modelyard_gateway.gateway import Gateway
from modelyard_gateway.keys import KeyHolder
from modelyard_gateway.listing import Filter, list_records
from modelyard_gateway.pages import Page
from modelyard_gateway.privacy import record_for
from modelyard_gateway.uploads import OwnUploads

router = APIRouter(prefix="/submissions", tags=["submissions"])

_RequestId = Annotated[
    str | None, Header(pattern=HEADER_PATTERN, description="The request id, for a submission that has none")
]


@router.post("", status_code=202)
@keeps_to_projects
async def submit(
    # The annotation documents the body. Its validation is the manager's, which reports unknown keys too.
    body: Annotated[SkipValidation[Submission], Body(examples=[{"model_repo": "HuggingFaceTB/SmolLM2-135M-Instruct"}])],
    caller: Developer,
    gateway: Context,
    request: Request,
    response: Response,
    idempotency_key: _RequestId = None,
) -> Record:
    """Start a model through the pipeline. Sending the same body again under its `request_id` is harmless."""
    submission = parse_submission(body)
    caller.require_project(submission.project)
    for model in (submission.quality.baseline, submission.quality.judge):
        await gateway.directory.require_within(model, caller)
    folders = folders_named(submission)
    if folders and not caller.is_operator:
        raise Forbidden(f"{', '.join(folders)}: only an admin may name a folder on the server; upload yours")
    for upload_id in uploads_named(submission):
        await OwnUploads(gateway, caller).require_complete(upload_id)
    # An admin's submission may use the operator's credentials and anyone's suite, which reach beyond any project.
    role = "admin" if caller.is_operator else "developer"
    caller = replace(caller, role=role, request_id=idempotency_key or uuid.uuid4().hex)
    try:
        record = await gateway.ask(SUBMIT_SUBJECT, await request.body(), caller)
    except Unconfirmed as error:
        advice = resend_advice(submission.request_id or caller.request_id)
        raise Unavailable(f"{error.message}. {advice}", code=error.code) from None
    with suppress(Unavailable):  # The quantizer claims them too, once it comes to this submission.
        await claim_uploads(gateway.bus, record, is_sent_now=True)
    response.headers["Location"] = f"/submissions/{record.id}"
    return record_for(caller, record)


class ListQuery(BaseModel):
    # A misspelt filter would otherwise list everything.
    model_config = ConfigDict(extra="forbid")

    project: str | None = None
    owner: str | None = None
    status: Status | None = None
    label: list[str] = Field([], description="`name=value`, or `name` for any value. All must match.")
    awaiting: str | None = Field(None, description="Models that are up, and waiting for your verdict of this name")
    search: str | None = Field(None, max_length=200, description="Words that its id, name, source or aliases contain")
    limit: int = Field(50, ge=1, le=200)
    cursor: int | None = Field(None, ge=0, description="The `next` of the page before")

    def filter(self, caller: KeyHolder) -> Filter:
        if self.project:
            caller.require_project(self.project)
        projects = {self.project} if self.project else caller.projects
        return Filter(projects, self.owner, self.label, self.status, self.awaiting, self.search)


@router.get("")
@keeps_to_projects
async def list_submissions(query: Annotated[ListQuery, Query()], caller: AnyKey, gateway: Context) -> Page[Record]:
    """Newest first. A filtered page may be short or empty: the list ends only where `next` is null."""
    page = await list_records(gateway.bus, query.filter(caller), query.limit, query.cursor)
    return Page(items=[record_for(caller, record) for record in page.items], next=page.next)


@router.get("/{id}")
async def get_submission(id: str, caller: AnyKey, gateway: Context) -> Record:
    return record_for(caller, await gateway.directory.record(id))


class Operation(BaseModel):
    model_config = ConfigDict(extra="forbid")

    reason: str | None = Field(default=None, max_length=2000, description="Kept in the history")
    force: bool = Field(default=False, description="Deactivate or tear down even a model that an alias needs (admin)")


async def _operate(gateway: Gateway, caller: KeyHolder, id: str, action: Action, body: Operation | None) -> Record:
    request = ActionRequested(action=action, **(body or Operation()).model_dump())
    if request.force and action not in ("deactivate", "teardown"):
        raise InvalidInput("force: applies only to deactivate and teardown")
    if request.force and caller.role != "admin":
        raise Forbidden("force: only an admin may stop a model that an alias needs")
    return record_for(caller, await gateway.send(Message(id, request), caller))


@router.post("/{id}/deactivate", status_code=202)
async def deactivate(id: str, caller: Developer, gateway: Context, body: Operation | None = None) -> Record:
    """Free the model's compute and keep its artifact."""
    return await _operate(gateway, caller, id, "deactivate", body)


@router.post("/{id}/redeploy", status_code=202)
async def redeploy(id: str, caller: Developer, gateway: Context, body: Operation | None = None) -> Record:
    """Serve an inactive model again, after the stress check."""
    return await _operate(gateway, caller, id, "redeploy", body)


@router.post("/{id}/retry", status_code=202)
async def retry(id: str, caller: Developer, gateway: Context, body: Operation | None = None) -> Record:
    """Run a failed submission again, from its artifact where that was kept."""
    return await _operate(gateway, caller, id, "retry", body)


@router.post("/{id}/teardown", status_code=202)
async def teardown(id: str, caller: Developer, gateway: Context, body: Operation | None = None) -> Record:
    """Remove the model's server and files for good. The record stays."""
    return await _operate(gateway, caller, id, "teardown", body)


@router.post("/{id}/pin", status_code=202)
async def pin(id: str, caller: Admin, gateway: Context, body: Operation | None = None) -> Record:
    """Spare the model from retirement, and from teardown after the grace period."""
    return await _operate(gateway, caller, id, "pin", body)


@router.post("/{id}/unpin", status_code=202)
async def unpin(id: str, caller: Admin, gateway: Context, body: Operation | None = None) -> Record:
    return await _operate(gateway, caller, id, "unpin", body)


class OwnVerdict(Verdict):
    """Any further keys are kept as the verdict's figures."""

    generation: int | None = Field(None, description="Refuse the verdict if the submission was run again since")


@router.post("/{id}/verdicts/{name}", status_code=202)
async def post_verdict(id: str, name: str, body: OwnVerdict, caller: Evaluator, gateway: Context) -> Record:
    """A verdict from your own evaluator, taken while the model is being checked."""
    if name in BUILT_IN_VERDICTS and (await gateway.directory.record(id)).is_built_in(name):
        raise Forbidden(f"{name} is a built-in verdict, which only the platform gives")
    if not is_name(name):
        raise InvalidInput("a verdict's name is up to 63 lower-case letters, digits, - and _")
    verdict = _checked(body.model_dump(exclude={"generation"}))
    message = Message(id, VerdictReached(name=name, verdict=verdict), body.generation)
    return record_for(caller, await gateway.send(message, caller))


def _checked(fields: dict[str, Any]) -> Verdict:
    if taken := sorted(ENVELOPE_FIELDS & fields.keys()):
        raise InvalidInput([f"{name}: every event has this field, so a figure needs another name" for name in taken])
    try:
        size = len(json.dumps(fields, allow_nan=False))
    except ValueError:
        raise InvalidInput("a verdict's figures cannot be NaN or infinite") from None
    if size > MAX_VERDICT_BYTES:
        raise InvalidInput(f"the verdict is over the limit of {MAX_VERDICT_BYTES} bytes", code="too_large")
    return Verdict.model_validate(fields)
