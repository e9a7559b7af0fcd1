"""What uses memory and disk, and what waits for it. Sizes are in bytes."""

from datetime import datetime

from pydantic import BaseModel, Field

# Plain NATS requests: the deployer answers the first with `Servers`, and the quantizer the second with `Storage`.
SERVERS_SUBJECT = "modelyard-capacity.servers"
STORAGE_SUBJECT = "modelyard-capacity.storage"


class Pool(BaseModel):
    limit: int
    reserved: int | float = Field(description="Of GPUs, a share counts as its part of one")
    used: int | None = Field(None, description="As measured, where that is possible")


class Disk(BaseModel):
    """That of the quantizer's home, which also holds the artifacts unless they are in S3."""

    total: int
    free: int
    kept_free: int = Field(description="What model files must leave free")


class ServerUse(BaseModel):
    name: str
    memory_reserved: int = 0
    memory_used: int | None = None
    gpus: int | float = 0
    devices: list[str] = []


class Servers(BaseModel):
    # Each is None where it has no limit.
    memory: Pool | None = None
    gpus: Pool | None = None
    places: Pool | None = None
    servers: list[ServerUse] = []


class Storage(BaseModel):
    disk: Disk | None = None
    # Those that have files, and those that are about to.
    ids: list[str] = []


class ModelUse(BaseModel):
    id: str
    condition: str
    project: str
    owner: str
    servers: int = Field(description="2 while a profiler twin runs beside it. The figures are for both.")
    memory_reserved: int
    memory_used: int | None
    gpus: int | float
    devices: list[str] = Field(description="The GPUs that it runs on, on one machine")
    bytes: int = Field(description="Of its artifact")
    holds: list[str]
    teardown_due: datetime | None


class Waiter(BaseModel):
    id: str
    stage: str
    reason: str
    position: int | None


class Capacity(BaseModel):
    memory: Pool | None = Field(description="For model servers. Null on Kubernetes, which schedules by itself.")
    gpus: Pool | None
    places: Pool | None = Field(description="The number of model servers, where `max_models` limits it")
    disk: Disk | None
    models: list[ModelUse] = Field(description="Those with a server or files, the largest in memory first")
    waiting: list[Waiter]
    unknown: list[str] = Field(description="What is missing here, because a service did not answer")
