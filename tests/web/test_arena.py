import json
import re

from playwright.sync_api import expect

from modelyard._domain.events import HealthChanged
from tests.arena.ring import prefer, rout


def ask(page, message):
    page.get_by_label("Your message").fill(message)
    page.keyboard.press("Enter")
    expect(page.get_by_role("region", name="Reply A")).to_contain_text(f"You said {message[:20]}")
    expect(page.get_by_role("button", name="A is better")).to_be_visible()


def test_the_leaderboard_tells_retired_unrated_and_broken_models_apart(page, ring, visit):
    project, [*best, loser, newcomer] = ring.project(5)
    ring.vote(rout(loser, best))
    ring.client.teardown(ring.retired(loser).id)
    visit(f"leaderboard?project={project}")
    rows = page.get_by_role("table").locator("tbody tr")
    expect(rows.nth(3)).to_contain_text(f"{loser}retiredtorndown")
    expect(rows.nth(4)).to_contain_text(re.compile(f"{newcomer}.*unrated"))
    expect(page.get_by_role("region", name="Why they were retired")).to_contain_text("won 15 and lost 120 battles")
    with page.expect_download() as download:
        page.get_by_role("button", name="Download CSV").click()
    assert download.value.path().read_text().splitlines()[5].startswith(f"5,{newcomer},,,,")

    for model in best:
        ring.site.call(ring.site.yard.publish, model, HealthChanged(health="down"))
    expect(page.get_by_role("row", name=best[2])).to_contain_text("down")
    visit(f"battle?project={project}")
    expect(page.get_by_text(re.compile(f"{project} has 4, but .*{best[2]} is down"))).to_be_visible()


def test_a_battle_stays_with_its_project_through_a_switch_and_a_reload(page, ring, visit):
    (first, _), (second, _) = ring.project(2), ring.project(2)
    visit("battle?project=nowhere")
    expect(page.get_by_text("the project nowhere has 0")).to_be_visible()
    page.get_by_label("Project").select_option(first)
    ask(page, "one")
    page.get_by_label("Project").select_option(second)
    expect(page.get_by_role("button", name="A is better")).to_have_count(0)
    ask(page, "two")
    page.reload()
    expect(page.get_by_label("Project")).to_have_value(second)
    page.get_by_role("button", name="A is better").click()
    ring.board(second, votes=1)
    page.get_by_label("Project").select_option(first)
    expect(page.get_by_role("region", name="Reply A")).to_contain_text("Hidden until you voteYou said one")


def test_a_slow_vote_leaves_the_next_battle_alone_and_a_phone_sees_the_names(page, ring, visit, hold_back):
    project, models = ring.project(2)
    page.set_viewport_size({"width": 360, "height": 700})
    visit(f"battle?project={project}")
    ask(page, "one")
    release = hold_back("**/vote")
    page.get_by_role("button", name="A is better").click()
    ask(page, "a long one " * 200)
    release()
    expect(page.get_by_text("Your last vote is counted")).to_be_visible()
    expect(page.get_by_role("region", name="Reply B")).to_contain_text("Hidden until you voteYou said a long one")
    page.get_by_role("button", name="Dismiss").click()
    page.get_by_role("button", name="B is better").click()
    for model in models:
        expect(page.get_by_role("status").get_by_text(model, exact=True)).to_be_in_viewport()


def test_a_judges_votes_are_ranked_apart_and_labelled_and_its_reasons_can_be_read(page, ring, visit):
    project, [winner, loser] = ring.project(2)
    seen = {"judge": "umpire", "prompt": [{"role": "user", "content": "Why?"}], "a_reply": "So.", "b_reply": "<b>No"}
    ring.client.request(
        "POST", "/arena/votes", json=seen | {"a": winner, "b": loser, "winner": "a", "reason": "<i>Apt"}
    )
    ring.board(project, votes=1, source="judge")
    visit(f"leaderboard?project={project}")
    expect(page.get_by_role("row", name=winner)).to_contain_text("unrated")
    page.get_by_label("Votes of").select_option("judge")
    expect(page.get_by_text("These votes are a model's, not people's: umpire (1).")).to_be_visible()
    expect(page.get_by_role("row", name=winner)).to_contain_text("1 won")
    page.get_by_role("link", name="Read the judge's reasons").click()
    expect(page.get_by_role("list", name="Battles")).to_contain_text(f"Why?{winner} wonSo.{loser} lost<b>No<i>Apt")


def test_an_admin_exports_preferences_and_removes_a_users_votes_and_text(page, ring, visit):
    project, [x, y] = ring.project(2)
    ring.sign([x, y])
    ring.client.set_project(project, {"keep_conversations_days": 1})
    prefer(ring.client, x, y, user="al")
    visit("leaderboard", ring.gateway.key("admin", projects=[project]))
    expect(page.get_by_role("row", name=x)).to_contain_text("by admin")
    page.get_by_role("button", name="Export preferences").click()
    with page.expect_download() as download:
        page.get_by_role("button", name="Download", exact=True).click()
    assert json.loads(download.value.path().read_text())["chosen"][0]["content"] == f"from {x}"
    for what, result in [("text", "Erased 1 conversation"), ("user", "Withdrew 1 vote")]:
        page.get_by_role("button", name="Void or erase").click()
        page.get_by_label("Remove").select_option(what)
        page.get_by_label("Their name").fill("al")
        page.keyboard.press("Enter")
        expect(page.get_by_text(result)).to_be_visible()
