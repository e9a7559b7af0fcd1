"""The commands around the quality verdict, as a team would use them."""

import pytest

from tests.gateway.pupils import pupil, suite_text
from tests.gateway.site import unique


@pytest.fixture
def file(tmp_path):
    (tmp_path / "support.jsonl").write_text(suite_text(20))
    return str(tmp_path / "support.jsonl")


def test_a_worse_model_is_stopped_at_the_gate_and_at_the_alias_with_the_evidence(cli, file, tmp_path):
    suite, alias, project = unique("suite"), unique("prod"), unique()

    def submit(knows, *flags):
        id = cli("submit", "acme/tiny", "-q", "--label", f"knows={knows}", "--suite", suite, *flags).out.strip()
        return cli("wait", id, "--for", "verdicts", "--json").values[0]["id"]

    [added] = cli("suite", "add", suite, file, "--json").values
    assert added["version"] in cli("suite", "list").out and "<19>" in cli("suite", "show", suite).out
    good, bad = submit("0:20"), submit("0:5", "--scheme", "w4")
    cli("alias", "set", alias, good)
    refused = cli("alias", "set", alias, bad, status=3)
    assert "15 got worse" in refused.err and "Irish. <b>Irish.</b>" in refused.out and "It is <" in refused.out
    assert cli("alias", "set", alias, bad, "--json", status=3).values[0]["is_worse"]
    assert [line.split()[:3] for line in cli("status", "--limit", "1").out.splitlines()] == [
        ["ID", "STATUS", "QUALITY"],
        [bad, "deployed", "0.25"],
    ]

    [compared] = cli("compare", alias, bad, "--json").values
    rows = {row["name"]: (row["a"], row["b"], row["change"]) for row in compared["rows"]}
    assert (compared["rows"][0]["name"], rows["quality.score"]) == ("quality.outcome", (1, 0.25, -0.75))
    assert rows["submission.quantization.scheme"] == ("w8", "w4", None) and "submission.project" not in rows
    assert cli("compare", alias, bad).out.startswith(f"{bad} is worse")
    assert r"Irish. \<b\>" in cli("compare", alias, bad, "--format", "markdown").out

    (policy := tmp_path / "policy.yaml").write_text(f"quality: {{suite: {suite}, baseline: {alias}}}\ngates:\n")
    cli("project", "set", project, "-f", str(policy))
    policy.write_text(cli("project", "show", project).out.replace("gates: {}", "gates: {max_regression: 0.1}"))
    cli("project", "set", project, "-f", str(policy))
    stopped = cli("submit", "acme/tiny", "--label", "knows=0:5", "--project", project, "--wait", status=3).out
    assert stopped.splitlines()[1].split()[:2] == ["quality", "failed"] and "BASELINE'S REPLY" in stopped

    [verdict] = cli("quality", bad, "--baseline", alias, "--suite", suite, "--json").values
    assert (verdict["outcome"], verdict["difference"], verdict["baseline"]["model"]) == ("measured", -0.75, good)
    cli("alias", "set", alias, bad, "--force")


def test_two_urls_and_a_file_need_no_stack(cli, site, file, monkeypatch):
    monkeypatch.delenv("MODELYARD_GATEWAY_URL")
    site.predictors.interceptors |= {"new": pupil("0:8"), "old": pupil("0:20")}
    new, old = (f"{site.predictors.url}/{name}/v1" for name in ("new", "old"))
    failed = cli("quality", new, "--baseline", old, "--suite", file, "--max-regression", "0.1", status=3).out
    assert "12 rows got worse" in failed and "BASELINE'S REPLY" in failed
    cli("quality", old, "--suite", file, "--min-quality", "1")
    [alone] = cli("quality", new, "--baseline", "http://127.0.0.1:9/v1", "--suite", file, "--json", status=1).values
    assert (alone["outcome"], alone["score"], len(alone["worst"])) == ("inconclusive", 0.4, 5)
    cli("quality", new, "--max-regression", "0.1", status=2)
