"""`naively.read` and its kin: the command line's reader, for use from Python."""

from collections.abc import Iterator, Sequence
from typing import Any

import polars as pl

from naively.errors import DataError, warn
from naively.io.batch import joined
from naively.io.options import ReadOptions
from naively.io.source import LAST, Paths, Source, open_data


def read(paths: Paths, *, as_text: Sequence[str | int] = (), **options: Any) -> pl.DataFrame:
    """Read one or several data files, in any supported format, into one Polars frame.

    Columns named in `as_text` stay as they were written. The other options override guesses, as the
    flags of the same names do: `format`, `separator`, `quote`, `encoding`, `header`, `skip_rows`,
    `decimal`, `missing`, `date_format`, `sheet` and `skip_bad_rows`.

    >>> from pathlib import Path
    >>> _ = Path("bank.csv").write_text("amount;kind\\n7,40-;fee\\n1.200,00;pay\\n")
    >>> read("bank.csv").rows()
    [(-7.4, 'fee'), (1200.0, 'pay')]
    """
    with open_data(paths, ReadOptions(**options), as_text=as_text, passes=2) as source:
        return pl.concat(list(_frames(source)))


def read_batches(
    paths: Paths, *, as_text: Sequence[str | int] = (), **options: Any
) -> Iterator[pl.DataFrame]:
    """Like `read`, in flat memory: frames of a few megabytes each, in order and all with the same types.

    >>> sum(frame.height for frame in read_batches("examples/golf.csv"))
    14
    """
    with open_data(paths, ReadOptions(**options), as_text=as_text, passes=2) as source:
        yield from _frames(source)


def _frames(source: Source) -> Iterator[pl.DataFrame]:
    if source.sparse:
        raise DataError(
            "This file is sparse, and a frame would make it dense.\nRead it with naively.read_sparse."
        )
    empty = True
    for batch in source.batches():
        empty = False
        yield batch.features
    if empty:
        yield source.sample(1).features
    _warn(source)


def read_sparse(paths: Paths, **options: Any) -> tuple[Any, pl.Series]:
    """Read svmlight or sparse ARFF files into a SciPy CSR array and their labels, as text.

    >>> from pathlib import Path
    >>> _ = Path("words.svm").write_text("spam 1:2 3:1\\nham 2:5\\n")
    >>> counts, labels = read_sparse("words.svm")
    >>> counts.toarray().tolist(), labels.to_list()
    ([[2.0, 0.0, 1.0], [0.0, 5.0, 0.0]], ['spam', 'ham'])
    """
    with open_data(paths, ReadOptions(**options), target=LAST, passes=2) as source:
        if not source.sparse:
            raise DataError("This file is not sparse.\nRead it with naively.read.")
        batch = joined(list(source.batches()) or [source.sample(1)])
        _warn(source)
    assert batch.labels is not None
    return batch.features, batch.labels


def _warn(source: Source) -> None:
    for message in source.warnings():
        warn(message)
