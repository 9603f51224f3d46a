"""Keeping the runtimes' and converters' chatter off the terminal."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TypeVar

T = TypeVar("T")
# Two threads that swapped stderr at once could each restore the other's.
_swapping = threading.RLock()


@contextmanager
def quiet() -> Iterator[None]:
    """Drop what is written to stderr. Their faults still arrive, as exceptions.

    TensorFlow and LiteRT write from C++, whatever log level is set.
    """
    with _swapping, open(os.devnull, "wb") as nowhere:
        saved = os.dup(2)
        os.dup2(nowhere.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(saved, 2)
            os.close(saved)


def quietly(items: Iterator[T]) -> Iterator[T]:
    """The items, each one made in quiet."""
    while True:
        with quiet():
            item = next(items, None)
        if item is None:
            return
        yield item
