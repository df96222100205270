"""Keep to the newest sound version of a model file."""

import datetime
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from naively.files import PathLike
from naively.model.persistence import load_model
from naively.serve.service import ModelService, Service
from naively.serve.tags import TagService

SECONDS_BETWEEN_LOOKS = 0.2


def open_service(path: PathLike) -> Service:
    """A service that has already built its tables and loaded its kernels."""
    model = load_model(path, tags=True)
    service = TagService(model) if model.settings.multi_label else ModelService(model)
    service.warm_up()
    return service


class Watcher:
    """`service` is replaced only by one that has opened and warmed up. `problem` says why the last was not."""

    def __init__(
        self,
        path: PathLike,
        say: Callable[[str], object],
        opener: Callable[[PathLike], Service] = open_service,
    ) -> None:
        self._path, self._say, self._opener = path, say, opener
        self._seen: tuple[int, ...] | None = None
        self.problem: str | None = None
        self._take_up()

    def look(self) -> None:
        before = self.problem
        try:
            if self._take_up():
                self._say(f"Took up the model saved at {self.saved}.")
        except Exception as error:  # Whatever is wrong with the new file, the old model goes on answering.
            self.problem = str(error).partition("\n")[0] or type(error).__name__
            if self.problem != before:
                self._say(f"Keeping the model saved at {self.saved}: {self.problem}")

    def _take_up(self) -> bool:
        """The file is looked at before it is read, so a change during the reading is seen the next time."""
        seen, self._seen = self._seen, None
        now = os.stat(self._path)
        self._seen = now.st_ino, now.st_size, now.st_mtime_ns, now.st_ctime_ns
        if self._seen == seen:
            return False
        self.service, self.problem = self._opener(self._path), None
        self.saved = datetime.datetime.fromtimestamp(now.st_mtime, datetime.UTC).isoformat()
        return True

    @contextmanager
    def watching(self) -> Iterator[None]:
        stop = threading.Event()

        def watch() -> None:
            while not stop.wait(SECONDS_BETWEEN_LOOKS):
                self.look()

        thread = threading.Thread(target=watch, name="naively watcher")
        thread.start()
        try:
            yield
        finally:
            stop.set()
            thread.join()
