from pydantic import Field, SecretStr

from modelyard._runtime.settings import Settings


class GatewaySettings(Settings):
    admin_key: SecretStr | None = Field(None, description="The first admin key, from which all others are created")
    upload_quota_bytes: int = Field(
        200 * 2**30, ge=0, description="The most that one developer's uploads may hold together; 0 forbids them"
    )
    gateway_max_body_bytes: int = Field(4 * 2**20, ge=1024, description="The largest request body")
    gateway_max_buffered_bytes: int = Field(
        64 * 2**20,
        ge=1024,
        description="The large request bodies that a replica holds at once, and as much for uploads",
    )
    gateway_stall_seconds: float = Field(
        30, gt=0, description="How long a client may send nothing of its request, or read nothing of the response"
    )
    gateway_requests_per_second: float = Field(
        200, gt=0, description="The sustained rate for each key on each replica; ten seconds' worth may come at once"
    )
    gateway_max_generations: int = Field(256, ge=1, description="Requests to models that a replica holds open")
    gateway_max_streams: int = Field(256, ge=1, description="Event and log streams that a replica holds open")
    gateway_drain_seconds: int = Field(30, ge=0, description="How long open requests may take after SIGTERM")
