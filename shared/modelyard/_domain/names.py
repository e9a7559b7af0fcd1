"""The shapes of ids and names, and the names derived from an id."""

import re

MAX_ID_LENGTH = 32
# Projects, aliases, serving classes and verdicts. Each is safe as a subject token, a key and a path segment.
NAME_PATTERN = r"^[a-z0-9][a-z0-9_-]{0,62}$"
LINE_PATTERN = r"^[^\x00-\x1f]*$"
KEY_NAME_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9_.@-]{0,62}$"
HEADER_PATTERN = r"^[!-~]{1,200}$"
EVENT_TYPE_PATTERN = r"^([a-z]{1,32}|\*)\.([a-z0-9_-]{1,63}|\*)$"
# What an error says in place of each.
PATTERN_RULES = {
    NAME_PATTERN: "must be up to 63 lower-case letters, digits, - and _, and start with a letter or a digit",
    LINE_PATTERN: "must be one line, without tabs or control characters",
    KEY_NAME_PATTERN: "must be up to 63 letters, digits, _, ., @ and -, and start with a letter or a digit",
    HEADER_PATTERN: "must be 1 to 200 ASCII characters, without spaces",
    EVENT_TYPE_PATTERN: "must be a noun and a verb, such as status.changed, of which either may be *",
}

_ID = re.compile(r"[a-z][a-z0-9-]*_v[1-9][0-9]*")


def is_id(text: str) -> bool:
    return len(text) <= MAX_ID_LENGTH and _ID.fullmatch(text) is not None


def is_name(text: str) -> bool:
    return re.fullmatch(NAME_PATTERN, text) is not None


def stays_inside(path: str) -> bool:
    """Whether it is the relative path of a file, which cannot lead out of the folder that it is joined to."""
    return not ({"", ".", ".."} & set(path.split("/")) or {"\\", "\0"} & set(path))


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
