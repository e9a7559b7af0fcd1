"""Stands in for NVML, on PYTHONPATH or through `script_gpus`. GPUS_FILE has each GPU's total and free GiB as JSON."""

import json
import os
from pathlib import Path
from types import SimpleNamespace


class NVMLError(Exception):
    pass


def _gpus():
    return json.loads(Path(os.environ["GPUS_FILE"]).read_text())


def nvmlInit():
    pass


nvmlShutdown = nvmlInit


def nvmlDeviceGetCount():
    return len(_gpus())


def nvmlDeviceGetHandleByIndex(index):
    return index


def nvmlDeviceGetHandleByUUID(uuid):
    return int(uuid.removeprefix("GPU-"))


def nvmlDeviceGetName(_handle):
    return "scripted"


def nvmlDeviceGetMemoryInfo(handle):
    total, free = _gpus()[handle]
    return SimpleNamespace(total=int(total * 2**30), free=int(free * 2**30))


def __getattr__(name):
    if name.startswith("__"):
        raise AttributeError(name)

    def not_supported(*_):
        raise NVMLError(name)

    return not_supported
