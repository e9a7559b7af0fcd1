"""A GPU that NVML sees and torch cannot use. The CPU stands in for one that works."""

import os

import pytest
import torch

from modelyard_quantizer.quantization import device, offload
from tests.cluster.artifacts import read


@pytest.fixture(autouse=True)
def _private_environment(monkeypatch):
    monkeypatch.setattr(os, "environ", os.environ.copy())
    monkeypatch.setattr(device, "_chosen", None)


def cpu_notes(built):
    return [note for note in built.artifact.notes if "on the CPU" in note]


def test_a_cpu_build_says_so_only_where_there_is_a_gpu(quantize, llama, script_gpus, monkeypatch):
    monkeypatch.setattr(torch.version, "cuda", None)
    assert cpu_notes(quantize(llama, fidelity=True)) == []
    script_gpus(24)
    [note] = cpu_notes(quantize(llama, fidelity=True))
    assert note.endswith("this torch is a CPU build")


@pytest.mark.skipif(torch.version.cuda is not None, reason="it needs a torch whose CUDA fails")
def test_the_emptiest_gpu_is_tried_and_given_up_if_cuda_does_not_start(quantize, llama, script_gpus, monkeypatch):
    script_gpus((24, 2), (24, 20), (24, 10))
    monkeypatch.setattr(torch.version, "cuda", "13.0")
    [note] = cpu_notes(quantize(llama, fidelity=True))
    assert ("not compiled with CUDA" in note, os.environ["CUDA_VISIBLE_DEVICES"]) == (True, "1")


@pytest.mark.parametrize("scheme", ["w8", "none"])
def test_a_gpu_that_fills_up_midway_costs_only_time(quantize, llama, monkeypatch, scheme):
    expected, load, loads = quantize(llama, fidelity=True, scheme=scheme), offload.load, []
    monkeypatch.setattr(device, "_GPU", torch.device("cpu", 0))
    monkeypatch.setattr(device, "_choose", lambda: device._GPU)

    def load_until_full(tensor):
        loads.append(tensor)
        if device.device() == device._GPU and len(loads) > 5:
            raise torch.OutOfMemoryError("CUDA out of memory.\nMore advice.")
        return load(tensor)

    monkeypatch.setattr(offload, "load", load_until_full)
    built = quantize(llama, fidelity=True, scheme=scheme)
    assert cpu_notes(built) == ["it was quantized on the CPU, as the GPU was of no use: CUDA out of memory."]
    assert (read(built.folder), built.fidelity) == (read(expected.folder), expected.fidelity)
