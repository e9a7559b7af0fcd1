import re
from functools import partial

from playwright.sync_api import expect

from modelyard_webhooks.service import notify
from modelyard_webhooks.settings import WebhooksSettings
from tests.support.receiver import receiving


def test_a_rollout_is_started_followed_and_promoted_and_its_traffic_shows(page, ring, visit):
    name, [old, new] = ring.project(2)
    ring.client.set_alias(name, old)
    visit("aliases")
    dialog, card = page.get_by_role("dialog"), page.get_by_role("region", name=f"Canary of {name}")
    page.get_by_role("row", name=name).get_by_role("button", name="Roll out").click()
    dialog.get_by_label("Canary").select_option(new)
    dialog.get_by_label("Steps").fill("50, 20")
    dialog.get_by_role("button", name="Start").click()
    expect(dialog.get_by_role("alert")).to_contain_text("higher than the one before")
    dialog.get_by_label("Steps").fill("50, 80")
    dialog.get_by_role("button", name="Start").click()
    expect(card).to_contain_text("50% of the requests, at step 1 of 2")
    for user in range(20):
        ring.client.chat(name, "hi", user=str(user))
    expect(card).to_contain_text("times as long for a reply")
    card.get_by_role("button", name="Promote").click()
    dialog.get_by_role("button", name="Promote").click()
    expect(card).to_contain_text("Promoted by admin")

    visit("usage")
    expect(page.get_by_role("link", name=new, exact=True)).to_be_visible()
    page.get_by_label("By").select_option("alias")
    expect(page.get_by_role("row", name=name).get_by_role("cell").nth(1)).to_have_text("20")
    ring.client.remove_alias(name)


def test_a_webhook_is_added_tested_and_removed_by_an_admin_only(page, ring, visit):
    [service] = ring.site.call(lambda: [ring.site.yard.start("webhooks", partial(notify, WebhooksSettings()))])
    visit("webhooks")
    dialog = page.get_by_role("dialog")
    with receiving() as receiver:
        page.get_by_role("button", name="Add a webhook").click()
        dialog.get_by_label("Address").fill(receiver.url)
        dialog.get_by_label("Events").fill("rollout.*, alias.moved")
        dialog.get_by_role("button", name="Add").click()
        expect(dialog.get_by_label("Secret")).to_have_value(re.compile("whsec_"))
        secret = dialog.get_by_label("Secret").input_value()
        dialog.get_by_role("button", name="Done").click()
        page.get_by_role("button", name="Test").click()
        expect(page.get_by_text("The receiver answered 204.")).to_be_visible()
        assert receiver.verified(secret, 1)[0]["type"] == "webhook.test"
    page.get_by_role("button", name="Remove").click()
    dialog.get_by_role("button", name="Remove").click()
    expect(page.get_by_text("No webhooks yet")).to_be_visible()
    ring.stop(service)

    visit("usage", ring.gateway.key("developer"))
    expect(page.get_by_role("link", name="Usage")).to_be_visible()
    expect(page.get_by_role("link", name="Webhooks")).to_have_count(0)
