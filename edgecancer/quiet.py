"""Keeping TensorFlow's chatter off the terminal."""

import logging
import os
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def quiet() -> Iterator[None]:
    """Hold back stderr, and show it only if the block fails.

    TensorFlow writes from C++, whatever log level is set.
    """
    saved, level = os.dup(2), logging.root.manager.disable
    with tempfile.TemporaryFile() as held, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        logging.disable(logging.WARNING)
        os.dup2(held.fileno(), 2)
        try:
            yield
        except Exception:
            held.seek(0)
            os.write(saved, held.read())
            raise
        finally:
            os.dup2(saved, 2)
            os.close(saved)
            logging.disable(level)
