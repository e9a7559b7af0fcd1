import pytest
from prometheus_client.parser import text_string_to_metric_families

from modelyard import Forbidden, InvalidInput, Unavailable
from modelyard_gateway.traffic.metrics import UsageMetrics
from modelyard_gateway.traffic.tally import Durations, Labels, Tally
from tests.gateway.site import unique
from tests.support.waiting import until


def new_key(gateway, **fields):
    return gateway.client.request("POST", "/keys", json={"name": unique(), **fields})


def usage_of(client, by, name):
    return next((item for item in client.usage(by=by, since=600) if item.name == name), None)


def counts(item):
    return item and (item.requests, item.failed, item.rejected, item.prompt_tokens, item.completion_tokens)


def test_usage_is_counted_by_model_alias_and_key_however_a_request_ends(site, gateway):
    model, alias, key = gateway.deploy(), unique("bot"), new_key(gateway)
    gateway.client.set_alias(alias, model)
    client, http = gateway.client_with(key["key"]), gateway.http_with(key["key"])
    client.chat(model, "a private thought")
    streamed = http.post("/v1/completions", json={"model": alias, "prompt": ":\n: usage 9 9 9 9", "stream": True})
    assert streamed.text.endswith('usage 9 9 9 9"}}]}\n\ndata: [DONE]\n\n')
    with pytest.raises(Unavailable):
        list(client.stream_chat(alias, "break"))
    abandoned = client.stream_chat(alias, "never end")
    next(abandoned), next(abandoned)
    abandoned.close()
    http.post("/tokenize", json={"model": alias})
    http.post("/v1/completions", json={"model": "nobody"})
    gateway.client_with(gateway.key("evaluator")).chat(alias, "a gate's question")

    until(lambda: usage_of(client, "key", key["name"]).requests == 5)
    assert counts(usage_of(client, "key", key["name"])) == (5, 1, 1, 28, 11)
    assert counts(usage_of(client, "alias", alias)) == (3, 1, 0, 21, 8)
    assert counts(of_model := usage_of(client, "model", model)) == (4, 1, 0, 28, 11)
    assert 0 < of_model.ttft.mean <= of_model.latency.mean
    families = text_string_to_metric_families(metrics := http.get("/metrics").text)
    samples = {s.name: s for family in families for s in family.samples if s.labels.get("alias") == alias}
    assert samples["modelyard_usage_requests_total"][1:3] == ({"model": model, "alias": alias, "key": key["id"]}, 3)
    assert samples["modelyard_usage_latency_seconds_count"].value == 1 and key["name"] not in metrics
    assert not any(b"private thought" in file.read_bytes() for file in (site.folder / "nats").rglob("*.blk"))


def test_replicas_share_usage_and_limits_and_one_that_stops_loses_nothing(site, gateway, deployed):
    other, few, short = site.replica(), new_key(gateway, requests_per_minute=3), new_key(gateway, tokens_per_minute=15)
    body = {"model": deployed, "prompt": "hi"}
    for key, allowed, unit in ((few, 3, "3 requests"), (short, 2, "15 tokens")):
        there = other.http_with(key["key"])
        answers = [there.post("/v1/completions", json=body) for _ in range(allowed + 1)]
        assert [answer.status_code for answer in answers] == [200] * allowed + [429]
        assert unit in answers[-1].text and 1 < int(answers[-1].headers["retry-after"]) <= 60
        until(lambda key=key: usage_of(gateway.client, "key", key["name"]))
        assert gateway.http_with(key["key"]).post("/v1/completions", json=body).status_code == 429
    assert there.post("/v1/completions", json=body).status_code == 429
    other.process.terminate()
    other.process.wait()

    assert counts(usage_of(gateway.client, "key", short["name"])) == (5, 0, 3, 14, 6)
    [by_the_hour] = [item for item in gateway.client.usage(by="key", since=86400) if item.name == few["name"]]
    assert counts(by_the_hour) == (5, 0, 2, 21, 9)


def test_a_key_sees_only_its_own_name_and_projects(gateway, deployed):
    project = unique()
    model, key = gateway.deploy(project=project), new_key(gateway, projects=[project])
    client = gateway.client_with(key["key"])
    client.chat(model, "hi"), gateway.client.chat(model, "hi"), gateway.client.chat(deployed, "hi")
    assert [(item.name, item.requests) for item in client.usage()] == [(model, 2)]
    assert [item.name for item in client.usage(by="key")] == [key["name"]]
    with pytest.raises(Forbidden):
        gateway.client_with(gateway.key("app")).usage()
    with pytest.raises(InvalidInput, match="since"):
        client.usage(since=32 * 86400)


def test_metrics_name_models_only_to_a_key_that_may_see_them_all(gateway, deployed):
    gateway.client.chat(deployed, "hi")

    def requests(text):
        families = text_string_to_metric_families(text)
        return sum(s.value for family in families for s in family.samples if s.name == "modelyard_usage_requests_total")

    named = gateway.http_with(gateway.key("developer")).get("/metrics").text
    assert deployed in named
    for key in (None, "another-systems-token", gateway.key("app"), new_key(gateway, projects=[unique()])["key"]):
        totals = gateway.http_with(key).get("/metrics").text
        assert deployed not in totals and 'key="settings"' not in totals
        assert requests(totals) == requests(named) > 0


def test_percentiles_are_within_5_percent_and_metrics_have_bounded_labels():
    durations, metrics = Durations(), UsageMetrics()
    for milliseconds in range(1, 1001):
        durations.add(milliseconds / 1000)
    assert durations.summary().model_dump() == pytest.approx({"mean": 0.5, "p50": 0.5, "p90": 0.9, "p99": 0.99}, 0.05)
    metrics.add({Labels(key_id=str(number)): Tally(requests=1) for number in range(2000)})
    requests = next(metrics.collect()).samples
    assert (len(requests), sum(sample.value for sample in requests)) == (501, 2000)


def test_idle_models_make_way_for_new_ones_in_the_metrics_and_stay_in_the_totals(monkeypatch):
    metrics = UsageMetrics()
    metrics.add({Labels(model=f"old_v{number}"): Tally(requests=1) for number in range(500)})
    monkeypatch.setattr("modelyard_gateway.traffic.metrics._IDLE_SECONDS", 0)
    metrics.add({Labels(model="new_v1"): Tally(requests=1)})
    assert [sample.labels["model"] for sample in next(metrics.collect()).samples] == ["new_v1"]
    assert [sample.value for sample in next(metrics.without_labels().collect()).samples] == [501]
