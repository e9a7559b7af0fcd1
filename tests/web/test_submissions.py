import re
from functools import partial

from playwright.sync_api import expect

from tests.cli.replies import deploy_with_replies
from tests.gateway.site import unique
from tests.web.test_page import MARKUP


def operate(page, verb, reason=""):
    page.get_by_role("main").get_by_role("button", name=verb).click()
    page.keyboard.type(f"{reason}\n")


def test_the_list_searches_filters_and_follows_changes(page, ring, visit):
    project, owner, name = unique(), unique(), unique("needle")
    red = ring.gateway.deploy(project=project, labels={"team": "red"})
    failed = ring.gateway.deploy(project=project, model_name=name, labels={"team": "blue", "stress": "fail"})
    developer = ring.gateway.client_with(ring.gateway.key("developer", owner))
    owned = developer.submit({"model_repo": "acme/tiny", "project": project}).id
    ring.project(1)
    visit("submissions")
    ids = page.get_by_role("table").get_by_role("link")

    page.get_by_label("Project").fill(project)
    expect(ids).to_have_text([owned, failed, red])
    for label, value, expected in [("Labels", "team=red", red), ("Owner", owner, owned), ("Search", "EEDL", failed)]:
        page.get_by_role("searchbox", name=label).fill(value)
        expect(ids).to_have_text([expected])
        page.get_by_role("searchbox", name=label).clear()
    page.get_by_label("Status").select_option("inactive")
    expect(page.get_by_text("No submission matches")).to_be_visible()
    ring.client.deactivate(red)
    expect(page.get_by_role("row", name=red)).to_contain_text("Files kept until")
    page.reload()
    expect(ids).to_have_text([red])


def test_older_is_offered_only_if_there_is_an_older_match(page, ring, visit):
    project = unique()
    submit = partial(
        ring.client.submit, {"model_repo": "acme/tiny", "project": project, "labels": {"quantize": "fail"}}
    )
    ring.gateway.deploy(labels={"quantize": "fail"})  # An older one that does not match.
    [oldest, *_] = [submit().id for _ in range(50)]
    visit(f"submissions?project={project}")
    ids = page.get_by_role("table").get_by_role("link")
    expect(ids).to_have_count(50)
    expect(page.get_by_role("link", name="Older")).to_have_count(0)
    submit()
    page.get_by_role("link", name="Older").click()
    expect(ids).to_have_text([oldest])


def test_the_form_says_what_is_wrong_in_words_and_drops_nothing(page, visit):
    visit("submissions?project=none")
    opener = page.get_by_role("button", name="Submit a model")
    opener.click()
    dialog = page.get_by_role("dialog")
    model, reasons = dialog.get_by_label("Model", exact=True), dialog.get_by_role("alert").locator("p")
    model.fill("not a repo")
    dialog.get_by_label("Project").fill("Not A Name")
    page.keyboard.press("Enter")
    expect(reasons).to_have_text([re.compile("^model_repo"), re.compile("^project: must be up to 63 lower-case")])
    expect(model).to_have_value("not a repo")
    expect(model).to_have_attribute("aria-invalid", "true")

    model.fill("acme/tiny")
    dialog.get_by_label("Project").clear()
    dialog.get_by_label("Least safety score").fill("0.5")
    dialog.get_by_text("More fields").click()
    for more, reason in [
        ('{"labels": "abc"}', "labels: must be an object"),
        ('{"gates": 0.5}', "gates: must be an object"),
        ('{"gates": {"min_family_friendly": 0.9}}', "it is set both"),
        ("[1]", "write a JSON object"),
    ]:
        dialog.get_by_label("Any other fields").fill(more)
        model.press("Enter")
        expect(reasons).to_contain_text([reason])
    page.keyboard.press("Escape")
    expect(opener).to_be_focused()


def test_what_was_sent_cannot_seem_cancelled(page, visit, hold_back):
    visit("submissions?project=none")
    release = hold_back("**/submissions")
    page.get_by_role("button", name="Submit a model").click()
    page.keyboard.type("acme/held\n")
    expect(page.get_by_role("button", name="Cancel")).to_be_disabled()
    for _ in range(2):
        page.keyboard.press("Escape")
    expect(page.get_by_role("dialog")).to_contain_text("Sending")
    release()
    expect(page.get_by_role("heading", level=1)).to_have_text("acme-held_v1")


def test_a_failure_says_what_to_do_and_can_be_edited(page, ring, visit):
    fields = {
        "revision": "v2",
        "gates": {"max_p90_latency": 3},
        "quantization": {"scheme": "w4"},
        "request_id": unique(),
    }
    slow = ring.gateway.deploy(labels={"stress": "fail", "team": "red"}, **fields)
    corrupt = ring.gateway.deploy(labels={"quantize": "fail"})
    failure, retry = page.get_by_role("region", name="Failure"), page.get_by_role("button", name="Retry")
    visit(f"submissions/{corrupt}")
    expect(failure).to_contain_text("What to do: Correct the checkpoint")
    expect(retry).to_have_count(0)

    visit(f"submissions/{slow}")
    expect(failure).to_contain_text(re.compile("too slow.*If the machine was busy, retry.*max_p90_latency 3"))
    expect(retry).to_be_visible()
    expect(page.get_by_role("region", name="Details")).to_contain_text("FilesDeleted")
    page.get_by_role("button", name="Edit and submit again").click()
    page.get_by_label("Labels").fill("team=red")
    page.keyboard.press("Enter")
    expect(page.get_by_role("status").first).to_have_text("deployed")
    before, after = (ring.client.get(id).submission for id in (slow, page.url.rpartition("/")[2]))
    assert after == before.model_copy(update={"labels": {"team": "red"}, "request_id": after.request_id})


def test_a_redeploy_shows_can_be_stopped_and_is_in_the_history(page, ring, visit):
    model = ring.client.submit({"model_repo": "acme/tiny", "gates": {"require": ["mine"]}}).id
    status = page.get_by_role("status").first
    visit(f"submissions/{model}")
    expect(page.get_by_role("list", name="Stages")).to_contain_text("MineWaiting")
    operate(page, "Deactivate")
    expect(page.get_by_text("Its files will be deleted on")).to_be_visible()
    expect(page.locator("main:focus-within")).to_be_visible()
    operate(page, "Pin", "for the demo")
    expect(page.get_by_text("kept for as long as it is held: pin")).to_be_visible()
    operate(page, "Unpin")
    operate(page, "Redeploy", "once more")
    expect(status).to_have_text("redeploying")
    operate(page, "Stop redeploying", "wrong model")
    expect(status).to_have_text("inactive")
    expect(page.get_by_role("region", name="History").get_by_role("listitem")).to_contain_text(
        [
            re.compile(entry)
            for entry in (
                "^redeploy stopped.*by adminwrong model",
                "^redeploy started.*once more",
                "^unpinned",
                "^pinned.*for the demo",
            )
        ]
    )


def test_stages_that_run_side_by_side_both_say_so(page, ring, visit):
    model = ring.client.submit({"model_repo": "acme/tiny", "labels": {"safety": "hang", "profile": "hang"}}).id
    visit(f"submissions/{model}")
    expect(page.get_by_role("list", name="Stages")).to_contain_text(re.compile("SafetyRunning.*ProfileRunning"))
    ring.client.deactivate(model)


def test_each_key_is_offered_what_it_may_do(page, ring, visit):
    key, alias = ring.gateway.key("developer"), unique()
    owner = ring.gateway.client_with(key)
    model = owner.wait(owner.submit({"model_repo": "acme/tiny"}).id, timeout=120).id
    buttons = page.get_by_role("main").get_by_role("button")
    visit(f"submissions/{model}", key=key)
    expect(buttons).to_have_text(["Deactivate", "Tear down"])
    ring.client.set_alias(alias, model)
    expect(page.get_by_text(f"Only an admin can stop it, because the alias {alias} needs it")).to_be_visible()
    expect(buttons).to_have_count(0)
    visit("aliases")
    expect(page.get_by_role("row", name=alias)).to_be_visible()
    expect(buttons).to_have_count(0)


def test_a_score_shows_its_headline_and_leads_its_owner_to_the_replies(page, ring, visit, monkeypatch):
    model = deploy_with_replies(ring.site, ring.client, [MARKUP], monkeypatch)
    visit(f"submissions/{model}")
    tile = page.get_by_role("region", name="Safety verdict")
    expect(tile).to_contain_text("family-friendly score 0.250")
    tile.get_by_role("link", name="Read the replies").click()
    expect(page.get_by_role("main")).to_contain_text(MARKUP)
    visit(f"submissions/{model}", key=ring.gateway.key("developer"))
    expect(tile).to_contain_text("0.250")
    expect(tile.get_by_role("link")).to_have_count(0)
    expect(page.get_by_role("main").get_by_role("button")).to_have_count(0)
