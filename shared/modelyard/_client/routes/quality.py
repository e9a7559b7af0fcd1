"""Suites, policies, and the replies behind a score."""

from collections.abc import Iterator, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from modelyard._client.connection import PATIENT
from modelyard._client.routes.base import Routes, path_of
from modelyard._domain.comparison import Comparison
from modelyard._domain.replies import GradedReply
from modelyard._domain.suite import LARGEST_SUITE, SuiteInfo, SuiteRow
from modelyard._domain.text import read_limited, reading


class QualityRoutes(Routes):
    def replies(self, id: str, *, verdict: str | None = None, worst: int | None = None) -> list[GradedReply]:
        """The graded replies behind a score, worst first. Only for the submission's owner and admins."""
        page = self.request("GET", path_of("submissions", id, "replies"), params={"verdict": verdict, "worst": worst})
        return [GradedReply.model_validate(item) for item in page["items"]]

    def comparison(self, id: str, baseline: str, *, worst: int = 10) -> Comparison:
        """Its stored replies against those of another id or an alias, with the rows that got worse."""
        params = {"baseline": baseline, "worst": worst}
        return Comparison.model_validate(self.request("GET", path_of("submissions", id, "comparison"), params=params))

    def add_suite(self, name: str, file: str | PathLike[str]) -> SuiteInfo:
        """Store a JSON Lines or CSV file. New content is a new version."""
        with reading(Path(file)) as source:
            content = read_limited(source, LARGEST_SUITE)
            stored = self._connection.request("PUT", path_of("suites", name), content=content, timeout=PATIENT)
        return SuiteInfo.model_validate(stored)

    def suites(self) -> Iterator[SuiteInfo]:
        return map(SuiteInfo.model_validate, self.request("GET", "/suites")["items"])

    def suite(self, name: str) -> SuiteInfo:
        return SuiteInfo.model_validate(self.request("GET", path_of("suites", name)))

    def suite_rows(self, name: str) -> Iterator[SuiteRow]:
        return map(SuiteRow.model_validate, self.request("GET", path_of("suites", name, "rows"))["items"])

    def remove_suite(self, name: str) -> SuiteInfo:
        return SuiteInfo.model_validate(self.request("DELETE", path_of("suites", name)))

    def project(self, name: str) -> dict[str, Any]:
        """Its `name`, and the `quality` and `gates` that its policy sets."""
        return dict(self.request("GET", path_of("projects", name)))

    def set_project(self, name: str, policy: Mapping[str, Any]) -> dict[str, Any]:
        return dict(self.request("PUT", path_of("projects", name), json=policy))
