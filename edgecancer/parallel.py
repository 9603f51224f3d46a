"""Work on several threads, with results in order and memory bounded."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice
from typing import TypeVar

T = TypeVar("T")
U = TypeVar("U")
MAX_CHUNK = 16
# Past eight, threads mostly wait for the interpreter.
CORES = min(os.cpu_count() or 1, 8)


def in_order(work: Callable[[T], U], items: Iterable[T], threads: int) -> Iterator[U]:
    """`map`, running only a little ahead of its reader."""
    remaining, started = iter(items), 0
    with ThreadPoolExecutor(threads) as pool:
        running: deque[Future[list[U]]] = deque()
        # Chunks start small, so that a few items still spread over the threads, and grow,
        # because waking the reader for each item would take the interpreter from the workers.
        while chunk := list(islice(remaining, min(1 + started // (4 * threads), MAX_CHUNK))):
            started += len(chunk)
            running.append(pool.submit(list, map(work, chunk)))
            if len(running) > 2 * threads:
                yield from running.popleft().result()
        while running:
            yield from running.popleft().result()
