"""Real Chromium on a real gateway and arena, with stand-in predictors that say what a test needs said."""

import os
import shutil
from urllib.parse import urljoin

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.arena.ring import open_ring
from tests.gateway.site import ADMIN_KEY
from tests.support.waiting import PATIENCE

expect.set_options(timeout=PATIENCE * 1000)


# Not for the session: Playwright keeps an event loop running in this thread, which asynchronous tests cannot share.
@pytest.fixture(scope="package")
def browser():
    program = os.environ.get("MODELYARD_TEST_CHROMIUM") or shutil.which("chromium") or shutil.which("chromium-browser")
    if not program:
        pytest.skip("chromium is not on PATH, and MODELYARD_TEST_CHROMIUM is not set")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-gpu"])


@pytest.fixture(scope="package")
def tab(browser):
    """One for all tests, as a new one costs Chromium two seconds."""
    context = browser.new_context(reduced_motion="reduce")
    context.set_default_timeout(PATIENCE * 1000)
    return context.new_page()


@pytest.fixture
def page(tab):
    """Fails its test on a script error, a breach of the content policy, or a request to a second origin."""
    faults, origins = [], set()
    listeners = {
        "pageerror": lambda error: faults.append(error),
        "console": lambda line: "Content Security Policy" in line.text and faults.append(line.text),
        "request": lambda request: origins.add(request.url.removeprefix("blob:").split("/")[2]),
    }
    for event, listener in listeners.items():
        tab.on(event, listener)
    tab.set_viewport_size({"width": 1280, "height": 800})
    yield tab
    for event, listener in listeners.items():
        tab.remove_listener(event, listener)
    tab.unroute_all()
    for other in tab.context.pages[1:]:
        other.close()
    tab.goto(urljoin(tab.url, "/healthz"))  # The page saves its work as it goes.
    tab.evaluate("sessionStorage.clear(); localStorage.clear()")
    assert not faults and len(origins) == 1


@pytest.fixture(scope="package")
def ring(browser, tmp_path_factory):
    with open_ring(tmp_path_factory.mktemp("ring")) as opened:
        opened.start_arena()
        yield opened


@pytest.fixture
def visit(page, ring):
    """Opens a screen, as the admin or with another key, which then lasts."""

    def go(path, key=None):
        if key or "#" not in page.url:
            page.goto(f"{ring.gateway.url}/healthz")
            page.evaluate("key => sessionStorage.setItem('modelyard-key', key)", key or ADMIN_KEY)
        page.goto(f"{ring.gateway.url}/#/{path}")

    return go


@pytest.fixture
def hold_back(page):
    """Keeps the next request to an address waiting. Gives a function that lets it go."""

    def hold(address):
        held = []
        page.route(address, lambda route: held.append(route), times=1)

        def release():
            while not held:
                page.wait_for_timeout(10)  # Handlers run only inside Playwright's own calls.
            held[0].continue_()

        return release

    return hold
