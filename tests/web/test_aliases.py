from playwright.sync_api import expect


def test_an_alias_is_set_moved_rolled_back_and_removed(page, ring, visit):
    name, [old, new, other] = ring.project(3)
    visit(f"submissions/{old}")
    page.get_by_role("button", name="Set an alias").click()
    page.get_by_label("Alias", exact=True).fill(name)
    page.keyboard.press("Enter")
    expect(page.get_by_role("status").first).to_contain_text(name)

    visit("aliases")
    row, dialog = page.get_by_role("row", name=name), page.get_by_role("dialog")

    def move_to(target):
        dialog.get_by_label("Target").select_option(target)
        dialog.get_by_role("button", name="Move").click()

    row.get_by_role("button", name="Move", exact=True).click()
    expect(dialog).to_contain_text(f"It points at {old} now")
    ring.client.set_alias(name, other)
    move_to(new)
    expect(dialog.get_by_role("alert")).to_contain_text(f"points at {other}, not at {old}")
    page.keyboard.press("Escape")
    row.get_by_role("button", name="Move", exact=True).click()
    move_to(new)
    expect(row.get_by_role("link")).to_have_text([new, other])

    ring.client.wait(ring.client.deactivate(other).id, timeout=120)
    row.get_by_role("button", name="Roll back").click()
    dialog.get_by_role("button", name="Roll back").click()
    expect(row).to_contain_text(f"Rolled back from {new}")
    expect(row.get_by_role("button")).to_have_text(["Move", "Roll out", "Remove"])

    row.get_by_role("link", name=other).click()
    page.get_by_role("button", name="Tear down").click()
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text(f"target of the alias {name}")
    page.get_by_label(f"Even though calls to {name} will fail").check()
    page.keyboard.press("Enter")
    expect(dialog).to_be_hidden()
    visit("aliases")
    expect(row).to_contain_text("torndownCalls to this alias fail")
    row.get_by_role("button", name="Remove").click()
    dialog.get_by_role("button", name="Remove").click()
    expect(row).to_have_count(0)
