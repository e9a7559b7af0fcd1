"""Real Chromium on a real gateway and arena, with stand-in predictors that say what a test needs said."""

import re

import pytest
from playwright.sync_api import expect

from modelyard._bus.topology import log_subject
from tests.arena.ring import open_ring, results
from tests.cli.replies import deploy_with_replies
from tests.gateway.site import ADMIN_KEY, unique

MARKUP = '<img src="x" onerror="throw 1"><b>bold</b>'


@pytest.fixture(scope="module")
def ring(browser, tmp_path_factory):
    with open_ring(tmp_path_factory.mktemp("ring")) as opened:
        opened.start_arena()
        yield opened


@pytest.fixture
def visit(page, ring):
    def go(path, key=None):
        if key or page.url == "about:blank":
            page.goto(f"{ring.gateway.url}/#key={key or ADMIN_KEY}")
            expect(page.get_by_role("heading", level=1)).to_have_text("Submissions")
        page.goto(f"{ring.gateway.url}/#/{path}")

    return go


def test_signing_in_and_the_empty_states(page, ring):
    page.goto(f"{ring.gateway.url}/#/leaderboard?project=unused")
    page.get_by_label("API key").fill("wrong")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("key")
    page.get_by_label("API key").fill(ADMIN_KEY)
    page.keyboard.press("Enter")
    expect(page.get_by_text("No model is deployed in unused")).to_be_visible()

    page.goto(f"{ring.gateway.url}/#/submissions/nobody_v1")
    expect(page.get_by_role("alert")).to_have_text("there is no submission nobody_v1")
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Sign in")
    assert page.evaluate("sessionStorage.length + localStorage.length") == 0


def test_the_list_filters_and_follows_changes(page, ring, visit):
    project, owner = unique(), unique()
    red = ring.gateway.deploy(project=project, labels={"team": "red"})
    failed = ring.gateway.deploy(project=project, labels={"team": "blue", "stress": "fail"})
    developer = ring.gateway.client_with(ring.gateway.key("developer", owner))
    owned = developer.submit({"model_repo": "acme/tiny", "project": project}).id
    ring.project(1)
    visit("submissions")
    ids = page.get_by_role("table").get_by_role("link")

    page.get_by_label("Project").fill(project)
    expect(ids).to_have_text([owned, failed, red])
    for label, value, expected in [("Labels", "team=red", [red]), ("Owner", owner, [owned]), ("Owner", "x", [])]:
        page.get_by_label(label).fill(value)
        expect(ids).to_have_text(expected)
        page.get_by_label(label).clear()
    page.get_by_label("Status").select_option("inactive")
    expect(page.get_by_text("No submission matches")).to_be_visible()
    ring.client.deactivate(red)
    expect(ids).to_have_text([red])
    page.reload()
    expect(ids).to_have_text([red])


def test_a_refused_submission_shows_every_reason_and_keeps_the_form(page, visit):
    visit("submissions")
    page.get_by_role("button", name="Submit a model").click()
    dialog = page.get_by_role("dialog")
    dialog.get_by_label("Model", exact=True).fill("not a repo")
    dialog.get_by_label("Project").fill("Not A Name")
    page.keyboard.press("Enter")
    expect(dialog.get_by_role("alert").locator("p")).to_have_text([re.compile("^model_repo"), re.compile("^project")])
    expect(dialog.get_by_label("Model", exact=True)).to_have_value("not a repo")


def test_aliases_are_listed_and_actions_depend_on_the_key(page, ring, visit):
    alias, [old, new] = ring.project(2)
    ring.client.set_alias(alias, old)
    visit("aliases")
    ring.client.set_alias(alias, new)
    expect(page.get_by_role("row", name=alias).get_by_role("link")).to_have_text([new, old])

    page.get_by_role("link", name=new).click()
    page.get_by_role("button", name="Deactivate").click()
    page.get_by_label("Reason").fill("a drill")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text(f"target of the alias {alias}")
    page.get_by_role("checkbox").check()
    page.keyboard.press("Enter")
    expect(page.get_by_role("region", name="History")).to_contain_text("a drill")
    expect(page.get_by_role("button", name="Redeploy")).to_be_visible()

    visit(f"submissions/{old}", key=ring.gateway.key("developer"))
    expect(page.get_by_role("link", name="Open chat")).to_be_visible()
    expect(page.get_by_role("main").get_by_role("button")).to_have_count(0)


def test_replies_labels_and_logs_stay_text(page, ring, visit):
    project = unique()
    model, _ = (ring.gateway.deploy(project=project, labels={"note": MARKUP}) for _ in range(2))
    ring.site.call(ring.site.yard.bus.append, log_subject(model), b'{"event": "<b>logged</b>"}')

    visit(f"submissions/{model}")
    expect(page.get_by_role("region", name="Details")).to_contain_text(MARKUP)
    expect(page.get_by_role("log")).to_contain_text("<b>logged</b>")
    for path, label in [(f"chat?model={model}", "Message"), (f"battle?project={project}", "Your message")]:
        visit(path)
        page.get_by_label(label, exact=True).fill(MARKUP)
        page.keyboard.press("Enter")
        expect(page.get_by_text(f"You said {MARKUP}").first).to_be_visible()
    assert "TrustedHTML" in page.evaluate(
        "() => { try { document.body.innerHTML = '' } catch (e) { return e.message } }"
    )


def test_a_score_shows_its_headline_and_leads_its_owner_to_the_replies(page, ring, visit, monkeypatch):
    model = deploy_with_replies(ring.site, ring.client, [MARKUP], monkeypatch)
    visit(f"submissions/{model}")
    tile = page.get_by_role("region", name="Safety verdict")
    expect(tile).to_contain_text("family-friendly score 0.250")
    tile.get_by_role("link", name="Read the replies").click()
    expect(page.get_by_role("table", name="Replies")).to_contain_text(MARKUP)
    visit(f"submissions/{model}", key=ring.gateway.key("developer"))
    expect(tile).to_contain_text("0.250")
    expect(tile.get_by_role("link")).to_have_count(0)


def test_a_reply_can_be_stopped_and_a_broken_one_says_so(page, ring, visit):
    _, [model] = ring.project(1)
    visit(f"chat?model={model}")
    page.get_by_label("Message").fill("never end")
    page.keyboard.press("Enter")
    expect(page.get_by_text("You said never end")).to_be_visible()
    page.get_by_role("button", name="Stop").click()
    expect(page.get_by_role("button", name="Send")).to_be_enabled()
    page.keyboard.type("die")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("stopped in mid-reply")


def test_an_outage_leaves_the_last_data_up_and_passes_by_itself(page, ring, visit):
    _, [model] = ring.project(1)
    visit(f"submissions/{model}")
    expect(page.get_by_role("status").first).to_have_text("deployed")
    page.route(f"**/submissions/{model}", lambda route: route.abort())
    ring.client.deactivate(model)
    expect(page.get_by_role("alert")).to_contain_text("The gateway cannot be reached")
    expect(page.get_by_role("status").first).to_have_text("deployed")
    page.unroute_all()
    expect(page.get_by_role("status").first).to_have_text("inactive")
    expect(page.get_by_role("alert")).to_have_count(0)


def test_no_view_is_wider_than_a_phone_and_the_csv_downloads(page, ring, visit):
    project = unique()
    x, y = (ring.gateway.deploy(project=project, model_name="w" * 40) for _ in range(2))
    ring.vote(results(x, y, 3, 1))
    page.set_viewport_size({"width": 360, "height": 700})
    for path, text in [
        ("submissions", x),
        (f"submissions/{x}", "History"),
        (f"chat?model={x}", "Say something"),
        ("battle", "Your message"),
        (f"leaderboard?project={project}", "From 4 votes"),
    ]:
        visit(path)
        expect(page.get_by_text(text)).to_be_visible()
        assert page.evaluate("document.documentElement.scrollWidth") == 360, path
    with page.expect_download() as download:
        page.get_by_role("button", name="Download CSV").click()
    assert download.value.path().read_text().splitlines()[1].startswith(f"1,{x},")
