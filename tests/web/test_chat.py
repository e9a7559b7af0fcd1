import asyncio
import json

import pytest
from aiohttp import web
from playwright.sync_api import expect


@pytest.fixture
def say(page):
    def send(message):
        expect(page.get_by_role("button", name="Stop")).to_have_count(0)
        page.get_by_label("Message").fill(message)
        page.keyboard.press("Enter")

    return send


def requests_to(ring, model):
    return [body for path, _, body in ring.site.predictors.requests if path.startswith(f"/{model}/")]


def test_a_link_to_a_model_that_is_not_served_opens_no_other(page, ring, visit):
    _, [stopped, _] = ring.project(2)
    ring.client.deactivate(stopped)
    visit(f"chat?model={stopped}")
    expect(page.get_by_role("alert")).to_contain_text(f"{stopped} is inactive")
    expect(page.get_by_label("Model")).to_have_value(stopped)
    page.get_by_label("Message").fill("hello")
    expect(page.get_by_role("button", name="Send")).to_be_disabled()


def test_a_chat_outlasts_another_screen_another_model_and_a_reload(page, ring, visit, say):
    _, [older, newer] = ring.project(2)
    visit(f"chat?model={newer}")
    say(" \n ")
    say("hello")
    page.get_by_label("Message").fill("half a thought")
    page.get_by_role("link", name="Aliases").click()
    page.get_by_role("link", name="Chat").click()
    page.get_by_label("Model").press("ArrowDown")
    page.reload()
    expect(page.get_by_label("Model")).to_have_value(older)
    expect(page.locator(".turn .text")).to_have_text(["hello", "You said hello"])
    expect(page.get_by_label("Message")).to_have_value("half a thought")
    assert len(requests_to(ring, newer)) == 1


def test_stopped_and_broken_replies_say_so(page, ring, visit, say):
    _, [model] = ring.project(1)
    visit(f"chat?model={model}")
    say("never end")
    expect(page.get_by_text("You said never end")).to_be_visible()
    page.get_by_role("button", name="Stop").click()
    expect(page.get_by_label("Message")).to_be_focused()
    say("die")
    expect(page.locator(".theirs .badge")).to_have_text(["stopped", "broken off"])
    expect(page.get_by_role("alert")).to_contain_text("stopped in mid-reply")


def test_a_reply_keeps_to_the_models_limit_and_a_full_context_drops_the_oldest_turn(page, ring, visit, say):
    model = ring.gateway.deploy(generation_params={"max_output_tokens": 12})

    async def leave_out_a_turn(_):
        chunk = {"model": model, "truncated_messages": 2, "choices": [{"delta": {"content": "Fine"}}]}
        return web.Response(text=f"data: {json.dumps(chunk)}\n\ndata: [DONE]\n\n", content_type="text/event-stream")

    visit(f"chat?model={model}")
    say("one")
    expect(page.get_by_text("You said one")).to_be_visible()
    ring.site.predictors.interceptors[model] = leave_out_a_turn
    say("two")
    expect(page.locator(".divider + .mine")).to_have_text("two")
    last = requests_to(ring, model)[-1]
    assert (len(last["messages"]), last["truncation"], last["max_tokens"]) == (3, "auto", 12)


def test_a_streaming_reply_is_followed_until_the_reader_scrolls_away(page, ring, visit, say):
    _, [model] = ring.project(1)
    pieces = asyncio.Queue()

    async def on_cue(request):
        stream = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await stream.prepare(request)
        while True:
            chunk = {"model": model, "choices": [{"delta": {"content": await pieces.get()}}]}
            await stream.write(f"data: {json.dumps(chunk)}\n\n".encode())

    def distance_from_the_end_after(word):
        ring.site.call(pieces.put, "line\n" * 60 + word)
        expect(transcript).to_contain_text(word)
        return transcript.evaluate("box => box.scrollHeight - box.scrollTop - box.clientHeight")

    ring.site.predictors.interceptors[model] = on_cue
    visit(f"chat?model={model}")
    transcript = page.get_by_role("log")
    say("go on")
    assert distance_from_the_end_after("first") < 2
    transcript.evaluate("box => box.scrollTo(0, 0)")
    assert distance_from_the_end_after("second") > 1000
