"""Something that is done again and again while the faults go on."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

from devtools.cluster.transport import REQUEST_ERRORS


@contextmanager
def repeating(step: Callable[[], object], *, pause: float) -> Iterator[None]:
    """Call `step` in a thread, with so many seconds in between. It may find the API server away."""
    done = threading.Event()

    def work() -> None:
        while not done.wait(pause):
            with suppress(*REQUEST_ERRORS):  # The observer sees which edits were accepted.
                step()

    with ThreadPoolExecutor(1, "background") as thread:
        working = thread.submit(work)
        try:
            yield
        finally:
            done.set()
        working.result()
