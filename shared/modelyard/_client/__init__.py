"""The synchronous client. It speaks only HTTP, so it works in a bare install."""

from modelyard._client.routes.arena import ArenaRoutes
from modelyard._client.routes.chat import ChatRoutes
from modelyard._client.routes.quality import QualityRoutes
from modelyard._client.routes.submissions import Event, SubmissionRoutes
from modelyard._client.routes.traffic import TrafficRoutes

__all__ = ["Client", "Event"]


class Client(TrafficRoutes, SubmissionRoutes, QualityRoutes, ChatRoutes, ArenaRoutes):
    """Without `url` and `key` it reads the settings, and then `connection.json` in the home."""
