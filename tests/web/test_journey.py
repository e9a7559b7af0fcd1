"""Real Chromium on the whole stack, with real (tiny) models."""

import re

import pytest
from playwright.sync_api import expect

PROJECT = "web-journey"


def submit_by_keyboard(page, folder, name):
    page.get_by_role("link", name="Submissions").press("Enter")
    page.get_by_role("button", name="Submit a model").press("Enter")
    for text in (str(folder), name):
        page.keyboard.type(text)
        page.keyboard.press("Tab")
    page.keyboard.type(PROJECT)
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", level=1)).to_have_text(f"{name}_v1")
    return f"{name}_v1"


@pytest.mark.slow
def test_from_submit_to_vote(page, stack, tiny_llama):
    stack.client.set_project(PROJECT, {"gates": {"min_quality": 0}})
    page.goto(f"{stack.url}/#key={stack.key}")
    models = [submit_by_keyboard(page, tiny_llama, name) for name in ("web-left", "web-right")]
    assert stack.key not in page.url

    expect(page.get_by_role("status").first).to_have_text("deployed")
    expect(page.get_by_role("region", name="Stress verdict")).to_contain_text("4 requests, 0 failed")
    expect(page.get_by_role("region", name="Throughput").locator("circle")).to_have_count(1)
    expect(page.get_by_role("log")).to_contain_text("quantizer")
    expect(page.get_by_role("region", name="History").get_by_role("listitem")).to_have_count(2)

    page.get_by_role("link", name="Open chat").click()
    page.get_by_label("Longest reply").fill("8")
    page.get_by_label("Message").fill("hello there")
    page.keyboard.press("Enter")
    page.get_by_role("button", name="Good reply").click()
    expect(page.locator(".turn .text").last).to_have_text(re.compile(r"\w"))

    stack.client.set_alias(PROJECT, models[1])
    page.get_by_label("Model").select_option(PROJECT)
    page.get_by_label("Persona chat").check()
    page.get_by_label("Memory").fill("ada is a tutor")
    page.get_by_label("Message").fill("and again")
    page.keyboard.press("Enter")
    page.get_by_text("The prompt that the model read").click()
    expect(page.locator(".turn details p")).to_have_text(
        re.compile("ada is a tutor.*hello there.*and again", re.DOTALL)
    )
    page.get_by_role("button", name="Good reply").last.click()
    page.get_by_label("Persona chat").uncheck()
    stack.client.remove_alias(PROJECT)

    stack.client.wait(models[0], until="verdicts", timeout=240)
    page.get_by_role("link", name="Battle").click()
    page.get_by_label("Project").select_option(PROJECT)
    page.get_by_label("Your message").fill("tell me a story")
    page.keyboard.press("Enter")
    reply = page.get_by_role("region", name="Reply B")
    expect(reply).to_contain_text("Hidden until you vote")
    assert not any(model in page.content() for model in models)
    page.get_by_role("button", name="B is better").press("Enter")
    winner = reply.get_by_role("link").inner_text()

    page.get_by_role("link", name="See the leaderboard").click()
    rows = page.get_by_role("table", name="Leaderboard").locator("tbody tr")
    expect(rows.first).to_contain_text(re.compile(f"{winner}.*1 won"))
    expect(page.get_by_role("region", name="Rating against throughput").locator("circle")).to_have_count(2)
    assert stack.client.request("GET", f"/leaderboard?project={PROJECT}&id={models[1]}")["items"][0]["thumbs_up"] == 2

    page.get_by_role("link", name="Capacity").click()
    expect(page.get_by_role("region", name="Memory")).to_contain_text("reserved")
    for model in models:
        expect(page.get_by_role("row", name=model)).to_contain_text("MB in use")
        page.get_by_label(f"Select {model}").check()
    assert re.search(rf"{models[0]} +deployed.* MB +[\d.]+ MB +[\d.]+ MB", stack.cli("capacity").stdout)
    page.get_by_role("button", name="Tear down").click()
    page.get_by_role("dialog").get_by_role("button", name="Tear down").click()
    expect(page.get_by_role("row", name=PROJECT)).to_have_count(0)
    assert [stack.client.wait(model, timeout=120).status for model in models] == ["torndown"] * 2
