"""Run an iterator one step ahead on a thread, so that reading overlaps with what is done with the rows."""

import queue
import threading
from collections.abc import Generator, Iterator
from typing import TypeVar

Item = TypeVar("Item")


def ahead(items: Iterator[Item]) -> Generator[Item, None, None]:
    """The same items and errors. Closing this waits for the step under way, so it must not be a pipe's."""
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
