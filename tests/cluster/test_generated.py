"""The AsyncAPI document and the NATS users keep up with the code."""

import pytest

from deploy.generate.channels import CHANNELS, overlaps
from deploy.generate.files import FILES
from deploy.generate.traffic import TRAFFIC
from modelyard._bus.envelope import EVENT_TYPES


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.name)
def test_a_generated_file_is_current(path):
    is_current = path.read_text(encoding="utf-8") == FILES[path]()

    assert is_current, f"{path.name} is out of date: run `python -m deploy.generate`"


def test_every_event_is_documented_but_those_between_the_services():
    hidden = [
        type for type in EVENT_TYPES if not any(overlaps(each.address, f"modelyard.{type}.*") for each in CHANNELS)
    ]

    assert set(hidden) == {
        "hold.requested",
        *("profiler.ready", "profiler.yielded", "profiler.removed", "model.moved"),
        *("retry.started", "redeploy.started", "cleanup.started", "grace.ended", "source.checked"),
    }


def test_every_documented_subject_has_a_service_that_may_publish_it():
    allowed = [pattern for traffic in TRAFFIC.values() for pattern in traffic.publishes]

    assert [each.address for each in CHANNELS if not any(overlaps(each.address, pattern) for pattern in allowed)] == []
