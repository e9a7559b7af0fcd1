"""What a receiver is sent."""

import html
from datetime import datetime
from typing import Any

from pydantic import BaseModel
from pydantic_core import to_json

from modelyard._domain.events import details_of, result_of
from modelyard._domain.webhooks import Format

_LONGEST_SLACK_TEXT = 3000


class Notice(BaseModel):
    type: str
    timestamp: datetime
    data: dict[str, Any]


def render(notice: Notice, format: Format) -> bytes:
    if format == "standard":
        return notice.model_dump_json().encode()
    data = notice.data
    heading = " ".join(filter(None, (data.get("submission_id"), notice.type, result_of(data))))
    text = ": ".join(filter(None, (heading, ", ".join(details_of(data)))))[:_LONGEST_SLACK_TEXT]
    # Slack makes mentions and links of what is in angle brackets, and has no way to escape its other marks.
    return to_json({"text": html.escape(text, quote=False), "mrkdwn": False, "unfurl_links": False})
