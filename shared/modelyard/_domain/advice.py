"""What to do about a failure. Its own message gives the cause."""

from typing import NamedTuple

from modelyard._domain.pipeline import BUILT_IN_VERDICTS
from modelyard._domain.record import Record


class Advice(NamedTuple):
    step: str
    # Whether the same submission could end otherwise.
    retry_helps: bool = False


_REPAIR_THE_FILES = Advice("Save or upload the checkpoint again, whole, and submit it again.")
_CHOOSE_A_SMALLER_ONE = "Submit it again with fewer bits or a larger serving class"

_BY_CODES = {
    ("repo_not_found", "revision_not_found", "bad_revision", "not_found", "no_model"): Advice(
        "Correct the model's name, folder or revision, and submit it again."
    ),
    ("repo_gated", "bad_token", "source_not_allowed"): Advice(
        "Ask an admin to give Modelyard access to this source, and then {again}.", retry_helps=True
    ),
    ("damaged_weights", "bad_weights", "lfs_pointer", "missing_file", "missing_tensor", "bad_file"): _REPAIR_THE_FILES,
    ("not_finite",): Advice("Training probably diverged. Submit an earlier checkpoint."),
    ("no_base_model", "adapter_mismatch"): Advice("Name the adapter's own base in base_model, and submit it again."),
    ("too_large_for_class",): Advice(f"{_CHOOSE_A_SMALLER_ONE}."),
    ("never_fits", "out_of_memory", "unschedulable"): Advice(
        f"{_CHOOSE_A_SMALLER_ONE}. Or have an admin provide more room, and then {{again}}.", retry_helps=True
    ),
    ("disk_full",): Advice("Free some disk, by tearing down models that are no longer needed, and {again}.", True),
    ("deadline_exceeded",): Advice(
        "See in the log what was slow, raise stage_deadlines if need be, and {again}.", True
    ),
    ("deactivated",): Advice("To go on with it, {again}.", retry_helps=True),
    ("fidelity_failed",): Advice("Submit it again with more bits, or raise gates.max_kl if that loss is acceptable."),
    ("stress_failed",): Advice(
        "If the machine was busy, {again}. Otherwise relax the stress gates, or choose a faster serving class.", True
    ),
    ("safety_failed",): Advice("Read its flagged replies. Submit a better model, or lower gates.min_family_friendly."),
    ("quality_failed",): Advice("Read its worst replies, and check its chat template. Then submit a better model."),
}
_BY_CODE = {code: advice for codes, advice in _BY_CODES.items() for code in codes}
_UNDECIDED = Advice("The gate could not decide. Remove that cause and {again}, or submit it with another gate.", True)
_BY_KIND = {
    "input": Advice("Correct the checkpoint or the submission as the cause says, and submit it again."),
    "gate": Advice("Ask that gate's owner what it needs. If the gate has changed since, {again}.", retry_helps=True),
    "infrastructure": Advice("The model is not at fault. Once the cause has passed, {again}.", retry_helps=True),
}


def advise(record: Record) -> Advice | None:
    if (failure := record.failure) is None:
        return None
    if record.status == "torndown":
        return Advice("To try once more, submit it again.")
    if failure.code in ("artifact_damaged", "artifact_missing") and record.status == "inactive":
        return Advice("A redeploy needs the stored files, so submit the model again.")
    gate = failure.code.removesuffix("_failed")
    verdict = record.verdicts.get(gate) if gate in BUILT_IN_VERDICTS else None
    if verdict and verdict.outcome == "inconclusive":
        advice = _UNDECIDED
    else:
        advice = _BY_CODE.get(failure.code) or _BY_KIND[failure.kind]
    return advice._replace(step=advice.step.format(again="redeploy it" if record.status == "inactive" else "retry"))
