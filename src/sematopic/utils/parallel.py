"""Compilation of numba kernels, and their parallel execution on threads."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, cast

import numba
from joblib import cpu_count


def compile_kernel[F: Callable[..., Any]](function: F) -> F:
    """Compile a serial kernel that releases the GIL. Without fastmath, its results are reproducible."""
    return cast(F, numba.njit(cache=True, nogil=True, error_model="numpy")(function))


def map_parallel[T, R](function: Callable[[T], R], items: Iterable[T]) -> list[R]:
    """Map over threads, in order. The caller divides the work, so no result depends on the core count."""
    pool = ThreadPoolExecutor(cpu_count())
    try:
        return list(pool.map(function, items))
    finally:
        pool.shutdown(cancel_futures=True)
