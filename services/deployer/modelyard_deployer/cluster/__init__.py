"""The back ends on Kubernetes: `kubernetes` makes a Deployment for each model server, and `kserve` has it made."""

from modelyard_deployer.backend import Backend
from modelyard_deployer.cluster.settings import ClusterSettings


def open_backend() -> Backend:
    from modelyard_deployer.cluster.backend import ClusterBackend  # The Kubernetes client takes a second to import.

    return ClusterBackend(ClusterSettings.load())
