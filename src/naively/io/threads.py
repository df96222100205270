"""The reader's threads: prefetching, and the check that those of Polars have survived a fork."""

import os
import queue
import sys
import threading
from collections.abc import Generator, Iterator
from typing import TypeVar

import polars as pl

from naively.errors import NaivelyError

Item = TypeVar("Item")

_IMPORTED_IN = os.getpid()
_SECONDS_TO_WAKE = 3.0


def prefetched(items: Iterator[Item]) -> Generator[Item, None, None]:
    """The same items and errors, each made on a thread while the one before is in use.

    Closing this waits for the item under way, so `items` must not be reading a pipe.
    """
    results: queue.SimpleQueue[tuple[Item] | BaseException] = queue.SimpleQueue()
    wanted: queue.SimpleQueue[bool] = queue.SimpleQueue()

    def work() -> None:
        try:
            while wanted.get():
                results.put((next(items),))
        except BaseException as error:
            results.put(error)

    thread = threading.Thread(target=work, name="naively-reader", daemon=True)
    wanted.put(True)
    thread.start()
    try:
        while not isinstance(result := results.get(), StopIteration):
            if isinstance(result, BaseException):
                raise result
            wanted.put(True)
            yield result[0]
    finally:
        wanted.put(False)
        thread.join()


def refuse_if_forked() -> None:
    """Polars hangs in a forked child if the parent had started its threads, which only a trial can tell."""
    multiprocessing = sys.modules.get("multiprocessing")
    if os.getpid() == _IMPORTED_IN and not (multiprocessing and multiprocessing.parent_process()):
        return
    query = pl.LazyFrame({"a": [1], "b": [1]}).select(pl.all() + 1)
    trial = threading.Thread(target=query.collect, daemon=True)
    trial.start()
    trial.join(_SECONDS_TO_WAKE)
    if trial.is_alive():
        raise NaivelyError(
            "Files cannot be read in this process: it was forked from one that had used Polars, which would hang.\n"
            'Start workers with multiprocessing.get_context("spawn"), or read the files before forking.'
        )
