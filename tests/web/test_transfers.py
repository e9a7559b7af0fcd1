from playwright.sync_api import expect


def test_the_page_says_how_to_pull_and_removes_an_upload(page, ring, visit):
    _, [model] = ring.project(1)
    visit(f"submissions/{model}")
    expect(page.get_by_text(f"modelyard pull {model} ./{model} --gguf")).to_be_visible()

    listing = {"name": "checkpoint-500", "files": [{"name": "config.json", "bytes": 0, "parts": []}]}
    ring.client.request("POST", "/uploads", json=listing)
    visit("capacity")
    row = page.get_by_role("row", name="checkpoint-500")
    row.get_by_role("button", name="Remove").click()
    page.get_by_role("dialog").get_by_role("button", name="Remove").click()
    expect(row).to_have_count(0)
    assert list(ring.client.uploads()) == []
