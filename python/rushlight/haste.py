"""Spares the exporter work that changes no result."""

import atexit
import functools
import gc

from torch._export import utils


@functools.cache
def tune_process() -> None:
    # The exporter makes many small objects, and each full collection would walk all of PyTorch's.
    gc.freeze()
    gc.set_threshold(50_000)
    # Native modules report whatever outlives the interpreter as a leak.
    atexit.register(gc.unfreeze)
    # Each tracing and decomposition looks up every built-in operator again, for a quarter of the time.
    utils._materialize_cpp_cia_ops = functools.cache(utils._materialize_cpp_cia_ops)
