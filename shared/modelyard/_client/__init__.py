"""The synchronous client. It speaks only HTTP, so it works in a bare install."""

import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any, Literal, Self
from urllib.parse import quote

from modelyard._client.connection import PATIENT, Connection, poll
from modelyard._client.pull import Pulled, pull
from modelyard._client.replies import ReplyText, chunks, whole
from modelyard._client.transfer import OnProgress
from modelyard._client.upload import UploadChoice, upload_folders
from modelyard._domain.capacity import Capacity
from modelyard._domain.comparison import Comparison
from modelyard._domain.errors import InvalidInput, NotFound, Unavailable
from modelyard._domain.record import Alias, Record, Status
from modelyard._domain.replies import GradedReply
from modelyard._domain.rollout import Rollout
from modelyard._domain.submission import Submission, parse_submission, resend_advice
from modelyard._domain.suite import LARGEST_SUITE, SuiteInfo, SuiteRow
from modelyard._domain.text import read_limited, reading
from modelyard._domain.uploads import Upload
from modelyard._domain.usage import Dimension, Usage
from modelyard._domain.verdicts import Outcome
from modelyard._domain.votes import ExportFormat, ListedVote, Source, Winner
from modelyard._domain.webhooks import Attempt, Format, NewWebhook, Webhook

Messages = str | Sequence[Mapping[str, Any]]


@dataclass(frozen=True)
class Event:
    """Something that happened, such as `status.changed`. Pass `position` as `after` to go on from it."""

    type: str
    submission_id: str
    data: dict[str, Any]
    position: int


class Client:
    """Without `url` and `key` it reads the settings, and then `connection.json` in the home."""

    def __init__(self, url: str | None = None, key: str | None = None) -> None:
        self._connection = Connection(url, key)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._connection.http.close()

    def request(self, method: str, path: str, *, params: Mapping[str, Any] | None = None, json: Any = None) -> Any:
        """Call any route, and return its JSON."""
        return self._connection.request(method, path, params=params, json=json)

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
        return Upload.model_validate(self._connection.request("DELETE", _path("uploads", id), timeout=PATIENT))

    def pull(
        self, model: str, folder: str | PathLike[str], *, gguf: bool = False, on_progress: OnProgress | None = None
    ) -> Pulled:
        """Fetch the artifact of an id or an alias; with `gguf`, only that and a Modelfile. A second call resumes."""
        route = _path("submissions", model, "files")
        return pull(self._connection, route, Path(folder).expanduser(), gguf, on_progress)

    def get(self, id: str) -> Record:
        return Record.model_validate(self.request("GET", _path("submissions", id)))

    def replies(self, id: str, *, verdict: str | None = None, worst: int | None = None) -> list[GradedReply]:
        """The graded replies behind a score, worst first. Only for the submission's owner and admins."""
        page = self.request("GET", _path("submissions", id, "replies"), params={"verdict": verdict, "worst": worst})
        return [GradedReply.model_validate(item) for item in page["items"]]

    def comparison(self, id: str, baseline: str, *, worst: int = 10) -> Comparison:
        """Its stored replies against those of another id or an alias, with the rows that got worse."""
        params = {"baseline": baseline, "worst": worst}
        return Comparison.model_validate(self.request("GET", _path("submissions", id, "comparison"), params=params))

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
        for frame in self._connection.resumed_frames(_path("submissions", id, "logs"), {"follow": follow}):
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
        return Record.model_validate(self.request("POST", _path("submissions", *segments), json=body))

    def chat(self, model: str, messages: Messages, **params: Any) -> ReplyText:
        """The reply of a model or alias to one user message, or to OpenAI-style messages. `params` are OpenAI's."""
        reply = whole(self._connection, "/v1/chat/completions", _chat_body(model, messages, params), "stream_chat")
        return ReplyText.of(reply["choices"][0]["message"]["content"], reply)

    def stream_chat(self, model: str, messages: Messages, **params: Any) -> Iterator[ReplyText]:
        """The same reply in pieces. Closing the iterator stops the generation."""
        for chunk in chunks(self._connection, "/v1/chat/completions", _chat_body(model, messages, params)):
            for choice in chunk.get("choices", ()):
                if choice["index"] == 0 and (text := choice["delta"].get("content")):
                    yield ReplyText.of(text, chunk)

    def persona_chat(self, model: str, **fields: Any) -> dict[str, Any]:
        """`fields` are the route's, such as `memory` and `chat_history`. The reply is in `model_output`."""
        return whole(self._connection, _path("submissions", model, "chat"), fields, "stream_persona_chat")

    def stream_persona_chat(self, model: str, **fields: Any) -> Iterator[dict[str, Any]]:
        """Events whose `choices` hold more of the `model_output`."""
        return chunks(self._connection, _path("submissions", model, "chat"), fields)

    def battle(self, **fields: Any) -> dict[str, Any]:
        """Two models' replies, `a` and `b`, to `messages`, a `prompt` or a persona chat, and the `id` to vote on."""
        return whole(self._connection, "/battles", fields, "stream_battle")

    def stream_battle(self, **fields: Any) -> Iterator[dict[str, Any]]:
        """Events with the `id`, and more of `a` and `b`."""
        return chunks(self._connection, "/battles", fields)

    def vote(self, battle_id: str, winner: Winner, *, user: str | None = None) -> dict[str, Any]:
        """Tells which models were `a` and `b`, and whether the vote was `counted`."""
        return dict(self.request("POST", _path("battles", battle_id, "vote"), json={"winner": winner, "user": user}))

    def feedback(
        self, reply_id: str, thumbs: Literal["up", "down"], *, user: str | None = None, index: int = 0
    ) -> dict[str, Any]:
        """A user's later thumb on a reply replaces the earlier one. `index` is for one of several choices."""
        body = {"reply_id": reply_id, "thumbs": thumbs, "user": user, "index": index}
        return dict(self.request("POST", "/feedback", json=body))

    def capacity(self) -> Capacity:
        """What uses memory and disk, and what waits."""
        return Capacity.model_validate(self.request("GET", "/capacity"))

    def usage(self, *, by: Dimension = "model", since: float | None = None) -> Iterator[Usage]:
        """The traffic of the last `since` seconds, by default a day, with the busiest first."""
        return map(Usage.model_validate, self.request("GET", "/usage", params={"by": by, "since": since})["items"])

    def alias(self, name: str) -> Alias:
        return Alias.model_validate(self.request("GET", _path("aliases", name)))

    def aliases(self) -> Iterator[Alias]:
        return map(Alias.model_validate, self.request("GET", "/aliases")["items"])

    def set_alias(self, name: str, id: str, *, expected: str | None = None, force: bool = False) -> Alias:
        """With `expected`, the alias moves only if it points at that id now.

        Unless forced, it waits for a quality score that is under way, and raises `Conflict` for a worse model.
        """
        body = {"target": id, "expected": expected, "force": force}
        return Alias.model_validate(self._connection.request("PUT", _path("aliases", name), json=body, timeout=PATIENT))

    def rollback_alias(self, name: str, *, expected: str | None = None) -> Alias:
        """Move back to the previous target, after redeploying that if it is inactive. A second rollback is refused."""
        path, body = _path("aliases", name, "rollback"), {"expected": expected}
        return Alias.model_validate(self._connection.request("POST", path, json=body, timeout=PATIENT))

    def set_canary(
        self, name: str, id: str, percent: float, *, expected: str | None = None, force: bool = False
    ) -> Alias:
        """Send that share of the alias's requests to `id`. `expected` and `force` are as for `set_alias`."""
        path = _path("aliases", name, "canary")
        body = {"target": id, "percent": percent, "expected": expected, "force": force}
        return Alias.model_validate(self._connection.request("PUT", path, json=body, timeout=PATIENT))

    def start_rollout(
        self, name: str, id: str, *, expected: str | None = None, force: bool = False, **plan: Any
    ) -> Alias:
        """`plan` may have `steps`, `step_seconds`, `min_requests`, `max_error_rate` and `max_latency_ratio`."""
        path, body = _path("aliases", name, "rollout"), {"target": id, "expected": expected, "force": force, **plan}
        return Alias.model_validate(self._connection.request("POST", path, json=body, timeout=PATIENT))

    def wait_for_rollout(
        self, started: Alias, *, timeout: float | None = None, on_progress: Callable[[Rollout], object] = lambda _: None
    ) -> Rollout:
        """The rollout that `start_rollout` gave, once its `status` is `promoted` or `aborted`."""
        if (first := started.rollout) is None:
            raise InvalidInput(f"{started.name} has no rollout")

        def read() -> Rollout:
            with suppress(NotFound):
                if (rollout := self.alias(first.name).rollout) and rollout.id == first.id:
                    return rollout
            # The alias has gone on to other things, so only the events tell how it ended.
            told = [Rollout(**event.data) for event in self.events(first.target, type="rollout.*", follow=False)]
            return [first, *(rollout for rollout in told if rollout.id == first.id)][-1]

        def standing(rollout: Rollout) -> str | None:
            on_progress(rollout)
            is_running = rollout.status == "running"
            return f"the rollout goes on, at {rollout.progress} ({rollout.reason})" if is_running else None

        return poll(read, standing, timeout)

    def promote_canary(self, name: str) -> Alias:
        return Alias.model_validate(self.request("POST", _path("aliases", name, "promote")))

    def abort_canary(self, name: str) -> Alias:
        return Alias.model_validate(self.request("POST", _path("aliases", name, "abort")))

    def remove_alias(self, name: str, *, expected: str | None = None) -> Alias:
        """Gives the alias as it was. With `expected`, it is removed only if it points at that id now."""
        return Alias.model_validate(self.request("DELETE", _path("aliases", name), params={"expected": expected}))

    def add_webhook(
        self, url: str, *, types: Sequence[str] = (), projects: Sequence[str] = (), format: Format = "standard"
    ) -> NewWebhook:
        """Post events to `url` from now on. The `secret` cannot be read again."""
        body = {"url": url, "types": types, "projects": projects, "format": format}
        return NewWebhook.model_validate(self.request("POST", "/webhooks", json=body))

    def webhooks(self) -> Iterator[Webhook]:
        return map(Webhook.model_validate, self.request("GET", "/webhooks")["items"])

    def remove_webhook(self, id: str) -> Webhook:
        return Webhook.model_validate(self.request("DELETE", _path("webhooks", id)))

    def test_webhook(self, id: str) -> Attempt:
        """Send one test event. The receiver took it if there is no `error`."""
        return Attempt.model_validate(self.request("POST", _path("webhooks", id, "test")))

    def leaderboard(self, project: str = "default", *, source: Source = "people") -> dict[str, Any]:
        """As `GET /leaderboard` gives it, with every row. A `judge` is a model."""
        pages = [*self._pages("/leaderboard", {"project": project, "source": source, "limit": 1000})]
        return pages[-1] | {"items": [*{item["id"]: item for page in pages for item in page["items"]}.values()]}

    def votes(self, project: str = "default", *, source: Source | None = None) -> Iterator[ListedVote]:
        """Oldest first, fetched a page at a time. Only for admins."""
        pages = self._pages("/votes", {"project": project, "source": source})
        return (ListedVote.model_validate(item) for page in pages for item in page["items"])

    def void_votes(
        self,
        *,
        import_id: str | None = None,
        user: str | None = None,
        key: str | None = None,
        judge: str | None = None,
        project: str | None = None,
    ) -> dict[str, int]:
        """Withdraw the votes that match all that is given. Tells how many were `withdrawn`, and how many `repeated`."""
        body = {"import": import_id, "user": user, "key": key, "judge": judge, "project": project}
        return dict(self._connection.request("POST", "/votes/void", json=body, timeout=PATIENT))

    def export_votes(
        self,
        project: str | None = None,
        format: ExportFormat = "dpo",
        *,
        source: Source = "people",
        only: Literal["battles", "thumbs"] | None = None,
    ) -> Iterator[dict[str, Any]]:
        """Rows for TRL's trainers, as they arrive. An export that is cut off raises `Unavailable`."""
        params = {"project": project, "format": format, "source": source, "only": only}
        return self._connection.json_lines("/votes/export", params)

    def erase_votes(self, user: str, *, project: str | None = None) -> int:
        """Delete the conversations that are kept of a user, and tell how many. Their votes still count."""
        body = {"user": user, "project": project}
        return int(self._connection.request("POST", "/votes/erase", json=body, timeout=PATIENT)["erased"])

    def _pages(self, path: str, params: dict[str, Any]) -> Iterator[dict[str, Any]]:
        yield (page := self.request("GET", path, params=params))
        while page["next"] is not None:
            yield (page := self.request("GET", path, params=params | {"cursor": page["next"]}))

    def add_suite(self, name: str, file: str | PathLike[str]) -> SuiteInfo:
        """Store a JSON Lines or CSV file. New content is a new version."""
        with reading(Path(file)) as source:
            content = read_limited(source, LARGEST_SUITE)
            stored = self._connection.request("PUT", _path("suites", name), content=content, timeout=PATIENT)
        return SuiteInfo.model_validate(stored)

    def suites(self) -> Iterator[SuiteInfo]:
        return map(SuiteInfo.model_validate, self.request("GET", "/suites")["items"])

    def suite(self, name: str) -> SuiteInfo:
        return SuiteInfo.model_validate(self.request("GET", _path("suites", name)))

    def suite_rows(self, name: str) -> Iterator[SuiteRow]:
        return map(SuiteRow.model_validate, self.request("GET", _path("suites", name, "rows"))["items"])

    def remove_suite(self, name: str) -> SuiteInfo:
        return SuiteInfo.model_validate(self.request("DELETE", _path("suites", name)))

    def project(self, name: str) -> dict[str, Any]:
        """Its `name`, and the `quality` and `gates` that its policy sets."""
        return dict(self.request("GET", _path("projects", name)))

    def set_project(self, name: str, policy: Mapping[str, Any]) -> dict[str, Any]:
        return dict(self.request("PUT", _path("projects", name), json=policy))


def _path(*segments: str) -> str:
    """A name stays one segment. Servers decode an escaped slash before they route, so those cannot be sent."""
    if any("/" in segment or not segment.strip(".") for segment in segments):
        raise InvalidInput("an id or a name cannot be empty or hold a slash; an id looks like acme-model_v1")
    return "".join(f"/{quote(segment, errors='replace')}" for segment in segments)


def _as_given(submission: Submission) -> dict[str, Any]:
    """The default `max_kl`, were it written out, would count as a gate that the user asked for."""
    is_set = "max_kl" in submission.gates.model_fields_set
    return submission.model_dump(mode="json", exclude=None if is_set else {"gates": {"max_kl"}})


def _chat_body(model: str, messages: Messages, params: dict[str, Any]) -> dict[str, Any]:
    listed = [{"role": "user", "content": messages}] if isinstance(messages, str) else [*map(dict, messages)]
    return {"model": model, "messages": listed, **params}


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
