"""Work that shares the cores, and the matrix product under it."""

import threading

import pytest
import torch

from modelyard._runtime import matmul
from modelyard_quantizer.parallel import side_by_side


def test_a_failure_stops_the_other_work_and_is_the_error_that_is_raised():
    has_begun = threading.Event()

    def endless(report):
        while True:
            report("endless", 0, 1, "layers")
            has_begun.set()

    def failing(_):
        has_begun.wait()
        raise MemoryError

    with pytest.raises(MemoryError):
        side_by_side(lambda *_: None, endless, failing)


def test_all_work_runs_at_once_and_only_the_first_is_shown():
    together, shown, cores = threading.Barrier(2, timeout=60), [], torch.get_num_threads()

    def work(label):
        return lambda report: (together.wait(), report(label, 1, 1, "layers"))

    side_by_side(lambda label, *_: shown.append(label), work("fidelity"), work("repack"))
    assert (shown, torch.get_num_threads()) == (["fidelity"], cores)


@pytest.mark.parametrize("rows", [1, 64])
def test_the_fast_product_has_float32s_precision_also_on_views(monkeypatch, rows):
    monkeypatch.setattr(matmul, "_USES_ONEDNN", torch.backends.mkldnn.is_available())
    generator = torch.Generator().manual_seed(0)
    inputs, weight, bias = (torch.randn(shape, generator=generator) for shape in ((2, rows, 192), (96, 40), (40,)))
    inputs, weight = inputs[..., ::2], weight.T
    exact = torch.nn.functional.linear(inputs.double(), weight.double(), bias.double())
    assert (matmul.linear(inputs, weight, bias) - exact).abs().max() < 1e-4
