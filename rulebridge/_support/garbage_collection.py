"""Pausing Python's cycle collector."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def collector_paused() -> Iterator[None]:
    """For work that builds many objects and keeps them all, which the collector would rescan."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


@contextmanager
def importing() -> Iterator[None]:
    """For a command's large imports. What they make lasts, so the collector need never scan it.

    This affects the whole process, so it is not for the library.
    """
    before = len(sys.modules)
    with collector_paused():
        yield
        if len(sys.modules) > before:
            gc.freeze()
