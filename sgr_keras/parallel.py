"""Work spread over the cores. Pillow and NumPy release the interpreter's lock, so threads are enough."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor

_MOST_THREADS = 16  # Each may hold a large photo.


def core_count() -> int:
    """Those that this process may use, which in a container can be far fewer than the machine's."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def in_parallel[Item, Result](work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Like `map`, on every core, and never more than one item for each core ahead of the reader."""
    cores = min(core_count(), _MOST_THREADS)
    with ThreadPoolExecutor(cores) as pool:
        running: deque[Future[Result]] = deque()
        for item in items:
            running.append(pool.submit(work, item))
            if len(running) > cores:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
