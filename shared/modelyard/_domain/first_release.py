"""What the first release stored in other ways. It describes that release, so it never changes."""

from typing import Any

from modelyard._domain.record import PIN, PlannedStage, alias_hold, rollback_hold
from modelyard._domain.submission import Submission

_SAMPLING = {"temperature": 1, "top_p": 1, "top_k": 40, "min_p": 0, "presence_penalty": 0, "frequency_penalty": 0}


def without_its_sampling_defaults(submission: dict[str, Any]) -> dict[str, Any]:
    """A submission as that release compared it with a resend."""
    given = submission.get("generation_params", {})
    params = {name: value for name, value in given.items() if name not in _SAMPLING or _SAMPLING[name] != value}
    others = {name: value for name, value in submission.items() if name != "generation_params"}
    return others | ({"generation_params": params} if params else {})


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
