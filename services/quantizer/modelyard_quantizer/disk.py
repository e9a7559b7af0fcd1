"""A fault in the quantizer's own files is not the store's, so it has a code of its own."""

from functools import partial

from modelyard._runtime import disk

disk_faults = partial(disk.disk_faults, "a file could not be read or written", code="disk_error")
