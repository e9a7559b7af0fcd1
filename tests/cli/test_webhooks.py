"""The real webhook service, behind the commands and the gateway."""

import threading
from functools import partial

import pytest

from modelyard import Forbidden, InvalidInput, NotFound
from modelyard._domain.events import HealthChanged
from modelyard_webhooks.service import notify
from modelyard_webhooks.settings import WebhooksSettings
from tests.gateway.site import unique
from tests.support.receiver import receiving
from tests.support.waiting import until

SETTINGS = WebhooksSettings(retry_delay=0.04, webhook_longest_pause=0.1, webhook_timeout=10)


@pytest.fixture
def start(site, gateway):
    """Starts the service, and gives a function that stops it."""
    tasks = []

    def start_service():
        site.call(lambda: tasks.append(site.yard.start("webhooks", partial(notify, SETTINGS))))
        return partial(site.call, site.yard.stop, tasks[-1])

    yield start_service
    for webhook in gateway.client.webhooks():
        gateway.client.remove_webhook(webhook.id)
    site.call(site.yard.stop, *tasks)


def announce(site, model, *reasons):
    for reason in reasons:
        site.call(site.yard.publish, model, HealthChanged(health="ok", reason=reason), 1)


def reasons(bodies):
    return [body["data"]["reason"] for body in bodies]


def test_a_webhook_gets_the_signed_events_of_its_types_and_projects(cli, gateway, start):
    project = unique()
    gateway.deploy(project=project)
    start()
    with receiving() as some, receiving() as everything:
        flags = ["--type", "status.*", "--type", "verdict.stress", "--project", project]
        [added] = cli("webhook", "add", some.url, *flags, "--json").values
        secret = gateway.client.add_webhook(everything.url).secret
        other, model = gateway.deploy(), gateway.deploy(project=project)
        bodies = some.verified(added["secret"], 3)
        until(lambda: not any(webhook.pending for webhook in gateway.client.webhooks()))
        all_bodies = everything.verified(secret, 20)

    assert [body["type"] for body in bodies] == ["status.changed", "verdict.stress", "status.changed"]
    assert {(body["data"]["submission_id"], body["data"]["project"]) for body in bodies} == {(model, project)}
    assert set(bodies[0]) == {"type", "timestamp", "data"} and bodies[1]["data"]["mean"] == 1
    assert {body["data"]["submission_id"] for body in all_bodies} == {other, model}
    assert not any({"work_token", "task"} & body["data"].keys() for body in all_bodies)


def test_a_dead_receiver_shows_holds_up_no_other_and_gets_all_in_order_after_a_restart(
    cli, site, gateway, deployed, start
):
    client, may_answer = gateway.client, threading.Event()
    with receiving(lambda _: 503) as dead, receiving(lambda _: may_answer.wait() and 204) as hung, receiving() as well:
        added = [client.add_webhook(each.url, types=["health.changed"]) for each in (dead, hung, well)]
        stop = start()
        announce(site, deployed, "1", "2")
        assert reasons(well.verified(added[2].secret, 2)) == ["1", "2"]
        until(lambda: next(client.webhooks()).error)
        assert [(each.pending, each.error) for each in client.webhooks()][:2] == [(2, "HTTP 503"), (2, None)]
        assert "failing since" in cli("webhook", "list").out
        stop()
        announce(site, deployed, "3")
        dead.answer = lambda _: 200
        may_answer.set()
        start()
        for receiver, webhook in zip((dead, hung, well), added, strict=True):
            assert reasons(receiver.verified(webhook.secret, 3)) == ["1", "2", "3"]
        until(lambda: all((each.pending, each.failing_since) == (0, None) for each in client.webhooks()))

    assert dead.tried[0][0]["webhook-id"] == dead.taken[0][0]["webhook-id"]


def test_an_event_that_the_receiver_refuses_lets_later_ones_pass_and_is_not_lost(site, gateway, deployed, start):
    start()
    with receiving(lambda body: 500 if body["data"]["reason"] == "odd" else 200) as picky:
        secret = gateway.client.add_webhook(picky.url, types=["health.*"]).secret
        announce(site, deployed, "odd", "plain")
        assert reasons(picky.verified(secret, 1)) == ["plain"]
        picky.answer = lambda _: 200
        assert reasons(picky.verified(secret, 2)) == ["plain", "odd"]


def test_slack_is_sent_users_text_as_text_and_its_address_stays_secret(cli, site, gateway, deployed, start):
    start()
    with receiving() as slack:
        secret = gateway.client.add_webhook(f"{slack.url}/T0/s3cret", types=["health.*"], format="slack").secret
        announce(site, deployed, "<!channel> & <http://evil.example|click>")
        [body] = slack.verified(secret, 1)

    assert body["text"] == f"{deployed} health.changed: &lt;!channel&gt; &amp; &lt;http://evil.example|click&gt;, ok"
    assert body["mrkdwn"] is False
    listed = cli("webhook", "list", "--json").out
    assert "s3cret" not in listed + gateway.log.read_text() and secret not in listed


def test_no_webhooks_path_is_logged_as_any_may_hold_a_token(gateway):
    gateway.client.remove_webhook(gateway.client.add_webhook("http://127.0.0.1:9/hooks/t0ken").id)
    assert "t0ken" not in gateway.log.read_text()


def test_a_test_says_how_the_receiver_answered_and_follows_no_redirect(cli, gateway, start):
    with receiving() as receiver:
        added = gateway.client.add_webhook(receiver.url, types=["alias.removed"])
        assert "the webhook service is not answering" in cli("webhook", "test", added.id, status=1).err
        start()
        until(lambda: gateway.http.post(f"/webhooks/{added.id}/test").is_success)
        assert receiver.verified(added.secret, 1)[0]["type"] == "webhook.test"
        receiver.answer = lambda _: 307
        assert "redirects are not followed" in cli("webhook", "test", added.id, status=1).err
        assert len(receiver.tried) == 2
    assert "Connection refused" in cli("webhook", "test", added.id, status=1).err
    cli("webhook", "remove", added.id)
    with pytest.raises(NotFound):
        gateway.client.test_webhook(added.id)


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"url": "file:///etc/passwd"}, "url: "),
        ({"url": "hooks.example"}, "url: "),
        ({"types": ["status.chnaged"]}, "no public event"),
        ({"types": ["grace.ended"]}, "no public event"),
        ({"projects": ["A B"]}, "projects.0: "),
    ],
)
def test_a_webhook_that_could_never_work_is_refused(gateway, fields, reason):
    with pytest.raises(InvalidInput, match=reason):
        gateway.client.add_webhook(**{"url": "http://127.0.0.1:9", **fields})


def test_only_an_admin_sees_or_adds_webhooks(gateway):
    developer = gateway.client_with(gateway.key("developer"))
    for call in (developer.webhooks, partial(developer.add_webhook, "http://127.0.0.1:9")):
        with pytest.raises(Forbidden):
            call()
