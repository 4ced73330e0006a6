"""Process-wide settings for a program that folds batches. They are not for an agent's own process."""

import ctypes
import gc
import platform
import sys

_M_TRIM_THRESHOLD = -1
_M_MMAP_THRESHOLD = -3


def tune_for_batches() -> None:
    # A batch allocates thousands of objects, and by default every 700 start a collection.
    gc.set_threshold(50_000, 20, 100)
    # Faust fetches in a thread, which by default waits 5 ms for the interpreter at every step of a fetch.
    sys.setswitchinterval(0.0005)
    if platform.libc_ver()[0] == "glibc":
        # glibc would give each batch's buffers back to the kernel, which costs a page fault a turn.
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_THRESHOLD, 16 << 20)
        mallopt(_M_TRIM_THRESHOLD, 64 << 20)
