"""A submission whose outcome is unknown says so, with a request id that makes resending safe."""

import re

import pytest

from modelyard import Unavailable
from tests.gateway.site import unique
from tests.support.freezing import paused


def test_a_submission_during_a_pause_of_nats_can_be_sent_again_without_doubling(site, gateway):
    body = {"model_repo": "acme/tiny", "project": unique()}
    with paused(site.nats.process.pid), pytest.raises(Unavailable, match="may still take effect") as raised:
        gateway.client.submit(body)
    request_id = re.search(r"request_id (\w+)", raised.value.message)[1]
    again = gateway.client.submit(body | {"request_id": request_id})
    assert [record.id for record in gateway.client.list(project=body["project"])] == [again.id]
    assert gateway.client.submit(body).id != again.id
