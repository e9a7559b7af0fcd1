"""Setting a process up to quantize, before it imports torch."""

import gc
import os
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def heavy_imports() -> Iterator[None]:
    # A fork cannot use CUDA once its parent has, and by default even asking whether there is a GPU counts as use.
    os.environ.setdefault("PYTORCH_NVML_BASED_CUDA_CHECK", "1")
    # Threads that spin while they wait would starve the model servers on the same cores, and be starved by them.
    os.environ.setdefault("OMP_WAIT_POLICY", "passive")
    # Large tensors get huge pages, which spares most of the page faults.
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
    # What is imported lives for ever, so the collector would only walk it again and again, and copy it in each fork.
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
