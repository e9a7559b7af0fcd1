import json

import pytest

from modelyard._runtime import gpus
from tests.support.scripted_nvml import pynvml


@pytest.fixture
def script_gpus(monkeypatch, tmp_path):
    """Takes each GPU's GiB, or its total and free GiB."""
    monkeypatch.setattr(gpus, "pynvml", pynvml)
    monkeypatch.setattr(gpus, "_start_nvml", pynvml.nvmlInit)
    monkeypatch.setenv("GPUS_FILE", str(tmp_path / "gpus.json"))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)

    def script(*sizes):
        listed = [size if isinstance(size, tuple) else (size, size) for size in sizes]
        (tmp_path / "gpus.json").write_text(json.dumps(listed))

    script()
    return script
