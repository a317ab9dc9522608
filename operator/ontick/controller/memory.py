"""How the operator's process manages its memory."""

import ctypes
import gc

# By default the collector walks each page of a list several times while it is parsed, and the
# whole heap often. Neither holds cycles.
GC_THRESHOLDS = (50_000, 2, 1000)

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # See mallopt(3).


def configure_memory() -> None:
    gc.set_threshold(*GC_THRESHOLDS)
    # Each connection has a buffer of 256 KiB, and uses little of it. glibc would soon take those
    # from its heap. As connections come and go, all their pages would then become resident.
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(_M_MMAP_THRESHOLD, 128 << 10)
        mallopt(_M_TRIM_THRESHOLD, 1 << 20)  # Or the heap would shrink after each use of zlib.
