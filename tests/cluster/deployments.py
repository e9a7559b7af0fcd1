"""What the back ends are asked to run."""

import os
from pathlib import Path
from unittest.mock import patch

from modelyard._domain.record import Artifact, Record
from modelyard._domain.serving import ServingClass
from modelyard._domain.submission import parse_submission
from modelyard_deployer.backend import Deployment, plan
from modelyard_deployer.cluster.settings import ClusterSettings
from tests.cluster.chart import Release

ARTIFACT = Artifact(uri="s3://models/tiny-v1/", scheme="w8", engine="llama.cpp", bytes=1000, context_tokens=2048)


def deployment_of(id="tiny_v1", generation=1, serving_class=None, twin=False, stored=None, **fields) -> Deployment:
    submission = parse_submission({"model_repo": "acme/tiny", **fields})
    record = Record(
        id=id,
        owner="admin",
        generation=generation,
        status="pending",
        reason="",
        submission=submission,
        artifact=ARTIFACT.model_copy(update=stored),
    )
    return plan(record, {"default": ServingClass(**serving_class or {})}, twin=twin)


def deployer_settings(release: Release, folder: Path, port: int | None = None, **changes) -> ClusterSettings:
    """What the chart gives the deployer, with its service account and so with exactly the shipped role."""
    with patch.dict(os.environ, release.environment(release.container("deployer"))):
        return ClusterSettings(kubeconfig=release.kubeconfig(folder, port=port), **changes)
