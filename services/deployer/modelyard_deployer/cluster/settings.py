from pydantic import Field

from modelyard._runtime.settings import AbsolutePath
from modelyard_deployer.settings import DeployerSettings

_DNS_LABEL = r"^[a-z0-9]([a-z0-9-]*[a-z0-9])?$"


class ClusterSettings(DeployerSettings):
    kubeconfig: AbsolutePath | None = Field(
        None, description="How to reach the cluster; by default the pod's service account, else kubectl's file"
    )
    # KServe's host name, `<name>-predictor-<namespace>`, must fit 63 characters.
    kserve_namespace: str = Field(
        "modelyard", pattern=_DNS_LABEL, max_length=40, description="The namespace of the model servers, on either"
    )
    installation: str = Field(
        "modelyard", pattern=_DNS_LABEL, max_length=63, description="The label value that marks them as ours"
    )
    owner_config_map: str | None = Field(
        None, description="A ConfigMap with whose deletion the models' Deployments go; the chart names its own"
    )
    kserve_outage_seconds: float = Field(60.0, ge=0, description="How long a call waits for the Kubernetes API")
    gpu_budget: int | None = Field(None, ge=0, description="The most GPUs in use at once; further models wait")
    predictor_image: str = Field("modelyard-predictor", description="The image for classes that name none")
    predictor_service_account: str | None = Field(None, description="The account for classes that name none")
    predictor_key_secret: str = Field("modelyard", description="The Secret whose `predictor-key` predictors require")
    predictor_s3_secret: str | None = Field(
        None, description="A Secret of `AWS_*` variables for predictors, unless their service account has a role"
    )
