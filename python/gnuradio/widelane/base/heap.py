"""Returns freed memory to the system."""

import ctypes

_malloc_trim = getattr(ctypes.CDLL(None), "malloc_trim", None)  # only glibc has it, or needs it


def release_freed_memory() -> None:
    """Give back the pages of the C heap that hold nothing.

    glibc keeps a freed block of up to 32 MiB for the thread that allocated it, and small objects
    then split it up. A flowgraph that passes scans and volumes between its threads would slowly
    grow to more than twice the memory that it uses.
    """
    if _malloc_trim:
        _malloc_trim(ctypes.c_size_t(0))
