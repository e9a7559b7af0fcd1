import pytest
from prometheus_client import REGISTRY
from structlog.testing import capture_logs

from modelyard._bus.router import ERROR_HEADER, Router
from modelyard._domain.pipeline import Task
from modelyard._worker import TaskRouter
from tests.support.waiting import eventually
from tests.support.yard import succeed


async def test_a_handlers_error_is_logged_counted_and_told_to_whoever_asked(yard):
    router = Router("arena")

    @router.subscriber("question")
    async def answer(body):
        raise ZeroDivisionError

    async def is_subscribed():
        return all(getattr(subscriber, "subscription", None) for subscriber in router.subscribers)

    yard.start("arena", router.serve)
    await eventually(is_subscribed)
    await router.subscribers[0].connection.flush()
    with capture_logs() as lines:
        reply = await yard.bus.client.request("question", b"{}", timeout=60)
    assert reply.headers[ERROR_HEADER] == "ZeroDivisionError"
    assert [line["subject"] for line in lines if line["event"] == "a handler failed"] == ["question"]
    assert REGISTRY.get_sample_value("modelyard_handler_errors_total", {"error": "ZeroDivisionError"}) == 1


@pytest.mark.parametrize(("hears", "says"), [("model.ready", "verdict.stress"), ("service.ready", "verdict.safety")])
def test_decorators_that_contradict_the_table_are_refused(hears, says):
    router = TaskRouter("checker")
    with pytest.raises(ValueError, match="by the pipeline table"):
        router.subscriber(hears, task=Task.STRESS)(router.publisher(says)(succeed))
