"""Who may do what to a submission, and when. The manager enforces this, and the web page offers what it allows."""

from modelyard._domain.events import ActionRequested
from modelyard._domain.live_record import LiveRecord
from modelyard._domain.record import PIN, Action

# Why a request was refused: a code and a sentence.
Refusal = tuple[str, str]


def not_permitted(record: LiveRecord, action: Action, actor: str, role: str) -> Refusal | None:
    if role == "admin":
        return None
    if action in ("pin", "unpin"):
        return "forbidden", f"only an admin may {action}"
    if role != "developer" or actor != record.owner:
        return "forbidden", f"only its owner or an admin may {action} {record.id}"
    return None


def is_fulfilled(record: LiveRecord, action: Action) -> bool:
    """Whether this only repeats a request, and so changes nothing."""
    was_last = record.operation is not None and record.operation.action == action
    match action:
        case "pin" | "unpin":
            return (PIN in record.holds) == (action == "pin") and record.status != "torndown"
        case "teardown":
            return was_last
        case "deactivate":
            return was_last or (record.status == "inactive" and not record.is_active and record.removal != "teardown")
        case _:
            return was_last and record.is_active


def not_possible(record: LiveRecord, action: Action) -> Refusal | None:
    if record.removal == "teardown":
        return "conflict", f"cannot {action} {record.id}: it is being torn down"
    allowed = {
        "deactivate": ("pending", "deployed", "inactive"),
        "redeploy": ("inactive",),
        "retry": ("failed",),
    }.get(action, ("pending", "deployed", "inactive", "failed"))
    return None if record.status in allowed else ("conflict", f"cannot {action} {record.id}: it is {record.status}")


def protected(record: LiveRecord, request: ActionRequested, role: str) -> Refusal | None:
    if request.action not in ("deactivate", "teardown") or (request.force and not request.automatic):
        return None
    is_teardown = request.action == "teardown"
    if names := ", ".join(record.held_by("alias")):
        return "alias_target", f"{record.id} is the target of the alias {names}; move the alias first, or use force"
    if names := ", ".join(record.held_by("canary")):
        return "alias_target", f"{record.id} is the canary of the alias {names}; abort that first, or use force"
    if is_teardown and (names := ", ".join(record.held_by("rollback"))):
        return "rollback_target", f"the alias {names} would roll back to {record.id}; deactivate it, or use force"
    if names := ", ".join(record.held_by("policy") + (record.held_by("baseline") if is_teardown else [])):
        return "baseline", f"{record.id} is the baseline or the judge of {names}; to stop it anyway, use force"
    if names := ", ".join(record.held_by("judge")):
        return "judge", f"{record.id} is in use as a judge ({names}); to stop it anyway, use force"
    if PIN in record.holds and (request.automatic or (is_teardown and role != "admin")):
        return "pinned", f"{record.id} is pinned, which only an admin can undo"
    if request.automatic and (record.holds if is_teardown else record.is_in_use):
        return "conflict", f"{record.id} is held: {', '.join(record.holds)}"
    return None
