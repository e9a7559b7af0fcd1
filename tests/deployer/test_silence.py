import pytest

from modelyard_deployer.silence import Silence


@pytest.mark.parametrize(
    ("probes", "is_down"),
    [
        pytest.param([(5, 1.0), (11, 1.0)], True, id="frozen"),
        pytest.param([(5, None), (11, None)], True, id="a pod"),
        pytest.param([(3600, 1.0)], False, id="the deployer was paused"),
        pytest.param([(6 * n, float(n)) for n in range(1, 10)], False, id="slow for 54 s"),
        pytest.param([(6 * n, float(n)) for n in range(1, 11)], True, id="slow for 60 s"),
    ],
)
def test_a_silent_server_is_down_soon_only_if_it_does_no_work(monkeypatch, probes, is_down):
    silence = Silence(since=0, interval=2)
    for now, cpu_seconds in probes:
        with monkeypatch.context() as clock:
            clock.setattr("time.monotonic", lambda now=now: now)
            silence.note(cpu_seconds)

    assert silence.means_down(patience=60) == is_down
