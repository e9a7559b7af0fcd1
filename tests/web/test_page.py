"""What holds on every screen."""

from playwright.sync_api import expect

from modelyard._bus.topology import log_subject
from tests.arena.ring import results
from tests.gateway.site import ADMIN_KEY, unique

MARKUP = '<img src="x" onerror="throw 1"><b>bold</b>'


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


def test_a_tab_acts_as_the_user_that_it_shows(page, ring):
    name, project = unique("al"), unique()
    tabs = [page, page.context.new_page()]

    def sign_in(tab, key):
        tab.get_by_label("API key").fill(key)
        tab.get_by_label("Stay signed in").check()
        tab.keyboard.press("Enter")

    for tab in tabs:
        tab.goto(f"{ring.gateway.url}/#/submissions?project={project}")
    sign_in(page, ADMIN_KEY)
    tabs[1].get_by_role("button", name="Sign out").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Sign in")
    sign_in(tabs[1], ring.gateway.key("developer", name))
    expect(page.get_by_role("banner")).to_contain_text(name)
    page.get_by_role("button", name="Submit a model").click()
    page.keyboard.type("acme/tiny\n")
    expect(page.get_by_role("region", name="Details")).to_contain_text(name)

    page.goto(f"{ring.gateway.url}/#key=revoked-long-ago")
    expect(page.get_by_text(f"That link's key does not work. You are still {name}.")).to_be_visible()
    page.reload()
    expect(page.get_by_role("banner")).to_contain_text(name)
    ring.client.request("DELETE", f"/keys/{name}")
    expect(page.get_by_role("heading", level=1)).to_have_text("Sign in")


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


def test_long_names_push_nothing_out_of_view(page, ring, visit):
    project = unique("p" * 50)
    x, y = (ring.gateway.deploy(project=project, model_name="w" * 40, labels={"note": "m" * 200}) for _ in range(2))
    ring.vote(results(x, y, 3, 1))
    ring.client.set_alias(project, x)
    ring.client.start_rollout(project, y)
    ring.client.chat(x, "hi")
    overflows = (
        "[document.documentElement, ...document.querySelectorAll('.scroll')].some(e => e.scrollWidth > e.clientWidth)"
    )
    for path, text in [
        (f"submissions?project={project}", y),
        (f"submissions/{x}", "History"),
        (f"chat?model={x}", "Say something"),
        (f"battle?project={project}", "Your message"),
        ("aliases", x),
        ("usage", x),
        (f"leaderboard?project={project}", "From 4 votes"),
    ]:
        visit(path)
        expect(page.get_by_text(text, exact=text in (x, y)).last).to_be_visible()
        for width in (1280, 360):
            page.set_viewport_size({"width": width, "height": 700})
            assert not page.evaluate(overflows), (path, width)
