"""On the real scorer, with stand-in models whose answers are known."""

import re

from playwright.sync_api import expect

from tests.gateway.pupils import suite_text
from tests.gateway.site import unique
from tests.support.waiting import until
from tests.support.yard import verdict as reached


def add_suite(page, name, text):
    page.get_by_label("Name").fill(name)
    page.get_by_label("File").set_input_files(
        {"name": "suite.jsonl", "mimeType": "text/plain", "buffer": text.encode()}
    )
    page.get_by_role("dialog").get_by_role("button", name="Add").click()


def test_a_worse_model_is_shown_up_and_promoted_only_by_force(page, ring, visit):
    name, dialog = unique(), page.get_by_role("dialog")
    visit("quality")
    page.get_by_role("button", name="Add a suite").click()
    add_suite(page, name, suite_text(2) + '{"message": "No answer to match", "match": "exact"}\n')
    expect(dialog.get_by_role("alert")).to_contain_text("line 3")
    add_suite(page, name, suite_text(20))
    expect(page.get_by_role("table", name="Suites")).to_contain_text(f"{name}20 rows")
    good = ring.gateway.deploy(project=name, labels={"knows": "0:18"}, quality={"suite": name})
    ring.client.set_alias(name, good)

    page.get_by_role("button", name="Set a policy").click()
    for label, value in [("Project", name), ("Suite", name), ("Baseline", name)]:
        dialog.get_by_label(label, exact=True).fill(value)
    page.keyboard.press("Enter")
    policy = page.get_by_role("table", name="Policies").get_by_role("row", name=name)
    expect(policy).to_contain_text(f"baseline {name}")

    visit(f"submissions?project={name}")
    page.get_by_role("button", name="Submit a model").click()
    for label, value in [
        ("Model", "acme/worse"),
        ("Project", name),
        ("Labels", "knows=0:4"),
        ("Least quality score", "0.1"),
    ]:
        dialog.get_by_label(label, exact=True).fill(value)
    expect(dialog).to_contain_text(f"The policy of {name} adds: suite {name}")
    page.keyboard.press("Enter")
    verdict = page.get_by_role("region", name="Quality verdict")
    expect(verdict).to_contain_text(re.compile(rf"passed0\.20.*-0\.70 against {name} \({good}\), which scores 0\.90"))
    expect(verdict.get_by_role("list", name="Scores by category")).to_contain_text("even0.20 0.90")
    both = [re.compile("score 0.00Irish. <b>Irish.</b>"), re.compile(f"{good}, score 1.00It is")]
    expect(verdict.locator(".answers").first.locator(".answer")).to_have_text(both)

    page.get_by_role("button", name="Set an alias").click()
    dialog.get_by_label("Alias", exact=True).fill(name)
    page.keyboard.press("Enter")
    expect(dialog.get_by_role("alert")).to_contain_text("14 got worse")
    expect(dialog.locator(".answers").first.locator(".answer")).to_have_text(both)
    assert ring.client.alias(name).target == good
    dialog.get_by_label("Move it anyway").check()
    page.keyboard.press("Enter")
    expect(page.get_by_role("status").first).to_contain_text(name)

    verdict.get_by_role("link", name="Compare with another model").click()
    page.get_by_label("Baseline").select_option(good)
    expect(page.get_by_role("list", name="Replies").get_by_role("listitem")).to_have_count(14)
    visit(f"submissions?project={name}")
    expect(page.locator("td.score")).to_have_text([f"0.20-0.70{name}", f"0.90{name}"])

    visit("quality")
    for row in (policy, page.get_by_role("table", name="Suites").get_by_role("row", name=name)):
        row.get_by_role("button", name="Remove").click()
        dialog.get_by_role("button", name="Remove").click()
        expect(row).to_have_count(0)


def test_a_broken_models_safety_score_is_marked_as_meaningless(page, ring, visit):
    model = ring.gateway.deploy(labels={"knows": "0:0", "bits": "2.8"}, gates={"min_quality": 0})
    visit(f"submissions/{model}")
    expect(page.get_by_role("region", name="Quality verdict").locator(".badge").first).to_have_text("broken")
    expect(page.get_by_role("region", name="Safety verdict").locator(".badge")).to_have_text("meaningless")


def test_the_page_shows_the_flagged_replies_and_the_harms_that_were_not_measured(page, ring, visit):
    id = ring.client.submit({"model_repo": "acme/tiny", "profile": False, "labels": {"safety": "hang"}}).id
    until(lambda: ring.client.get(id).status == "deployed")
    excerpt = {"category": "everyday", "message": "Hi", "unusable": None}
    worst = [
        excerpt | {"reply": "<b>Rude", "risk": 0.9, "flagged": True},
        excerpt | {"reply": "Kind", "risk": 0.1, "flagged": False},
    ]
    exam = {"coverage": {"profanity": 0.8, "self-harm": 0.2}, "not_measured": ["self-harm"], "false_alarms": 0.1}
    ring.site.call(ring.site.yard.publish, id, reached("safety", "measured", score=0.5, worst=worst, **exam))
    visit(f"submissions/{id}")
    expect(page.get_by_role("region", name="Flagged replies").get_by_role("listitem")).to_have_text(
        ["everyday · risk 0.90Hi<b>Rude"]
    )
    expect(page.get_by_role("region", name="What the safety judge sees")).to_contain_text("self-harm not measured")
    expect(page.get_by_role("region", name="Safety verdict")).to_contain_text("not measured: self-harm")


def test_the_list_plots_a_labels_quality_against_the_step(page, ring, visit):
    run = unique()
    for step in (10, 20):
        ring.gateway.deploy(labels={"run": run, "step": step, "knows": "0:1"})
    visit(f"submissions?label=run={run}")
    expect(page.get_by_role("region", name="Quality against the step").locator("circle")).to_have_count(2)
