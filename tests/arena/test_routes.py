import csv
import io
from concurrent.futures import ThreadPoolExecutor

from aiohttp import web

from modelyard._bus.topology import RECORDS
from modelyard._domain.verdicts import Verdict
from tests.arena.ring import results
from tests.support.waiting import until


def battle(ring, **body):
    answer = ring.http.post("/battles", json={"prompt": "hello", **body})
    assert answer.status_code == 201, answer.text
    return answer.json()


def vote(ring, battle, winner):
    return ring.http.post(f"/battles/{battle['id']}/vote", json={"winner": winner})


def refusal(answer):
    return answer.status_code, answer.json()["error"]["message"]


def test_a_battle_is_blind_until_the_vote_which_credits_the_reply_that_won(ring):
    project, models = ring.project(3)
    signatures = dict(zip(models, ["red", "green", "blue"], strict=True))

    async def sign(request):
        return web.json_response({"choices": [{"message": {"content": signatures[request.match_info["id"]]}}]})

    ring.site.predictors.interceptors |= dict.fromkeys(models, sign)
    answer = ring.http.post("/battles", json={"project": project, "messages": [{"role": "user", "content": "hi"}]})
    assert not any(model in f"{answer.text} {answer.headers}" for model in models)

    reveal = vote(ring, answer.json(), "b").json()
    assert [signatures[reveal[side]] for side in "ab"] == [answer.json()[side] for side in "ab"]
    rows = ring.board(project, votes=1)
    assert (rows[reveal["b"]]["wins"], rows[reveal["a"]]["wins"], rows[reveal["a"]]["battles"]) == (1, 0, 1)
    assert len(rows) == 3


def test_named_models_are_shuffled(ring):
    _, models = ring.project(2)
    on_the_left = set()
    until(lambda: on_the_left.add(vote(ring, battle(ring, models=models), "tie").json()["a"]) or len(on_the_left) == 2)
    assert on_the_left == set(models)


def test_a_battle_takes_one_vote_however_often_it_is_sent(ring):
    project, _ = ring.project(2)
    first = battle(ring, project=project)
    with ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(lambda winner: (winner, vote(ring, first, winner).status_code), "ab" * 8))
    assert set(answers) in ({("a", 200), ("b", 409)}, {("a", 409), ("b", 200)})
    vote(ring, battle(ring, project=project), "tie")
    until(lambda: all(row["ties"] for row in ring.board(project).values()))
    assert [row["battles"] for row in ring.board(project).values()] == [2, 2]


def test_a_persona_battle_goes_through_each_models_persona_chat(ring):
    project, models = ring.project(2)

    async def in_character(request):
        return web.json_response({"model_output": f"{request.path.rpartition('/')[2]}: {await request.text()}"})

    ring.site.predictors.interceptors |= dict.fromkeys(models, in_character)
    reply = battle(ring, project=project, memory="a pirate", chat_history=[{"sender": "user", "message": "ahoy"}])["a"]
    assert reply.startswith("chat: ") and "a pirate" in reply and "ahoy" in reply


def test_a_reasoning_model_battles_with_its_answer_and_never_with_nothing(ring):
    project, models = ring.project(2)

    async def reason(request):
        text, finish = ("Paris.", "stop") if (await request.json())["max_tokens"] > thoughts else ("", "length")
        message = {"content": text, "reasoning_content": "Hm."}
        return web.json_response({"choices": [{"message": message, "finish_reason": finish}]})

    ring.site.predictors.interceptors[models[0]], thoughts = reason, 300
    assert "Paris." in battle(ring, project=project).values()
    thoughts = 5000
    assert "still reasoning" in ring.http.post("/battles", json={"project": project, "prompt": "hi"}).text


def test_a_battle_that_cannot_be_held_says_why(ring):
    (project, [lonely]), (_, [stranger, broken]) = ring.project(1), ring.project(2)

    async def overloaded(_):
        return web.json_response({"error": {"message": "the queue is full"}}, status=429)

    ring.site.predictors.interceptors[broken] = overloaded
    for body, status, cause in [
        ({"project": project}, 409, "has 1"),
        ({"models": [lonely, lonely]}, 422, f"both are {lonely}"),
        ({"models": [lonely, stranger]}, 422, f"not {project}"),
        ({"models": [lonely, "nobody_v1"]}, 404, "nobody_v1"),
        ({"models": [stranger, broken]}, 429, "the queue is full"),
        ({"prompt": ""}, 422, "give either messages"),
        ({"modles": []}, 422, "modles: unknown key"),
    ]:
        found, message = refusal(ring.http.post("/battles", json={"prompt": "hi", **body}))
        assert found == status and cause in message
    assert refusal(vote(ring, {"id": "0" * 32}, "a"))[0] == refusal(vote(ring, {"id": "*.>"}, "a"))[0] == 404
    assert refusal(vote(ring, {"id": "0" * 32}, "both"))[0] == 422


def test_each_project_is_ranked_apart_best_first_and_in_pages(ring):
    (project, [x, y, z]), (other, [u, v]) = ring.project(3), ring.project(2)
    added = ring.vote(results(x, y, 3, 7) + results(z, y, 7, 3, 2) + [{"a": u, "b": v, "winner": "b"}])
    assert (added["imported"], added["repeated"]) == (23, 0)
    assert list(ring.board(other, votes=1)) == [v, u]
    assert list(ring.board(project, votes=22)) == [z, y, x]

    page = ring.client.request("GET", "/leaderboard", params={"project": project, "limit": 2})
    assert list(ring.board(project, cursor=page["next"])) == [x] and {project, other} <= set(page["projects"])
    assert [row["rank"] for row in ring.board(project, id=y).values()] == [2]


def test_an_import_with_a_bad_vote_adds_nothing_and_names_each(ring):
    (project, [x, y]), (_, [stranger]) = ring.project(2), ring.project(1)
    bad = [*results(x, y, 5), *results(x, "nobody_v1", 1), *results(x, x, 1), *results(x, stranger, 1)]
    assert ring.http.post("/votes", json=bad).json()["error"]["reasons"] == [
        "1.b: there is no submission nobody_v1",
        "2: a and b are the same model",
        f"3: {x} and {stranger} are in different projects",
    ]
    assert ring.gateway.http_with(ring.gateway.key("developer")).post("/votes", json=bad[:1]).status_code == 403
    ring.vote(results(x, y, ties=1))
    assert ring.board(project, votes=1)[x]["wins"] == 0


def test_an_import_counts_once_under_its_request_id(ring):
    project, [x, y] = ring.project(2)
    assert [ring.vote(results(x, y, 5), request_id=project)["repeated"] for _ in range(2)] == [0, 5]
    other_admin = ring.gateway.http_with(ring.gateway.key("admin"))
    assert other_admin.post("/votes", json=results(x, y, 5), params={"request_id": project}).json()["repeated"] == 5
    assert ring.http.post("/votes", json=results(x, y, 6), params={"request_id": project}).status_code == 409
    ring.vote(results(x, y, ties=1))
    assert ring.board(project, votes=6)[x]["wins"] == 5


def test_a_body_of_many_bad_votes_is_refused_at_the_first(ring):
    reasons = ring.http.post("/votes", json=[{}] * 70_000).json()["error"]["reasons"]
    assert reasons == [f"0.{name}: Field required" for name in ("a", "b", "winner")]


def test_a_withdrawn_import_leaves_the_ratings_as_if_it_had_never_come(ring):
    project, [x, y, z] = ring.project(3)
    ring.vote(results(x, y, 3, 2, 1))
    before = ring.board(project, votes=6)
    parts = [results(x, y, 1, 9, 2), results(z, x, 5)]
    [id] = {ring.vote(votes, request_id=project, part=part)["id"] for part, votes in enumerate(parts)}
    ring.board(project, votes=23)

    developer = ring.gateway.http_with(ring.gateway.key("developer"))
    assert developer.post("/votes/void", json={"import": id}).status_code == 403
    assert developer.get("/votes/imports").status_code == 403
    assert ring.http.post("/votes/void", json={"import": "*"}).status_code == 404
    answers = [ring.http.post("/votes/void", json={"import": id}).json() for _ in range(2)]
    assert answers == [{"withdrawn": 17, "repeated": 0}, {"withdrawn": 0, "repeated": 17}]
    assert ring.vote(parts[0], request_id=project)["imported"] == 0
    assert ring.board(project, votes=6) == before
    listed = ring.client.request("GET", "/votes/imports")["items"][-1]
    assert (listed["id"], listed["votes"], listed["withdrawn"]) == (id, 17, 17)


def test_feedback_on_a_reply_from_elsewhere_counts_once_and_leaves_ratings_alone(ring):
    project, [model] = ring.project(1)
    sent = [("up", "r1"), ("up", "r1"), ("down", "r1"), ("up", None), ("up", None), ("down", "r2")]
    answers = [ring.http.post("/feedback", json={"model": model, "thumbs": t, "reply_id": id}) for t, id in sent]
    assert [answer.status_code for answer in answers] == [200] * 6
    row = until(lambda: (row := ring.board(project)[model])["thumbs_down"] == 2 and row)
    assert (row["thumbs_up"], row["thumbs_up_ratio"], row["rating"]) == (2, 0.5, None)


def test_the_leaderboard_has_the_records_figures_and_its_csv_keeps_text_as_text(ring):
    project, [model] = ring.project(1)
    levels = [
        {"shape": shape, "concurrency": size, "throughput": throughput, "latency": {"mean": mean}}
        for shape, size, throughput, mean in [("a", 1, 0.5, 2.0), ("a", 4, 1.0, 4.0), ("a", 8, 0, None), ("b", 1, 9, 9)]
    ]
    record = ring.site.call(ring.site.yard.settled, model, "deployed")
    record.artifact.architecture, record.artifact.parameters = "=1+1", 135
    record.verdicts = {
        "fidelity": Verdict(outcome="passed", mean_kl=0.01, top1_agreement=0.98),
        "safety": Verdict(outcome="passed", score=0.9, standard_error=0.02),
        "profile": Verdict(outcome="passed", throughput_at_target=0.96, levels=levels),
    }
    ring.site.call(ring.site.yard.bus.put, RECORDS, model, record.model_dump_json().encode())
    figures = {
        "parameters": 135,
        "bytes": 1,
        "mean_kl": 0.01,
        "top1_agreement": 0.98,
        "peak_throughput": 1.0,
        "family_friendly_score": 0.9,
        "family_friendly_standard_error": 0.02,
        "throughput_at_target": 0.96,
    }

    row = ring.board(project)[model]
    assert row.items() >= (figures | {"architecture": "=1+1", "latencies": {"1": 2.0, "4": 4.0}}).items()
    [line] = csv.DictReader(io.StringIO(ring.http.get(f"/leaderboard?project={project}&format=csv").text))
    assert {name: float(line[name]) for name in figures} == figures
    assert (line["architecture"], line["latency_at_4"], line["win_ratio"]) == ("'=1+1", "4.0", "")
