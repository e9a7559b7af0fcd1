"""Prints a JSON Schema of what the gateway sends the web page. `make lint` turns it into types for its scripts."""

import json
from typing import Any, get_type_hints

from pydantic.json_schema import GenerateJsonSchema, models_json_schema

from modelyard._domain.comparison import Comparison
from modelyard._domain.record import Alias
from modelyard._domain.replies import GradedReply
from modelyard._domain.votes import ListedVote
from modelyard._domain.webhooks import Attempt, NewWebhook, Webhook
from modelyard_gateway.routes.arena.battles import Battle, Reveal
from modelyard_gateway.routes.inference import Model
from modelyard_gateway.routes.usage import UsagePage
from modelyard_gateway.web import views

_FROM_THE_PUBLIC_API = [
    Attempt,
    NewWebhook,
    UsagePage,
    Webhook,
    Alias,
    Battle,
    Comparison,
    GradedReply,
    ListedVote,
    Model,
    Reveal,
]


class _AsSent(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def field_is_required(self, field: Any, total: bool) -> bool:
        """A verdict leaves out the figures that it lacks."""
        return not self._config.strict or super().field_is_required(field, total)


def main() -> None:
    endpoints = [route.endpoint for module in views.MODULES for route in module.router.routes]
    models = [*(get_type_hints(endpoint)["return"] for endpoint in endpoints), *_FROM_THE_PUBLIC_API]
    _, schema = models_json_schema([(model, "validation") for model in models], schema_generator=_AsSent)
    everything = {name: {"$ref": f"#/$defs/{name}"} for name in schema["$defs"]}
    print(json.dumps(schema | {"title": "Everything", "type": "object", "properties": everything}))


if __name__ == "__main__":
    main()
