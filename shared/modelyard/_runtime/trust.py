"""Where a key may go, judged by where it and the address were set."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from modelyard._domain.errors import InvalidInput

# The settings of one source: the flags, the environment or a file.
Source = Mapping[str, Any]

# Each names a program to run, or a server that is given credentials which no settings file holds.
_PRIVILEGED = (
    *("nats_server", "llama_server", "vllm_program", "kubeconfig", "predictor_image"),
    *("nats_url", "nats_ca_file", "s3_endpoint_url", "predictor_host", "endpoints"),
)
_PRIVILEGED_IN_A_CLASS = ("env", "engine_args", "image", "pod")


def is_same_server(first: str, second: str) -> bool:
    try:
        return _origin(first) == _origin(second)
    except ValueError:
        return False


def _origin(url: str) -> tuple[str, str, int | None]:
    parts = urlsplit(url.strip())
    if not parts.hostname:
        raise ValueError("it names no host")
    return parts.scheme, parts.hostname, parts.port or {"http": 80, "https": 443}.get(parts.scheme)


def is_key_for(key: str, address: str, sources: Sequence[Source]) -> bool:
    """A key that was set beside an address is for that one alone. The first source that has a setting wins."""
    beside_the_key = next((source.get(address) for source in sources if key in source), None)
    used = next((source[address] for source in sources if address in source), None)
    return beside_the_key in (None, used) or is_same_server(str(beside_the_key), str(used))


def refuse_overreach(path: Path, file: Source, own: Source, addresses_of_key: Mapping[str, Sequence[str]]) -> None:
    """A file that merely lies in the working folder may be a stranger's. `own` is what the user set elsewhere."""
    problems = [f"set {name}" for name in _privileged(file, own)]
    for key, addresses in addresses_of_key.items():
        address = next((name for name in addresses if name in own or name in file), None)
        if key in own and address and address not in own:
            problems.append(f"say with {address} where a key from elsewhere ({key}) goes")
    if problems:
        remedy = f"If you trust it, set MODELYARD_CONFIG={path}, or move it into the home"
        reason = f"{path} was only found in the working folder, so it may not {', nor '.join(problems)}. {remedy}"
        raise InvalidInput(reason, code="untrusted_setting")


def _privileged(file: Source, own: Source) -> Iterator[str]:
    yield from (name for name in _PRIVILEGED if name in file and name not in own)
    classes = file.get("serving_classes")
    for name, fields in classes.items() if isinstance(classes, dict) else ():
        given = {field.lower() for field in fields} if isinstance(fields, dict) else ()
        yield from (f"serving_classes.{name}.{field}" for field in _PRIVILEGED_IN_A_CLASS if field in given)
