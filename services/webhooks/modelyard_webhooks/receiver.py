"""One signed request to a webhook's address."""

import asyncio
import os
import uuid
from typing import Self

import httpx
from standardwebhooks import Webhook

from modelyard._domain.record import utc_now
from modelyard._domain.webhooks import Attempt, StoredWebhook
from modelyard_webhooks.formats import Notice, render

# A short answer is read to its end, so that the connection can be used again.
_LONGEST_ANSWER = 2**16


class Receiver:
    def __init__(self, webhook: StoredWebhook, timeout: float) -> None:
        self._url = httpx.URL(webhook.url)
        self._signer = Webhook(webhook.secret)
        self._timeout = timeout
        is_local = self._url.host in ("127.0.0.1", "localhost", "::1")
        self._http = httpx.AsyncClient(follow_redirects=False, timeout=None, trust_env=not is_local)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._http.aclose()

    async def post(self, message_id: str, body: bytes) -> Attempt:
        now = utc_now()
        headers = {
            "content-type": "application/json",
            "user-agent": "Modelyard",
            "webhook-id": message_id,
            "webhook-timestamp": str(int(now.timestamp())),
            "webhook-signature": self._signer.sign(message_id, now, body),
        }
        attempt = None
        try:
            async with (
                asyncio.timeout(self._timeout),
                self._http.stream("POST", self._url, content=body, headers=headers) as response,
            ):
                attempt = _outcome(response)
                async for _ in response.aiter_raw():
                    if response.num_bytes_downloaded > _LONGEST_ANSWER:
                        break
                return attempt
        except TimeoutError:
            return attempt or Attempt(error=f"no answer within {self._timeout:g} s")
        except httpx.HTTPError as error:
            return attempt or Attempt(error=_cause(error))


def _outcome(response: httpx.Response) -> Attempt:
    status, wait = response.status_code, response.headers.get("retry-after", "")
    if response.is_success:
        return Attempt(status=status)
    error = f"HTTP {status}" + (", and redirects are not followed" if response.is_redirect else "")
    return Attempt(status=status, error=error, retry_after=int(wait[:9]) if wait.isdecimal() else None)


def _cause(error: BaseException) -> str:
    """The innermost, as httpx itself says only that all attempts failed."""
    while inner := error.__cause__ or error.__context__:
        error = inner
    if isinstance(error, ConnectionError) and error.errno:
        return os.strerror(error.errno)
    return (str(error) or type(error).__name__)[:200]


async def send_test(webhook: StoredWebhook, timeout: float) -> Attempt:
    """It goes past the queue, and is tried once."""
    notice = Notice(type="webhook.test", timestamp=utc_now(), data={"name": webhook.id})
    async with Receiver(webhook, timeout) as receiver:
        return await receiver.post(f"msg_test_{uuid.uuid4().hex}", render(notice, webhook.format))
