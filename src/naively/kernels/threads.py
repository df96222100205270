"""The thread pool. Kernels release the interpreter lock, so plain threads run them side by side."""

import itertools
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_n_jobs: ContextVar[int | None] = ContextVar("n_jobs", default=None)
_pool: ThreadPoolExecutor | None = None
_pool_lock = threading.Lock()
_blas_limit: Any = None
_blas_users = 0
compiling = threading.RLock()
"""Held while Numba compiles, or long work holds the interpreter lock.

A fork waits for it, or the child would inherit Numba's locks for ever."""


@contextmanager
def limited(n_jobs: int | None) -> Iterator[None]:
    """Use `n_jobs` threads within the block: -1 is every core, -2 all but one, None no change."""
    token = _n_jobs.set(_n_jobs.get() if n_jobs is None else n_jobs)
    try:
        yield
    finally:
        _n_jobs.reset(token)


@contextmanager
def serial_blas() -> Iterator[None]:
    """Keep matrix products on their caller's thread. Ours are small, and BLAS's idle threads spin beside them.

    The limit holds for the whole process, so the first caller sets it and the last lifts it.
    """
    global _blas_limit, _blas_users
    with _pool_lock:
        if not _blas_users:
            _blas_limit = _blas().limit(limits=1)
        _blas_users += 1
    try:
        yield
    finally:
        with _pool_lock:
            if _blas_users == 1:
                _blas_limit.restore_original_limits()
            _blas_users = max(0, _blas_users - 1)


@cache
def _blas() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


def thread_count() -> int:
    """How many threads the work at hand may use."""
    n_jobs = _n_jobs.get()
    if n_jobs is not None and n_jobs > 0:
        return n_jobs
    cores = _usable_cores()
    if n_jobs is not None:
        return max(1, cores + 1 + n_jobs)
    # joblib and Dask set this in their workers to share the cores out between them.
    share = os.environ.get("OMP_NUM_THREADS", "")
    return max(1, min(cores, int(share))) if share.isdecimal() else cores


@cache
def _usable_cores() -> int:
    """The cores that CPU affinity and cgroup limits leave. Only work worth dividing pays for the import."""
    from joblib import cpu_count

    return int(cpu_count())


def spans(length: int, size: int) -> list[slice]:
    """Cut `range(length)` into the fewest even slices of at most `size`; always at least one."""
    count = max(1, -(-length // max(1, size)))
    return [slice(length * i // count, length * (i + 1) // count) for i in range(count)]


def shares(length: int, least: int) -> list[slice]:
    """Cut `range(length)` into one slice a thread, but none shorter than `least`."""
    count = 1 if length < 2 * least else min(thread_count(), length // max(1, least))
    return spans(length, -(-length // count))


def each(work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """`[work(item) for item in items]` on the pool. Of several errors, the earliest item's is raised."""
    count = 1 if len(items) < 2 else min(len(items), thread_count())
    if count == 1:
        return [work(item) for item in items]
    results: dict[int, Result] = {}
    errors: dict[int, BaseException] = {}
    turns = itertools.count()
    busy: list[threading.Event] = []

    def drain() -> None:
        busy.append(done := threading.Event())
        with limited(1):
            while not errors and (turn := next(turns)) < len(items):
                try:
                    results[turn] = work(items[turn])
                except BaseException as error:
                    errors[turn] = error
        done.set()

    with serial_blas():
        # The pool refuses work once the main thread has ended. This thread then does it all.
        with suppress(RuntimeError):
            for _ in range(count - 1):
                _shared_pool().submit(drain)
        drain()
        for done in busy:
            done.wait()
    if errors:
        raise errors[min(errors)]
    return [results[turn] for turn in range(len(items))]


def _shared_pool() -> ThreadPoolExecutor:
    global _pool
    with _pool_lock:
        if _pool is None:
            _pool = ThreadPoolExecutor(max(32, os.cpu_count() or 1), thread_name_prefix="naively")
        return _pool


def _drop_pool() -> None:
    """A forked child inherits the pool but not its threads, and may be pinned to other cores."""
    global _pool, _pool_lock, _blas_users
    if _blas_users:
        _blas_limit.restore_original_limits()
    _pool, _pool_lock, _blas_users = None, threading.Lock(), 0
    _usable_cores.cache_clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_drop_pool)
    # Hooks run before a fork in reverse order. Registered this early, ours takes its lock after those
    # of higher layers, which is the order in which a working thread takes them.
    os.register_at_fork(
        before=compiling.acquire, after_in_parent=compiling.release, after_in_child=compiling.release
    )
