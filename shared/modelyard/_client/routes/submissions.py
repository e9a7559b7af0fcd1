"""Submitting models, following them and changing their status."""

import uuid
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any, Literal

from modelyard._client.connection import PATIENT, poll
from modelyard._client.pull import Pulled, pull
from modelyard._client.routes.base import Routes, path_of
from modelyard._client.transfer import OnProgress
from modelyard._client.upload import UploadChoice, upload_folders
from modelyard._domain.capacity import Capacity
from modelyard._domain.errors import InvalidInput, Unavailable
from modelyard._domain.record import Record, Status
from modelyard._domain.submission import Submission, parse_submission, resend_advice
from modelyard._domain.uploads import Upload
from modelyard._domain.verdicts import Outcome


@dataclass(frozen=True)
class Event:
    """Something that happened, such as `status.changed`. Pass `position` as `after` to go on from it."""

    type: str
    submission_id: str
    data: dict[str, Any]
    position: int


class SubmissionRoutes(Routes):
    def submit(
        self,
        submission: Submission | Mapping[str, Any],
        *,
        upload: UploadChoice = False,
        on_progress: OnProgress | None = None,
    ) -> Record:
        """`upload=True` first sends the folders that it names, and `"auto"` those that the server cannot read.

        `on_progress` is given what is being done, and how many of how many bytes are done.
        """
        if not isinstance(submission, Submission | Mapping):
            raise InvalidInput('a submission is a mapping, such as {"model_repo": "acme/chat"}')
        body = _as_given(submission) if isinstance(submission, Submission) else dict(submission)
        if upload:
            body |= upload_folders(self._connection, parse_submission(body), upload, on_progress)
        key = uuid.uuid4().hex
        try:
            reply = self._connection.request("POST", "/submissions", json=body, headers={"Idempotency-Key": key})
        except Unavailable as error:
            if error.code not in ("no_answer", Unavailable.code):  # Nothing was sent, or the gateway has said more.
                raise
            advice = resend_advice(body.get("request_id") or key)
            raise Unavailable(f"{error.message}. It may still take effect. {advice}", code=error.code) from None
        return Record.model_validate(reply)

    def uploads(self) -> Iterator[Upload]:
        """Your own, the last used first."""
        return map(Upload.model_validate, self.request("GET", "/uploads")["items"])

    def remove_upload(self, id: str) -> Upload:
        return Upload.model_validate(self._connection.request("DELETE", path_of("uploads", id), timeout=PATIENT))

    def pull(
        self, model: str, folder: str | PathLike[str], *, gguf: bool = False, on_progress: OnProgress | None = None
    ) -> Pulled:
        """Fetch the artifact of an id or an alias; with `gguf`, only that and a Modelfile. A second call resumes."""
        route = path_of("submissions", model, "files")
        return pull(self._connection, route, Path(folder).expanduser(), gguf, on_progress)

    def get(self, id: str) -> Record:
        return Record.model_validate(self.request("GET", path_of("submissions", id)))

    def list(
        self,
        *,
        project: str | None = None,
        owner: str | None = None,
        status: Status | None = None,
        labels: Mapping[str, str | None] | None = None,
        awaiting: str | None = None,
        search: str | None = None,
    ) -> Iterator[Record]:
        """Newest first, fetched a page at a time. A label whose value is None matches any value."""
        label = [name if value is None else f"{name}={value}" for name, value in (labels or {}).items()]
        params = {"project": project, "owner": owner, "status": status, "label": label, "awaiting": awaiting}
        for page in self._pages("/submissions", params | {"search": search}):
            yield from map(Record.model_validate, page["items"])

    def wait(
        self,
        id: str,
        *,
        until: Literal["status", "verdicts"] = "status",
        timeout: float | None = None,
        on_record: Callable[[Record], object] = lambda _: None,
    ) -> Record:
        """Return once the status has settled and any operation has ended; with `verdicts`, once those are in too.

        `on_record` is given each record that is read meanwhile, and the last.
        """
        if until not in ("status", "verdicts"):
            raise InvalidInput("until: must be status or verdicts")

        def standing(record: Record) -> str | None:
            on_record(record)
            is_over = _is_settled(record) and not (until == "verdicts" and record.awaiting)
            return None if is_over else f"{id} is still {_standing(record)}"

        return poll(lambda: self.get(id), standing, timeout)

    def events(
        self,
        id: str | None = None,
        *,
        type: str | None = None,
        progress: bool = False,
        after: int | None = None,
        follow: bool = True,
    ) -> Iterator[Event]:
        """One submission's events from its first, or everyone's from when the iteration starts."""
        params = {"submission": id, "type": type, "progress": progress, "after": after, "follow": follow}
        for frame in self._connection.resumed_frames("/events", params):
            data = frame.json()
            yield Event(frame.event, data.get("submission_id", ""), data, int(frame.id or after or 0))

    def logs(self, id: str, *, follow: bool = False) -> Iterator[dict[str, Any]]:
        for frame in self._connection.resumed_frames(path_of("submissions", id, "logs"), {"follow": follow}):
            yield frame.json()

    def deactivate(self, id: str, *, reason: str | None = None, force: bool = False) -> Record:
        return self._post(id, "deactivate", reason=reason, force=force)

    def teardown(self, id: str, *, reason: str | None = None, force: bool = False) -> Record:
        return self._post(id, "teardown", reason=reason, force=force)

    def redeploy(self, id: str, *, reason: str | None = None) -> Record:
        return self._post(id, "redeploy", reason=reason)

    def retry(self, id: str, *, reason: str | None = None) -> Record:
        return self._post(id, "retry", reason=reason)

    def pin(self, id: str, *, reason: str | None = None) -> Record:
        return self._post(id, "pin", reason=reason)

    def unpin(self, id: str, *, reason: str | None = None) -> Record:
        return self._post(id, "unpin", reason=reason)

    def post_verdict(
        self, id: str, name: str, /, outcome: Outcome, reason: str | None = None, **figures: Any
    ) -> Record:
        """Give `generation=record.generation` too, and the verdict is refused if the submission was run again."""
        return self._post(id, "verdicts", name, outcome=outcome, reason=reason, **figures)

    def _post(self, *segments: str, **body: Any) -> Record:
        return Record.model_validate(self.request("POST", path_of("submissions", *segments), json=body))

    def capacity(self) -> Capacity:
        """What uses memory and disk, and what waits."""
        return Capacity.model_validate(self.request("GET", "/capacity"))


def _as_given(submission: Submission) -> dict[str, Any]:
    """The default `max_kl`, were it written out, would count as a gate that the user asked for."""
    is_set = "max_kl" in submission.gates.model_fields_set
    return submission.model_dump(mode="json", exclude=None if is_set else {"gates": {"max_kl"}})


def _is_settled(record: Record) -> bool:
    """A deployed model may still be scored and profiled. For any other, a stage means that an operation is running."""
    if record.waiting and record.waiting.stalled:
        return True
    if record.status == "deployed":
        return record.stage != "teardown"
    return record.status != "pending" and record.stage is None


def _standing(record: Record) -> str:
    stage = f", at the stage {record.stage}" if record.stage else ""
    return f"{record.status}{stage}" + (f" ({record.waiting.reason})" if record.waiting else "")
