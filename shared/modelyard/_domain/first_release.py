"""What the records of the first release say in other ways. It describes that release, so it never changes."""

from typing import Any

from modelyard._domain.record import PIN, PlannedStage, alias_hold, rollback_hold
from modelyard._domain.submission import Submission


def from_the_first_release(record: dict[str, Any]) -> dict[str, Any]:
    submission = Submission.model_validate(record["submission"])
    holds = [
        *([PIN] if record.get("pinned") else []),
        *map(alias_hold, record.get("aliases", ())),
        *map(rollback_hold, record.get("rollback_for", ())),
    ]
    return {
        "holds": sorted(holds),
        "plan": _plan(submission, has_fidelity="fidelity" in (*record["awaiting"], *record["verdicts"])),
        "by_admin": record["owner"] == "admin",
        "asks_for_kl": submission.gates.max_kl not in (None, 0.25),
    }


def _plan(submission: Submission, has_fidelity: bool) -> list[PlannedStage]:
    gates = submission.gates
    fidelity = PlannedStage(name="quantize", verdict="fidelity", gate=gates.max_kl is not None)
    return [
        fidelity if has_fidelity else PlannedStage(name="quantize"),
        PlannedStage(name="deploy"),
        PlannedStage(name="stress", verdict="stress", gate=True),
        PlannedStage(name="safety", verdict="safety", gate=gates.min_family_friendly is not None),
        *([PlannedStage(name="profile", verdict="profile")] if submission.profile else []),
        *(PlannedStage(name="evaluate", verdict=name, gate=True) for name in gates.require),
    ]
