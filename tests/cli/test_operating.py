"""The commands that keep a fleet in order."""

import re

from tests.gateway.site import unique


def test_an_alias_shows_a_stopped_target_and_can_be_removed(cli, gateway):
    name, model = unique(), gateway.deploy()
    cli("alias", "set", name, model)
    cli("deactivate", model, "--force")
    assert re.search(rf"{name} +{model} \(inactive\)", cli("alias", "list").out)
    assert f"points at {model}" in cli("alias", "remove", name, "--expected", "other_v1", status=1).err
    assert cli("alias", "remove", name, "--json").values[0]["target"] == model
    assert name not in cli("alias", "list").out and gateway.client.get(model).holds == []
    assert "no model or alias" in cli("chat", name, "hello", status=1).err


def test_several_models_are_stopped_though_one_is_refused(cli, gateway):
    first, second = gateway.deploy(), gateway.deploy()
    stopped = cli("deactivate", first, "nobody_v1", second, "--wait", "--json", status=1)
    assert [(each["id"], each["status"]) for each in stopped.values[0]["items"]] == [
        (first, "inactive"),
        (second, "inactive"),
    ]
    assert "there is no submission nobody_v1" in stopped.err
    assert cli("teardown", first, second, "--wait").out.count("torndown") == 2
    report = cli("status", first).out
    assert "its files are deleted" in report and "file://" not in report


def test_the_history_has_pins_and_redeploys_with_their_reasons(cli, gateway, site):
    model = gateway.deploy()
    cli("pin", model, "--reason", "for the demo")
    cli("unpin", model)
    cli("deactivate", model, "--wait")
    site.failing_stress.add(model)
    cli("redeploy", model, "--reason", "once more", "--wait", status=3)
    report = cli("status", model).out
    assert re.findall(r"\d\d:\d\d  (.*)", report)[2:] == [
        "pinned, by admin: for the demo",
        "unpinned, by admin",
        "inactive, by admin: deactivate requested",
        "redeploy started, by admin: once more",
        "redeploy failed, by manager: the stress gate did not pass: too slow",
    ]
    assert "If the machine was busy, redeploy it" in report and "max_failed_requests 0" in report
    assert "file:///nowhere/" in report


def test_a_search_finds_parts_of_names_sources_and_aliases(cli, gateway):
    word, alias = unique("word"), unique("bot")
    named, sourced = gateway.deploy(model_name=f"my-{word}"), gateway.deploy(model_repo=f"{word.upper()}/chat")
    gateway.client.set_alias(alias, sourced)
    for search, expected in [(word, [sourced, named]), (f"my- {word}", [named]), (alias, [sourced])]:
        assert [each["id"] for each in cli("status", "--search", search, "--json").values[0]["items"]] == expected


def test_capacity_says_what_it_cannot_know(cli):
    assert "memory: the deployer is not answering" in cli("capacity").err
