from pydantic import Field

from modelyard._runtime.settings import Settings


class ManagerSettings(Settings):
    nats_replicas: int = Field(1, ge=1, le=5, description="Copies of each stream; 3 on a NATS cluster")
    developer_quota: int = Field(5, ge=0, description="The most pending or deployed models that one developer has")
    grace_seconds: float = Field(7 * 24 * 3600, gt=0, description="How long an inactive model is kept before teardown")
