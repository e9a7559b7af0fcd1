"""The Helm chart, linted and applied to a real API server."""

import os
from unittest.mock import patch

import pytest

from modelyard_cli.launcher.settings import settings_classes
from modelyard_deployer.cluster.settings import ClusterSettings
from modelyard_deployer.cluster.template import render
from modelyard_deployer.cluster.workloads import Deployments, InferenceServices
from tests.cluster.chart import SECRETS, SERVICES, Release, helm, rendered
from tests.cluster.deployments import deployment_of
from tests.cluster.secure_nats import make_certificate

EVERY_OPTION = {
    "images": {"prefix": "registry.example.com/ml/", "tag": "7", "pullSecrets": ["pull"]},
    "nats": {"tlsSecret": "tls", "mutualTls": True},
    "s3": {"region": "eu-west-1", "secret": "s3", "readOnlySecret": "s3-read"},
    "gpuBudget": 0,
    "ingress": {"enabled": True, "className": "nginx", "host": "yard.example.com", "tlsSecret": "cert"},
    "servingClasses": {"70b": {"gpus": 4, "max_model_bytes": 280_000_000_000, "tolerations": [{"key": "gpu"}]}},
    "settings": {"developer_quota": 10, "allowed_s3_sources": ["s3://ours/"], "retirement": "off"},
    "services": {
        "quantizer": {
            "replicas": None,
            "nodeSelector": {"disk": "fast"},
            "env": [{"name": "HF_ENDPOINT", "value": "http://mirror"}],
            "volumes": [{"name": "models", "persistentVolumeClaim": {"claimName": "models"}}],
            "volumeMounts": [{"name": "models", "mountPath": "/models"}],
            "serviceAccountAnnotations": {"role": "writer"},
        }
    },
    "networkPolicy": {"gatewayFrom": [{"podSelector": {}}], "predictorEgress": [{"ports": [{"port": 443}]}]},
}


@pytest.fixture(scope="module")
def release(kubernetes):
    installed = Release.install(kubernetes, EVERY_OPTION)
    installed.add_secret("s3", {"AWS_SECRET_ACCESS_KEY": "test-secret-s3"})
    installed.add_secret("s3-read", {"AWS_SECRET_ACCESS_KEY": "test-secret-read-only"})
    return installed


@pytest.fixture
def env(release, tmp_path):
    """The deployer's, with a real folder for the one that would be mounted."""
    tls = str(make_certificate(tmp_path))
    chart = release.environment(release.container("deployer"))
    return {name: value.replace("/etc/nats-tls", tls) for name, value in chart.items()}


@pytest.mark.parametrize(
    "values",
    [{}, EVERY_OPTION, {"backend": "kubernetes", "nats": {"enabled": True}}],
    ids=["defaults", "every option", "alone"],
)
def test_the_chart_passes_lint_strict_validation_and_the_restricted_standard(kubernetes, values):
    lint = helm("lint", "--strict", values=values)
    installed = Release.install(kubernetes, values)

    assert lint.returncode == 0, lint.stdout
    assert installed.warnings == []
    names = {deployment["metadata"]["name"] for deployment in installed.get("apps/v1", "Deployment")["items"]}
    assert names == {f"yard-{service}" for service in SERVICES}


def test_every_value_arrives_as_a_setting_that_exists(env):
    known = {f"MODELYARD_{name.upper()}" for kind in settings_classes() for name in kind.model_fields}

    with patch.dict(os.environ, env):
        loaded = {name: value for kind in settings_classes() for name, value in kind.load()}

    assert env.keys() <= known
    assert (loaded["gpu_budget"], loaded["developer_quota"], loaded["retirement"]) == (0, 10, "off")
    assert loaded["serving_classes"]["70b"].max_model_bytes == 280_000_000_000
    assert loaded["predictor_image"] == "registry.example.com/ml/modelyard-predictor:7"
    assert (loaded["predictor_s3_secret"], loaded["nats_replicas"]) == ("s3-read", 3)


def test_each_pod_gets_only_the_secrets_that_it_needs(release):
    holders = {}
    for service in SERVICES:
        for value in release.environment(release.container(service)).values():
            if value.startswith("test-secret-"):
                holders.setdefault(value, set()).add(service)

    assert holders == {
        SECRETS["admin-key"]: {"gateway"},
        SECRETS["predictor-key"]: {"deployer", "checker", "scorer", "gateway"},
        "test-secret-s3": {"quantizer", "scorer", "gateway"},
        **{SECRETS[f"nats-{service}"]: {service} for service in SERVICES},
    }


@pytest.mark.parametrize(("backend", "workloads"), [("kubernetes", Deployments), ("kserve", InferenceServices)])
def test_the_only_role_allows_exactly_what_the_deployer_calls(backend, workloads):
    [role] = [resource for resource in rendered(values={"backend": backend}) if resource["kind"].endswith("Role")]

    allowed = {(*rule["apiGroups"], *rule["resources"]): tuple(rule["verbs"]) for rule in role["rules"]}
    assert allowed == {(kind.group, kind.plural): verbs for kind, verbs in workloads.permissions.items()}


def test_the_network_policy_covers_the_pods_that_the_deployer_asks_for(release, env):
    with patch.dict(os.environ, env):
        labels = render(deployment_of(), ClusterSettings())["spec"]["predictor"]["labels"]

    policy = release.get("networking.k8s.io/v1", "NetworkPolicy", "yard-predictors")["spec"]

    assert policy["podSelector"]["matchLabels"].items() <= labels.items()
    assert policy["policyTypes"] == ["Ingress", "Egress"]


@pytest.mark.parametrize(
    ("values", "words"),
    [
        ({"gpuBugdet": 4}, "gpuBugdet"),
        ({"ingress": {"enabled": True}}, "set ingress.host"),
        ({"nats": {"enabled": True, "tlsSecret": "tls"}}, "has no TLS"),
        ({"settings": {"developer_qouta": 4}}, "settings.developer_qouta is not a setting"),
        ({"settings": {"drain_seconds": 4}}, "go in its class's env"),
        ({"settings": {"port": 9000}}, "settings.port is set by the chart"),
        ({"s3": {"secret": "s3"}}, "set s3.readOnlySecret"),
        ({"s3": {"secret": "s3", "readOnlySecret": "s3"}}, "set s3.readOnlySecret"),
        ({"settings": {"admin_key": "x"}}, "put it in the Secret"),
        ({"nats": {"url": "nats://a:4222,nats://me:secret@b:4222"}}, "nats_url has a URL with credentials"),
        ({"servingClasses": {"big": {"env": {"HF_TOKEN": "x"}}}}, "servingClasses.big.env.HF_TOKEN"),
    ],
)
def test_a_misspelt_value_or_a_misplaced_secret_is_refused(values, words):
    result = helm("template", values=values)

    assert result.returncode != 0
    assert words in result.stderr
