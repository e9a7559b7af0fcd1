"""Battles, votes and the leaderboard."""

from collections.abc import Iterator
from typing import Any, Literal

from modelyard._client.connection import PATIENT
from modelyard._client.replies import chunks, whole
from modelyard._client.routes.base import Routes, path_of
from modelyard._domain.votes import ExportFormat, ListedVote, Source, Winner


class ArenaRoutes(Routes):
    def battle(self, **fields: Any) -> dict[str, Any]:
        """Two models' replies, `a` and `b`, to `messages`, a `prompt` or a persona chat, and the `id` to vote on."""
        return whole(self._connection, "/battles", fields, "stream_battle")

    def stream_battle(self, **fields: Any) -> Iterator[dict[str, Any]]:
        """Events with the `id`, and more of `a` and `b`."""
        return chunks(self._connection, "/battles", fields)

    def vote(self, battle_id: str, winner: Winner, *, user: str | None = None) -> dict[str, Any]:
        """Tells which models were `a` and `b`, and whether the vote was `counted`."""
        return dict(self.request("POST", path_of("battles", battle_id, "vote"), json={"winner": winner, "user": user}))

    def feedback(
        self, reply_id: str, thumbs: Literal["up", "down"], *, user: str | None = None, index: int = 0
    ) -> dict[str, Any]:
        """A user's later thumb on a reply replaces the earlier one. `index` is for one of several choices."""
        body = {"reply_id": reply_id, "thumbs": thumbs, "user": user, "index": index}
        return dict(self.request("POST", "/feedback", json=body))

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
