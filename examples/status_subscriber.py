"""A plain faststream service: it prints every status change once, also those that came while it was stopped.

Run `MODELYARD_NATS_URL=nats://evaluator:PASSWORD@HOST:PORT python status_subscriber.py`.

To skip the history, give the subscriber `config=ConsumerConfig(deliver_policy=DeliverPolicy.NEW)`. For work of over 30
seconds, raise `ack_wait` there. Both count only when the consumer is made, so change its durable name with them.
To read a verdict's name, subscribe to "modelyard.verdict.{name}.{id}" and take `name: str = faststream.Path()`.
"""

import asyncio
import os

from faststream import AckPolicy, FastStream
from faststream.nats import JStream, NatsBroker, PullSub

from modelyard.events import StatusChanged

# The user `evaluator` is answered only under this prefix.
INBOX = "_INBOX_evaluator"

broker = NatsBroker(os.environ["MODELYARD_NATS_URL"], inbox_prefix=INBOX, max_reconnect_attempts=-1, logger=None)


@broker.subscriber(
    "modelyard.status.changed.*",
    stream=JStream("MODELYARD", declare=False),  # Or faststream tries to replace the manager's settings.
    durable="status-printer",  # NATS keeps our place under this name, and replicas share it.
    pull_sub=PullSub(),
    inbox_prefix=f"{INBOX}.".encode(),
    ack_policy=AckPolicy.NACK_ON_ERROR,  # By default an exception drops the event.
    no_reply=True,  # Or faststream answers each event that it hears as it passes.
)
async def print_status(event: StatusChanged) -> None:
    print(f"{event.time:%H:%M:%S} {event.submission_id} is {event.status}: {event.reason}", flush=True)


asyncio.run(FastStream(broker, logger=None).run())
