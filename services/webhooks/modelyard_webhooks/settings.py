from pydantic import Field

from modelyard._runtime.settings import Settings


class WebhooksSettings(Settings):
    webhook_timeout: float = Field(15, gt=0, le=20, description="Seconds that a receiver has to answer")
    webhook_longest_pause: float = Field(300, gt=0, description="The most seconds between tries at a failing receiver")
