"""The InferenceService that a submission and its class give."""

import json
import re

from hypothesis import given, settings
from hypothesis import strategies as st

from modelyard._domain.names import twin_name
from modelyard._domain.serving import PredictorSpec
from modelyard_deployer.cluster.settings import ClusterSettings
from modelyard_deployer.cluster.template import render, resource_name
from tests.cluster.chart import expand
from tests.cluster.deployments import deployment_of

SEEDED = settings(derandomize=True, deadline=None, max_examples=60, database=None)


def pod_of(deployment, **options) -> dict:
    return render(deployment, ClusterSettings(**options))["spec"]["predictor"]


def spec_text(pod: dict) -> str:
    return next(item["value"] for item in pod["containers"][0]["env"] if item["name"] == "MODELYARD_PREDICTOR_SPEC")


def test_a_class_decides_the_hardware_and_the_engine():
    serving_class = {
        "gpus": 4,
        "image": "vllm-image",
        "engine_args": ["--enable-prefix-caching"],
        "resources": {"requests": {"cpu": 0.5, "ephemeral-storage": "1Gi"}, "limits": {"cpu": 2, "memory": "200Gi"}},
        "node_selector": {"gpu": "h100"},
        "service_account": "big",
        "startup_seconds": 3600,
        "probes": {"liveness": {"failureThreshold": 20}},
        "pod": {"priorityClassName": "high", "labels": {"team": "a"}},
    }

    pod = pod_of(deployment_of(serving_class=serving_class, serving={"replicas": 2}))

    [container] = pod["containers"]
    assert container["image"] == "vllm-image"
    assert container["resources"] == {
        "requests": {"cpu": "0.5", "memory": "200Gi", "ephemeral-storage": "1Gi", "nvidia.com/gpu": "4"},
        "limits": {"cpu": "2", "memory": "200Gi", "nvidia.com/gpu": "4"},
    }
    assert container["startupProbe"]["periodSeconds"] * container["startupProbe"]["failureThreshold"] == 3600
    assert container["livenessProbe"]["failureThreshold"] == 20
    assert (pod["minReplicas"], pod["maxReplicas"]) == (2, 2)
    assert (pod["nodeSelector"], pod["serviceAccountName"], pod["priorityClassName"]) == (
        {"gpu": "h100"},
        "big",
        "high",
    )
    assert {"team", "modelyard/installation"} <= pod["labels"].keys()
    spec = json.loads(spec_text(pod))
    assert (spec["tensor_parallel"], spec["engine_args"]) == (4, ["--enable-prefix-caching"])


def test_the_predictor_key_goes_by_reference():
    pod = pod_of(deployment_of(), predictor_key="the-key-itself", predictor_key_secret="keys")

    assert "the-key-itself" not in json.dumps(pod)
    assert pod["containers"][0]["env"][-1]["valueFrom"] == {"secretKeyRef": {"name": "keys", "key": "predictor-key"}}


@SEEDED
@given(
    st.lists(st.sampled_from(["$(KEY)", "$$", "$", "{{", "{", "}}", "\\", '"', "\n- a: b", "🙂", "\x7f"]), min_size=1)
)
def test_a_users_text_reaches_the_predictor_unchanged(pieces):
    deployment = deployment_of(generation_params={"stopping_words": ["".join(pieces[:8])]})

    text = spec_text(pod_of(deployment))

    assert "{{" not in text
    assert PredictorSpec.model_validate_json(expand(text, {"KEY": "a secret"})) == deployment.spec


@SEEDED
@given(st.from_regex(r"[a-z][a-z0-9-]{0,27}", fullmatch=True), st.integers(1, 40))
def test_names_fit_kserves_host_names_and_stay_distinct(slug, namespace_length):
    namespace = "n" * namespace_length
    servers = [f"{slug}-v1", f"{slug}-v11", twin_name(f"{slug}_v1")]

    names = {resource_name(server, namespace) for server in servers}

    assert len(names) == 3
    for name in names:
        assert len(f"{name}-predictor-{namespace}") <= 63
        assert re.fullmatch(r"[a-z]([a-z0-9-]*[a-z0-9])?", name)


def test_both_back_ends_run_the_same_pod():
    deployment = deployment_of(serving_class={"pod": {"annotations": {"a": "b"}, "priorityClassName": "high"}})
    theirs, ours = pod_of(deployment), render(deployment, ClusterSettings(backend="kubernetes"))["spec"]["template"]
    theirs["containers"][0]["name"] = "predictor"

    assert ours["spec"].items() <= theirs.items()
    assert theirs.keys() - ours["spec"].keys() == {"minReplicas", "maxReplicas", *ours["metadata"]}


def test_a_class_that_names_no_cpus_gets_enough_for_its_gpus_and_one_without_gpus_sees_none():
    resources = {"requests": {"memory": "200Gi"}}
    [big] = pod_of(deployment_of(serving_class={"gpus": 4, "resources": resources}))["containers"]
    [small] = pod_of(deployment_of(stored={"serving_bytes": 9 * 2**30}))["containers"]

    assert [(each["cpu"], each["memory"]) for each in big["resources"].values()] == [("5", "200Gi"), ("12", "200Gi")]
    assert int(small["resources"]["requests"]["memory"].removesuffix("Mi")) > 9 * 1024
    assert [{"name": "NVIDIA_VISIBLE_DEVICES", "value": "void"} in each["env"] for each in (big, small)] == [
        False,
        True,
    ]
