"""The shapes of ids and names, and the names derived from an id."""

import re

MAX_ID_LENGTH = 32
# Projects, aliases, serving classes and verdicts. Each is safe as a subject token, a key and a path segment.
NAME_PATTERN = r"^[a-z0-9][a-z0-9_-]{0,62}$"

_ID = re.compile(r"[a-z][a-z0-9-]*_v[1-9][0-9]*")


def is_id(text: str) -> bool:
    return len(text) <= MAX_ID_LENGTH and _ID.fullmatch(text) is not None


def is_name(text: str) -> bool:
    return re.fullmatch(NAME_PATTERN, text) is not None


def service_name(submission_id: str) -> str:
    return submission_id.replace("_", "-")


def twin_name(submission_id: str) -> str:
    return f"{service_name(submission_id)}-profiler"


def model_prefix(submission_id: str, recorded: str | None = None) -> str:
    """The artifact's place in the model store, given the record's `artifact.prefix`. Stores add the final slash."""
    return recorded or service_name(submission_id)


def reward_prefix(submission_id: str, recorded: str | None = None) -> str:
    return f"{model_prefix(submission_id, recorded)}_reward"


def id_of(name: str) -> str | None:
    """The submission that a service name or storage prefix belongs to, if it has the shape of one."""
    slug, _, version = name.removesuffix("-profiler").removesuffix("_reward").rpartition("-")
    candidate = f"{slug}_{version}"
    return candidate if is_id(candidate) else None
