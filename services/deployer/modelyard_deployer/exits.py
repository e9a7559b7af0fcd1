"""What a predictor's exit means, on either back end."""

from modelyard._domain.errors import InvalidInput, ModelyardError
from modelyard._domain.serving import ENGINE_DIFFERS, MODEL_DIFFERS
from modelyard._runtime.exit_reason import exit_reason, last_code
from modelyard._worker import StageError

_UNSERVABLE_STATUS = 2
# The model is not to blame for these, but another start would meet them again.
_LASTING_CODES = (
    "artifact_damaged",
    "artifact_missing",
    "artifact_too_new",
    "engine_cannot_start",
    "engine_missing",
    "invalid_setting",
    ENGINE_DIFFERS,
)


def lasting_fault(status: int | None, log: str) -> ModelyardError | None:
    """None where starting it again may help."""
    if (code := last_code(log)) in _LASTING_CODES:
        return StageError(exit_reason(log), code=code)
    if code == MODEL_DIFFERS:
        return InvalidInput(f"the server would not be the model that was submitted: {exit_reason(log)}", code=code)
    if status == _UNSERVABLE_STATUS:
        return InvalidInput(f"the model cannot be served: {exit_reason(log)}", code="unservable")
    return None
