import json
from pathlib import Path

import pytest
import typer

from modelyard import InvalidInput
from modelyard_cli.submission_file import build_submission

YAML = """\
model_repo: acme/chat
labels:
  team: café
gates:
  max_kl: 0.1
  require: [my-eval]
profile: false
"""
EXPECTED = {
    "model_repo": "acme/chat",
    "labels": {"team": "café"},
    "gates": {"max_kl": 0.1, "require": ["my-eval"]},
    "profile": False,
}


@pytest.fixture
def read(tmp_path):
    def read(content: str | bytes, model=None, overrides=None):
        path = tmp_path / "submission.yaml"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return build_submission(model, path, overrides)

    return read


SAVED_FORMS = {
    "plain": YAML,
    "byte-order mark": YAML.encode("utf-8-sig"),
    "CRLF": YAML.replace("\n", "\r\n"),
    "UTF-16": YAML.encode("utf-16"),
    "document markers": f"# Our model\n\n---\n{YAML}---\n",
    "a section commented out": f"{YAML}serving:\n  # replicas: 2\n",
    "a merge key": YAML.replace("  max_kl: 0.1", "  <<: {max_kl: 0.5}\n  max_kl: 0.1"),
    "JSON with tabs": json.dumps(EXPECTED, indent="\t"),
    "JSON with a trailing comma": json.dumps(EXPECTED)[:-1] + ",}",
}


@pytest.mark.parametrize("content", SAVED_FORMS.values(), ids=SAVED_FORMS)
def test_a_file_reads_the_same_however_it_was_saved(read, content):
    assert read(content) == EXPECTED


def test_text_that_yaml_would_take_for_a_number_or_a_date_stays_as_typed(read):
    submission = read("model_repo: a/b\nrevision: 0123456\nlabels: {v: 1.10, on: no, day: 2025-01-02, 7: 1:30}")
    assert submission["revision"] == "0123456"
    assert submission["labels"] == {"v": "1.10", "on": "no", "day": "2025-01-02", "7": "1:30"}


def test_numbers_in_json_stay_as_typed_where_text_is_meant(read):
    labels = '{"v": 1.10, "rate": 1e-5, "on": true}'
    submission = read(f'{{"model_repo": "a/b", "revision": 1234567, "labels": {labels}, "gates": {{"max_kl": 0.10}}}}')
    assert submission["labels"] == {"v": "1.10", "rate": "1e-5", "on": "true"}
    assert (submission["revision"], submission["gates"]) == ("1234567", {"max_kl": 0.1})


BOMB = "a0: &a0 [x, x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(20))
REFUSED = {
    "line 3: the key project is given twice": "model_repo: a/b\nproject: x\nproject: y",
    "the key model_repo is given twice": '{"model_repo": "a/b", "model_repo": "c/d"}',
    "aliases expanded it has over 10000 values": BOMB,
    "yaml: it has over 10000 values": "labels:\n" + "- x\n" * 250_000,
    "deeper than 32 levels": "model_repo: &loop [*loop]",
    "nested deeper": "[" * 5000,
    "tag !!python/name:os.getcwd is not supported": "model_repo: !!python/name:os.getcwd ''",
    "line 3: YAML is indented with spaces": "model_repo: a/b\ngates:\n\tmax_kl: 1",
    "this is not JSON": '{"model_repo": "a/b"',
    "line 1: remove the Markdown fence": "```yaml\nmodel_repo: a/b\n```",
    "line 2: JSON has no comments": '{\n  // Ours\n  "model_repo": "a/b"\n}',
    "line 1: replace the non-breaking space": "model_repo:\xa0a/b\nproject: x",
    "it is empty": "# Nothing yet\n",
    "it holds 2 documents": "model_repo: a/b\n---\nmodel_repo: c/d",
    "a submission is a mapping": "acme/chat",
    "line 3: this is not UTF-8": YAML.encode("cp1252"),
    "unacceptable character": b"\x00\x01\x02",
    "over the limit": "#" * 2**21,
    "model_repo: ./gone is not a folder": "model_repo: ./gone",
    "gates.max_p90_latency: Input should be a valid number": "model_repo: a/b\ngates: {max_p90_latency: 1:30}",
    "project: must be up to 63 lower-case .*; modle_name: unknown key": "model_repo: a/b\nproject: A B\nmodle_name: x",
}


@pytest.mark.parametrize(("cause", "content"), REFUSED.items(), ids=REFUSED)
def test_a_bad_file_is_refused_with_its_cause(read, cause, content):
    with pytest.raises(InvalidInput, match=cause):
        read(content)


def test_flags_win_over_the_file_and_leave_its_other_fields(read):
    submission = read(YAML, "acme/other", {"gates.require": ["x"], "labels.app.io/name": "y", "project": None})
    assert submission == EXPECTED | {
        "model_repo": "acme/other",
        "labels": {"team": "café", "app.io/name": "y"},
        "gates": {"max_kl": 0.1, "require": ["x"]},
    }


def test_a_local_folder_becomes_absolute_and_any_other_name_stays(tmp_path, monkeypatch):
    (tmp_path / "runs" / "7").mkdir(parents=True)
    monkeypatch.chdir(tmp_path)
    assert build_submission("runs/7/", None) == {"model_repo": str(tmp_path / "runs" / "7")}
    for elsewhere in ("runs/8", "/on/the/server", "s3://bucket/prefix/"):
        assert build_submission(elsewhere, None) == {"model_repo": elsewhere}


def test_a_folder_named_in_a_file_is_found_beside_the_file(read, tmp_path):
    (tmp_path / "final").mkdir()
    assert read("model_repo: ./final")["model_repo"] == str(tmp_path / "final")


def test_a_missing_file_or_model_is_named():
    with pytest.raises(InvalidInput, match=r"gone\.yaml: No such file"):
        build_submission(None, Path("gone.yaml"))
    with pytest.raises(typer.BadParameter, match="give a MODEL"):
        build_submission(None, None)
