"""Return of freed memory to the operating system."""

import ctypes
import sys

import pyarrow as pa


def release_free_memory() -> None:
    """Shrink the heaps of Arrow and glibc. Each thread's heap otherwise stays as large as it ever was."""
    pa.default_memory_pool().release_unused()
    if sys.platform == "linux" and hasattr(libc := ctypes.CDLL(None), "malloc_trim"):
        libc.malloc_trim(0)
