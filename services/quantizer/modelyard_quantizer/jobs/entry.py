"""Where a job's process begins. The service names this function, so it imports torch only when it is called."""

from collections.abc import Callable

from modelyard_quantizer.jobs.order import Order, Result
from modelyard_quantizer.progress import Report
from modelyard_quantizer.storage.scratch import note_process


def fulfil(order: Order, report: Report, require_lease: Callable[[], None]) -> Result:
    from modelyard_quantizer.jobs.store_model import store_model

    note_process(order.scratch)
    return store_model(order, report, require_lease)
