"""`submit --checkpoints`, and `compare` on a label."""

import shutil

import pytest

from modelyard_cli.checkpoints import submit_checkpoints
from tests.gateway.pupils import suite_text
from tests.gateway.site import unique


def save(run, step, weights=b"trained", *, is_whole=True):
    folder = run / f"checkpoint-{step}"
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "model.safetensors").write_bytes(weights)
    if is_whole:
        (folder / "trainer_state.json").write_text("{}")


def test_each_checkpoint_is_submitted_once_parked_and_labelled_with_its_step(cli, tmp_path):
    run = tmp_path / unique("run")

    def submit(folder=run):
        [page] = cli("submit", str(folder), "--checkpoints", "--no-upload", "--wait", "--json").values
        return {item["submission"]["labels"]["step"]: item for item in page["items"]}

    for step in (100, 20):
        save(run, step)
    save(run, 300, is_whole=False)
    (run / "checkpoint-best").mkdir()
    first = submit()
    assert [(step, item["id"], item["status"]) for step, item in first.items()] == [
        ("20", f"{run.name}_v1", "inactive"),
        ("100", f"{run.name}_v2", "inactive"),
    ]
    assert first["20"]["submission"]["subfolder"] == "checkpoint-20"

    save(run, 300)
    save(run, 100, b"trained again")
    second = submit(shutil.copytree(run, tmp_path / "elsewhere" / run.name))
    assert [item["id"].removeprefix(run.name) for item in second.values()] == ["_v1", "_v3", "_v4"]


def test_a_run_that_is_larger_than_the_quota_waits_for_room(cli, gateway, tmp_path, monkeypatch):
    for step in range(5):
        save(tmp_path, step)
    monkeypatch.setenv("MODELYARD_API_KEY", gateway.key("developer"))

    def send(client, submission):
        return client.submit(submission | {"model_repo": "acme/tiny"})

    name, options = unique(), {"wait": True, "timeout": None, "quiet": True, "as_json": False}
    assert submit_checkpoints({"model_repo": str(tmp_path), "project": name}, send, **options) == 0
    assert [record.status for record in gateway.client.list(project=name)] == ["inactive"] * 5


def test_a_checkpoint_that_is_refused_keeps_out_no_other(cli, tmp_path, tiny_llama):
    run = tmp_path / unique("run")
    save(run, 1)
    shutil.copytree(tiny_llama, run / "checkpoint-2")
    (run / "checkpoint-2/trainer_state.json").write_text("{}")
    result = cli("submit", str(run), "--checkpoints", "--upload", "--quiet", status=1)
    assert result.out == f"{run.name}_v1\n" and "checkpoint-1 holds no usable model" in result.err


@pytest.mark.parametrize(("model", "cause"), [("acme/tiny", "needs a folder"), (".", "no folder named like")])
def test_what_is_no_training_run_is_refused(cli, model, cause):
    assert cause in cli("submit", model, "--checkpoints", status=1).err


def test_compare_plots_the_quality_of_a_label_in_the_order_of_its_steps(cli, gateway, tmp_path):
    run = unique()
    (tmp_path / "suite.jsonl").write_text(suite_text(20))
    gateway.client.add_suite(run, tmp_path / "suite.jsonl")
    ids = [
        gateway.deploy(labels={"run": run, "step": step, "knows": f"0:{knows}"}, quality={"suite": run})
        for step, knows in [(1000, 10), (20, 4), (300, 18)]
    ]
    [page] = cli("compare", "--label", f"run={run}", "--json").values
    assert [(item["step"], item["score"]) for item in page["items"]] == [(20, 0.2), (300, 0.9), (1000, 0.5)]
    _, *rows, conclusion = cli("compare", f"run={run}").out.splitlines()
    early, best, late = (row.split()[-1].index("o") for row in rows)
    assert early < late < best and conclusion.startswith(f"{ids[2]} has the best score on 20 rows")
    assert "Quality, with its 95% interval" in gateway.http.get("/views/steps", params={"label": f"run={run}"}).text

    gateway.deploy(labels={"run": run, "step": 2000, "knows": "0:1"})
    assert "only scores on the same rows compare" in cli("compare", f"run={run}", "--format", "markdown").out
    assert "no submission has" in cli("compare", "run=none", status=1).err
    cli("compare", ids[0], status=2)
