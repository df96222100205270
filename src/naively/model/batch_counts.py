"""Count a batch of rows, in blocks of bounded size and on all threads."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from naively.data.labels import Labelled
from naively.data.rows import Rows, family_hint
from naively.data.schema import Schema
from naively.data.tags import Tagged
from naively.errors import DataError, quoted
from naively.families.family import Accumulator
from naively.kernels.sparse import Sparse
from naively.kernels.threads import each, spans
from naively.stats.base import Classes, NotLearnedError, RoundedAwayError, Statistic
from naively.stats.categories import TooManyValuesError
from naively.stats.counts import Counts, StatisticError
from naively.tuning.tags.counts import count_tagged

ROWS_PER_FRAME_BLOCK = 1 << 18
CELLS_PER_FRAME_BLOCK = 1 << 23
CELLS_PER_ARRAY_BLOCK = 1 << 25
TAGS_PER_BLOCK = 1 << 17
CELLS_WORTH_THREADS = 50_000


def count_rows(
    accumulators: Sequence[Accumulator[Any]],
    rows: Rows,
    labelled: Labelled,
    counted: Mapping[str, Statistic] | None = None,
) -> Counts:
    """The counts of these rows alone. Statistics that are already `counted` are taken as they are."""
    if not len(rows):
        return Counts.empty()
    done = {
        accumulator.key: counted[accumulator.key]
        for accumulator in accumulators
        if counted and accumulator.key in counted
    }
    accumulators = [accumulator for accumulator in accumulators if accumulator.key not in done]
    rows.fetch_columns()
    if isinstance(labelled, Tagged):
        return _count_tags(accumulators, rows, labelled, done)
    total = Counts.empty()
    with naming_columns(accumulators, rows.schema):
        parts = spans(len(rows), _block_rows(rows))
        for part in parts:
            statistics = _count_block(
                accumulators, rows if len(parts) == 1 else rows.take(part), labelled.classes.take(part)
            )
            block = Counts(labelled.labels, labelled.keys, labelled.tally.apply(lambda w: 0 * w), statistics)
            if len(parts) == 1:
                total = block
            else:
                total.add(block)
    return Counts(
        list(labelled.labels),
        list(labelled.keys),
        labelled.tally.apply(lambda w: 1 * w),
        total.statistics | done,
    )


def _count_tags(
    accumulators: Sequence[Accumulator[Any]], rows: Rows, tagged: Tagged, done: dict[str, Statistic]
) -> Counts:
    def count(part: slice) -> Counts:
        some = tagged.take(part)
        statistics = count_tagged(accumulators, rows.take(part), some)
        return Counts(list(tagged.tags), list(tagged.tag_keys), some.by_tag, statistics)

    size = min(_block_rows(rows), TAGS_PER_BLOCK) * len(rows) // len(tagged.members.tokens)
    total = total_of(map(count, spans(len(rows), max(1, size))), accumulators, rows.schema)
    total.statistics |= done
    return total.without_empty_classes()


def total_of(parts: Iterable[Counts], accumulators: Sequence[Accumulator[Any]], schema: Schema) -> Counts:
    """The sum of counts that nothing else refers to, since the first may be added to in place."""
    total = Counts.empty()
    with naming_columns(accumulators, schema):
        for counts in parts:
            if total.keys or not counts.is_whole():
                total.add(counts)
            else:
                total = counts
    return total


def _block_rows(rows: Rows) -> int:
    matrix = rows.data.matrix
    if matrix is None:
        return min(ROWS_PER_FRAME_BLOCK, CELLS_PER_FRAME_BLOCK // len(rows.schema))
    return CELLS_PER_ARRAY_BLOCK // (
        1 + matrix.nnz // len(rows) if isinstance(matrix, Sparse) else matrix.shape[1]
    )


def _count_block(
    accumulators: Sequence[Accumulator[Any]], rows: Rows, classes: Classes
) -> dict[str, Statistic]:
    def count(accumulator: Accumulator[Any]) -> Statistic:
        try:
            statistic: Statistic = accumulator.count(rows, classes)
        except TooManyValuesError as error:
            raise StatisticError(accumulator.key, error) from None
        return statistic

    def runs_alone(accumulator: Accumulator[Any]) -> bool:
        """Text and the blocks of a matrix spread their own work over the threads."""
        if (
            rows.schema.spec(accumulator.columns[0]).kind == "text"
            or len(rows) * len(accumulators) < CELLS_WORTH_THREADS
        ):
            return True
        return rows.data.matrix is not None and len(accumulator.columns) > 2

    alone = [accumulator for accumulator in accumulators if runs_alone(accumulator)]
    shared = [accumulator for accumulator in accumulators if not runs_alone(accumulator)]
    found = [*map(count, alone), *each(count, shared)]
    return {
        accumulator.key: statistic for accumulator, statistic in zip([*alone, *shared], found, strict=True)
    }


@contextmanager
def naming_columns(accumulators: Sequence[Accumulator[Any]], schema: Schema) -> Iterator[None]:
    """Restate a statistic's refusal with the name of its column, and the remedy."""
    try:
        yield
    except StatisticError as error:
        columns, cause = next(c.columns for c in accumulators if c.key == error.name), error.cause
        place = cause.column if isinstance(cause, NotLearnedError) and cause.column < len(columns) else 0
        name = schema.name(columns[place])
        if isinstance(cause, NotLearnedError):
            raise _refusal(f"in column {quoted(name)}, {cause}", cause) from None
        if isinstance(cause, TooManyValuesError):
            remedy = f"If it is an id, {family_hint(name, 'ignore')}; if it is prose, choose the family text."
            raise DataError(f"Column {quoted(name)} {cause}.\n{remedy}") from None
        raise cause from None
    except NotLearnedError as error:
        raise _refusal(str(error), error) from None


def _refusal(detail: str, cause: NotLearnedError) -> DataError:
    if isinstance(cause, RoundedAwayError):
        return DataError(
            f"These rows cannot be forgotten: {detail}, since they are far larger than the rest.\n"
            "Nothing was changed. Train again without them."
        )
    return DataError(
        f"These rows cannot have been learned: {detail}.\n"
        "Nothing was changed. Forget rows with the same values, labels and weights that they were learned with."
    )
