"""The AsyncAPI document and the NATS users keep up with the code."""

import pytest

from deploy.generate.channels import CHANNELS, overlaps
from deploy.generate.files import FILES
from deploy.generate.traffic import TRAFFIC
from modelyard._bus.topology import BUCKETS, STREAMS


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.name)
def test_a_generated_file_is_current(path):
    is_current = path.read_text(encoding="utf-8") == FILES[path]()

    assert is_current, f"{path.name} is out of date: run `python -m deploy.generate`"


def test_every_stored_subject_is_documented():
    subjects = [subject for stream in (*STREAMS, *(bucket.stream for bucket in BUCKETS)) for subject in stream.subjects]

    assert [subject for subject in subjects if not any(overlaps(each.address, subject) for each in CHANNELS)] == []


def test_every_documented_subject_has_a_service_that_may_publish_it():
    allowed = [pattern for traffic in TRAFFIC.values() for pattern in traffic.publishes]

    assert [each.address for each in CHANNELS if not any(overlaps(each.address, pattern) for pattern in allowed)] == []
