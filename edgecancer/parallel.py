"""Work on several threads, with results in order and memory bounded."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice
from typing import TypeVar

T = TypeVar("T")
U = TypeVar("U")
# Past eight, threads mostly wait for the interpreter.
CORES = min(os.cpu_count() or 1, 8)


def in_order(
    work: Callable[[T], U], items: Iterable[T], threads: int, most_at_once: int = 16
) -> Iterator[U]:
    """`map`, running only a little ahead of its reader. A thread takes up to `most_at_once` items."""
    remaining, started = iter(items), 0
    with ThreadPoolExecutor(threads) as pool:
        running: deque[Future[list[U]]] = deque()
        # Chunks start small, so that a few items still spread over the threads, and grow,
        # because waking the reader for each item would take the interpreter from the workers.
        while chunk := list(islice(remaining, min(1 + started // (4 * threads), most_at_once))):
            started += len(chunk)
            running.append(pool.submit(list, map(work, chunk)))
            if len(running) > 2 * threads:
                yield from running.popleft().result()
        while running:
            yield from running.popleft().result()
