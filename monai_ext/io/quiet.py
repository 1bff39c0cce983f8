"""Keeping libraries quiet while a file is read. Their messages quote header fields, which may identify a patient."""

import logging
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager

LIBRARIES = ("pydicom", "tifffile", "nibabel", "PIL")


class SharedByThreads:
    """A change to the whole process that the first thread to enter makes, and the last one to leave undoes."""

    def __init__(self, change: Callable[[], AbstractContextManager[None]]) -> None:
        self._change = change
        self._undo = ExitStack()
        self._lock = threading.Lock()
        self._inside = 0

    @contextmanager
    def __call__(self) -> Iterator[None]:
        with self._lock:
            if not self._inside:
                self._undo.enter_context(self._change())
            self._inside += 1
        try:
            yield
        finally:
            with self._lock:
                self._inside -= 1
                if not self._inside:
                    self._undo.close()


@SharedByThreads
@contextmanager
def quiet_libraries() -> Iterator[None]:
    levels = {logger: logger.level for logger in map(logging.getLogger, LIBRARIES)}
    for logger in levels:
        logger.setLevel(logging.CRITICAL + 1)
    # Not `catch_warnings`, which would also undo what other threads do to the filters meanwhile.
    warnings.filterwarnings("ignore", module=rf"({'|'.join(LIBRARIES)})\b")
    added = warnings.filters[0]
    try:
        yield
    finally:
        warnings.filters = [entry for entry in warnings.filters if entry is not added]
        for logger, level in levels.items():
            logger.setLevel(level)
